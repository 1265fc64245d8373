#include "launcher/variables/store.h"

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
    monitor_close(&v->monitor);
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
  v->monitor = (monitor)MONITOR_INITIALIZER;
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
  return v && variable_peek(v, NULL) ? v : NULL;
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

bool variable_peek(variable *v, kept_type *out) {
  pthread_mutex_lock(&v->monitor.lock);
  const kiln_tensor *value = v->value;
  if (value && out) {
    memcpy(out->dims, value->dims, value->type.rank * sizeof *out->dims);
    out->type = (kiln_type){value->type.dtype, value->type.rank, out->dims};
  }
  pthread_mutex_unlock(&v->monitor.lock);
  return value;
}

kiln_status variable_match_type(const variable *v, kiln_type own, kiln_type type, kiln_error *err) {
  bool fits = type.dtype == own.dtype && type.rank == own.rank;
  for (int i = 0; fits && i < type.rank; i++)
    fits = type.dims[i] == KILN_DYNAMIC || type.dims[i] == own.dims[i];
  if (fits) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s is %s, not %s", variable_name(v->key).text,
              type_name(own).text, type_name(type).text);
}

kiln_status variable_check_type(const variable *v, kiln_type type, kiln_error *err) {
  return v->value ? variable_match_type(v, v->value->type, type, err) : KILN_OK;
}

kiln_tensor *variable_exchange(variable *v, kiln_tensor *value) {
  pthread_mutex_lock(&v->monitor.lock);
  kiln_tensor *old = v->value;
  v->value = value;
  pthread_mutex_unlock(&v->monitor.lock);
  return old;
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
    if (v->key.device == id) (*out)[(*count)++].variable = v;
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
  const kiln_tensor *value = c.variable->value;
  kiln_status status = value ? tensor_duplicate(value, key.device, out, err)
                             : variable_refuse_empty(variables, key, err);
  claims_unlock(&c, 1);
  return status;
}

kiln_status kiln_variable_delete(kiln_variables *variables, kiln_variable_key key,
                                 kiln_error *err) {
  TRY(check_key(variables, key, err));
  claim c = {.variable = variable_find(variables, key), .writes = true};
  if (!c.variable) return KILN_OK;
  TRY(claims_lock(&c, 1, NULL, err));
  kiln_tensor_release(variable_exchange(c.variable, NULL));
  kiln_tensor_release(c.variable->spare);
  c.variable->spare = NULL;
  claims_unlock(&c, 1);
  return KILN_OK;
}
