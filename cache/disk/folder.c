#include "cache/disk/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/* Root can write anything anyway, and owns the caches that images ship with. */
bool is_safe(const disk *d, const struct stat *about) {
  return d->trusted || (!(about->st_mode & (S_IWGRP | S_IWOTH)) &&
                        (about->st_uid == 0 || about->st_uid == geteuid()));
}

void folder_close(const folder *f) {
  close(f->fd);
}

static kiln_status not_opened(const disk *d, bool create, kiln_error *err) {
  if (!create && file_is_gone()) return KILN_NOT_FOUND;
  return FAIL_IO(err, "cannot use the cache directory %s", d->directory);
}

/* Closes the folder unless it is fit for use. */
static kiln_status admit(const folder *f, struct stat *about, kiln_error *err) {
  kiln_status status = KILN_OK;
  if (fstat(f->fd, about) != 0) {
    status = FAIL_IN(f, err, "examine a folder");
  } else if (!is_safe(f->disk, about)) {
    status = FAIL(err, KILN_IO_ERROR,
                  "refusing the cache directory %s, which others can write: make it private "
                  "(chmod -R go-w, and own it), or pass --cache-trust-dir",
                  f->disk->directory);
  }
  if (status != KILN_OK) folder_close(f);
  return status;
}

/* Leaves errno as the first failure set it. */
static bool make_directory(const disk *d) {
  char path[PATH_MAX];
  size_t length = strlen(d->directory); /* open has accepted it, so it fits */
  for (size_t i = d->home_length + 1; i <= length && i < sizeof path; i++) {
    if (i < length && d->directory[i] != '/') continue;
    memcpy(path, d->directory, i);
    path[i] = '\0';
    if (mkdirat(AT_FDCWD, path, S_IRWXU) != 0 && errno != EEXIST) return false;
  }
  return true;
}

kiln_status folder_open_top(const disk *d, bool create, folder *out, kiln_error *err) {
  if (!d->directory[0])
    return FAIL(err, KILN_IO_ERROR,
                "there is no cache directory: set HOME or XDG_CACHE_HOME, or pass --cache-dir");
  folder root = {d, openat(AT_FDCWD, d->directory, OPEN_FOLDER), S_IRWXU};
  if (root.fd < 0 && errno == ENOENT && create && make_directory(d))
    root.fd = openat(AT_FDCWD, d->directory, OPEN_FOLDER);
  if (root.fd < 0) return not_opened(d, create, err);
  struct stat about;
  TRY(admit(&root, &about, err));
  if (d->trusted) root.mode |= about.st_mode & (S_ISGID | S_IRWXG | S_IRWXO);
  kiln_status status = folder_open(&root, TOP_FOLDER, create, out, err);
  folder_close(&root);
  return status;
}

kiln_status folder_open(const folder *parent, const char *name, bool create, folder *out,
                        kiln_error *err) {
  *out = *parent;
  out->fd = openat(parent->fd, name, OPEN_FOLDER | O_NOFOLLOW);
  if (out->fd < 0 && errno == ENOENT && create &&
      (mkdirat(parent->fd, name, parent->mode) == 0 || errno == EEXIST))
    out->fd = openat(parent->fd, name, OPEN_FOLDER | O_NOFOLLOW);
  if (out->fd < 0) return not_opened(out->disk, create, err);
  struct stat about;
  TRY(admit(out, &about, err));
  /* Not only after mkdir: whoever made it may have died before this step. */
  if (create && out->disk->trusted && (about.st_mode & out->mode) != out->mode)
    fchmod(out->fd, out->mode);
  return KILN_OK;
}

kiln_status folder_open_in_top(const disk *d, const char *name, bool create, folder *out,
                               kiln_error *err) {
  folder top;
  TRY(folder_open_top(d, create, &top, err));
  kiln_status status = folder_open(&top, name, create, out, err);
  folder_close(&top);
  return status;
}

int folder_open_file(const folder *f, const char *name, int flags) {
  return openat(f->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, f->mode & DEFFILEMODE);
}

void folder_share_file(const folder *f, int fd) {
  if (f->disk->trusted) fchmod(fd, f->mode & DEFFILEMODE);
}

/* `visit` returns false with errno set. */
static kiln_status each_name(const folder *f, bool (*visit)(void *state, const char *name),
                             void *state, kiln_error *err) {
  alignas(struct dirent64) char names[8192];
  if (lseek(f->fd, 0, SEEK_SET) != 0) return FAIL_IN(f, err, "list a folder");
  for (ssize_t size; (size = getdents64(f->fd, names, sizeof names)) != 0;) {
    if (size < 0) return file_is_gone() ? KILN_OK : FAIL_IN(f, err, "list a folder");
    for (ssize_t at = 0; at < size;) {
      const struct dirent64 *file = (const struct dirent64 *)(names + at);
      at += file->d_reclen;
      if (file->d_name[0] != '.' && !visit(state, file->d_name))
        return FAIL_IN(f, err, "examine a file");
    }
  }
  return KILN_OK;
}

typedef struct file_walk {
  int folder;
  folder_visitor *visit;
  void *state;
} file_walk;

static bool visit_file(void *state, const char *name) {
  const file_walk *walk = state;
  struct stat about;
  if (fstatat(walk->folder, name, &about, AT_SYMLINK_NOFOLLOW) != 0) return file_is_gone();
  if (!S_ISDIR(about.st_mode)) walk->visit(walk->state, name, &about);
  return true;
}

kiln_status folder_each_file(const folder *f, folder_visitor *visit, void *state, kiln_error *err) {
  return each_name(f, visit_file, &(file_walk){f->fd, visit, state}, err);
}

file_name shard_name(int shard) {
  file_name name;
  snprintf(name.text, sizeof name.text, "%02x", shard);
  return name;
}

file_name entry_name(store_key key) {
  file_name name;
  snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 ".%02x", key.digest.high,
           key.digest.low, (unsigned)key.kind);
  return name;
}

static bool parse_hex(const char *text, int digits, uint64_t *out) {
  *out = 0;
  for (int i = 0; i < digits; i++) {
    char c = text[i];
    if (!(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'f')) return false;
    *out = *out << 4 | (uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10);
  }
  return true;
}

bool entry_name_parse(const char *name, store_key *out) {
  uint64_t kind;
  if (!parse_hex(name, 16, &out->digest.high) || !parse_hex(name + 16, 16, &out->digest.low) ||
      name[32] != '.' || !parse_hex(name + 33, 2, &kind) || name[35] != '\0')
    return false;
  out->kind = (entry_kind)kind;
  return true;
}

static bool note_shard(void *state, const char *name) {
  uint64_t shard;
  if (parse_hex(name, 2, &shard) && name[2] == '\0') ((shard_set *)state)->has[shard] = true;
  return true;
}

kiln_status folder_find_shards(const folder *top, shard_set *out, kiln_error *err) {
  *out = (shard_set){0};
  return each_name(top, note_shard, out, err);
}
