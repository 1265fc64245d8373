/* A program that is bound to variables. */
#pragma once

#include "jit/cluster/variable_calls.h"
#include "launcher/core/program.h"
#include "launcher/variables/store.h"

enum { NOT_LINKED = -1 };

/* What the program does with one variable. */
typedef struct variable_use {
  int32_t argument, result;  /* or NOT_LINKED */
  bool is_read, is_assigned; /* by custom calls */
  bool has_unordered_read;   /* one of those reads lacks has_side_effect */
} variable_use;

static inline bool use_is_update(const variable_use *use) {
  return use->argument != NOT_LINKED && use->result != NOT_LINKED;
}

struct kiln_bound_program {
  kiln_variables *store;
  kiln_program *program;
  kiln_compile_options options;
  const char *container;
  size_t count;
  claim *claims;                  /* sorted */
  variable_use *uses;             /* for each claim */
  bool *is_linked;                /* for each of the program's values */
  size_t num_inputs, num_outputs; /* that the caller gives */
  arena arena;
  pthread_mutex_t lock;
  struct bound_run *idle; /* what earlier runs left, for later ones */
};

/* The name of the variable that a custom call reads or assigns. Its `shared_name` is NULL if the op
 * is no such call, and "" if the call names none. */
kiln_variable_key bound_key_of(const kiln_bound_program *bound, const ir_op *op);

/* NULL if the program has none on that variable. */
const claim *bound_claim_of(const kiln_bound_program *bound, kiln_variable_key key);

/* Frees a list of them. */
void bound_runs_free(struct bound_run *runs);

/* `p` is the bound program made static. Gives it, or one like it, in which the donations of
 * `options` give each updated variable's storage to its own result. */
kiln_status bound_with_aliases(const kiln_bound_program *bound, const kiln_program *p,
                               const kiln_compile_options *options, kiln_program **out,
                               kiln_error *err);
