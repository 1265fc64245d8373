/* Finding the directory, and the disk as a store. */
#include "cache/disk.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache/disk/access.h"
#include "cache/disk/work.h"

static kiln_status get(store *s, store_key key, store_entry *out, store_answer *answer,
                       kiln_error *err) {
  *answer = STORE_MISS;
  folder top;
  kiln_status status = folder_open_top((const disk *)s, false, &top, err);
  if (status != KILN_OK) return absent_is_empty(status);
  status = disk_read(&top, key, s->read_only ? READ_WHOLE : READ_AND_USE, out, answer, err);
  folder_close(&top);
  return status;
}

static kiln_status put(store *s, store_key key, const store_entry *entry, kiln_error *err) {
  return disk_write((disk *)s, key, entry, err);
}

static const store_ops disk_ops = {get, put, work_claim, work_renew, work_release};

/* The XDG specification has relative paths ignored. */
static const char *absolute_variable(const char *name) {
  const char *value = secure_getenv(name);
  return value && value[0] == '/' ? value : NULL;
}

/* The directory is these three joined. */
typedef struct location {
  const char *home, *parent, *rest;
} location;

static location locate(const char *given, char *cwd, size_t cwd_size) {
  if (given && given[0]) {
    /* A later chdir must not move the cache. */
    if (given[0] == '/' || !getcwd(cwd, cwd_size)) return (location){"", "", given};
    return (location){cwd, "/", given};
  }
  const char *caches = absolute_variable("XDG_CACHE_HOME"), *home = absolute_variable("HOME");
  if (caches) return (location){"", caches, "/kiln"};
  return home ? (location){home, "/.cache", "/kiln"} : (location){"", "", ""};
}

kiln_status disk_open(const disk_options *options, disk **out, kiln_error *err) {
  char cwd[PATH_MAX];
  location at = locate(options->directory, cwd, sizeof cwd);
  size_t size = strlen(at.home) + strlen(at.parent) + strlen(at.rest) + 1;
  disk *d = *out = calloc(1, sizeof *d + size);
  if (!d) return FAIL_NO_MEMORY(err);
  d->store.ops = &disk_ops;
  d->store.observer = options->observer;
  d->store.read_only = options->read_only;
  d->store.lease_timeout_ms = options->lease_timeout_ms;
  d->caps = options->caps;
  d->trusted = options->trusted;
  d->home_length = strlen(at.home);
  snprintf(d->directory, size, "%s%s%s", at.home, at.parent, at.rest);
  return KILN_OK;
}

void disk_close(disk *d) {
  free(d);
}

store *disk_store(disk *d) {
  return d ? &d->store : NULL;
}

const char *disk_directory(const disk *d) {
  return d->directory;
}
