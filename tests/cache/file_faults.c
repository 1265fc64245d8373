#include "tests/cache/file_faults.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>

static file_faults faults;
static _Atomic int64_t made;
void (*after_lock_test)(void);

void file_faults_set(file_faults wanted) {
  faults = wanted;
  made = 0;
}

int64_t file_operations(void) {
  return made;
}

static bool must_fail(void) {
  int64_t number = made++;
  if (faults.kind == FAULT_NONE || number < faults.after) return false;
  if (faults.kind == FAULT_KILL) raise(SIGKILL);
  if (faults.kind == FAULT_ONCE && number > faults.after) return false;
  errno = faults.error;
  return true;
}

static bool is_interrupted(size_t *size) {
  if (!faults.is_halting) return false;
  if (*size > 7) *size = 7;
  errno = EINTR;
  return made % 2;
}

#define WRAP(type, name, ...)                                                                      \
  type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                          \
  type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                          \
  type wrap_##name(__VA_ARGS__)

WRAP(int, openat, int folder, const char *name, int flags, ...) {
  va_list args;
  va_start(args, flags);
  mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
  va_end(args);
  return must_fail() ? -1 : real_openat(folder, name, flags, mode);
}

/* Linux frees the descriptor even when close fails. */
WRAP(int, close, int fd) {
  int result = real_close(fd);
  return must_fail() ? -1 : result;
}

WRAP(ssize_t, pread, int fd, void *data, size_t size, off_t offset) {
  return must_fail() || is_interrupted(&size) ? -1 : real_pread(fd, data, size, offset);
}

WRAP(ssize_t, pwrite, int fd, const void *data, size_t size, off_t offset) {
  if (faults.kind != FAULT_NONE && made == faults.after) real_pwrite(fd, data, size / 2, offset);
  return must_fail() || is_interrupted(&size) ? -1 : real_pwrite(fd, data, size, offset);
}

WRAP(int, fcntl, int fd, int command, ...) {
  bool is_about_locks = command == F_OFD_GETLK || command == F_OFD_SETLK;
  va_list args;
  va_start(args, command);
  struct flock *lock = is_about_locks ? va_arg(args, struct flock *) : NULL;
  int number = is_about_locks ? 0 : va_arg(args, int);
  va_end(args);
  if (must_fail()) return -1;
  if (!lock) return real_fcntl(fd, command, number);
  int result = 0;
  if (faults.hides_locks)
    lock->l_type = F_UNLCK;
  else
    result = faults.refuses_locks ? -1 : real_fcntl(fd, command, lock);
  if (command == F_OFD_GETLK && after_lock_test) after_lock_test();
  if (faults.refuses_locks) errno = ENOLCK;
  return result;
}

WRAP(int, fstat, int fd, struct stat *about) {
  if (must_fail() || real_fstat(fd, about) != 0) return -1;
  if (faults.owner) about->st_uid = faults.owner;
  return 0;
}

WRAP(int, fstatat, int folder, const char *name, struct stat *about, int flags) {
  return must_fail() ? -1 : real_fstatat(folder, name, about, flags);
}

WRAP(int, mkdirat, int folder, const char *name, mode_t mode) {
  return must_fail() ? -1 : real_mkdirat(folder, name, mode);
}

WRAP(int, renameat, int from_folder, const char *from, int to_folder, const char *to) {
  return must_fail() ? -1 : real_renameat(from_folder, from, to_folder, to);
}

WRAP(int, unlinkat, int folder, const char *name, int flags) {
  return must_fail() ? -1 : real_unlinkat(folder, name, flags);
}

WRAP(int, futimens, int fd, const struct timespec *times) {
  return must_fail() ? -1 : real_futimens(fd, times);
}

WRAP(int, fchmod, int fd, mode_t mode) {
  return must_fail() ? -1 : real_fchmod(fd, mode);
}

WRAP(off_t, lseek, int fd, off_t offset, int whence) {
  return must_fail() ? -1 : real_lseek(fd, offset, whence);
}

WRAP(ssize_t, getdents64, int fd, void *names, size_t size) {
  return must_fail() ? -1 : real_getdents64(fd, names, size);
}

int open_descriptors(void) {
  int count = 0;
  for (int fd = 0; fd < 64; fd++) count += real_fcntl(fd, F_GETFD) >= 0;
  return count;
}
