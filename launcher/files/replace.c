#include "launcher/files/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/disk/files.h"

static kiln_status cannot_write(kiln_error *err) {
  return FAIL(err, KILN_IO_ERROR, "%m");
}

static bool copy_all(int from, int to) {
  char block[64 << 10];
  for (off_t offset = 0;;) {
    ssize_t count = pread(from, block, sizeof block, offset);
    if (count <= 0) return count == 0;
    ssize_t written = TEMP_FAILURE_RETRY(write(to, block, count));
    if (written < 0) return false;
    offset += written;
  }
}

kiln_status file_stream(int fd, file_writer *fill, void *state, kiln_error *err) {
  int memory = memfd_create("kiln", MFD_CLOEXEC);
  if (memory < 0) return cannot_write(err);
  kiln_status status = fill(state, memory, err);
  if (status == KILN_OK && !copy_all(memory, fd)) status = cannot_write(err);
  close(memory);
  return status;
}

static kiln_status stream_to(const char *path, file_writer *fill, void *state, kiln_error *err) {
  int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0) return cannot_write(err);
  kiln_status status = file_stream(fd, fill, state, err);
  if (close(fd) != 0 && status == KILN_OK) status = cannot_write(err);
  return status;
}

static kiln_status replace_in(int folder, const char *name, file_writer *fill, void *state,
                              kiln_error *err) {
  struct stat old;
  bool has_old = fstatat(folder, name, &old, 0) == 0;
  if (has_old && faccessat(folder, name, W_OK, AT_EACCESS) != 0) return cannot_write(err);
  mode_t mode = has_old ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
  draft d;
  if (!draft_begin(folder, mode, &d)) return cannot_write(err);
  if (has_old) fchmod(d.fd, mode); /* undoes the umask, where the file system has permissions */
  kiln_status status = fill(state, d.fd, err);
  if (status == KILN_OK && fsync(d.fd) != 0) status = cannot_write(err);
  if (!draft_end(&d, status == KILN_OK, folder, name))
    return status == KILN_OK ? cannot_write(err) : status;
  fsync(folder); /* some file systems cannot, and by now the file is in place */
  return KILN_OK;
}

kiln_status file_replace(const char *path, file_writer *fill, void *state, kiln_error *err) {
  struct stat old;
  if (stat(path, &old) == 0 && !S_ISREG(old.st_mode)) return stream_to(path, fill, state, err);
  char target[PATH_MAX];
  if (!realpath(path, target)) {
    if (errno != ENOENT || strlen(path) >= sizeof target) return cannot_write(err);
    memcpy(target, path, strlen(path) + 1);
  }
  char *slash = strrchr(target, '/');
  if (slash) *slash = '\0';
  int folder = open(!slash ? "." : *target ? target : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return cannot_write(err);
  kiln_status status = replace_in(folder, slash ? slash + 1 : target, fill, state, err);
  close(folder);
  return status;
}
