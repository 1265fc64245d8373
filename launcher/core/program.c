#include "launcher/core/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/float_mode.h"
#include "launcher/core/arguments.h"

static kiln_status adopt(kiln_context *context, ir_module *module, const char *entry_name,
                         kiln_program **out, kiln_error *err) {
  const ir_function *entry;
  TRY(ir_find_entry(module, entry_name, &entry, err));
  digest meaning;
  TRY(ir_digest(entry, &meaning, err));
  const ir_region *body = &entry->body;
  size_t arguments = (size_t)body->num_arguments, results = (size_t)body->num_yields;
  kiln_program *p = malloc(sizeof *p + (arguments + results) * sizeof *p->values);
  if (!p) return FAIL_NO_MEMORY(err);
  *p = (kiln_program){context_retain(context), module, entry, meaning, arguments, results, 1};
  for (size_t i = 0; i < arguments; i++)
    p->values[i] =
        (kiln_value_info){entry->argument_names[i], body->arguments[i].type, entry->aliases[i]};
  for (size_t i = 0; i < results; i++)
    p->values[arguments + i] = (kiln_value_info){entry->result_names[i], body->yields[i]->type, -1};
  *out = p;
  return KILN_OK;
}

kiln_status kiln_program_create(kiln_context *context, const void *source, size_t size,
                                const kiln_program_options *options, kiln_program **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  REQUIRE(source);
  kiln_program_options known;
  TRY(options_read(options, &known, sizeof known, err));
  ir_module *module;
  float_mode callers = float_mode_reset();
  kiln_status status =
      ir_parse(source, size, known.file_name ? known.file_name : "<program>", &module, err);
  float_mode_restore(callers);
  TRY(status);
  status = adopt(context, module, known.entry, out, err);
  if (status != KILN_OK) ir_module_free(module);
  return status;
}

void kiln_program_release(kiln_program *program) {
  if (!program || !refcount_release(&program->holders)) return;
  ir_module_free(program->module);
  kiln_context_release(program->context);
  free(program);
}

const char *kiln_program_entry(const kiln_program *program) {
  return program ? program->entry->name : NULL;
}

size_t kiln_program_num_arguments(const kiln_program *program) {
  return program ? program->num_arguments : 0;
}

size_t kiln_program_num_results(const kiln_program *program) {
  return program ? program->num_results : 0;
}

const kiln_value_info *kiln_program_argument(const kiln_program *program, size_t index) {
  return index < kiln_program_num_arguments(program) ? &program->values[index] : NULL;
}

const kiln_value_info *kiln_program_result(const kiln_program *program, size_t index) {
  if (index >= kiln_program_num_results(program)) return NULL;
  return &program->values[program->num_arguments + index];
}

value_text program_value_name(const kiln_program *program, size_t value) {
  bool is_argument = value < program->num_arguments;
  const char *name = program->values[value].name;
  value_text out;
  int length = snprintf(out.text, sizeof out.text, "%s %zu", is_argument ? "argument" : "result",
                        is_argument ? value : value - program->num_arguments);
  if (*name) snprintf(out.text + length, sizeof out.text - length, " (%.80s)", name);
  return out;
}
