/* file://: a folder on a network file system, with a shard for each pair of leading digits.
 *
 * NFS clients remember that a name was missing until they see its folder change, and look at the
 * folder whenever it is opened. So each request opens its folders afresh. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cache/disk/files.h"
#include "cache/shared/service.h"

enum { SHARDS = 256, CHUNK_BYTES = 65536, TOUCH_AFTER_S = 24 * 60 * 60 };

typedef struct file_service {
  service service;
  bool read_only;
  char path[];
} file_service;

typedef struct shard {
  int fd;
  mode_t mode; /* the top folder's, which all that kiln makes takes after */
} shard;

static service_answer blame_system(service_request *r, const char *action) {
  bool lasts = errno == EACCES || errno == EPERM || errno == EROFS || errno == ENOSPC ||
               errno == EDQUOT || errno == ENOENT || errno == ENOTDIR;
  if (errno == EFBIG) return TROUBLE(r, ANSWER_UNFIT, "cannot %s: %m", action);
  return TROUBLE(r, lasts ? ANSWER_REFUSED : ANSWER_FAILED, "cannot %s: %m", action);
}

static void close_keeping_errno(int fd) {
  int cause = errno;
  close(fd);
  errno = cause;
}

/* Folders */

static int open_folder(int parent, const char *name, int how) {
  return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | how);
}

/* Only the last component is made: a missing parent is likely a mount that is not there. */
static int open_top(const file_service *f) {
  int fd = open_folder(AT_FDCWD, f->path, 0);
  if (fd >= 0 || errno != ENOENT || f->read_only) return fd;
  return mkdir(f->path, 0777) == 0 || errno == EEXIST ? open_folder(AT_FDCWD, f->path, 0) : -1;
}

static bool open_shard(int top, const char *name, bool makes, shard *out) {
  struct stat about;
  if (fstat(top, &about) != 0) return false;
  out->mode = about.st_mode & 07777;
  out->fd = open_folder(top, name, O_NOFOLLOW);
  if (out->fd >= 0 || errno != ENOENT || !makes) return out->fd >= 0;
  bool is_made = mkdirat(top, name, out->mode) == 0;
  if (!is_made && errno != EEXIST) return false;
  out->fd = open_folder(top, name, O_NOFOLLOW);
  if (is_made && out->fd >= 0) fchmod(out->fd, out->mode);
  return out->fd >= 0;
}

/* Objects */

static service_answer read_all(int fd, service_request *r) {
  char chunk[CHUNK_BYTES];
  while (request_ms_left(r)) {
    ssize_t count = read(fd, chunk, sizeof chunk);
    if (count < 0) return file_is_gone() ? ANSWER_ABSENT : blame_system(r, "read a file");
    if (count == 0) return ANSWER_DONE;
    if ((size_t)count > r->most_bytes - r->reply.size)
      return TROUBLE(r, ANSWER_UNFIT, "a file is too large");
    bytes_append(&r->reply, chunk, (size_t)count);
    if (r->reply.failed) return TROUBLE(r, ANSWER_UNFIT, "out of memory");
    request_advance(r, (size_t)count);
  }
  return ANSWER_LATE;
}

