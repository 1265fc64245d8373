#include "base/flags.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/pool.h"
#include "kiln/context.h"

typedef enum flag_kind { FLAG_SWITCH, FLAG_COUNT, FLAG_SIZE, FLAG_CHOICE, FLAG_TEXT } flag_kind;

typedef struct flag {
  kiln_flag_info info; /* a choice's value_name lists its words: "strict|lazy|async" */
  size_t offset;
  flag_kind kind;
  int32_t most; /* of a count, which starts at 1 */
} flag;

#define FIELD(name, of_kind) .offset = offsetof(flags, name), .kind = (of_kind)

static const flag definitions[] = {
    {{"background-compiles", "N", "Most compiles that run at once in the background (default: 2)"},
     FIELD(background_compiles, FLAG_COUNT),
     .most = 64},
    {{"cache-device-types", "TYPES",
      "Use the disk cache only for these, such as CPU (default: all)"},
     FIELD(cache_device_types, FLAG_TEXT)},
    {{"cache-dir", "DIR", "Keep the disk cache here (default: $XDG_CACHE_HOME/kiln)"},
     FIELD(cache_dir, FLAG_TEXT)},
    {{"cache-lease-ms", "MS", "Take over a compile that is silent this long (default: 30000)"},
     FIELD(cache_lease_ms, FLAG_COUNT),
     .most = INT32_MAX},
    {{"cache-max-bytes", "SIZE", "Most bytes in the disk cache, such as 500M (default: 2G)"},
     FIELD(cache_max_bytes, FLAG_SIZE)},
    {{"cache-max-files", "N", "Most entries in the disk cache (default: 200000)"},
     FIELD(cache_max_files, FLAG_COUNT),
     .most = INT32_MAX},
    {{"cache-read-only", NULL, "Read the disk cache, but never change it"},
     FIELD(cache_read_only, FLAG_SWITCH)},
    {{"cache-trust-dir", NULL, "Use the cache directory even if other users can write to it"},
     FIELD(cache_trust_dir, FLAG_SWITCH)},
    {{"compile-policy", "strict|lazy|async", "When a run compiles what it lacks (default: strict)"},
     FIELD(compile_policy, FLAG_CHOICE)},
    {{"cpu-device-count", "N", "Split the CPUs into N devices (default: 1)"},
     FIELD(cpu_device_count, FLAG_COUNT),
     .most = 1024},
    {{"explain-misses", NULL, "Say on the standard error why each compile was needed"},
     FIELD(explain_misses, FLAG_SWITCH)},
    {{"memory-cache-max-bytes", "SIZE", "Most bytes of cached code in memory (default: 1G)"},
     FIELD(memory_cache_max_bytes, FLAG_SIZE)},
    {{"memory-cache-max-mappings", "N", "Most memory mappings for cached code (default: 16384)"},
     FIELD(memory_cache_max_mappings, FLAG_COUNT),
     .most = INT32_MAX},
    {{"no-cache", NULL, "Compile on every request, and keep nothing"},
     FIELD(no_cache, FLAG_SWITCH)},
    {{"no-disk-cache", NULL, "Cache in memory alone"}, FIELD(no_disk_cache, FLAG_SWITCH)},
    {{"require-cached", NULL, "Fail rather than compile"}, FIELD(require_cached, FLAG_SWITCH)},
    {{"target", "TARGET", "Compile for this CPU level, such as x86-64-v3 (default: host)"},
     FIELD(target, FLAG_TEXT)},
    {{"threads", "N", "Threads for each CPU device (default: one for each CPU that it may use)"},
     FIELD(threads, FLAG_COUNT),
     .most = POOL_MAX_THREADS},
    {{"trace", "FILE", "Write the cache's events there as Chrome trace JSON"},
     FIELD(trace, FLAG_TEXT)},
};

static const flags defaults = {.cpu_device_count = 1,
                               .target = "host",
                               .memory_cache_max_bytes = INT64_C(1) << 30,
                               .memory_cache_max_mappings = 16384,
                               .cache_max_bytes = INT64_C(2) << 30,
                               .cache_max_files = 200000,
                               .cache_lease_ms = 30000,
                               .background_compiles = 2};

const kiln_flag_info *kiln_flag_at(size_t index) {
  return index < COUNT_OF(definitions) ? &definitions[index].info : NULL;
}

enum { LONGEST_NAME = 63 };

/* The edits that turn the first `length` characters of `typed` into `name`. */
static int64_t distance(const char *typed, size_t length, const char *name) {
  int64_t row[LONGEST_NAME + 1];
  for (size_t i = 0; i <= length; i++) row[i] = (int64_t)i;
  for (; *name; name++) {
    int64_t diagonal = row[0]++;
    for (size_t i = 0; i < length; i++) {
      bool alike = typed[i] == *name || (typed[i] == '_' && *name == '-');
      int64_t best = min64(diagonal + !alike, min64(row[i], row[i + 1]) + 1);
      diagonal = row[i + 1];
      row[i + 1] = best;
    }
  }
  return row[length];
}

static kiln_status find(const char *typed, size_t length, const flag **out, kiln_error *err) {
  if (length > LONGEST_NAME) length = LONGEST_NAME;
  int64_t least = INT64_MAX;
  *out = definitions;
  for (size_t i = 0; i < COUNT_OF(definitions); i++) {
    int64_t edits = distance(typed, length, definitions[i].info.name);
    if (edits >= least) continue;
    least = edits;
    *out = &definitions[i];
  }
  if (!least) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "unknown flag --%.*s; did you mean --%s?", (int)length,
              typed, (*out)->info.name);
}

