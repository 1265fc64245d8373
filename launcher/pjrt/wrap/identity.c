#include "launcher/pjrt/wrap/identity.h"

#include <string.h>
#include <sys/stat.h>

/* The time of the last change is the one that no tool can set. */
digest file_stamp(const char *path) {
  struct stat s;
  if (stat(path, &s) != 0) return (digest){0};
  uint64_t facts[] = {s.st_dev,          s.st_ino,         s.st_size,        s.st_mtim.tv_sec,
                      s.st_mtim.tv_nsec, s.st_ctim.tv_sec, s.st_ctim.tv_nsec};
  return digest_of(facts, sizeof facts);
}

static bool recall(store *memory, store_key key, digest *build) {
  store_entry entry;
  bool is_known = store_get(memory, key, &entry) && entry.payload_size == sizeof *build;
  if (is_known) memcpy(build, entry.payload, sizeof *build);
  store_entry_free(&entry);
  return is_known;
}

kiln_status identify_wrapped(const plugin_library *library, digest stamp, store *memory,
                             digest *build, kiln_error *err) {
  store_key key = {ENTRY_PLUGIN, stamp};
  if (library_build_id(library, build) || recall(memory, key, build)) return KILN_OK;
  TRY(library_identify(library, build, err));
  if (!digest_equal(file_stamp(library->path), stamp))
    return FAIL(err, KILN_FAILED_PRECONDITION, "its file has changed since it was loaded");
  store_put(memory, key, &(store_entry){.payload = build, .payload_size = sizeof *build});
  return KILN_OK;
}
