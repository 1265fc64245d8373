#include "launcher/variables/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/types.h"
#include "launcher/core/arguments.h"
#include "launcher/parallel/parallel.h"

kiln_status kiln_variables_create(kiln_context *context, kiln_variables **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  *out = malloc(sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  **out = (kiln_variables){
      .context = context_retain(context), .holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  return KILN_OK;
}

void kiln_variables_release(kiln_variables *variables) {
  if (!variables || !refcount_release(&variables->holders)) return;
  for (size_t i = 0; i < variables->all.count; i++) {
    variable *v = variables->all.items[i];
    kiln_tensor_release(v->value);
    kiln_tensor_release(v->spare);
    pthread_rwlock_destroy(&v->lock);
  }
  arena_free(&variables->arena);
  pthread_mutex_destroy(&variables->lock);
  kiln_context_release(variables->context);
  free(variables);
}

/* Names */

static const char *container_of(kiln_variable_key key) {
  return key.container ? key.container : "";
}

int variable_key_compare(kiln_variable_key a, kiln_variable_key b) {
  if (a.device != b.device) return a.device < b.device ? -1 : 1;
  int order = strcmp(container_of(a), container_of(b));
  return order ? order : strcmp(a.shared_name, b.shared_name);
}

static uint64_t hash_key(kiln_variable_key key) {
  uint64_t hash = hash_mix(key.device, hash_bytes(container_of(key), strlen(container_of(key))));
  return hash_mix(hash, hash_bytes(key.shared_name, strlen(key.shared_name)));
}

static bool has_key(const void *entry, const void *key) {
  return variable_key_compare(((const variable *)entry)->key, *(const kiln_variable_key *)key) == 0;
}

typedef struct interning {
  kiln_variables *variables;
  kiln_variable_key key;
  variable *found;
} interning;

static kiln_status find_or_add(void *state, kiln_error *err) {
  (void)err;
  interning *i = state;
  kiln_variables *variables = i->variables;
  i->found = table_find(&variables->index, hash_key(i->key), has_key, &i->key);
  if (i->found) return KILN_OK;
  arena *a = &variables->arena;
  const char *container = container_of(i->key), *name = i->key.shared_name;
  variable *v = NEW(a, variable);
  v->key = (kiln_variable_key){i->key.device, arena_string(a, container, strlen(container)),
                               arena_string(a, name, strlen(name))};
  /* Or else launches that only read could keep a writer out for ever. */
  v->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  VEC_PUSH(a, &variables->all, v);
  table_add(a, &variables->index, hash_key(v->key), v);
  i->found = v;
  return KILN_OK;
}

static kiln_status check_key(const kiln_variables *variables, kiln_variable_key key,
                             kiln_error *err) {
  REQUIRE(variables);
  if (!key.shared_name || !*key.shared_name)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a variable needs a shared_name");
  device_entry *entry;
  return manager_entry(&variables->context->manager, key.device, &entry, err);
}

kiln_status variable_intern(kiln_variables *variables, kiln_variable_key key, variable **out,
                            kiln_error *err) {
  TRY(check_key(variables, key, err));
  interning i = {variables, key, NULL};
  pthread_mutex_lock(&variables->lock);
  kiln_status status = arena_run(&variables->arena, find_or_add, &i, err);
  pthread_mutex_unlock(&variables->lock);
  *out = i.found;
  return status;
}

variable *variable_find(kiln_variables *variables, kiln_variable_key key) {
  pthread_mutex_lock(&variables->lock);
  variable *v = table_find(&variables->index, hash_key(key), has_key, &key);
  pthread_mutex_unlock(&variables->lock);
  return v && v->has_value ? v : NULL;
}

variable_text variable_name(kiln_variable_key key) {
  variable_text name;
  bool has_container = *container_of(key);
  snprintf(name.text, sizeof name.text, "variable '%.150s%s%.60s'", key.shared_name,
           has_container ? "' of container '" : "", container_of(key));
  return name;
}

kiln_status variable_refuse_empty(const kiln_variables *variables, kiln_variable_key key,
                                  kiln_error *err) {
  const kiln_device_info *info = kiln_device_at(variables->context, key.device);
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "%s is not initialised on %s:%d: assign it, restore it or run its initialiser first",
              variable_name(key).text, info->type, info->ordinal);
}

/* Values */

kiln_status variable_check_type(const variable *v, kiln_type type, kiln_error *err) {
  if (!v->has_value) return KILN_OK;
  bool fits = type.dtype == v->type.dtype && type.rank == v->type.rank;
  for (int i = 0; fits && i < type.rank; i++)
    fits = type.dims[i] == KILN_DYNAMIC || type.dims[i] == v->dims[i];
  if (fits) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s is %s, not %s", variable_name(v->key).text,
              type_name(v->type).text, type_name(type).text);
}

kiln_tensor *variable_exchange(variable *v, kiln_tensor *value) {
  kiln_tensor *old = v->value;
  v->value = value;
  if (old) return old;
  memcpy(v->dims, value->dims, value->type.rank * sizeof *v->dims);
  v->type = (kiln_type){value->type.dtype, value->type.rank, v->dims};
  v->has_value = true;
  return NULL;
}

