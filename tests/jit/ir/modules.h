/* Reading test programs. Paths are relative to the project. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "jit/ir/builder.h"
#include "tests/base/check.h"

static inline bytes read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) stop("cannot read ", path, __FILE__, __LINE__);
  bytes text = {0};
  char buffer[4096];
  size_t size;
  do bytes_append(&text, buffer, size = fread(buffer, 1, sizeof buffer, file));
  while (size == sizeof buffer);
  fclose(file);
  return text;
}

/* As written: nothing is decomposed. */
static inline ir_module *parse(const char *text) {
  ir_module *module;
  assert_ok(ir_read(text, strlen(text), "test.mlir", &module, &err));
  return module;
}

static inline ir_module *parse_file(const char *path) {
  bytes text = read_file(path);
  ir_module *module = parse(text.data);
  bytes_free(&text);
  return module;
}

static inline const ir_function *entry_of(const ir_module *module) {
  const ir_function *entry;
  assert_ok(ir_find_entry(module, NULL, &entry, &err));
  return entry;
}

static inline digest digest_of_function(const ir_function *function) {
  digest result;
  assert_ok(ir_digest(function, &result, &err));
  return result;
}

static inline bytes printed(const ir_module *module) {
  bytes text = {0};
  assert_ok(ir_print(module, &text, &err));
  return text;
}

static inline const ir_function *function_of(const ir_module *module, const char *name) {
  const ir_function *function;
  assert_ok(ir_find_entry(module, name, &function, &err));
  return function;
}

/* Each function of `a` computes what the one of that name in `b` does. */
static inline void assert_same_functions(const ir_module *a, const ir_module *b) {
  for (size_t i = 0; i < a->functions.count; i++) {
    const ir_function *function = a->functions.items[i];
    if (!digest_equal(digest_of_function(function),
                      digest_of_function(function_of(b, function->name))))
      stop("changed: @", function->name, __FILE__, __LINE__);
  }
}

static inline void assert_survives_printing(const ir_module *original) {
  bytes once = printed(original);
  ir_module *reread = parse(once.data);
  bytes twice = printed(reread);
  assert_string_equal(once.data, twice.data);
  assert_same_functions(original, reread);
  bytes_free(&once);
  bytes_free(&twice);
  ir_module_free(reread);
}

static inline kiln_status clone_static_functions(ir_builder *b, void *source, kiln_error *err) {
  (void)err;
  const ir_module *module = source;
  ir_cloner cloner = {.builder = b, .resizes = true};
  for (size_t i = 0; i < module->functions.count; i++)
    if (module->functions.items[i]->is_static)
      ir_clone_function(&cloner, module->functions.items[i], NULL);
  return KILN_OK;
}

/* With the written result types set aside, the rules arrive at the same ones. */
static inline void assert_types_are_inferred(ir_module *original) {
  ir_module *clone;
  assert_ok(ir_build_module(original, clone_static_functions, original, &clone, &err));
  assert_same_functions(clone, original);
  ir_module_free(clone);
}
