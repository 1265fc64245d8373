/* Flags' values, from text and back. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/flags/flag.h"
#include "base/suggest.h"

static const char digits[] = "0123456789";

bool flag_read_bool(const char *text, bool *out) {
  *out = !strcasecmp(text, "true") || !strcmp(text, "1");
  return *out || !strcasecmp(text, "false") || !strcmp(text, "0");
}

static kiln_status set_switch(const flag *f, const char *value, bool *field, kiln_error *err) {
  if (flag_read_bool(value ? value : "true", field)) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes true or false, not '%s'", f->info.name,
              value);
}

static kiln_status set_count(const flag *f, const char *value, int32_t *field, kiln_error *err) {
  long count = value[strspn(value, digits)] ? -1 : strtol(value, NULL, 10);
  if (count < f->least || count > f->most)
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes a whole number from %d to %d, not '%s'",
                f->info.name, f->least, f->most, value);
  *field = (int32_t)count;
  return KILN_OK;
}

/* size = digits ["K" | "M" | "G" | "T"] */
static kiln_status set_size(const flag *f, const char *value, int64_t *field, kiln_error *err) {
  static const char units[] = "KMGT";
  size_t length = strspn(value, digits);
  const char *unit = value[length] ? strchr(units, toupper((unsigned char)value[length])) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  long long count = strtoll(value, NULL, 10);
  if (count < 1 || count >= INT64_MAX >> shift || value[length + (unit != NULL)])
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "--%s takes a positive size such as 4096, 64K, 500M or 2G, not '%s'", f->info.name,
                value);
  *field = (int64_t)count << shift;
  return KILN_OK;
}

static size_t choice_length(const char *word) {
  return strcspn(word, "|");
}

static const char *next_choice(const char *word) {
  word += choice_length(word);
  return word + (*word == '|');
}

static kiln_status set_choice(const flag *f, const char *value, int32_t *field, kiln_error *err) {
  suggestion nearest = {.typed = value, .length = strlen(value)};
  *field = 0;
  for (const char *word = f->info.value_name; *word; word = next_choice(word), ++*field) {
    suggestion_offer(&nearest, word, choice_length(word));
    if (!nearest.edits) return KILN_OK;
  }
  return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes %s, not '%.200s'; did you mean %.*s?",
              f->info.name, f->info.value_name, value, (int)nearest.best_length, nearest.best);
}

static kiln_status set_text(const flag *f, const char *value, bool appends, char *field,
                            kiln_error *err) {
  size_t kept = appends && *field && *value ? strlen(field) + 1 : 0, size = strlen(value) + 1;
  if (kept + size > FLAG_TEXT_BYTES)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the value of --%s is longer than %d characters",
                f->info.name, FLAG_TEXT_BYTES - 1);
  if (kept) field[kept - 1] = ',';
  memcpy(field + kept, value, size);
  return KILN_OK;
}

kiln_status flag_set(flags *values, const flag *f, const char *value, flag_origin origin,
                     kiln_error *err) {
  void *field = (char *)values + f->offset;
  bool is_repeat = values->origins[flag_number(f)] == origin;
  values->origins[flag_number(f)] = origin;
  if (f->kind == FLAG_SWITCH) return set_switch(f, value, field, err);
  bool may_be_empty = f->kind == FLAG_LIST || f->kind == FLAG_REPEATED || f->kind == FLAG_URL;
  if (!value || (!*value && !may_be_empty))
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s needs a value: write --%s=%s", f->info.name,
                f->info.name, f->info.value_name);
  if (f->kind == FLAG_COUNT) return set_count(f, value, field, err);
  if (f->kind == FLAG_SIZE) return set_size(f, value, field, err);
  if (f->kind == FLAG_CHOICE) return set_choice(f, value, field, err);
  return set_text(f, value, f->kind == FLAG_REPEATED && is_repeat, field, err);
}

static int format_choice(const flag *f, int32_t choice, char *text, size_t capacity) {
  const char *word = f->info.value_name;
  while (choice--) word = next_choice(word);
  return snprintf(text, capacity, "%.*s", (int)choice_length(word), word);
}

/* A count below its range is one that was not set. */
static int format_value(const flag *f, const void *field, char *text, size_t capacity) {
  switch (f->kind) {
  case FLAG_SWITCH: return snprintf(text, capacity, "%s", *(const bool *)field ? "true" : "false");
  case FLAG_COUNT:
    if (*(const int32_t *)field < f->least) return snprintf(text, capacity, "%s", "");
    return snprintf(text, capacity, "%" PRId32, *(const int32_t *)field);
  case FLAG_SIZE: return snprintf(text, capacity, "%" PRId64, *(const int64_t *)field);
  case FLAG_CHOICE: return format_choice(f, *(const int32_t *)field, text, capacity);
  case FLAG_URL: return (int)flags_show_url(field, text, capacity);
  case FLAG_TEXT:
  case FLAG_LIST:
  case FLAG_REPEATED: break;
  }
  return snprintf(text, capacity, "%s", (const char *)field);
}

static const char *const origins[] = {"default", "TF_XLA_FLAGS", "flag file", "KILN_FLAGS",
                                      "caller"};

void flags_blame_source(const flags *values, kiln_error *err) {
  if (!err || strncmp(err->message, "--", 2) != 0) return;
  const char *name = err->message + 2;
  const flag *f;
  if (flag_find(name, strcspn(name, " :="), &f, NULL) != KILN_OK) return;
  flag_origin origin = values->origins[flag_number(f)];
  if (origin == FROM_DEFAULT || origin == FROM_CALLER) return;
  error_prefix(err, "%s", origin == FROM_FLAG_FILE ? values->flag_file : origins[origin]);
}

size_t flags_format(const flags *values, size_t index, const char **origin, char *text,
                    size_t capacity) {
  const flag *f = flag_numbered(index);
  if (origin) *origin = f ? origins[values->origins[index]] : NULL;
  if (!f) return (size_t)snprintf(text, capacity, "%s", "");
  return (size_t)format_value(f, (const char *)values + f->offset, text, capacity);
}
