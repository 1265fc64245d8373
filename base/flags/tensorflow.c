/* TensorFlow's `tf_xla_` flags, as kiln's. */
#include <stdlib.h>
#include <string.h>

#include "base/flags/flag.h"
#include "base/numbers.h"
#include "base/suggest.h"
#include "kiln/launch.h"

enum { PREFIX_LENGTH = sizeof "tf_xla_" - 1 };

/* Makes kiln's value from TensorFlow's, or gives NULL to leave kiln's as it is. */
typedef const char *translator(const flags *values, const char *value);

static bool is_on(const char *value) {
  bool on;
  return flag_read_bool(value, &on) && on;
}

/* The two switches make one choice. Strict wins over async in either order, as it does there. */
static const char *from_lazy(const flags *values, const char *value) {
  if (!is_on(value)) return "strict";
  return values->compile_policy == POLICY_ASYNC ? NULL : "lazy";
}

static const char *from_async(const flags *values, const char *value) {
  const flag *policy;
  flag_find("compile-policy", strlen("compile-policy"), &policy, NULL);
  bool was_made_strict = values->compile_policy == POLICY_STRICT &&
                         values->origins[flag_number(policy)] == FROM_TF_XLA_FLAGS;
  if (is_on(value)) return was_made_strict ? NULL : "async";
  return values->compile_policy == POLICY_ASYNC ? "lazy" : NULL;
}

static const char *from_on_demand(const flags *values, const char *value) {
  if (is_on(value)) return "on_demand";
  return values->mode == KILN_MODE_ON_DEMAND ? "launch" : NULL;
}

static bool is_auto_jit_level(const char *value) {
  static const char *const levels[] = {"-1", "0", "1", "2", "fusible"};
  for (size_t i = 0; i < COUNT_OF(levels); i++)
    if (!strcmp(value, levels[i])) return true;
  return !strncmp(value, "single-gpu(", strlen("single-gpu("));
}

/* 0 follows the configuration and -1 is off. single-gpu(N) concerns no CPU. */
static const char *from_auto_jit(const flags *values, const char *value) {
  if (!strcmp(value, "1") || !strcmp(value, "2") || !strcmp(value, "fusible")) return "auto_jit";
  return !strcmp(value, "-1") && values->mode == KILN_MODE_AUTO_JIT ? "launch" : NULL;
}

/* Its counts have 64 bits, and its default is the largest. */
static const char *from_count(const flags *values, const char *value) {
  (void)values;
  return strtoll(value, NULL, 10) > INT32_MAX ? "2147483647" : value;
}

static const char *unless_empty(const flags *values, const char *value) {
  (void)values;
  return *value ? value : NULL;
}

static const struct translation {
  const char *theirs; /* after the prefix */
  const char *ours;   /* NULL if it is the same */
  translator *translate;
  bool is_switch; /* which only one with a translator need say */
} translations[] = {
    {"async_compilation", "compile-policy", from_async, true},
    {"auto_jit", "mode", from_auto_jit, false},
    {.theirs = "cluster_exclude_ops"},
    {"clustering_fuel", NULL, from_count, false},
    {"compile_on_demand", "mode", from_on_demand, true},
    {.theirs = "disable_constant_folding", .ours = "no-constant-folding"},
    {.theirs = "enable_device_api_for_gpu"},
    {"enable_lazy_compilation", "compile-policy", from_lazy, true},
    {"max_cluster_size", NULL, from_count, false},
    {.theirs = "min_cluster_size"},
    {.theirs = "ops_to_cluster"},
    {.theirs = "persistent_cache_device_types", .ours = "cache-device-types"},
    {"persistent_cache_directory", "cache-dir", unless_empty, false},
    {.theirs = "persistent_cache_read_only", .ours = "cache-read-only"},
    {.theirs = "use_device_api"},
    {.theirs = "use_device_api_for_auto_jit"},
    {.theirs = "use_device_api_for_compile_on_demand"},
    {.theirs = "use_device_api_for_xla_launch"},
};

bool is_tensorflow_flag(const char *name) {
  return !strncmp(name, "tf_xla_", PREFIX_LENGTH) || !strncmp(name, "tf-xla-", PREFIX_LENGTH);
}

static kiln_status translate(const struct translation *t, const flags *values,
                             flag_setting *setting, kiln_error *err) {
  const char *value = !setting->value && t->is_switch ? "true" : setting->value;
  bool on;
  if (t->is_switch && !flag_read_bool(value, &on))
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s takes true or false, not '%s'", setting->name,
                value);
  if (t->translate == from_auto_jit && !is_auto_jit_level(value ? value : ""))
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "--%s takes -1, 0, 1, 2, fusible or single-gpu(N), not '%.200s'", setting->name,
                value ? value : "");
  *setting = (flag_setting){t->ours ? t->ours : t->theirs, value};
  if (!t->translate || !value) return KILN_OK;
  setting->value = t->translate(values, value);
  if (!setting->value) setting->name = NULL;
  return KILN_OK;
}

kiln_status translate_tensorflow_flag(const flags *values, flag_setting *setting, kiln_error *err) {
  const char *name = setting->name + PREFIX_LENGTH;
  suggestion nearest = {.typed = name, .length = strlen(name)};
  for (size_t i = 0; i < COUNT_OF(translations); i++) {
    suggestion_offer(&nearest, translations[i].theirs, strlen(translations[i].theirs));
    if (!nearest.edits) return translate(&translations[i], values, setting, err);
  }
  return FAIL(err, KILN_NOT_FOUND, "kiln has no --%.63s; did you mean --tf_xla_%s?", setting->name,
              nearest.best);
}
