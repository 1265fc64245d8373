/* Looking after a context's caches. All of it is safe while other threads and processes use the
 * cache, and a directory that does not exist is an empty cache. */
#ifndef KILN_CACHE_H
#define KILN_CACHE_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Valid as long as the context. NULL if it has no disk cache, in which case the functions from here
 * to kiln_cache_import fail. */
KILN_API const char *kiln_cache_directory(const kiln_context *context);

typedef struct kiln_cache_entry_info {
  const char *kind;    /* "program", "artifact", "kernel", "plugin", or "unknown" for a later one */
  const char *key;     /* in hexadecimal */
  const char *summary; /* for people: what its code was compiled from and for; may be "" */
  uint64_t bytes;
  int64_t used_ns; /* its last use, since 1970 */
  bool is_damaged;
} kiln_cache_entry_info;

/* Runs on the caller's thread. `entry` is valid for the call. */
typedef void kiln_cache_visitor(void *state, const kiln_cache_entry_info *entry);

/* Visits the entries, the most recently used first. It reads no code, so it may overlook damage. */
KILN_API kiln_status kiln_cache_list(kiln_context *context, kiln_cache_visitor *visit, void *state,
                                     kiln_error *err);

/* Visits the entries, having checked every byte of each. Unless the cache is read-only, it removes
 * the damaged ones. */
KILN_API kiln_status kiln_cache_verify(kiln_context *context, kiln_cache_visitor *visit,
                                       void *state, kiln_error *err);

/* This struct will not grow. A pointer to one may be NULL. A call that fails may have done part of
 * its work, which is then counted. */
typedef struct kiln_cache_usage {
  uint64_t entries, bytes;
} kiln_cache_usage;

/* What the cache holds, and the most that the context's flags let it hold. */
KILN_API kiln_status kiln_cache_measure(kiln_context *context, kiln_cache_usage *used,
                                        kiln_cache_usage *caps, kiln_error *err);

/* Removes the entries that were unused for more than `max_idle_s` seconds, which may be UINT64_MAX,
 * and then the least recently used until the rest fit the caps. */
KILN_API kiln_status kiln_cache_prune(kiln_context *context, uint64_t max_idle_s,
                                      kiln_cache_usage *removed, kiln_error *err);
KILN_API kiln_status kiln_cache_clear(kiln_context *context, kiln_cache_usage *removed,
                                      kiln_error *err);

/* A bundle is one file of entries. They hold machine code: import only what you would run. */
KILN_API kiln_status kiln_cache_export(kiln_context *context, const char *bundle_path,
                                       kiln_cache_usage *exported, kiln_error *err);
KILN_API kiln_status kiln_cache_import(kiln_context *context, const char *bundle_path,
                                       kiln_cache_usage *imported, kiln_error *err);

/* Compiles `program` into the disk cache and any shared one, unless it is there. Nothing is loaded,
 * so the context's target may be one that this host cannot run. If neither takes the code, the
 * info's `cache` is "none". It writes the first `info_size` bytes of *info: pass
 * the struct's size, or NULL and 0. The strings in it are static. */
KILN_API kiln_status kiln_cache_fill(const kiln_program *program,
                                     const kiln_compile_options *options,
                                     kiln_executable_info *info, size_t info_size, kiln_error *err);

/* Says what kiln_compile would find, and compiles nothing. For a hit, *text names the tier; for a
 * miss it tells people what differs from the nearest entry. Give it to kiln_text_release. */
KILN_API kiln_status kiln_cache_explain(const kiln_program *program,
                                        const kiln_compile_options *options, bool *is_hit,
                                        char **text, kiln_error *err);

/* Waits, for at most --shared-cache-flush-ms, until the shared cache has what was compiled so far.
 * False if it may lack any of what came since the last flush. The context's last release and the
 * process's exit flush by themselves; _exit, exec and MPI_Abort do not. */
KILN_API bool kiln_cache_flush(kiln_context *context);

typedef struct kiln_shared_cache_info {
  size_t keys; /* in the key file; 0 if the cache is trusted instead */
  double round_trip_ms;
  kiln_cache_usage used; /* zero unless `is_counted`: not every service can list its entries */
  bool is_counted;
  bool can_lease; /* from this context, so never if that only reads */
} kiln_shared_cache_info;

/* Tries the shared cache, and writes the first `info_size` bytes of *info. It fails with the reason
 * why the cache cannot be used, or with KILN_NOT_FOUND if the context has none. */
KILN_API kiln_status kiln_cache_survey_shared(kiln_context *context, kiln_shared_cache_info *info,
                                              size_t info_size, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
