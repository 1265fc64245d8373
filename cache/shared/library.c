#include "cache/shared/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static atomic_int loaded;

int optional_libraries_loaded(void) {
  return loaded;
}

static kiln_status load(optional_library *library, kiln_error *err) {
  const char *name = library->files[0];
  void *handle = NULL;
  for (const char *const *file = library->files; *file && !handle; file++)
    handle = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
  if (!handle) return FAIL(err, KILN_UNSUPPORTED, "cannot load %s: %s", name, dlerror());
  for (const library_symbol *symbol = library->symbols; symbol->name; symbol++) {
    void *address = dlsym(handle, symbol->name);
    if (!address) return FAIL(err, KILN_UNSUPPORTED, "%s lacks %s", name, symbol->name);
    memcpy(symbol->pointer, &address, sizeof address);
  }
  if (library->start && !library->start())
    return FAIL(err, KILN_UNSUPPORTED, "%s does not start", name);
  library->is_loaded = true;
  loaded++;
  return KILN_OK;
}

kiln_status optional_library_load(optional_library *library, kiln_error *err) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  kiln_status status = library->is_loaded ? KILN_OK : load(library, err);
  pthread_mutex_unlock(&lock);
  return status;
}
