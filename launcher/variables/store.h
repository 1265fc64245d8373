/* Variables, their locks, and the store that names them. */
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "kiln/variables.h"
#include "launcher/core/tensor.h"
#include "launcher/parallel/monitor.h"

/* It lives as long as its store, with a value or without. Nothing else holds its tensors. */
typedef struct variable {
  kiln_variable_key key; /* its container is never NULL */
  monitor monitor;       /* of the next three, and of changes to `value` */
  int readers;
  bool has_writer;
  struct waiter *queue;
  /* For those who hold a claim. Either may be NULL. */
  kiln_tensor *value;
  kiln_tensor *spare; /* an earlier value, for a launch to overwrite */
} variable;

struct kiln_variables {
  kiln_context *context;
  refcount holders;
  pthread_mutex_t lock; /* of the rest; it is never held while waiting for a variable */
  arena arena;
  table index;
  VEC(variable *) all;
};

/* Makes the variable, with no value, if there is none. */
kiln_status variable_intern(kiln_variables *variables, kiln_variable_key key, variable **out,
                            kiln_error *err);
/* NULL unless it has a value. */
variable *variable_find(kiln_variables *variables, kiln_variable_key key);

/* For messages: "variable 'w'" or "variable 'w' of container 'c'". */
typedef struct variable_text {
  char text[256];
} variable_text;
variable_text variable_name(kiln_variable_key key);

kiln_status variable_refuse_empty(const kiln_variables *variables, kiln_variable_key key,
                                  kiln_error *err);

/* A type that has its own dimensions. */
typedef struct kept_type {
  kiln_type type;
  int64_t dims[KILN_MAX_RANK];
} kept_type;

/* Whether the variable has a value just now, and its type, for one who holds no claim. `out` may be
 * NULL. */
bool variable_peek(variable *v, kept_type *out);

/* Both refuse a `type` that is not the variable's, though it may have `?` dimensions. The second
 * needs a claim, and accepts any if there is no value. */
kiln_status variable_match_type(const variable *v, kiln_type own, kiln_type type, kiln_error *err);
kiln_status variable_check_type(const variable *v, kiln_type type, kiln_error *err);

/* Under the exclusive lock, for NULL or a tensor of a checked type. Returns the old value, or NULL.
 */
kiln_tensor *variable_exchange(variable *v, kiln_tensor *value);

/* Claims on several variables, all of one device. Locks are taken in the order of the names, so no
 * two holders can wait for each other. */
typedef struct claim {
  variable *variable;
  bool writes;
  kiln_tensor *next; /* of an assignment */
} claim;

int variable_key_compare(kiln_variable_key a, kiln_variable_key b);
void claims_sort(claim *claims, size_t count);

/* For claims that are sorted and distinct. `cancellation` may be NULL. */
kiln_status claims_lock(const claim *claims, size_t count, const kiln_cancellation *cancellation,
                        kiln_error *err);
void claims_unlock(const claim *claims, size_t count);

/* Those of a run whose launch is under way, as a link of `claims_around`. Its host functions cannot
 * wait for them. So they are refused a claim that writes, and need none to read, since such a run
 * leaves the values alone until it has ended. */
typedef struct held_claims {
  const struct held_claims *outer;
  const claim *claims;
  size_t count;
} held_claims;

/* New values for several variables of one device. Zero is none. */
typedef struct assignments {
  bytes claims;
} assignments;

/* Takes the value, also if it fails. */
kiln_status assignments_add(assignments *a, variable *v, kiln_tensor *value, kiln_error *err);
/* Assigns them all, or on failure none. */
kiln_status assignments_commit(assignments *a, kiln_error *err);
void assignments_free(assignments *a);

/* Sorted, shared claims on the device's variables. The caller frees them. */
kiln_status variables_list(kiln_variables *variables, kiln_device_id id, claim **out, size_t *count,
                           kiln_error *err);
