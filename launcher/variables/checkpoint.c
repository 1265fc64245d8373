/* A checkpoint is a .npz file with these members, in this order:
 *
 *   "#version"                             an i32, which is 1
 *   [container ":"] shared_name ["#" part] each variable, sorted by container and name
 *
 * A packed variable has its parts only if they differ. In names, "%", ":", "#", the backslash,
 * control characters and bytes past ASCII are written as "%" and two hexadecimal digits. */
#include <stdlib.h>

#include "base/types.h"
#include "kiln/custom.h"
#include "kiln/files.h"
#include "launcher/core/arguments.h"
#include "launcher/parallel/parallel.h"
#include "launcher/variables/store.h"

#define VERSION_MEMBER "#version"
enum { CHECKPOINT_VERSION = 1, WHOLE = -1 };

/* Saving */

typedef struct saving {
  kiln_context *context;
  const parallel_device *parallel;
  kiln_named_tensor *members;
  size_t count;
  bytes names; /* one after another, until the members can point at them */
} saving;

static void append_escaped(bytes *out, const char *text) {
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    bytes_printf(out, *c < ' ' || *c > '~' || strchr("%:#\\", *c) ? "%%%02X" : "%c", *c);
}

static void add_member(saving *s, kiln_variable_key key, int part, const kiln_tensor *tensor) {
  append_escaped(&s->names, key.container);
  if (*key.container) bytes_printf(&s->names, ":");
  append_escaped(&s->names, key.shared_name);
  if (part != WHOLE) bytes_printf(&s->names, "#%d", part);
  bytes_append(&s->names, "", 1);
  s->members[s->count++].tensor = tensor;
}

static kiln_status add_variable(saving *s, const variable *v, kiln_error *err) {
  if (!v->value) return KILN_OK;
  bool is_uniform = true;
  if (s->parallel) TRY(packed_is_uniform(v->value, &is_uniform, err));
  if (is_uniform) add_member(s, v->key, WHOLE, s->parallel ? *packed_parts(v->value) : v->value);
  for (int part = 0; !is_uniform && part < s->parallel->size; part++)
    add_member(s, v->key, part, packed_parts(v->value)[part]);
  return KILN_OK;
}

static kiln_status write_checkpoint(saving *s, const claim *claims, size_t count, const char *path,
                                    kiln_error *err) {
  s->count = 1;
  for (size_t i = 0; i < count; i++) TRY(add_variable(s, claims[i].variable, err));
  TRY(bytes_check(&s->names, err));
  for (size_t i = 1, at = 0; i < s->count; at += strlen(s->members[i++].name) + 1)
    s->members[i].name = s->names.data + at;
  kiln_tensor *version;
  TRY(kiln_tensor_create(s->context, 0, (kiln_type){.dtype = KILN_I32},
                         &(int32_t){CHECKPOINT_VERSION}, &version, err));
  s->members[0] = (kiln_named_tensor){VERSION_MEMBER, version};
  kiln_status status = kiln_arrays_save(path, s->members, s->count, err);
  kiln_tensor_release(version);
  return status;
}

static kiln_status check_request(const kiln_variables *variables, kiln_device_id id,
                                 const char *path, kiln_error *err) {
  REQUIRE(variables);
  REQUIRE(path);
  device_entry *entry;
  return manager_entry(&variables->context->manager, id, &entry, err);
}

kiln_status kiln_variables_save(kiln_variables *variables, kiln_device_id device_id,
                                const char *path, kiln_error *err) {
  TRY(check_request(variables, device_id, path, err));
  claim *claims;
  size_t count;
  TRY(variables_list(variables, device_id, &claims, &count, err));
  const parallel_device *p = parallel_device_of(variables->context, device_id);
  saving s = {.context = variables->context,
              .parallel = p,
              .members = calloc(1 + count * (p ? p->size : 1), sizeof *s.members)};
  kiln_status status = s.members ? claims_lock(claims, count, NULL, err) : FAIL_NO_MEMORY(err);
  if (status == KILN_OK) {
    status = write_checkpoint(&s, claims, count, path, err);
    claims_unlock(claims, count);
  }
  if (status != KILN_OK) error_prefix(err, "cannot save %s", path);
  bytes_free(&s.names);
  free(s.members);
  free(claims);
  return status;
}

/* Restoring */

typedef struct restoring {
  kiln_variables *store;
  kiln_device_id device;
  kiln_array_file *file;
  bool has_version; /* or else each member's name is simply a shared_name */
  assignments values;
} restoring;

static kiln_status read_version(restoring *r, size_t index, kiln_error *err) {
  kiln_type type = kiln_array_file_at(r->file, index)->type;
  if (type.rank || !dtype_is_integer(type.dtype))
    return FAIL(err, KILN_IO_ERROR, "its " VERSION_MEMBER " is not an integer");
  kiln_tensor *tensor;
  TRY(kiln_array_file_read(r->file, index, 0, r->store->context, 0, &tensor, err));
  char data[sizeof(scalar)];
  kiln_status status = kiln_tensor_read(tensor, data, tensor->size, err);
  kiln_tensor_release(tensor);
  TRY(status);
  double version = kiln_element_get(type.dtype, data, 0).real;
  r->has_version = version == CHECKPOINT_VERSION;
  if (r->has_version) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "it is a checkpoint of version %.0f, and this kiln reads %d",
              version, CHECKPOINT_VERSION);
}

