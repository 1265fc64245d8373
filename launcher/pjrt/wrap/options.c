/* A field that is not named here enters the digest as it is, so a newer XLA's can at worst cause a
 * miss. The numbers are those of compile_options.proto and xla.proto. */
#include "launcher/pjrt/wrap/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "launcher/pjrt/protobuf.h"

enum { BUILD_OPTIONS = 3, DEBUG_OPTIONS = 3, SHARD_AUTOTUNING = 304 };

typedef enum treatment { AS_IS, IGNORED, MAP, MESSAGE, ASSIGNMENT, SHARDING } treatment;

/* A list of these ends with zero, which stands for all other fields. */
typedef struct field_rule {
  uint64_t number;
  treatment treatment;
  const struct field_rule *inner; /* of a MESSAGE */
} field_rule;

#define RULE(field, how) {.number = (field), .treatment = (how)}

static const field_rule debug_rules[] = {
    RULE(61, IGNORED),  /* xla_gpu_cuda_data_dir */
    RULE(102, IGNORED), /* xla_force_host_platform_device_count */
    RULE(109, IGNORED), /* xla_dump_to */
    RULE(306, IGNORED), /* xla_gpu_kernel_cache_file */
    RULE(310, IGNORED), /* xla_gpu_per_fusion_autotune_cache_dir */
    RULE(324, IGNORED), /* xla_gpu_experimental_autotune_cache_mode, which is rank 0's to update */
    RULE(581, IGNORED), /* xla_autotune_cache_dir */
    RULE(582, IGNORED), /* xla_autotune_cache_mode */
    RULE(357, MAP),     /* xla_gpu_analytical_latency_estimator_options */
    RULE(474, MAP),     /* xla_gpu_experimental_cost_model_gemm_tiling_options */
    RULE(500, MAP),     /* xla_backend_extra_options */
    RULE(SHARD_AUTOTUNING, SHARDING),
    {0},
};
static const field_rule build_rules[] = {
    {DEBUG_OPTIONS, MESSAGE, debug_rules},
    RULE(9, ASSIGNMENT),
    RULE(22, IGNORED), /* process_index */
    {0},
};
static const field_rule compile_rules[] = {
    {BUILD_OPTIONS, MESSAGE, build_rules},
    RULE(7, MAP), /* env_option_overrides */
    {0},
};

/* The ignored fields, as flags. */
static const char *const ignored_flags[] = {"--xla_gpu_cuda_data_dir=",
                                            "--xla_force_host_platform_device_count=",
                                            "--xla_dump_to=",
                                            "--xla_gpu_kernel_cache_file=",
                                            "--xla_gpu_per_fusion_autotune_cache_dir=",
                                            "--xla_gpu_experimental_autotune_cache_mode=",
                                            "--xla_autotune_cache_dir=",
                                            "--xla_autotune_cache_mode="};

static digest pair(digest first, digest second) {
  return digest_of((digest[]){first, second}, 2 * sizeof(digest));
}

/* Maps have no order, so their entries are summed. */
static digest digest_message(proto_reader r, const field_rule *rules, option_facts *facts) {
  digest ordered = {0}, summed = {0};
  for (proto_field f; proto_take_field(&r, &f);) {
    const field_rule *rule = rules;
    while (rule->number && rule->number != f.number) rule++;
    digest field = rule->treatment == MESSAGE ? digest_message(f.nested, rule->inner, facts)
                                              : digest_of(f.raw.at, (size_t)(f.raw.end - f.raw.at));
    switch (rule->treatment) {
    case AS_IS:
    case MESSAGE: ordered = pair(ordered, field); break;
    case MAP: summed = (digest){summed.low + field.low, summed.high + field.high}; break;
    case ASSIGNMENT: facts->assigns_devices = f.nested.at != f.nested.end; break;
    case SHARDING: facts->shards_autotuning = f.value; break;
    case IGNORED: break;
    }
  }
  return pair(ordered, summed);
}

bool options_survey(const char *options, size_t size, option_facts *out) {
  bool is_malformed = false;
  *out = (option_facts){0};
  out->digest = digest_message(proto_open(options, size, &is_malformed), compile_rules, out);
  return !is_malformed;
}

/* A message that occurs twice is merged, and the last value of a field wins. */
void options_unshard_autotuning(bytes *options) {
  bytes debug = {0}, build = {0};
  proto_put_number(&debug, SHARD_AUTOTUNING, false);
  proto_put_message(&build, DEBUG_OPTIONS, &debug);
  proto_put_message(options, BUILD_OPTIONS, &build);
}

static bool is_ignored(const char *flag) {
  for (size_t i = 0; i < COUNT_OF(ignored_flags); i++)
    if (!strncmp(flag, ignored_flags[i], strlen(ignored_flags[i]))) return true;
  return false;
}

void options_of_environment(bytes *out) {
  static const char *const names[] = {"XLA_FLAGS", "LIBTPU_INIT_ARGS", "NVIDIA_TF32_OVERRIDE"};
  static const char spaces[] = " \t\n";
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *word = getenv(names[i]);
    for (size_t length; word && *(word += strspn(word, spaces)); word += length) {
      length = strcspn(word, spaces);
      if (!is_ignored(word)) bytes_printf(out, "%s %.*s\n", names[i], (int)length, word);
    }
  }
}
