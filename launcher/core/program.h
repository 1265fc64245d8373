/* A program, as the rest of the launcher sees it. */
#pragma once

#include <pthread.h>

#include "jit/ir/ir.h"
#include "kiln/program.h"
#include "launcher/core/context.h"
#include "launcher/core/interface.h"
#include "launcher/core/stored.h"

/* What changes in a program. One that the disk knows starts with its text and an artifact, and
 * is parsed only if something needs its ops. */
typedef struct program_body {
  pthread_mutex_t lock;
  atomic_bool is_parsed; /* if set, what parsing made may be read with no lock */
  bytes text;            /* until it is parsed */
  ir_module *module;
  const ir_function *entry;
  const ir_op **externs;
  size_t num_externs;
  stored_artifact artifact; /* until it is taken */
} program_body;

struct kiln_program {
  kiln_context *context;
  digest digest;   /* of its meaning */
  digest spelling; /* key_of_spelling's */
  char *file_name; /* NULL if none was given */
  bytes interface;
  int num_partitions;      /* that its source is to be cut into */
  const char *name;        /* of the entry function */
  const char *module_name; /* "" if it has none */
  size_t num_arguments, num_results;
  kiln_value_info *values;                 /* the arguments, then the results */
  value_labels *labels;                    /* likewise */
  int_list token_arguments, token_results; /* as in ir_function */
  bool is_static;                          /* or else it must be refined before it can run */
  bool has_externs;
  atomic_bool is_one_cluster[NUM_MODES]; /* set once a cut has shown that, for any device */
  refcount holders;
  program_body body;
};

/* For what the context owns or waits for, which must not hold it. The count of holders is no part
 * of the immutable program. */
static inline void program_keep(const kiln_program *program) {
  refcount_retain(&((kiln_program *)program)->holders);
}
void program_let_go(const kiln_program *program);

/* Holds the program and its context, until kiln_program_release. */
static inline kiln_program *program_retain(const kiln_program *program) {
  context_retain(program->context);
  program_keep(program);
  return (kiln_program *)program;
}

/* A retained program of a verified module. It takes the caller's reference to the module, also if
 * it fails. */
kiln_status program_adopt(kiln_context *context, ir_module *module, const ir_function *entry,
                          kiln_program **out, kiln_error *err);

/* kiln_program_create. With several partitions, it gives the program that each of them runs. */
kiln_status program_open(kiln_context *context, const void *source, size_t size, int num_partitions,
                         kiln_program **out, kiln_error *err);

/* Parses text, with no look at the disk. The program is only kept, and the context is never held,
 * not even briefly, so background work may call this. */
kiln_status program_parse(kiln_context *context, const char *text, size_t size, kiln_program **out,
                          kiln_error *err);

/* Makes a verified module, whose reference passes to the caller. */
typedef kiln_status module_maker(void *state, ir_module **module, const ir_function **entry,
                                 kiln_error *err);

/* The retained program that `key` stands for, which is made only if the context does not have it at
 * hand. The key covers all that the maker reads: a parent's `spelling` stands for that parent. */
kiln_status program_derive(kiln_context *context, digest key, module_maker *make, void *state,
                           kiln_program **out, kiln_error *err);

/* The same for a brief use, if it is at hand, with no write that another thread sees. The hold's
 * `executable` is the program. */
static inline bool program_borrow(const kiln_context *context, digest key, cache_hold *out) {
  return cache_borrow(context->derived, key, 0, out);
}

/* Parses the program if that has not been done. *out is valid as long as the program. */
kiln_status program_function(const kiln_program *program, const ir_function **out, kiln_error *err);

/* Parses likewise, and gives what ir_list_externs does. */
kiln_status program_externs(const kiln_program *program, const ir_op *const **out, size_t *count,
                            kiln_error *err);

/* The artifact that came with the interface, if it is for this signature. */
bool program_has_artifact(const kiln_program *program, digest signature);
bool program_take_artifact(const kiln_program *program, digest signature, stored_artifact *out);

static inline size_t program_num_values(const kiln_program *program) {
  return program->num_arguments + program->num_results;
}

static inline const char *program_result_memory(const kiln_program *program, size_t result) {
  return program->labels[program->num_arguments + result].memory;
}

/* For messages: "argument 2 (weights)" or "result 0", by position in `values`. */
typedef struct value_text {
  char text[128];
} value_text;
value_text program_value_name(const kiln_program *program, size_t value);
