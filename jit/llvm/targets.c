#include "jit/llvm/targets.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#define X86_TRIPLE "x86_64-unknown-linux-gnu"
#define ARM_TRIPLE "aarch64-unknown-linux-gnu"
#define GPU_TRIPLE "nvptx64-nvidia-cuda"

#if defined(__x86_64__)
#define HOST_TRIPLE X86_TRIPLE
#elif defined(__aarch64__)
#define HOST_TRIPLE ARM_TRIPLE
#else
#error "kiln runs on x86-64 and AArch64"
#endif

/* The levels of the x86-64 psABI. The CPU's name implies them; they are spelt out so that they can
 * be looked up and compared with the host's. */
#define X86_V1 "+sse2"
#define X86_V2 X86_V1 ",+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
#define X86_V3 X86_V2 ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
#define X86_V4 X86_V3 ",+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

typedef struct target_spec {
  const char *name, *triple, *cpu, *features;
} target_spec;

static const target_spec portable[] = {
    {"x86-64", X86_TRIPLE, "x86-64", X86_V1},       {"x86-64-v2", X86_TRIPLE, "x86-64-v2", X86_V2},
    {"x86-64-v3", X86_TRIPLE, "x86-64-v3", X86_V3}, {"x86-64-v4", X86_TRIPLE, "x86-64-v4", X86_V4},
    {"aarch64", ARM_TRIPLE, "generic", "+neon"},
};

static const char *next_feature(const char *list) {
  list += strcspn(list, ",");
  return *list ? list + 1 : list;
}

/* `name` ends at a comma or a NUL. */
bool target_has_feature(const target *t, const char *name) {
  size_t length = strcspn(name, ",");
  for (const char *f = t->features; *f; f = next_feature(f))
    if (*f == '+' && strcspn(f + 1, ",") == length && !memcmp(f + 1, name, length)) return true;
  return false;
}

bool target_is_x86(const target *t) {
  return !strcmp(t->triple, X86_TRIPLE);
}

bool target_converts_f16(const target *t) {
  return !target_is_x86(t) || target_has_feature(t, "f16c");
}

/* False if the features do not fit. */
static bool describe(target_spec spec, target *out) {
  memset(out, 0, sizeof *out);
  if (strlen(spec.features) >= sizeof out->features) return false;
  snprintf(out->name, sizeof out->name, "%s", spec.name);
  snprintf(out->triple, sizeof out->triple, "%s", spec.triple);
  snprintf(out->cpu, sizeof out->cpu, "%s", spec.cpu);
  snprintf(out->features, sizeof out->features, "%s", spec.features);
  bool is_arm = !target_is_x86(out);
  bool has_avx512 = target_has_feature(out, "avx512bw") && target_has_feature(out, "avx512vl");
  out->vector_bytes = has_avx512 ? 64 : target_has_feature(out, "avx2") ? 32 : 16;
  out->vector_registers = has_avx512 || is_arm ? 32 : 16;
  out->has_fma = is_arm || target_has_feature(out, "fma");
  return true;
}

static kiln_status describe_gpu(const char *name, int sm, target *out, kiln_error *err) {
  static const struct {
    int sm;
    const char *cpu, *ptx;
  } known[] = {{90, "sm_90", "+ptx78"}, {89, "sm_89", "+ptx78"}, {86, "sm_86", "+ptx71"},
               {80, "sm_80", "+ptx70"}, {75, "sm_75", "+ptx63"}, {70, "sm_70", "+ptx63"}};
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    if (known[i].sm > sm) continue;
    describe((target_spec){name, GPU_TRIPLE, known[i].cpu, known[i].ptx}, out);
    out->sm = sm;
    return KILN_OK;
  }
  return FAIL(err, KILN_UNSUPPORTED, "%s is too old: kiln needs sm_70 (Volta) or later", name);
}

/* The number in "sm_90" or "sm_120", or 0 for any other form. */
static int sm_version(const char *name) {
  if (strncmp(name, "sm_", 3) != 0 || name[3] == '0') return 0;
  size_t digits = strspn(name + 3, "0123456789");
  return digits <= 3 && !name[3 + digits] ? (int)strtol(name + 3, NULL, 10) : 0;
}

static target host;
static bool host_is_described;

static void describe_host(void) {
  char *cpu = LLVMGetHostCPUName();
  /* A model's name can imply features that a hypervisor hides, so the list has both signs. */
  char *features = LLVMGetHostCPUFeatures();
  host_is_described = describe((target_spec){cpu, HOST_TRIPLE, cpu, features}, &host);
  LLVMDisposeMessage(cpu);
  LLVMDisposeMessage(features);
}

/* Asked once: CPUID is slow in a virtual machine. */
static const target *host_target(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe_host);
  return host_is_described ? &host : NULL;
}

kiln_status target_resolve(const char *name, target *out, kiln_error *err) {
  if (!strcmp(name, "host")) {
    const target *t = host_target();
    if (!t) return FAIL(err, KILN_INTERNAL, "the list of this CPU's features is too long");
    *out = *t;
    return KILN_OK;
  }
  if (sm_version(name)) return describe_gpu(name, sm_version(name), out, err);
  for (size_t i = 0; i < COUNT_OF(portable); i++)
    if (!strcmp(name, portable[i].name) && describe(portable[i], out)) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "unknown target '%s': expected host, x86-64, x86-64-v2, x86-64-v3, x86-64-v4, "
              "aarch64 or a GPU's, such as sm_90",
              name);
}

bool target_runs_on_host(const target *t) {
  const target *here = host_target();
  if (!here || strcmp(t->triple, here->triple) != 0) return false;
  for (const char *f = t->features; *f; f = next_feature(f))
    if (*f == '+' && !target_has_feature(here, f + 1)) return false;
  return true;
}
