/* A bundle is a short header and then entries, each exactly as in its own file. */
#include "cache/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cache/disk/access.h"
#include "cache/disk/entry.h"
#include "cache/disk/survey.h"

enum { VERSION = 1, AT_VERSION = 8, AT_COUNT = 16, HEADER_BYTES = 24 };
static const char magic[8] = {'k', 'i', 'l', 'n', 'b', 'n', 'd', 'l'};

typedef struct bundle_file {
  const char *path;
  int fd;
  disk_usage *moved;
} bundle_file;

static kiln_status cannot_write(const bundle_file *b, kiln_error *err) {
  return FAIL_IO(err, "cannot write %s", b->path);
}

/* The oldest go first, so that importing keeps the order of use. */
static kiln_status append_entries(const folder *top, const survey *s, void *state,
                                  kiln_error *err) {
  const bundle_file *b = state;
  for (size_t i = 0; i < s->usage.files; i++) {
    store_key key = survey_item(s, i)->key;
    store_entry entry;
    store_answer answer;
    TRY(disk_read(top, key, READ_WHOLE, &entry, &answer, err));
    if (answer != STORE_HIT) continue;
    bool is_written = entry_write(b->fd, HEADER_BYTES + b->moved->bytes, key, &entry);
    kiln_status status = is_written ? KILN_OK : cannot_write(b, err);
    *b->moved = usage_plus(*b->moved, usage_of(&entry));
    store_entry_free(&entry);
    TRY(status);
  }
  return KILN_OK;
}

static kiln_status fill(const disk *d, bundle_file *b, kiln_error *err) {
  TRY(survey_all(d, append_entries, b, err));
  uint8_t header[HEADER_BYTES];
  memcpy(header, magic, sizeof magic);
  field_store(header + AT_VERSION, 8, VERSION);
  field_store(header + AT_COUNT, 8, b->moved->files);
  return file_write(b->fd, header, sizeof header, 0) ? KILN_OK : cannot_write(b, err);
}

static kiln_status export_into(const disk *d, int parent, const char *name, bundle_file *b,
                               kiln_error *err) {
  /* Renaming would replace a device or a link rather than write to it. */
  struct stat about;
  if (!name[0] ||
      (fstatat(parent, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(about.st_mode)))
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is not a regular file", b->path);
  draft file;
  if (!draft_begin(parent, DEFFILEMODE, &file)) return cannot_write(b, err);
  b->fd = file.fd;
  kiln_status status = fill(d, b, err);
  if (draft_end(&file, status == KILN_OK, parent, name)) return KILN_OK;
  return status == KILN_OK ? cannot_write(b, err) : status;
}

kiln_status disk_export(disk *d, const char *bundle, disk_usage *exported, kiln_error *err) {
  *exported = (disk_usage){0};
  bundle_file b = {.path = bundle, .moved = exported};
  const char *slash = strrchr(bundle, '/'), *name = slash ? slash + 1 : bundle;
  char parent_path[PATH_MAX + 1]; /* if this cuts it short, open refuses it too */
  snprintf(parent_path, sizeof parent_path, "%.*s.", (int)(name - bundle), bundle);
  int parent = openat(AT_FDCWD, parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (parent < 0) return cannot_write(&b, err);
  kiln_status status = export_into(d, parent, name, &b, err);
  close(parent);
  return status;
}

static kiln_status cannot_read(const bundle_file *b, kiln_error *err) {
  if (errno == ENOMEM) return FAIL_NO_MEMORY(err);
  if (entry_is_damaged()) return FAIL(err, KILN_INVALID_ARGUMENT, "%s is damaged", b->path);
  return FAIL_IO(err, "cannot read %s", b->path);
}

static kiln_status read_header(const bundle_file *b, uint64_t *size, uint64_t *count,
                               kiln_error *err) {
  struct stat about;
  if (fstat(b->fd, &about) != 0) return cannot_read(b, err);
  if (!S_ISREG(about.st_mode))
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is not a regular file", b->path);
  *size = (uint64_t)about.st_size;
  uint8_t header[HEADER_BYTES] = {0};
  if (*size >= sizeof header && !file_read(b->fd, header, sizeof header, 0))
    return cannot_read(b, err);
  if (memcmp(header, magic, sizeof magic) != 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is not a kiln bundle", b->path);
  uint64_t version = field_load(header + AT_VERSION, 8);
  if (version != VERSION)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "%s is a bundle of version %" PRIu64 ", and this kiln reads version %d", b->path,
                version, VERSION);
  *count = field_load(header + AT_COUNT, 8);
  return KILN_OK;
}

static kiln_status import_entry(disk *d, const bundle_file *b, uint64_t *offset, uint64_t size,
                                kiln_error *err) {
  entry_header header;
  store_entry entry;
  if (!entry_read_header(b->fd, *offset, size, &header) ||
      !entry_read_parts(b->fd, *offset, &header, true, &entry))
    return cannot_read(b, err);
  disk_usage usage = usage_of(&entry);
  *offset += usage.bytes;
  kiln_status status = KILN_OK;
  if (!usage_exceeds(usage, d->caps)) {
    status = disk_write(d, header.key, &entry, err);
    if (status == KILN_OK) *b->moved = usage_plus(*b->moved, usage);
  }
  store_entry_free(&entry);
  return status;
}

static kiln_status import_entries(disk *d, const bundle_file *b, kiln_error *err) {
  uint64_t size = 0, count = 0, offset = HEADER_BYTES;
  TRY(read_header(b, &size, &count, err));
  for (uint64_t i = 0; i < count; i++) TRY(import_entry(d, b, &offset, size, err));
  return entry_sound_if(offset == size) ? KILN_OK : cannot_read(b, err);
}

kiln_status disk_import(disk *d, const char *bundle, disk_usage *imported, kiln_error *err) {
  *imported = (disk_usage){0};
  TRY(disk_check_writable(d, err));
  bundle_file b = {bundle, openat(AT_FDCWD, bundle, O_RDONLY | O_NONBLOCK | O_CLOEXEC), imported};
  if (b.fd < 0) return cannot_read(&b, err);
  kiln_status status = import_entries(d, &b, err);
  close(b.fd);
  return status;
}
