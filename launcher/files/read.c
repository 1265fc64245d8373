/* Opens .npy and .npz files. Nothing is allocated for an array until it is read, and by then the
 * file is known to be long enough to hold it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include "base/arena.h"
#include "cache/disk/files.h"
#include "kiln/files.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"
#include "launcher/files/npy.h"

/* Deflate cannot do better. */
enum { MAX_COMPRESSION = 1032 };

typedef struct stored_array {
  kiln_array_info info;
  uint64_t member, size; /* its place in the archive, and the size of its .npy file */
} stored_array;

struct kiln_array_file {
  int fd;           /* of a regular file, until an archive takes it; else -1 */
  const char *data; /* or else the bytes */
  uint64_t size;
  bytes piped; /* owns the bytes, if they came from a pipe */
  zip_t *zip;  /* NULL for a .npy file */
  arena arena;
  VEC(stored_array) arrays;
};

static kiln_status system_failure(kiln_error *err) {
  return FAIL(err, KILN_IO_ERROR, "%m");
}

static kiln_status zip_failure(zip_error_t *cause, kiln_error *err) {
  if (zip_error_code_zip(cause) == ZIP_ER_MEMORY) return FAIL_NO_MEMORY(err);
  if (zip_error_code_zip(cause) == ZIP_ER_NOZIP)
    return FAIL(err, KILN_IO_ERROR, "the zip archive is truncated or damaged");
  return FAIL(err, KILN_IO_ERROR, "zip archive: %s", zip_error_strerror(cause));
}

/* The bytes of one array */

typedef struct cursor {
  npy_source source;
  const kiln_array_file *file;
  uint64_t offset;
  zip_file_t *member;
} cursor;

static kiln_status read_plain(npy_source *source, void *data, size_t size, kiln_error *err) {
  cursor *c = (cursor *)source;
  if (c->file->fd >= 0 && !file_read(c->file->fd, data, size, c->offset))
    return system_failure(err);
  if (c->file->fd < 0 && size) memcpy(data, c->file->data + c->offset, size);
  c->offset += size;
  return KILN_OK;
}

static kiln_status wrong_size(kiln_error *err) {
  return FAIL(err, KILN_IO_ERROR, "zip archive: the member does not have the size that it claims");
}

static kiln_status read_member(npy_source *source, void *data, size_t size, kiln_error *err) {
  cursor *c = (cursor *)source;
  for (size_t done = 0; done < size;) {
    zip_int64_t count = zip_fread(c->member, (char *)data + done, size - done);
    if (count < 0) return zip_failure(zip_file_get_error(c->member), err);
    if (count == 0) return wrong_size(err);
    done += count;
  }
  return KILN_OK;
}

/* libzip compares checksums only when it meets the end. */
static kiln_status check_end(const cursor *c, kiln_error *err) {
  char more;
  zip_int64_t count = c->member ? zip_fread(c->member, &more, 1) : 0;
  if (count < 0) return zip_failure(zip_file_get_error(c->member), err);
  return count ? wrong_size(err) : KILN_OK;
}

static kiln_status cursor_open(const kiln_array_file *file, const stored_array *a, cursor *out,
                               kiln_error *err) {
  *out = (cursor){.source = {file->zip ? read_member : read_plain, a->size}, .file = file};
  if (!file->zip) return KILN_OK;
  out->member = zip_fopen_index(file->zip, a->member, 0);
  return out->member ? KILN_OK : zip_failure(zip_get_error(file->zip), err);
}

static void cursor_close(const cursor *c) {
  if (c->member) zip_fclose(c->member);
}

static kiln_status about_array(const kiln_array_file *file, const stored_array *a,
                               kiln_status status, kiln_error *err) {
  if (status != KILN_OK && file->zip) error_prefix(err, "%.200s.npy", a->info.name);
  return status;
}

/* Listing the arrays */

static kiln_status add_array(kiln_array_file *file, stored_array a, kiln_error *err) {
  cursor c;
  npy_header h;
  kiln_status status = cursor_open(file, &a, &c, err);
  if (status == KILN_OK) status = npy_read_header(&c.source, &h, err);
  cursor_close(&c);
  TRY(about_array(file, &a, status, err));
  a.info.type = (kiln_type){h.dtype, h.rank, COPY_ARRAY(&file->arena, int64_t, h.dims, h.rank)};
  a.info.is_untyped = h.is_untyped;
  VEC_PUSH(&file->arena, &file->arrays, a);
  return KILN_OK;
}

