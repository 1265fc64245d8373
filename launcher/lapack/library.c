#include "launcher/lapack/library.h"

#include <assert.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of every name in the OpenBLAS that comes with SciPy. */
#define SCIPY_PREFIX "scipy_"

static void *library;
static bool has_prefix;
static char failure[256];
static pthread_mutex_t preferred_lock = PTHREAD_MUTEX_INITIALIZER;
static char preferred[PATH_MAX];

void lapack_prefer(const char *path) {
  pthread_mutex_lock(&preferred_lock);
  snprintf(preferred, sizeof preferred, "%s", path);
  pthread_mutex_unlock(&preferred_lock);
}

static void try_to_open(const char *name) {
  library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library) has_prefix = dlsym(library, SCIPY_PREFIX "dgetrf_") != NULL;
  if (!library && !*failure) snprintf(failure, sizeof failure, "%s", dlerror());
}

static void open_library(void) {
  const char *chosen = secure_getenv("KILN_LAPACK");
  if (chosen && *chosen) {
    try_to_open(chosen);
    return;
  }
  pthread_mutex_lock(&preferred_lock);
  if (*preferred) try_to_open(preferred);
  pthread_mutex_unlock(&preferred_lock);
  if (!library) try_to_open("liblapack.so.3");
  if (!library) try_to_open("libopenblas.so.0");
}

kiln_status lapack_look_up(char type, const char *name, fortran_routine **out, kiln_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_library);
  if (!library)
    return FAIL(err, KILN_UNSUPPORTED,
                "LAPACK cannot be opened (%s): install liblapack3 or OpenBLAS, or name the library "
                "in KILN_LAPACK",
                failure);
  char prefixed[24] = SCIPY_PREFIX, *symbol = prefixed + strlen(SCIPY_PREFIX);
  *symbol = type;
  *stpcpy(symbol + 1, name) = '_';
  *out = (fortran_routine *)dlsym(library, has_prefix ? prefixed : symbol);
  return *out ? KILN_OK : FAIL(err, KILN_UNSUPPORTED, "the LAPACK library has no %s", symbol);
}

/* Fortran takes the lengths of the strings after the arguments. Both of kiln's architectures pass
 * lengths as they do addresses, and let a function ignore arguments past its own. So one call fits
 * every routine: its arguments, and then ones. */
void fortran_call(fortran_routine *routine, const void *const *arguments, size_t count) {
  enum { WORDS = 17 };
  typedef uintptr_t word;
  typedef void any_routine(word, word, word, word, word, word, word, word, word, word, word, word,
                           word, word, word, word, word);
  assert(count <= WORDS);
  word w[WORDS];
  for (size_t i = 0; i < WORDS; i++) w[i] = i < count ? (word)arguments[i] : 1;
  ((any_routine *)routine)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                           w[12], w[13], w[14], w[15], w[16]);
}
