/* Every flag's one definition. */
#include <string.h>

#include "base/flags/flag.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/suggest.h"
#include "kiln/launch.h"

#define FIELD(name, of_kind) .offset = offsetof(flags, name), .kind = (of_kind)
#define COUNT(name, from, to) FIELD(name, FLAG_COUNT), .least = (from), .most = (to)
#define MEMBERS "TYPE[:N][@PERCENT],..."

static const flag definitions[] = {
    {{"background-compiles", "N", "Most compiles that run at once in the background (default: 2)"},
     COUNT(background_compiles, 1, 64)},
    {{"cache-device-types", "TYPES",
      "Use the disk cache only for these, such as CPU (default: all)"},
     FIELD(cache_device_types, FLAG_LIST)},
    {{"cache-dir", "DIR", "Keep the disk cache here (default: $XDG_CACHE_HOME/kiln)"},
     FIELD(cache_dir, FLAG_TEXT)},
    {{"cache-lease-ms", "MS", "Take over a compile that is silent this long (default: 30000)"},
     COUNT(cache_lease_ms, 1, INT32_MAX)},
    {{"cache-max-bytes", "SIZE", "Most bytes in the disk cache, such as 500M (default: 2G)"},
     FIELD(cache_max_bytes, FLAG_SIZE)},
    {{"cache-max-files", "N", "Most entries in the disk cache (default: 200000)"},
     COUNT(cache_max_files, 1, INT32_MAX)},
    {{"cache-read-only", NULL, "Read the disk cache, but never change it"},
     FIELD(cache_read_only, FLAG_SWITCH)},
    {{"cache-trust-dir", NULL, "Use the cache directory even if other users can write to it"},
     FIELD(cache_trust_dir, FLAG_SWITCH)},
    {{"cluster-exclude-ops", "OPS", "Under auto_jit, keep these ops out of clusters"},
     FIELD(clustering.exclude_ops, FLAG_LIST)},
    {{"clustering-fuel", "N",
      "Under auto_jit, let only the first N ops into clusters (default: all)"},
     COUNT(clustering.fuel, 0, INT32_MAX)},
    {{"compile-policy", "strict|lazy|async", "When a run compiles what it lacks (default: strict)"},
     FIELD(compile_policy, FLAG_CHOICE)},
    {{"cpu-device-count", "N", "Split the CPUs into N devices (default: 1)"},
     COUNT(cpu_device_count, 1, 1024)},
    {{"cublas", "FILE|none", "The cuBLAS library for GPUs' dots, or none (default: the system's)"},
     FIELD(cublas, FLAG_TEXT)},
    {{"enable-device-api-for-gpu", NULL, "Let GPUs take the pjrt path (default: true)"},
     FIELD(rollout.enable_device_api_for_gpu, FLAG_SWITCH)},
    {{"explain-misses", NULL, "Say on the standard error why each compile was needed"},
     FIELD(explain_misses, FLAG_SWITCH)},
    {{"flag-file", "FILE", "Read more flags from this file"}, FIELD(flag_file, FLAG_TEXT)},
    {{"flush-subnormals", NULL, "Take subnormal numbers for zero, as XLA:CPU does"},
     FIELD(flush_subnormals, FLAG_SWITCH)},
    {{"haste", "auto|none|all",
      "Which CPU kernels to compile quickly rather than well (default: auto)"},
     FIELD(haste, FLAG_CHOICE)},
    {{"max-cluster-size", "N", "Under auto_jit, the most ops in a cluster (default: no limit)"},
     COUNT(clustering.max_size, 1, INT32_MAX)},
    {{"memory-cache-max-bytes", "SIZE", "Most bytes of cached code in memory (default: 1G)"},
     FIELD(memory_cache_max_bytes, FLAG_SIZE)},
    {{"memory-cache-max-mappings", "N", "Most memory mappings for cached code (default: 16384)"},
     COUNT(memory_cache_max_mappings, 1, INT32_MAX)},
    {{"min-cluster-size", "N", "Under auto_jit, the fewest ops in a cluster (default: 1)"},
     COUNT(clustering.min_size, 0, INT32_MAX)},
    {{"mode", "launch|on_demand|auto_jit", "How the command runs a program (default: launch)"},
     FIELD(mode, FLAG_CHOICE)},
    {{"no-cache", NULL, "Compile on every request, and keep nothing"},
     FIELD(no_cache, FLAG_SWITCH)},
    {{"no-constant-folding", NULL, "Compute ops on constants in generated code, at each launch"},
     FIELD(no_constant_folding, FLAG_SWITCH)},
    {{"no-disk-cache", NULL, "Keep no cache on this host's disk"},
     FIELD(no_disk_cache, FLAG_SWITCH)},
    {{"no-gpu-graphs", NULL, "Launch a GPU's kernels one by one, never as a CUDA graph"},
     FIELD(no_gpu_graphs, FLAG_SWITCH)},
    {{"no-pjrt-fallback", NULL, "Fail if a PjRt compile fails, rather than take the direct path"},
     FIELD(rollout.no_pjrt_fallback, FLAG_SWITCH)},
    {{"no-rank-binding", NULL, "Under mpirun or srun, leave this rank's CPUs and threads alone"},
     FIELD(no_rank_binding, FLAG_SWITCH)},
    {{"ops-to-cluster", "OPS", "Under auto_jit, let only these ops into clusters (default: all)"},
     FIELD(clustering.ops, FLAG_LIST)},
    {{"perf-map", NULL, "Name generated code for perf, in /tmp/perf-PID.map"},
     FIELD(perf_map, FLAG_SWITCH)},
    {{"pjrt-allow", MEMBERS, "Put these devices on the pjrt path in every mode"},
     FIELD(rollout.allow, FLAG_LIST)},
    {{"pjrt-allow-auto-jit", MEMBERS, "Put these on it in auto_jit"},
     FIELD(rollout.allow_for[KILN_MODE_AUTO_JIT], FLAG_LIST)},
    {{"pjrt-allow-launch", MEMBERS, "Put these on it in launch"},
     FIELD(rollout.allow_for[KILN_MODE_LAUNCH], FLAG_LIST)},
    {{"pjrt-allow-on-demand", MEMBERS, "Put these on it in on_demand"},
     FIELD(rollout.allow_for[KILN_MODE_ON_DEMAND], FLAG_LIST)},
    {{"pjrt-deny", MEMBERS, "Keep these devices off the pjrt path, whatever else is set"},
     FIELD(rollout.deny, FLAG_LIST)},
    {{"pjrt-device-type", "TYPE", "What kiln's PJRT client offers (default: GPU if any, else CPU)"},
     FIELD(pjrt_device_type, FLAG_TEXT)},
    {{"pjrt-plugin", "TYPE=FILE", "Have this PJRT plugin serve a type of device; may be repeated"},
     FIELD(pjrt_plugins, FLAG_REPEATED)},
    {{"pjrt-wrap", "FILE", "Make kiln's PJRT plugin a cache in front of this one"},
     FIELD(pjrt_wrap, FLAG_TEXT)},
    {{"platform-index", "N", "The CPU's place among the platforms that a program was exported for"},
     COUNT(platform_index, 0, INT32_MAX)},
    {{"require-cached", NULL, "Fail rather than compile"}, FIELD(require_cached, FLAG_SWITCH)},
    {{"rollout-key", "TEXT", "What percentages hash (default: the job's id, or the host's name)"},
     FIELD(rollout.key, FLAG_TEXT)},
    {{"shared-cache", "URL", "Share code through file://, redis(s)://, http(s):// or s3://"},
     FIELD(shared.url, FLAG_URL)},
    {{"shared-cache-ca-file", "FILE", "Verify its TLS by these certificates, not the system's"},
     FIELD(shared.ca_file, FLAG_TEXT)},
    {{"shared-cache-flush-ms", "MS", "Most time to finish its writes at exit (default: 10000)"},
     COUNT(shared.flush_ms, 0, INT32_MAX)},
    {{"shared-cache-key-file", "FILE", "Sign its entries with the first key here, and accept any"},
     FIELD(shared.key_file, FLAG_TEXT)},
    {{"shared-cache-lease-ms", "MS",
      "Take over from a host that is silent this long (default: 5000)"},
     COUNT(shared.lease_ms, 1, INT32_MAX)},
    {{"shared-cache-max-entry-bytes", "SIZE", "Its largest entry (default: 512M)"},
     FIELD(shared.max_entry_bytes, FLAG_SIZE)},
    {{"shared-cache-read-only", NULL, "Read the shared cache, but never change it"},
     FIELD(shared.read_only, FLAG_SWITCH)},
    {{"shared-cache-timeout-ms", "MS", "Do without it if it is silent this long (default: 500)"},
     COUNT(shared.timeout_ms, 1, INT32_MAX)},
    {{"shared-cache-trust", NULL, "Use it with no key: whoever can write it can run code as you"},
     FIELD(shared.trust, FLAG_SWITCH)},
    {{"shared-cache-wait-ms", "MS",
      "Most time to wait for another host's compile (default: 600000)"},
     COUNT(shared.wait_ms, 1, INT32_MAX)},
    {{"target", "TARGET", "Compile for this, such as x86-64-v3 or sm_90 (default: host)"},
     FIELD(target, FLAG_TEXT)},
    {{"threads", "N", "Threads for each CPU device (default: one for each CPU that it may use)"},
     COUNT(threads, 1, POOL_MAX_THREADS)},
    {{"trace", "FILE", "Write the cache's events there as Chrome trace JSON"},
     FIELD(trace, FLAG_TEXT)},
    {{"use-device-api", NULL, "Put every device on the pjrt path in every mode"},
     FIELD(rollout.use_device_api, FLAG_SWITCH)},
    {{"use-device-api-for-auto-jit", NULL, "Heed the allow-lists in auto_jit (default: true)"},
     FIELD(rollout.use_device_api_for[KILN_MODE_AUTO_JIT], FLAG_SWITCH)},
    {{"use-device-api-for-compile-on-demand", NULL, "Heed them in on_demand (default: true)"},
     FIELD(rollout.use_device_api_for[KILN_MODE_ON_DEMAND], FLAG_SWITCH)},
    {{"use-device-api-for-xla-launch", NULL, "Heed them in launch (default: true)"},
     FIELD(rollout.use_device_api_for[KILN_MODE_LAUNCH], FLAG_SWITCH)},
};