/* Locks */

static int compare_claims(const void *a, const void *b) {
  return variable_key_compare(((const claim *)a)->variable->key, ((const claim *)b)->variable->key);
}

void claims_sort(claim *claims, size_t count) {
  if (count) qsort(claims, count, sizeof *claims, compare_claims);
}

static kiln_status claim_lock(const claim *c, const kiln_cancellation *cancellation,
                              kiln_error *err) {
  pthread_rwlock_t *lock = &c->variable->lock;
  int failure = c->writes ? pthread_rwlock_trywrlock(lock) : pthread_rwlock_tryrdlock(lock);
  while (failure == EBUSY || failure == ETIMEDOUT) {
    if (kiln_is_cancelled(cancellation))
      return FAIL(err, KILN_CANCELLED, "the launch was cancelled");
    struct timespec deadline = poll_deadline(CLOCK_REALTIME);
    failure = c->writes ? pthread_rwlock_timedwrlock(lock, &deadline)
                        : pthread_rwlock_timedrdlock(lock, &deadline);
  }
  if (!failure) return KILN_OK;
  return FAIL(err, KILN_FAILED_PRECONDITION, "%s is locked by a launch that this thread is in",
              variable_name(c->variable->key).text);
}

kiln_status claims_lock(const claim *claims, size_t count, const kiln_cancellation *cancellation,
                        kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    kiln_status status = claim_lock(&claims[i], cancellation, err);
    if (status != KILN_OK) {
      claims_unlock(claims, i);
      return status;
    }
  }
  return KILN_OK;
}

void claims_unlock(const claim *claims, size_t count) {
  while (count--) pthread_rwlock_unlock(&claims[count].variable->lock);
}

/* Several at once */

kiln_status assignments_add(assignments *a, variable *v, kiln_tensor *value, kiln_error *err) {
  bytes_append(&a->claims, &(claim){v, true, value}, sizeof(claim));
  if (a->claims.failed) kiln_tensor_release(value);
  return bytes_check(&a->claims, err);
}

static kiln_status exchange_all(claim *claims, size_t count, kiln_error *err) {
  for (size_t i = 0; i < count; i++)
    TRY(variable_check_type(claims[i].variable, claims[i].next->type, err));
  for (size_t i = 0; i < count; i++)
    claims[i].next = variable_exchange(claims[i].variable, claims[i].next);
  return KILN_OK;
}

kiln_status assignments_commit(assignments *a, kiln_error *err) {
  claim *claims = (claim *)a->claims.data;
  size_t count = a->claims.size / sizeof *claims;
  claims_sort(claims, count);
  for (size_t i = 1; i < count; i++)
    if (claims[i].variable == claims[i - 1].variable)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s is given two values",
                  variable_name(claims[i].variable->key).text);
  TRY(claims_lock(claims, count, NULL, err));
  kiln_status status = exchange_all(claims, count, err);
  claims_unlock(claims, count);
  return status;
}

void assignments_free(assignments *a) {
  for (size_t i = 0; i < a->claims.size / sizeof(claim); i++)
    kiln_tensor_release(((claim *)a->claims.data)[i].next);
  bytes_free(&a->claims);
}

kiln_status variables_list(kiln_variables *variables, kiln_device_id id, claim **out, size_t *count,
                           kiln_error *err) {
  pthread_mutex_lock(&variables->lock);
  *count = 0;
  *out = calloc(variables->all.count + 1, sizeof **out);
  for (size_t i = 0; *out && i < variables->all.count; i++) {
    variable *v = variables->all.items[i];
    if (v->key.device == id && v->has_value) (*out)[(*count)++].variable = v;
  }
  pthread_mutex_unlock(&variables->lock);
  claims_sort(*out, *count);
  return *out ? KILN_OK : FAIL_NO_MEMORY(err);
}

/* One at a time */

kiln_status kiln_variable_assign(kiln_variables *variables, kiln_variable_key key,
                                 const kiln_tensor *value, kiln_error *err) {
  REQUIRE(value);
  variable *v;
  TRY(variable_intern(variables, key, &v, err));
  if (value->context != variables->context)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the tensor belongs to another context");
  kiln_tensor *copy;
  TRY(tensor_duplicate(value, key.device, &copy, err));
  assignments one = {0};
  kiln_status status = assignments_add(&one, v, copy, err);
  if (status == KILN_OK) status = assignments_commit(&one, err);
  assignments_free(&one);
  return status;
}

kiln_status kiln_variable_read(kiln_variables *variables, kiln_variable_key key, kiln_tensor **out,
                               kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  TRY(check_key(variables, key, err));
  claim c = {.variable = variable_find(variables, key)};
  if (!c.variable) return variable_refuse_empty(variables, key, err);
  TRY(claims_lock(&c, 1, NULL, err));
  kiln_status status = tensor_duplicate(c.variable->value, key.device, out, err);
  claims_unlock(&c, 1);
  return status;
}
