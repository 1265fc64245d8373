/* Writes .npy and .npz files. A tensor that the host can reach is written from where it lies. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <zip.h>

#include "cache/disk/files.h"
#include "kiln/files.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"
#include "launcher/files/npy.h"
#include "launcher/files/replace.h"

/* The two parts of a .npy file. */
typedef struct npy_image {
  bytes header;
  const kiln_tensor *elements;
  kiln_tensor *copy; /* the same, if they had to be fetched */
} npy_image;

typedef struct array_writer {
  const kiln_named_tensor *arrays;
  npy_image *images;
  size_t count;
} array_writer;

static kiln_status make_image(const kiln_tensor *tensor, npy_image *out, kiln_error *err) {
  TRY(kiln_tensor_wait(tensor, err));
  if (!tensor->data)
    TRY(tensor_transfer(tensor, tensor->context->manager.entries[0].device, &out->copy, err));
  out->elements = out->copy ? out->copy : tensor;
  npy_write_header(tensor->type, &out->header);
  return bytes_check(&out->header, err);
}

static kiln_status write_npy(void *state, int fd, kiln_error *err) {
  const npy_image *image = ((array_writer *)state)->images;
  if (file_write(fd, image->header.data, image->header.size, 0) &&
      file_write(fd, image->elements->data, image->elements->size, image->header.size))
    return KILN_OK;
  return FAIL(err, KILN_IO_ERROR, "%m");
}

/* An empty file, as libzip's destination. Given a path it would rename a file of its own, which it
 * does not sync. */
typedef struct zip_sink {
  int fd;
  uint64_t offset, size;
  zip_error_t error;
} zip_sink;

static zip_int64_t sink_write(zip_sink *sink, const void *data, zip_uint64_t size) {
  if (!file_write(sink->fd, data, size, sink->offset)) {
    zip_error_set(&sink->error, ZIP_ER_WRITE, errno);
    return -1;
  }
  sink->offset += size;
  if (sink->size < sink->offset) sink->size = sink->offset;
  return (zip_int64_t)size;
}

static zip_int64_t sink_serve(void *state, void *data, zip_uint64_t size,
                              zip_source_cmd_t command) {
  zip_sink *sink = state;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_ERROR: return zip_error_to_data(&sink->error, data, size);
  case ZIP_SOURCE_STAT: zip_stat_init(data); return sizeof(zip_stat_t);
  case ZIP_SOURCE_WRITE: return sink_write(sink, data, size);
  case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)sink->offset;
  case ZIP_SOURCE_SEEK_WRITE:
    sink->offset =
        zip_source_seek_compute_offset(sink->offset, sink->size, data, size, &sink->error);
    return (zip_int64_t)sink->offset < 0 ? -1 : 0;
  default: return 0;
  }
}

static kiln_status cannot_archive(zip_error_t *cause, kiln_error *err) {
  if (zip_error_code_zip(cause) == ZIP_ER_MEMORY) return FAIL_NO_MEMORY(err);
  return FAIL(err, KILN_IO_ERROR, "%s", zip_error_strerror(cause));
}

static kiln_status add_member(zip_t *zip, const char *name, const npy_image *image,
                              kiln_error *err) {
  if (strlen(name) > UINT16_MAX)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the name '%.60s...' is too long", name);
  if (zip_name_locate(zip, name, ZIP_FL_ENC_RAW) >= 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "two arrays would be '%s'", name);
  zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)image->header.data, image->header.size},
                                   {image->elements->data, image->elements->size}};
  zip_source_t *source = zip_source_buffer_fragment(zip, parts, parts[1].length ? 2 : 1, 0);
  zip_int64_t index = source ? zip_file_add(zip, name, source, 0) : -1;
  if (index < 0) zip_source_free(source);
  time_t zip_epoch = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1});
  if (index < 0 || zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_mtime(zip, index, zip_epoch, 0) != 0)
    return cannot_archive(zip_get_error(zip), err);
  return KILN_OK;
}

/* Closes the archive if it succeeds. */
static kiln_status write_members(zip_t *zip, const array_writer *w, kiln_error *err) {
  for (size_t i = 0; i < w->count; i++) {
    bytes name = {0};
    if (w->arrays[i].name)
      bytes_printf(&name, "%s.npy", w->arrays[i].name);
    else
      bytes_printf(&name, "arr_%zu.npy", i);
    kiln_status status = bytes_check(&name, err);
    if (status == KILN_OK) status = add_member(zip, name.data, &w->images[i], err);
    bytes_free(&name);
    TRY(status);
  }
  return zip_close(zip) == 0 ? KILN_OK : cannot_archive(zip_get_error(zip), err);
}

static kiln_status write_npz(void *state, int fd, kiln_error *err) {
  /* An end-of-directory record alone. libzip writes nothing for an archive without members. */
  static const char empty[22] = "PK\5\6";
  const array_writer *w = state;
  if (!w->count)
    return file_write(fd, empty, sizeof empty, 0) ? KILN_OK : FAIL(err, KILN_IO_ERROR, "%m");

  zip_sink sink = {.fd = fd};
  zip_error_init(&sink.error);
  zip_source_t *source = zip_source_function_create(sink_serve, &sink, &sink.error);
  zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, &sink.error) : NULL;
  kiln_status status = zip ? write_members(zip, w, err) : cannot_archive(&sink.error, err);
  if (!zip) zip_source_free(source);
  if (zip && status != KILN_OK) zip_discard(zip);
  zip_error_fini(&sink.error);
  return status;
}

/* To `path`, or if that is NULL to `fd`. */
static kiln_status write_arrays(const char *path, int fd, file_writer *format,
                                const kiln_named_tensor *arrays, size_t count, kiln_error *err) {
  if (count) REQUIRE(arrays);
  array_writer w = {arrays, calloc(count + 1, sizeof *w.images), count};
  if (!w.images) return FAIL_NO_MEMORY(err);
  kiln_status status = KILN_OK;
  for (size_t i = 0; i < count && status == KILN_OK; i++)
    status = make_image(arrays[i].tensor, &w.images[i], err);
  if (status == KILN_OK)
    status = path ? file_replace(path, format, &w, err) : file_stream(fd, format, &w, err);
  for (size_t i = 0; i < count; i++) {
    bytes_free(&w.images[i].header);
    kiln_tensor_release(w.images[i].copy);
  }
  free(w.images);
  return status;
}

kiln_status kiln_arrays_save(const char *path, const kiln_named_tensor *arrays, size_t count,
                             kiln_error *err) {
  REQUIRE(path);
  const char *extension = strrchr(path, '.');
  bool is_npy = extension && strcmp(extension, ".npy") == 0;
  if (is_npy && count != 1)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "a .npy file holds one array, but there are %zu; name an .npz file", count);
  return write_arrays(path, -1, is_npy ? write_npy : write_npz, arrays, count, err);
}

kiln_status kiln_arrays_write(int fd, const kiln_named_tensor *arrays, size_t count,
                              kiln_error *err) {
  return write_arrays(NULL, fd, write_npz, arrays, count, err);
}
