/* Variables, their locks, and the store that names them. */
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "kiln/variables.h"
#include "launcher/core/tensor.h"

/* It lives as long as its store. Nothing else holds its tensors. */
typedef struct variable {
  kiln_variable_key key; /* its container is never NULL */
  atomic_bool has_value; /* once it is set, `type` can be read with no lock */
  kiln_type type;
  int64_t dims[KILN_MAX_RANK];
  pthread_rwlock_t lock;
  kiln_tensor *value;
  kiln_tensor *spare; /* an earlier value, for a launch to overwrite; may be NULL */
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
/* Refuses a type that the variable cannot have. It may have `?` dimensions. */
kiln_status variable_check_type(const variable *v, kiln_type type, kiln_error *err);

/* Under the exclusive lock, for a tensor of a checked type. Returns the old value, or NULL. */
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

/* New values for several variables of one device. Zero is none. */
typedef struct assignments {
  bytes claims;
} assignments;

/* Takes the value, also if it fails. */
kiln_status assignments_add(assignments *a, variable *v, kiln_tensor *value, kiln_error *err);
/* Assigns them all, or on failure none. */
kiln_status assignments_commit(assignments *a, kiln_error *err);
void assignments_free(assignments *a);

/* Sorted, shared claims on the device's variables that have values. The caller frees them. */
kiln_status variables_list(kiln_variables *variables, kiln_device_id id, claim **out, size_t *count,
                           kiln_error *err);
