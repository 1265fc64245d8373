#include "devices/cuda/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cuda_library cuda;

static kiln_error absence; /* with KILN_OK if the driver works */

cuda_text cuda_describe(cu_result code) {
  const char *name = NULL, *text = NULL;
  cuda.error_name(code, &name);
  cuda.error_text(code, &text);
  cuda_text out;
  if (name && text)
    snprintf(out.text, sizeof out.text, "%.200s (%.100s)", text, name);
  else
    snprintf(out.text, sizeof out.text, "CUDA error %u", code);
  return out;
}

/* The first that is missing, or NULL. */
static const char *find_functions(void *handle) {
  const char *missing = NULL;
#define X(name, theirs, suffix, release, ...)                                                      \
  *(void **)&cuda.name = dlsym(handle, #theirs #suffix);                                           \
  if (!cuda.name && !missing) missing = #theirs #suffix;
  CU_FUNCTIONS(X)
#undef X
  return missing;
}

static kiln_status initialise(kiln_error *err) {
  cu_result code = cuda.init(0);
  if (code == CU_OK) return KILN_OK;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (code == CU_NO_DEVICE && visible)
    return FAIL(err, KILN_NOT_FOUND, "CUDA_VISIBLE_DEVICES is '%.200s', which leaves none",
                visible);
  return FAIL(err, KILN_NOT_FOUND, "the NVIDIA driver did not start: %s", cuda_describe(code).text);
}

static kiln_status open_library(kiln_error *err) {
  void *handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!handle) return FAIL(err, KILN_NOT_FOUND, "the NVIDIA driver is missing: %s", dlerror());
  const char *missing = find_functions(handle);
  if (cuda.version && cuda.version(&cuda.release) == CU_OK && cuda.release < CU_OLDEST_VERSION)
    return FAIL(err, KILN_NOT_FOUND, "the NVIDIA driver is for CUDA %d.%d, and kiln needs %d",
                cuda.release / 1000, cuda.release % 1000 / 10, CU_OLDEST_VERSION / 1000);
  if (missing) return FAIL(err, KILN_NOT_FOUND, "libcuda.so.1 has no function %s", missing);
  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
  cuda.is_blocking = blocking && !strcmp(blocking, "1");
  return initialise(err);
}

static void open_once(void) {
  cuda.generation = fork_generation();
  open_library(&absence);
}

kiln_status cuda_open(kiln_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_once);
  if (absence.status != KILN_OK) return FAIL(err, KILN_NOT_FOUND, "%s", absence.message);
  return cuda_is_inherited() ? FAIL(err, KILN_NOT_FOUND, CUDA_FORK_ADVICE) : KILN_OK;
}
