/* A program, as the rest of the launcher sees it. */
#pragma once

#include <pthread.h>

#include "jit/ir/ir.h"
#include "kiln/program.h"
#include "launcher/core/context.h"
#include "launcher/core/stored.h"

/* What changes in a program. One that the disk knows starts with its text and an artifact, and
 * is parsed only if something needs its ops. */
typedef struct program_body {
  pthread_mutex_t lock;
  bytes text; /* until it is parsed */
  ir_module *module;
  const ir_function *entry;
  stored_artifact artifact; /* until it is taken */
} program_body;

struct kiln_program {
  kiln_context *context;
  digest digest;   /* of its meaning */
  digest spelling; /* key_of_spelling's */
  char *file_name; /* NULL if none was given */
  bytes interface;
  const char *name; /* of the entry function */
  size_t num_arguments, num_results;
  kiln_value_info *values; /* the arguments, then the results */
  refcount holders;        /* together they hold the context, and are one keeper */
  refcount keepers;
  program_body body;
};

/* The count of holders is no part of the immutable program. */
static inline kiln_program *program_retain(const kiln_program *program) {
  kiln_program *held = (kiln_program *)program;
  refcount_retain(&held->holders);
  return held;
}

/* For background work, which must not hold the context: the context's end waits for that work. */
static inline void program_keep(const kiln_program *program) {
  refcount_retain(&((kiln_program *)program)->keepers);
}
void program_let_go(const kiln_program *program);

/* Parses the program if that has not been done. *out is valid as long as the program. */
kiln_status program_function(const kiln_program *program, const ir_function **out, kiln_error *err);

/* The artifact that came with the interface, if it is for this signature. */
bool program_has_artifact(const kiln_program *program, digest signature);
bool program_take_artifact(const kiln_program *program, digest signature, stored_artifact *out);

static inline size_t program_num_values(const kiln_program *program) {
  return program->num_arguments + program->num_results;
}

/* For messages: "argument 2 (weights)" or "result 0", by position in `values`. */
typedef struct value_text {
  char text[128];
} value_text;
value_text program_value_name(const kiln_program *program, size_t value);