_Static_assert(COUNT_OF(definitions) <= MAX_FLAGS, "each flag has an origin");

const flags default_flags = {
    .cpu_device_count = 1,
    .target = "host",
    .platform_index = -1,
    .rollout = {.enable_device_api_for_gpu = true, .use_device_api_for = {true, true, true}},
    .clustering = {.min_size = 1, .max_size = INT32_MAX, .fuel = INT32_MAX},
    .memory_cache_max_bytes = INT64_C(1) << 30,
    .memory_cache_max_mappings = 16384,
    .cache_max_bytes = INT64_C(2) << 30,
    .cache_max_files = 200000,
    .cache_lease_ms = 30000,
    .shared = {.timeout_ms = 500,
               .lease_ms = 5000,
               .wait_ms = 600000,
               .flush_ms = 10000,
               .max_entry_bytes = INT64_C(512) << 20},
    .background_compiles = 2,
};

const flag *flag_numbered(size_t index) {
  return index < COUNT_OF(definitions) ? &definitions[index] : NULL;
}

size_t flag_number(const flag *f) {
  return (size_t)(f - definitions);
}

const kiln_flag_info *kiln_flag_at(size_t index) {
  return index < COUNT_OF(definitions) ? &definitions[index].info : NULL;
}

kiln_status flag_find(const char *name, size_t length, const flag **out, kiln_error *err) {
  suggestion nearest = {.typed = name, .length = length};
  for (*out = definitions; *out < definitions + COUNT_OF(definitions); ++*out) {
    suggestion_offer(&nearest, (*out)->info.name, strlen((*out)->info.name));
    if (!nearest.edits) return KILN_OK;
  }
  return FAIL(err, KILN_INVALID_ARGUMENT, "unknown flag --%.*s; did you mean --%s?",
              (int)min64((int64_t)length, 63), name, nearest.best);
}