/* An entry's time is its last use, to the day, so that a job's ranks do not all write it. */
static service_answer get(const file_service *f, shard in, const char *name, service_request *r) {
  int fd = openat(in.fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (fd < 0 && (errno == ELOOP || errno == EACCES))
    return TROUBLE(r, ANSWER_UNFIT, "cannot open a file: %m");
  if (fd < 0) return file_is_gone() ? ANSWER_ABSENT : blame_system(r, "open a file");
  struct stat about;
  bool fits =
      fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && (uint64_t)about.st_size <= r->most_bytes;
  service_answer answer =
      fits ? read_all(fd, r) : TROUBLE(r, ANSWER_UNFIT, "a file is too large, or not a plain one");
  if (answer == ANSWER_DONE && !f->read_only && time(NULL) - about.st_mtime > TOUCH_AFTER_S)
    futimens(fd, NULL);
  close(fd);
  return answer;
}

static bool fill(int fd, shard in, const bytes *body) {
  fchmod(fd, in.mode & 0666);
  return file_write(fd, body->data, body->size, 0);
}

static service_answer put(shard in, const char *name, service_request *r) {
  draft d;
  bool is_written = draft_begin(in.fd, in.mode & 0666, &d) &&
                    draft_end(&d, fill(d.fd, in, &r->body), in.fd, name);
  return is_written ? ANSWER_DONE : blame_system(r, "write a file");
}

static service_answer create(shard in, const char *name, service_request *r) {
  int fd = openat(in.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, in.mode & 0666);
  if (fd < 0) return errno == EEXIST ? ANSWER_PRESENT : blame_system(r, "make a file");
  service_answer answer = fill(fd, in, &r->body) ? ANSWER_DONE : blame_system(r, "write a file");
  if (close(fd) != 0) answer = blame_system(r, "write a file");
  if (answer != ANSWER_DONE) unlinkat(in.fd, name, 0);
  return answer;
}

static service_answer act(const file_service *f, shard in, const char *name, service_request *r) {
  if (r->verb == VERB_GET) return get(f, in, name, r);
  if (r->verb == VERB_PUT) return put(in, name, r);
  if (r->verb == VERB_CREATE) return create(in, name, r);
  bool is_gone = unlinkat(in.fd, name, 0) == 0 || file_is_gone();
  return is_gone ? ANSWER_DONE : blame_system(r, "remove a file");
}

static service_answer act_in_shard(const file_service *f, int top, service_request *r) {
  object_name name = object_name_of(r->object);
  shard in;
  if (!open_shard(top, (char[]){name.text[0], name.text[1], '\0'}, r->verb != VERB_GET, &in))
    return r->verb == VERB_GET && file_is_gone() ? ANSWER_ABSENT : blame_system(r, "open a shard");
  service_answer answer = act(f, in, name.text, r);
  close(in.fd);
  return answer;
}

/* Counting */

static bool count_shard(int top, const char *name, service_request *r) {
  int fd = open_folder(top, name, O_NOFOLLOW);
  if (fd < 0) return file_is_gone();
  DIR *listing = fdopendir(fd);
  if (!listing) {
    close_keeping_errno(fd);
    return false;
  }
  for (struct dirent *file; request_ms_left(r) && (file = readdir(listing)); request_restart(r)) {
    struct stat about;
    if (!object_is_entry(file->d_name, strlen(file->d_name)) ||
        fstatat(fd, file->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    r->entries++;
    r->entry_bytes += (uint64_t)about.st_size;
  }
  closedir(listing);
  return true;
}

static service_answer count(int top, service_request *r) {
  r->entries = r->entry_bytes = 0;
  for (unsigned i = 0; i < SHARDS; i++) {
    char name[3];
    snprintf(name, sizeof name, "%02x", i);
    if (!count_shard(top, name, r)) return blame_system(r, "list a shard");
  }
  return request_ms_left(r) ? ANSWER_DONE : ANSWER_LATE;
}

static service_answer perform(service *s, void **connection, service_request *r) {
  (void)connection;
  const file_service *f = (const file_service *)s;
  int top = open_top(f);
  if (top < 0) return blame_system(r, "open the folder");
  service_answer answer = r->verb == VERB_COUNT ? count(top, r) : act_in_shard(f, top, r);
  close(top);
  return answer;
}

kiln_status file_service_create(const service_options *options, service **out, kiln_error *err) {
  const url *u = options->url;
  TRY(url_check_options(u, "", err));
  if (u->user || u->port || (*u->host && strcmp(u->host, "localhost") != 0) || !*u->path)
    return FAIL(err, KILN_INVALID_ARGUMENT, "name a folder by its whole path: file:///net/kiln");
  size_t size = strlen(u->path) + 1;
  file_service *f = malloc(sizeof *f + size);
  if (!f) return FAIL_NO_MEMORY(err);
  *f = (file_service){{.perform = perform}, options->read_only};
  memcpy(f->path, u->path, size);
  *out = &f->service;
  return KILN_OK;
}