static kiln_status set_switch(const flag *f, const char *value, bool *field, kiln_error *err) {
  *field = !value || !strcasecmp(value, "true") || !strcmp(value, "1");
  if (*field || !strcasecmp(value, "false") || !strcmp(value, "0")) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes true or false, not '%s'", f->info.name,
              value);
}

static kiln_status set_count(const flag *f, const char *value, int32_t *field, kiln_error *err) {
  long count = value[strspn(value, "0123456789")] ? 0 : strtol(value, NULL, 10);
  if (count < 1 || count > f->most)
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes a whole number from 1 to %d, not '%s'",
                f->info.name, f->most, value);
  *field = (int32_t)count;
  return KILN_OK;
}

/* size = digits ["K" | "M" | "G" | "T"] */
static kiln_status set_size(const flag *f, const char *value, int64_t *field, kiln_error *err) {
  static const char units[] = "KMGT";
  size_t digits = strspn(value, "0123456789");
  const char *unit = value[digits] ? strchr(units, toupper((unsigned char)value[digits])) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  long long count = strtoll(value, NULL, 10);
  if (count < 1 || count >= INT64_MAX >> shift || value[digits + (unit != NULL)])
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "--%s takes a positive size such as 4096, 64K, 500M or 2G, not '%s'", f->info.name,
                value);
  *field = (int64_t)count << shift;
  return KILN_OK;
}

static kiln_status set_choice(const flag *f, const char *value, int32_t *field, kiln_error *err) {
  const char *word = f->info.value_name;
  for (*field = 0; *word; ++*field) {
    size_t length = strcspn(word, "|");
    if (length == strlen(value) && !strncmp(word, value, length)) return KILN_OK;
    word += length + (word[length] == '|');
  }
  return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes %s, not '%s'", f->info.name,
              f->info.value_name, value);
}

static kiln_status set_text(const flag *f, const char *value, char *field, kiln_error *err) {
  size_t size = strlen(value) + 1;
  if (size > FLAG_TEXT_BYTES)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the value of --%s is longer than %d characters",
                f->info.name, FLAG_TEXT_BYTES - 1);
  memcpy(field, value, size);
  return KILN_OK;
}

/* setting = "--" name ["=" value] */
static kiln_status apply(flags *values, const char *setting, kiln_error *err) {
  if (strncmp(setting, "--", 2) != 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "'%s' is not a flag: write --name=value", setting);
  const char *name = setting + 2;
  size_t length = strcspn(name, "=");
  const char *value = name[length] ? name + length + 1 : NULL;
  const flag *f;
  TRY(find(name, length, &f, err));
  void *field = (char *)values + f->offset;
  if (f->kind == FLAG_SWITCH) return set_switch(f, value, field, err);
  if (!value || !*value)
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s needs a value: write --%s=%s", f->info.name,
                f->info.name, f->info.value_name);
  if (f->kind == FLAG_COUNT) return set_count(f, value, field, err);
  if (f->kind == FLAG_SIZE) return set_size(f, value, field, err);
  if (f->kind == FLAG_CHOICE) return set_choice(f, value, field, err);
  return set_text(f, value, field, err);
}

static const char blanks[] = " \t\r\n";

/* Moves *text past one word, which it copies without its quotes. '...' is literal, and in "..." a
 * backslash takes the next character as it is. */
static kiln_status read_word(const char **text, char *word, size_t capacity, kiln_error *err) {
  const char *at = *text;
  size_t length = 0;
  char quote = 0;
  for (; *at && (quote || !strchr(blanks, *at)); at++) {
    if (quote ? *at == quote : *at == '"' || *at == '\'') {
      quote = (char)(quote ? 0 : *at);
      continue;
    }
    if (quote == '"' && *at == '\\' && at[1]) at++;
    if (length + 1 == capacity)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%.40s... is too long", *text);
    word[length++] = *at;
  }
  if (quote) return FAIL(err, KILN_INVALID_ARGUMENT, "a quote is not closed in %s", *text);
  word[length] = '\0';
  *text = at;
  return KILN_OK;
}

static kiln_status apply_words(flags *values, const char *text, kiln_error *err) {
  for (text += strspn(text, blanks); *text; text += strspn(text, blanks)) {
    char word[2 * FLAG_TEXT_BYTES] = "";
    TRY(read_word(&text, word, sizeof word, err));
    TRY(apply(values, word, err));
  }
  return KILN_OK;
}

kiln_status flags_read(const char *const *settings, size_t count, flags *out, kiln_error *err) {
  *out = defaults;
  const char *environment = getenv("KILN_FLAGS");
  kiln_status status = environment ? apply_words(out, environment, err) : KILN_OK;
  if (status != KILN_OK) {
    error_prefix(err, "KILN_FLAGS");
    return status;
  }
  for (size_t i = 0; i < count; i++) {
    if (!settings || !settings[i]) return FAIL(err, KILN_INVALID_ARGUMENT, "flag %zu is NULL", i);
    TRY(apply(out, settings[i], err));
  }
  return KILN_OK;
}
