/* A program, as the rest of the launcher sees it. */
#pragma once

#include "jit/ir/ir.h"
#include "kiln/program.h"
#include "launcher/core/context.h"

struct kiln_program {
  kiln_context *context;
  ir_module *module;
  const ir_function *entry;
  digest digest;
  size_t num_arguments, num_results;
  refcount holders;
  kiln_value_info values[]; /* the arguments, then the results */
};

/* The count of holders is no part of the immutable program. */
static inline kiln_program *program_retain(const kiln_program *program) {
  kiln_program *held = (kiln_program *)program;
  refcount_retain(&held->holders);
  return held;
}

static inline size_t program_num_values(const kiln_program *program) {
  return program->num_arguments + program->num_results;
}

/* For messages: "argument 2 (weights)" or "result 0", by position in `values`. */
typedef struct value_text {
  char text[128];
} value_text;
value_text program_value_name(const kiln_program *program, size_t value);