/* `unclaimed` is what the earlier members leave of the archive, so that none can share bytes. */
static kiln_status check_member(const zip_stat_t *member, uint64_t *unclaimed, kiln_error *err) {
  bool is_stored = member->comp_method == ZIP_CM_STORE;
  if ((!is_stored && member->comp_method != ZIP_CM_DEFLATE) ||
      member->encryption_method != ZIP_EM_NONE)
    return FAIL(err, KILN_UNSUPPORTED, "it is encrypted, or compressed otherwise than by deflate");
  if (member->comp_size > *unclaimed ||
      member->size / (is_stored ? 1 : MAX_COMPRESSION) > member->comp_size)
    return wrong_size(err);
  *unclaimed -= member->comp_size;
  return KILN_OK;
}

static kiln_status list_members(kiln_array_file *file, kiln_error *err) {
  zip_int64_t count = zip_get_num_entries(file->zip, 0);
  uint64_t unclaimed = file->size;
  for (zip_int64_t i = 0; i < count; i++) {
    zip_stat_t member;
    if (zip_stat_index(file->zip, i, ZIP_FL_ENC_RAW, &member) != 0)
      return zip_failure(zip_get_error(file->zip), err);
    const char *extension = strrchr(member.name, '.');
    if (!extension || strcmp(extension, ".npy") != 0) continue;
    const char *name = arena_string(&file->arena, member.name, extension - member.name);
    stored_array a = {{.name = name}, i, member.size};
    TRY(about_array(file, &a, check_member(&member, &unclaimed, err), err));
    TRY(add_array(file, a, err));
  }
  if (count && !file->arrays.count)
    return FAIL(err, KILN_IO_ERROR, "not a .npz file: the zip archive holds no .npy file");
  return KILN_OK;
}

static kiln_status open_archive(kiln_array_file *file, kiln_error *err) {
  zip_error_t cause;
  zip_error_init(&cause);
  if (file->fd >= 0) {
    int code = 0;
    file->zip = zip_fdopen(file->fd, 0, &code);
    if (file->zip)
      file->fd = -1;
    else
      zip_error_init_with_code(&cause, code);
  } else {
    zip_source_t *memory = zip_source_buffer_create(file->data, file->size, 0, &cause);
    if (memory) file->zip = zip_open_from_source(memory, ZIP_RDONLY, &cause);
    if (!file->zip) zip_source_free(memory);
  }
  kiln_status status = file->zip ? KILN_OK : zip_failure(&cause, err);
  zip_error_fini(&cause);
  return status;
}

static kiln_status list_arrays(void *state, kiln_error *err) {
  kiln_array_file *file = state;
  char start[NPY_MAGIC_SIZE] = {0};
  size_t size = file->size < sizeof start ? file->size : sizeof start;
  TRY(read_plain(&(cursor){.file = file}.source, start, size, err));
  if (npy_has_magic(start, size))
    return add_array(file, (stored_array){{.name = ""}, 0, file->size}, err);
  if (memcmp(start, "PK\3\4", 4) != 0 && memcmp(start, "PK\5\6", 4) != 0)
    return FAIL(err, KILN_IO_ERROR, "not a .npy or .npz file");
  TRY(open_archive(file, err));
  return list_members(file, err);
}

/* Opening */

static kiln_status read_to_end(int fd, bytes *out, kiln_error *err) {
  char block[16 << 10];
  for (ssize_t count;
       !out->failed && (count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block)));) {
    if (count < 0) return system_failure(err);
    bytes_append(out, block, count);
    /* It may be endless, so stop if it is of neither kind. */
    if (out->size && *out->data != 'P' && *out->data != '\x93') break;
  }
  return bytes_check(out, err);
}

static kiln_status open_path(kiln_array_file *file, const char *path, kiln_error *err) {
  struct stat facts;
  file->fd = open(path, O_RDONLY | O_CLOEXEC);
  if (file->fd < 0 || fstat(file->fd, &facts) != 0) return system_failure(err);
  file->size = facts.st_size;
  if (S_ISREG(facts.st_mode)) return KILN_OK;
  TRY(read_to_end(file->fd, &file->piped, err));
  close(file->fd);
  *file = (kiln_array_file){
      .fd = -1, .data = file->piped.data, .size = file->piped.size, .piped = file->piped};
  return KILN_OK;
}

