/* The cache's folders, each checked as it is opened.
 *
 * Entries are code that will run, so a file is used only if nobody else could have written it.
 * Checks are made on descriptors and everything is reached through them, so nothing can be swapped
 * in between. Opening a folder also makes an NFS client drop what it remembers of absent names. */
#pragma once

#include <sys/stat.h>

#include "cache/disk.h"
#include "cache/disk/files.h"

#define TOP_FOLDER "v1"
#define WORK_FOLDER "work" /* drafts and leases */

enum { SHARDS = 256, NS_PER_S = 1000000000 };

struct disk {
  store store;
  disk_usage caps;
  bool trusted;
  atomic_bool has_swept;
  size_t home_length; /* of the part of `directory` that is never created */
  char directory[];
};

typedef struct folder {
  const disk *disk;
  int fd;
  mode_t mode; /* for what is made in it */
} folder;

/* A folder that is absent is made if `create`, and is otherwise KILN_NOT_FOUND. */
kiln_status folder_open_top(const disk *d, bool create, folder *out, kiln_error *err);
kiln_status folder_open(const folder *parent, const char *name, bool create, folder *out,
                        kiln_error *err);
/* A folder of the top one. */
kiln_status folder_open_in_top(const disk *d, const char *name, bool create, folder *out,
                               kiln_error *err);
void folder_close(const folder *f);

static inline kiln_status absent_is_empty(kiln_status status) {
  return status == KILN_NOT_FOUND ? KILN_OK : status;
}

/* Describes errno. */
#define FAIL_IN(f, err, action)                                                                    \
  FAIL_IO(err, "cannot %s in the cache directory %s", action, (f)->disk->directory)

bool is_safe(const disk *d, const struct stat *about);

/* Never follows a link or blocks on a pipe. -1 with errno set. */
int folder_open_file(const folder *f, const char *name, int flags);
/* Gives a new file the permissions that the umask may have withheld from a shared cache. */
void folder_share_file(const folder *f, int fd);

/* Visits all but folders. `visit` may remove the file. */
typedef void folder_visitor(void *state, const char *name, const struct stat *about);
kiln_status folder_each_file(const folder *f, folder_visitor *visit, void *state, kiln_error *err);

static inline int64_t modified_ns(const struct stat *about) {
  const int64_t most_s = INT64_MAX / NS_PER_S - 1, s = about->st_mtim.tv_sec;
  return (s < 0 ? 0 : s > most_s ? most_s : s) * NS_PER_S + about->st_mtim.tv_nsec;
}

static inline int shard_of(store_key key) {
  return (int)(key.digest.high >> 56);
}

file_name shard_name(int shard);
file_name entry_name(store_key key);
/* False for a name that entry_name does not give. */
bool entry_name_parse(const char *name, store_key *out);

typedef struct shard_set {
  bool has[SHARDS];
} shard_set;

/* Which exist. In a small cache most do not, and on a network each try would be a round trip. */
kiln_status folder_find_shards(const folder *top, shard_set *out, kiln_error *err);
