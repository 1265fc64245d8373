/* Reading test programs. Paths are relative to the project. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "jit/ir/ir.h"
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

static inline ir_module *parse(const char *text) {
  ir_module *module;
  assert_ok(ir_parse(text, strlen(text), "test.mlir", &module, &err));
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