static kiln_status open_file(const char *path, const void *data, size_t size, kiln_array_file **out,
                             kiln_error *err) {
  kiln_array_file *file = malloc(sizeof *file);
  if (!file) return FAIL_NO_MEMORY(err);
  *file = (kiln_array_file){.fd = -1, .data = data, .size = size};
  kiln_status status = path ? open_path(file, path, err) : KILN_OK;
  if (status == KILN_OK) status = arena_run(&file->arena, list_arrays, file, err);
  if (status == KILN_OK)
    *out = file;
  else
    kiln_array_file_release(file);
  return status;
}

kiln_status kiln_array_file_open(const char *path, kiln_array_file **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(path);
  return open_file(path, NULL, 0, out, err);
}

kiln_status kiln_array_file_open_memory(const void *data, size_t size, kiln_array_file **out,
                                        kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  if (size) REQUIRE(data);
  return open_file(NULL, data, size, out, err);
}

void kiln_array_file_release(kiln_array_file *file) {
  if (!file) return;
  if (file->zip) zip_discard(file->zip);
  if (file->fd >= 0) close(file->fd);
  bytes_free(&file->piped);
  arena_free(&file->arena);
  free(file);
}

const kiln_array_info *kiln_array_file_at(const kiln_array_file *file, size_t index) {
  return file && index < file->arrays.count ? &file->arrays.items[index].info : NULL;
}

/* Reading one */

static kiln_status choose_type(const kiln_array_info *info, kiln_dtype untyped_as, kiln_type *out,
                               kiln_error *err) {
  *out = info->type;
  if (!info->is_untyped) return KILN_OK;
  if (kiln_dtype_size(untyped_as) != 1 || npy_has_dtype(untyped_as))
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "the file does not say which one-byte type of ml_dtypes it holds, and none is "
                "expected");
  out->dtype = untyped_as;
  return KILN_OK;
}

static kiln_status read_elements(cursor *c, const stored_array *a, void *data, kiln_error *err) {
  npy_header h;
  TRY(npy_read_header(&c->source, &h, err));
  if (!type_equal(npy_type(&h), a->info.type))
    return FAIL(err, KILN_IO_ERROR, "the file changed while it was open");
  TRY(npy_read_elements(&c->source, &h, data, err));
  return check_end(c, err);
}

static kiln_status fill_tensor(const kiln_array_file *file, const stored_array *a,
                               kiln_tensor *tensor, kiln_error *err) {
  cursor c;
  TRY(cursor_open(file, a, &c, err));
  kiln_status status = read_elements(&c, a, tensor->data, err);
  cursor_close(&c);
  return status;
}

static kiln_status read_array(const kiln_array_file *file, const stored_array *a, kiln_type type,
                              kiln_context *context, const device_entry *entry, kiln_tensor **out,
                              kiln_error *err) {
  bool is_plain = entry->device->driver && !entry->shapes;
  device *host = (is_plain ? entry : context->manager.entries)->device;
  kiln_tensor *plain;
  TRY(tensor_upload(context, host, type, NULL, &plain, err));
  kiln_status status = fill_tensor(file, a, plain, err);
  if (status == KILN_OK && is_plain)
    *out = tensor_retain(plain);
  else if (status == KILN_OK)
    status = kiln_tensor_copy(plain, entry->device->info.id, out, err);
  kiln_tensor_release(plain);
  return status;
}

kiln_status kiln_array_file_read(kiln_array_file *file, size_t index, kiln_dtype untyped_as,
                                 kiln_context *context, kiln_device_id device_id, kiln_tensor **out,
                                 kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(file);
  REQUIRE(context);
  if (index >= file->arrays.count)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the file has no array %zu", index);
  device_entry *entry;
  TRY(manager_entry(&context->manager, device_id, &entry, err));
  const stored_array *a = &file->arrays.items[index];
  kiln_type type;
  kiln_status status = choose_type(&a->info, untyped_as, &type, err);
  if (status == KILN_OK) status = read_array(file, a, type, context, entry, out, err);
  return about_array(file, a, status, err);
}
