#include "launcher/core/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anyone can foresee the name, and put something else there first. */
static bool is_own_file(int file) {
  struct stat about;
  if (fstat(file, &about) != 0) return false;
  errno = EACCES;
  return S_ISREG(about.st_mode) && about.st_uid == geteuid() && about.st_nlink == 1;
}

kiln_status perf_map_add(digest kernel, kernel_function *code, size_t size, kiln_error *err) {
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  bool is_written = file >= 0 && is_own_file(file) &&
                    dprintf(file, "%" PRIxPTR " %zx %s\n", (uintptr_t)code, size,
                            kernel_symbol_of(kernel).text) > 0;
  int cause = errno;
  if (file >= 0) close(file);
  return is_written ? KILN_OK
                    : FAIL(err, KILN_IO_ERROR, "cannot write %s: %s", path, strerror(cause));
}
