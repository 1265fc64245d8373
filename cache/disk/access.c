#include "cache/disk/access.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cache/disk/entry.h"
#include "cache/disk/ledger.h"
#include "cache/disk/work.h"

/* False with errno set. */
static bool read_file(const disk *d, int fd, store_key key, read_purpose purpose,
                      store_entry *out) {
  struct stat about;
  if (fstat(fd, &about) != 0) return false;
  uint64_t size = S_ISREG(about.st_mode) && is_safe(d, &about) ? (uint64_t)about.st_size : 0;
  entry_header h;
  return entry_read_header(fd, 0, size, &h) &&
         entry_sound_if(store_key_equal(h.key, key) &&
                        entry_bytes(h.description_size, h.payload_size) == size) &&
         entry_read_parts(fd, 0, &h, purpose != READ_DESCRIPTION, out);
}

kiln_status disk_read(const folder *top, store_key key, read_purpose purpose, store_entry *out,
                      store_answer *answer, kiln_error *err) {
  *out = (store_entry){0};
  *answer = STORE_MISS;
  folder shard;
  kiln_status status = folder_open(top, shard_name(shard_of(key)).text, false, &shard, err);
  if (status != KILN_OK) return absent_is_empty(status);
  int fd = folder_open_file(&shard, entry_name(key).text, O_RDONLY);
  if (fd >= 0 && read_file(top->disk, fd, key, purpose, out)) {
    *answer = STORE_HIT;
    /* With no time given, a network file system stamps it by the server's clock. */
    if (purpose == READ_AND_USE) futimens(fd, NULL);
  } else if (entry_is_damaged() || errno == ELOOP) {
    *answer = STORE_DAMAGED;
  } else if (!file_is_gone()) {
    status = errno == ENOMEM ? FAIL_NO_MEMORY(err) : FAIL_IN(top, err, "read an entry");
  }
  if (fd >= 0) close(fd);
  folder_close(&shard);
  return status;
}

disk_usage usage_of(const store_entry *entry) {
  return (disk_usage){1, entry_bytes(entry->description_size, entry->payload_size)};
}

static kiln_status publish(const folder *work, const folder *shard, store_key key,
                           const store_entry *entry, disk_usage *replaced, kiln_error *err) {
  draft file;
  if (!draft_begin(work->fd, work->mode & DEFFILEMODE, &file))
    return FAIL_IN(work, err, "make an entry");
  folder_share_file(work, file.fd);
  file_name name = entry_name(key);
  struct stat old;
  if (fstatat(shard->fd, name.text, &old, AT_SYMLINK_NOFOLLOW) == 0) {
    if (S_ISDIR(old.st_mode))
      unlinkat(shard->fd, name.text, AT_REMOVEDIR);
    else
      *replaced = (disk_usage){1, (uint64_t)old.st_size};
  }
  if (!draft_end(&file, entry_write(file.fd, 0, key, entry), shard->fd, name.text))
    return FAIL_IN(work, err, "write an entry");
  return KILN_OK;
}

static kiln_status write_under(disk *d, const folder *top, store_key key, const store_entry *entry,
                               disk_usage *replaced, kiln_error *err) {
  folder work, shard;
  TRY(folder_open(top, WORK_FOLDER, true, &work, err));
  kiln_status status = folder_open(top, shard_name(shard_of(key)).text, true, &shard, err);
  if (status == KILN_OK) {
    status = publish(&work, &shard, key, entry, replaced, err);
    folder_close(&shard);
  }
  /* Not before publishing, or a very slow compile would sweep away its own lease. */
  if (!atomic_exchange(&d->has_swept, true)) work_sweep(&work, NULL);
  folder_close(&work);
  return status;
}

/* The ledger is opened first, because a cache that cannot count must not grow. */
static kiln_status write_and_count(disk *d, const folder *top, store_key key,
                                   const store_entry *entry, kiln_error *err) {
  ledger l;
  TRY(ledger_open(top, &l, err));
  disk_usage replaced = {0};
  kiln_status status = write_under(d, top, key, entry, &replaced, err);
  if (status == KILN_OK) status = ledger_admit(&l, key, usage_of(entry).bytes, replaced, err);
  ledger_close(&l);
  return status;
}

kiln_status disk_write(disk *d, store_key key, const store_entry *entry, kiln_error *err) {
  assert(entry_kind_is_valid(key.kind));
  if (usage_exceeds(usage_of(entry), d->caps))
    return FAIL(err, KILN_IO_ERROR,
                "an entry of %" PRIu64 " bytes exceeds the caps of the cache directory %s",
                usage_of(entry).bytes, d->directory);
  folder top;
  TRY(folder_open_top(d, true, &top, err));
  kiln_status status = write_and_count(d, &top, key, entry, err);
  folder_close(&top);
  return status;
}

kiln_status disk_check_writable(const disk *d, kiln_error *err) {
  return d->store.read_only ? FAIL(err, KILN_INVALID_ARGUMENT, "the cache is read-only") : KILN_OK;
}
