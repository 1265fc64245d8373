/* A lease record is a file made with O_EXCL, which alone decides who holds it. The holder also
 * locks it, only so that its death shows: the kernel drops the lock. A mount may keep locks to one
 * host, so a missing lock proves death only to a waiter that would have seen it. */
#include "cache/disk/work.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { AT_HOLDER = 0, AT_PROGRESS = 8, AT_BOOT = 16, AT_HOST = 24, RECORD_BYTES = 32 };

#define LEASE_SUFFIX ".lease"
#define ABANDONED_NS (INT64_C(3600) * NS_PER_S)

static file_name record_name(store_key key, uint32_t turn) {
  file_name name = entry_name(key);
  size_t length = strlen(name.text);
  snprintf(name.text + length, sizeof name.text - length, ".%u" LEASE_SUFFIX, turn);
  return name;
}

/* Containers on one kernel share this. 0 if unknown. */
static uint64_t this_boot(void) {
  char id[36];
  int fd = openat(AT_FDCWD, "/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  bool is_known = file_read(fd, id, sizeof id, 0);
  close(fd);
  return is_known ? hash_bytes(id, sizeof id) : 0;
}

/* This outlasts a reboot. 0 if unknown. */
static uint64_t this_host(void) {
  char name[HOST_NAME_MAX + 1];
  return gethostname(name, sizeof name) == 0 ? hash_bytes(name, strlen(name)) : 0;
}

static bool was_locked_here(const uint8_t *record) {
  uint64_t boot = field_load(record + AT_BOOT, 8), host = field_load(record + AT_HOST, 8);
  return (host && host == this_host()) || (boot && boot == this_boot());
}

/* NFS sends a file's writes to the server whenever a descriptor of it is closed. Unlike fsync,
 * that costs nothing on a local disk. */
static bool write_through(int fd, const void *data, size_t size, uint64_t offset) {
  if (!file_write(fd, data, size, offset)) return false;
  int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  return copy >= 0 && close(copy) == 0;
}

/* The lock comes first, so a signed record without one has lost its holder. */
static bool sign(int fd, uint64_t holder) {
  uint8_t record[RECORD_BYTES] = {0};
  field_store(record + AT_HOLDER, 8, holder);
  if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
    field_store(record + AT_BOOT, 8, this_boot());
    field_store(record + AT_HOST, 8, this_host());
  }
  return write_through(fd, record, sizeof record, 0);
}

static bool examine(int fd, const lease_view *before, lease_view *view) {
  uint8_t record[RECORD_BYTES];
  if (!file_read(fd, record, sizeof record, 0)) return errno == ENODATA || file_is_gone();
  view->holder = field_load(record + AT_HOLDER, 8);
  view->progress = field_load(record + AT_PROGRESS, 8);
  struct flock lock = {.l_type = F_RDLCK};
  if (fcntl(fd, F_OFD_GETLK, &lock) != 0) return true;
  view->is_alive = lock.l_type != F_UNLCK;
  bool saw_its_lock = before->is_alive && before->holder == view->holder;
  view->is_dead = !view->is_alive && (saw_its_lock || was_locked_here(record));
  return true;
}

static kiln_status describe(const folder *work, const char *name, const lease_view *before,
                            lease_view *view, kiln_error *err) {
  int fd = folder_open_file(work, name, O_RDONLY);
  if (fd < 0) return file_is_gone() ? KILN_OK : FAIL_IN(work, err, "open a lease");
  kiln_status status = examine(fd, before, view) ? KILN_OK : FAIL_IN(work, err, "read a lease");
  close(fd);
  return status;
}

static kiln_status claim_in(const folder *work, lease *wanted, lease_view *view, kiln_error *err) {
  lease_view before = *view;
  *view = (lease_view){0};
  file_name name = record_name(wanted->key, wanted->turn);
  int fd = folder_open_file(work, name.text, O_WRONLY | O_CREAT | O_EXCL);
  if (fd < 0 && errno == EEXIST) return describe(work, name.text, &before, view, err);
  if (fd < 0) return FAIL_IN(work, err, "make a lease");
  folder_share_file(work, fd);
  if (!sign(fd, wanted->holder)) {
    kiln_status status = FAIL_IN(work, err, "write a lease");
    unlinkat(work->fd, name.text, 0);
    close(fd);
    return status;
  }
  wanted->handle = fd;
  view->won = true;
  return KILN_OK;
}

kiln_status work_claim(lease *wanted, lease_view *view, kiln_error *err) {
  folder work;
  TRY(folder_open_in_top((const disk *)wanted->store, WORK_FOLDER, true, &work, err));
  kiln_status status = claim_in(&work, wanted, view, err);
  folder_close(&work);
  return status;
}

/* A failure can only cost this holder its lease. */
void work_renew(const lease *held, uint64_t progress) {
  uint8_t field[8];
  field_store(field, sizeof field, progress);
  write_through((int)held->handle, field, sizeof field, AT_PROGRESS);
}

/* A record that cannot be removed loses its lock, and so reads as dead. */
void work_release(const lease *held) {
  folder work;
  if (folder_open_in_top((const disk *)held->store, WORK_FOLDER, false, &work, NULL) == KILN_OK) {
    for (uint32_t turn = 0; turn <= held->turn; turn++)
      unlinkat(work.fd, record_name(held->key, turn).text, 0);
    folder_close(&work);
  }
  close((int)held->handle);
}

kiln_status work_now(const folder *work, int64_t *now_ns, kiln_error *err) {
  struct stat about;
  if (futimens(work->fd, NULL) != 0 || fstat(work->fd, &about) != 0)
    return FAIL_IN(work, err, "tell the time");
  *now_ns = modified_ns(&about);
  return KILN_OK;
}

typedef struct sweep {
  const folder *work;
  int64_t now_ns;
} sweep;

static void remove_if_abandoned(void *state, const char *name, const struct stat *about) {
  const sweep *s = state;
  const char *suffix = strrchr(name, '.');
  bool is_ours = suffix && (!strcmp(suffix, DRAFT_SUFFIX) || !strcmp(suffix, LEASE_SUFFIX));
  if (is_ours && s->now_ns - modified_ns(about) > ABANDONED_NS) unlinkat(s->work->fd, name, 0);
}

kiln_status work_sweep(const folder *work, kiln_error *err) {
  sweep s = {.work = work};
  TRY(work_now(work, &s.now_ns, err));
  return folder_each_file(work, remove_if_abandoned, &s, err);
}
