#include "launcher/pjrt/host/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

/* What stands for a build: the id that its linker gave it, or else all its bytes. */

typedef struct build_search {
  const struct link_map *library;
  digest id;
  bool is_found;
} build_search;

static void search_notes(build_search *search, const char *at, size_t size, int64_t alignment) {
  for (const char *end = at + size; end - at >= (ptrdiff_t)sizeof(ElfW(Nhdr));) {
    const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
    const char *content = at + round_up((int64_t)sizeof *note + note->n_namesz, alignment);
    if (end - content < note->n_descsz) return;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4)) {
      search->id = digest_of(content, note->n_descsz);
      search->is_found = true;
    }
    at = content + round_up(note->n_descsz, alignment);
  }
}

static int search_object(struct dl_phdr_info *object, size_t size, void *state) {
  (void)size;
  build_search *search = state;
  if (strcmp(object->dlpi_name, search->library->l_name) != 0) return 0;
  for (const ElfW(Phdr) *h = object->dlpi_phdr; h < object->dlpi_phdr + object->dlpi_phnum; h++)
    if (h->p_type == PT_NOTE)
      search_notes(search, (const char *)(object->dlpi_addr + h->p_vaddr), h->p_memsz,
                   h->p_align == 8 ? 8 : 4);
  return 1;
}

static kiln_status digest_file(const char *path, digest *out, kiln_error *err) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  struct stat status;
  void *data = MAP_FAILED;
  if (file >= 0 && !fstat(file, &status))
    data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  int reason = errno;
  if (file >= 0) close(file);
  if (data == MAP_FAILED) return FAIL(err, KILN_IO_ERROR, "cannot read it: %s", strerror(reason));
  *out = digest_of(data, (size_t)status.st_size);
  munmap(data, (size_t)status.st_size);
  return KILN_OK;
}

bool library_build_id(const plugin_library *library, digest *build) {
  build_search search = {0};
  if (!dlinfo(library->handle, RTLD_DI_LINKMAP, &search.library))
    dl_iterate_phdr(search_object, &search);
  *build = search.id;
  return search.is_found;
}

kiln_status library_identify(const plugin_library *library, digest *build, kiln_error *err) {
  return library_build_id(library, build) ? KILN_OK : digest_file(library->path, build, err);
}

/* The libraries that this process has initialised */

enum { MAX_LIBRARIES = 64 };

static pthread_mutex_t libraries_lock = PTHREAD_MUTEX_INITIALIZER;
static struct library {
  void *handle;
  digest build;
} libraries[MAX_LIBRARIES];

static kiln_status initialise(const plugin *p, const plugin_library *opened, digest *build,
                              kiln_error *err) {
  struct library *l = libraries;
  while (l->handle && l->handle != opened->handle)
    if (++l == libraries + MAX_LIBRARIES)
      return FAIL(err, KILN_UNSUPPORTED, "a process can load only %d plugins", MAX_LIBRARIES);
  if (!l->handle) {
    TRY(library_identify(opened, &l->build, err));
    TRY(CALL_PLUGIN(p, Plugin_Initialize, ARGS(Plugin_Initialize, ), err));
    l->handle = opened->handle;
  }
  *build = l->build;
  return KILN_OK;
}

static kiln_status check_table(const PJRT_Api *api, kiln_error *err) {
  if (!api || api->struct_size < offsetof(PJRT_Api, PJRT_Error_Destroy))
    return FAIL(err, KILN_EXTERNAL, "its GetPjrtApi gave no table");
  const PJRT_Api_Version *version = &api->pjrt_api_version;
  if (version->major_version != PJRT_API_MAJOR)
    return FAIL(err, KILN_UNSUPPORTED,
                "it has version %d.%d of the PJRT C API, and kiln needs %d.x",
                version->major_version, version->minor_version, PJRT_API_MAJOR);
  if (api->struct_size <= offsetof(PJRT_Api, PJRT_Error_GetCode) || !api->PJRT_Error_Destroy ||
      !api->PJRT_Error_Message || !api->PJRT_Error_GetCode)
    return FAIL(err, KILN_EXTERNAL, "its table lacks the functions for errors");
  return KILN_OK;
}

kiln_status library_open(const char *file, plugin_library *out, kiln_error *err) {
  struct stat status;
  /* The path has a slash, so that dlopen does not search for it. */
  if (!realpath(file, out->path) || stat(out->path, &status))
    return FAIL(err, errno == ENOENT ? KILN_NOT_FOUND : KILN_IO_ERROR, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode)) return FAIL(err, KILN_INVALID_ARGUMENT, "it is not a file");
  out->handle = dlopen(out->path, RTLD_NOW | RTLD_LOCAL);
  if (!out->handle)
    return FAIL(err, KILN_INVALID_ARGUMENT, "it does not load as a shared library: %s", dlerror());
  const PJRT_Api *(*get_table)(void) = dlsym(out->handle, "GetPjrtApi");
  if (!get_table)
    return FAIL(err, KILN_INVALID_ARGUMENT, "it is not a PJRT plugin, since it has no GetPjrtApi");
  out->api = get_table();
  return check_table(out->api, err);
}

kiln_status library_load(plugin *p, const char *file, digest *build, kiln_error *err) {
  plugin_library opened;
  TRY(library_open(file, &opened, err));
  p->api = opened.api;
  pthread_mutex_lock(&libraries_lock);
  kiln_status outcome = initialise(p, &opened, build, err);
  pthread_mutex_unlock(&libraries_lock);
  return outcome;
}