static bool unescape(char *text) {
  char *to = text;
  for (; *text; text++) {
    if (*text != '%') {
      *to++ = *text;
      continue;
    }
    if (strspn(text + 1, "0123456789ABCDEFabcdef") < 2) return false;
    *to = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
    if (!*to++) return false;
    text += 2;
  }
  *to = '\0';
  return true;
}

/* Cuts `text` up. */
static bool parse_member_name(char *text, kiln_variable_key *key, long *part) {
  char *hash = strchr(text, '#'), *end = "";
  if (hash) {
    *hash = '\0';
    *part = strtol(hash + 1, &end, 10);
    if (end == hash + 1 || *part < 0) return false;
  }
  char *colon = strchr(text, ':'), *name = colon ? colon + 1 : text;
  if (colon) *colon = '\0';
  key->container = colon ? text : "";
  key->shared_name = name;
  return !*end && unescape(name) && (!colon || unescape(text));
}

static kiln_status identify_member(const restoring *r, size_t index, variable **v, long *part,
                                   kiln_error *err) {
  const kiln_array_info *info = kiln_array_file_at(r->file, index);
  bytes text = {0};
  bytes_printf(&text, "%s", info->name);
  kiln_variable_key key = {r->device, "", text.data};
  *part = WHOLE;
  kiln_status status = bytes_check(&text, err);
  if (status == KILN_OK && r->has_version && !parse_member_name(text.data, &key, part))
    status = FAIL(err, KILN_IO_ERROR, "'%.200s' is not the name of a variable", info->name);
  if (status == KILN_OK) status = variable_intern(r->store, key, v, err);
  bytes_free(&text);
  return status;
}

/* A value of the wrong type is refused before it takes any memory. */
static kiln_status read_value(const restoring *r, size_t index, variable *v,
                              kiln_device_id device_id, kiln_tensor **out, kiln_error *err) {
  const kiln_array_info *info = kiln_array_file_at(r->file, index);
  kiln_type type = info->type;
  kept_type own;
  bool has_value = variable_peek(v, &own);
  if (info->is_untyped) type.dtype = has_value ? own.type.dtype : 0;
  if (has_value) TRY(variable_match_type(v, own.type, type, err));
  return kiln_array_file_read(r->file, index, type.dtype, r->store->context, device_id, out, err);
}

static kiln_status refuse_parts(const variable *v, kiln_error *err) {
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "%s differed between replicas, so it needs a parallel device of as many components",
              variable_name(v->key).text);
}

static kiln_status check_part(const restoring *r, size_t index, const variable *expected,
                              long expected_part, kiln_error *err) {
  if (!kiln_array_file_at(r->file, index)) return refuse_parts(expected, err);
  variable *v;
  long part;
  TRY(identify_member(r, index, &v, &part, err));
  return v == expected && part == expected_part ? KILN_OK : refuse_parts(expected, err);
}

/* They follow one another, and *index ends at the last. */
static kiln_status read_parts(const restoring *r, size_t *index, claim *c, kiln_error *err) {
  parallel_device *p = parallel_device_of(r->store->context, r->device);
  if (!p) return refuse_parts(c->variable, err);
  for (int i = 0; i < p->size; i++) TRY(check_part(r, *index + i, c->variable, i, err));
  kiln_tensor *parts[MAX_PROCESSES] = {0};
  kiln_status status = KILN_OK;
  for (int i = 0; i < p->size && status == KILN_OK; i++)
    status =
        read_value(r, *index + i, c->variable, p->components[i].device->info.id, &parts[i], err);
  if (status == KILN_OK) status = kiln_tensor_pack(r->device, parts, p->size, &c->next, err);
  for (int i = 0; i < p->size; i++) kiln_tensor_release(parts[i]);
  *index += p->size - 1;
  return status;
}

static kiln_status read_checkpoint(restoring *r, kiln_error *err) {
  const kiln_array_info *info;
  for (size_t i = 0; (info = kiln_array_file_at(r->file, i)); i++)
    if (strcmp(info->name, VERSION_MEMBER) == 0) TRY(read_version(r, i, err));
  for (size_t i = 0; (info = kiln_array_file_at(r->file, i)); i++) {
    if (strcmp(info->name, VERSION_MEMBER) == 0) continue;
    claim c = {.writes = true};
    long part;
    TRY(identify_member(r, i, &c.variable, &part, err));
    TRY(part == WHOLE ? read_value(r, i, c.variable, r->device, &c.next, err)
                      : read_parts(r, &i, &c, err));
    TRY(assignments_add(&r->values, c.variable, c.next, err));
  }
  return KILN_OK;
}

kiln_status kiln_variables_restore(kiln_variables *variables, kiln_device_id device_id,
                                   const char *path, kiln_error *err) {
  TRY(check_request(variables, device_id, path, err));
  restoring r = {.store = variables, .device = device_id};
  kiln_status status = kiln_array_file_open(path, &r.file, err);
  if (status == KILN_OK) status = read_checkpoint(&r, err);
  kiln_array_file_release(r.file);
  if (status == KILN_OK) status = assignments_commit(&r.values, err);
  assignments_free(&r.values);
  if (status != KILN_OK) error_prefix(err, "cannot restore %s", path);
  return status;
}
