#include "devices/name.h"

#include <stdio.h>
#include <string.h>

/* Parsing. Each take_ function moves *at past what it accepts, and otherwise leaves it alone. */

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool take(const char **at, const char *literal) {
  size_t length = strlen(literal);
  if (strncmp(*at, literal, length) != 0) return false;
  *at += length;
  return true;
}

static void set_word(char *field, const char *text, size_t length) {
  memcpy(field, text, length);
  field[length] = '\0';
}

/* word = letter {letter | digit | "_"} */
static bool take_word(const char **at, char *field) {
  const char *end = *at;
  if (!is_letter(*end)) return false;
  while (is_letter(*end) || is_digit(*end) || *end == '_') end++;
  if (end - *at >= NAME_WORD_BYTES) return false;
  set_word(field, *at, (size_t)(end - *at));
  *at = end;
  return true;
}

/* number = digit {digit}. One past INT32_MAX is refused, where TensorFlow would wrap it. */
static bool take_number(const char **at, int32_t *field) {
  const char *end = *at;
  int64_t value = 0;
  for (; is_digit(*end) && value <= INT32_MAX; end++) value = 10 * value + (*end - '0');
  if (end == *at || value > INT32_MAX) return false;
  *field = (int32_t)value;
  *at = end;
  return true;
}

static bool take_word_or_star(const char **at, char *field) {
  field[0] = '\0';
  return take(at, "*") || take_word(at, field);
}

static bool take_number_or_star(const char **at, int32_t *field) {
  *field = NAME_UNSET;
  return take(at, "*") || take_number(at, field);
}

/* field = "/job:" W | "/replica:" N | "/task:" N | "/device:" W [":" N]
 *       | ("/cpu:" | "/CPU:" | "/gpu:" | "/GPU:") N
 * W = word | "*"      N = number | "*" */
static bool read_field(const char **at, device_name *name) {
  if (take(at, "/job:")) return take_word_or_star(at, name->job);
  if (take(at, "/replica:")) return take_number_or_star(at, &name->replica);
  if (take(at, "/task:")) return take_number_or_star(at, &name->task);
  if (take(at, "/device:")) {
    name->id = NAME_UNSET;
    return take_word_or_star(at, name->type) &&
           (!take(at, ":") || take_number_or_star(at, &name->id));
  }
  bool is_cpu = take(at, "/cpu:") || take(at, "/CPU:");
  if (!is_cpu && !take(at, "/gpu:") && !take(at, "/GPU:")) return false;
  set_word(name->type, is_cpu ? "CPU" : "GPU", 3);
  return take_number_or_star(at, &name->id);
}

static kiln_status malformed(const char *text, const char *at, kiln_error *err) {
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "device name '%.200s' is malformed at character %td; write it like cpu:0 or "
              "/job:localhost/replica:0/task:0/device:CPU:0",
              text, at - text + 1);
}

/* full = "/" | {field} */
kiln_status name_parse_full(const char *text, device_name *out, kiln_error *err) {
  *out = NAME_ANY;
  if (!strcmp(text, "/")) return KILN_OK;
  for (const char *at = text; *at;)
    if (!read_field(&at, out)) return malformed(text, at, err);
  return KILN_OK;
}

/* local = word ":" number */
kiln_status name_parse_local(const char *text, device_name *out, kiln_error *err) {
  *out = NAME_ANY;
  const char *at = text;
  if (take_word(&at, out->type) && take(&at, ":") && take_number(&at, &out->id) && !*at)
    return KILN_OK;
  return malformed(text, at, err);
}

kiln_status name_parse(const char *text, device_name *out, kiln_error *err) {
  if (*text == '/') return name_parse_full(text, out, err);
  TRY(name_parse_local(text, out, err));
  for (char *c = out->type; *c; c++)
    if (*c >= 'a' && *c <= 'z') *c += 'A' - 'a';
  return KILN_OK;
}

name_text name_format(const device_name *name) {
  name_text out = {""};
  char *at = out.text, *end = at + sizeof out.text;
  if (*name->job) at += snprintf(at, end - at, "/job:%s", name->job);
  if (name->replica != NAME_UNSET) at += snprintf(at, end - at, "/replica:%d", name->replica);
  if (name->task != NAME_UNSET) at += snprintf(at, end - at, "/task:%d", name->task);
  if (*name->type && name->id == NAME_UNSET) snprintf(at, end - at, "/device:%s:*", name->type);
  if (*name->type && name->id != NAME_UNSET)
    snprintf(at, end - at, "/device:%s:%d", name->type, name->id);
  return out;
}

/* Comparing, with sets of fields. */

enum { JOB = 1, REPLICA = 2, TASK = 4, TYPE = 8, ID = 16, ADDRESS_SPACE = JOB | REPLICA | TASK };

static unsigned set_in(const device_name *name) {
  return (*name->job ? JOB : 0) | (name->replica != NAME_UNSET ? REPLICA : 0) |
         (name->task != NAME_UNSET ? TASK : 0) | (*name->type ? TYPE : 0) |
         (name->id != NAME_UNSET ? ID : 0);
}

static unsigned differing(const device_name *a, const device_name *b) {
  return (strcmp(a->job, b->job) != 0 ? JOB : 0) | (a->replica != b->replica ? REPLICA : 0) |
         (a->task != b->task ? TASK : 0) | (strcmp(a->type, b->type) != 0 ? TYPE : 0) |
         (a->id != b->id ? ID : 0);
}

static unsigned conflicting(const device_name *a, const device_name *b) {
  return set_in(a) & set_in(b) & differing(a, b);
}

static void copy_fields(device_name *to, const device_name *from, unsigned fields) {
  if (fields & JOB) memcpy(to->job, from->job, sizeof to->job);
  if (fields & REPLICA) to->replica = from->replica;
  if (fields & TASK) to->task = from->task;
  if (fields & TYPE) memcpy(to->type, from->type, sizeof to->type);
  if (fields & ID) to->id = from->id;
}

bool name_refines(const device_name *fine, const device_name *coarse) {
  return !(set_in(coarse) & differing(fine, coarse));
}

bool name_compatible(const device_name *a, const device_name *b) {
  return !conflicting(a, b);
}

bool name_same_address_space(const device_name *a, const device_name *b) {
  return (set_in(a) & ~differing(a, b) & ADDRESS_SPACE) == ADDRESS_SPACE;
}

void name_complete(device_name *name, const device_name *base) {
  copy_fields(name, base, ~set_in(name));
}

kiln_status name_merge(device_name *name, const device_name *other, merge_rule rule,
                       kiln_error *err) {
  unsigned conflicts = conflicting(name, other);
  if (rule == MERGE_STRICT ? conflicts : conflicts & ADDRESS_SPACE)
    return FAIL(err, KILN_INVALID_ARGUMENT, "devices '%s' and '%s' conflict",
                name_format(name).text, name_format(other).text);
  copy_fields(name, other, set_in(other));
  if (rule == MERGE_SOFT && conflicts) copy_fields(name, &NAME_ANY, conflicts | ID);
  return KILN_OK;
}
