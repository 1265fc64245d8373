#include "cache/disk/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cache/store.h"

bool file_read(int fd, void *data, size_t size, uint64_t offset) {
  for (size_t done = 0; done < size;) {
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));
    if (count == 0) errno = ENODATA;
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

bool file_write(int fd, const void *data, size_t size, uint64_t offset) {
  /* Writing past `ulimit -f` would raise SIGXFSZ, which ends the process. */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  for (size_t done = 0; done < size;) {
    ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done)));
    if (count == 0) errno = ENOSPC;
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

bool file_is_gone(void) {
  return errno == ENOENT || errno == ESTALE;
}

bool draft_begin(int folder, mode_t mode, draft *out) {
  out->folder = folder;
  snprintf(out->name.text, sizeof out->name.text, "%016" PRIx64 DRAFT_SUFFIX,
           store_unique_number());
  out->fd = openat(folder, out->name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  return out->fd >= 0;
}

bool draft_end(draft *d, bool is_complete, int folder, const char *name) {
  int cause = errno;
  /* A network file system may report a failed write only now. */
  bool is_closed = close(d->fd) == 0;
  if (is_complete) {
    if (is_closed && renameat(d->folder, d->name.text, folder, name) == 0) return true;
    cause = errno;
  }
  unlinkat(d->folder, d->name.text, 0);
  errno = cause;
  return false;
}
