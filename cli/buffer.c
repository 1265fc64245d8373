#include "cli/buffer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { READ_SIZE = 1 << 16 };

static kiln_status reserve(buffer *b, size_t extra, kiln_error *err) {
  if (b->data && extra <= b->capacity - b->size) return KILN_OK;
  size_t capacity = 2 * b->capacity + extra;
  char *data = realloc(b->data, capacity);
  if (!data) return FAIL_NO_MEMORY(err);
  b->data = data;
  b->capacity = capacity;
  return KILN_OK;
}

kiln_status buffer_append(buffer *b, const void *data, size_t size, kiln_error *err) {
  if (size == 0) return KILN_OK;
  TRY(reserve(b, size, err));
  memcpy(b->data + b->size, data, size);
  b->size += size;
  return KILN_OK;
}

bool is_standard_stream(const char *path) {
  return strcmp(path, "-") == 0;
}

const char *input_name(const char *path) {
  return is_standard_stream(path) ? "<stdin>" : path;
}

static kiln_status read_stream(FILE *stream, buffer *out, kiln_error *err) {
  struct stat about_file;
  bool is_huge = fstat(fileno(stream), &about_file) == 0 && about_file.st_size > UINT32_MAX;
  do {
    if (is_huge || out->size > UINT32_MAX)
      return FAIL(err, KILN_UNSUPPORTED, "it is larger than the limit of 4 GiB");
    TRY(reserve(out, READ_SIZE, err));
    out->size += fread(out->data + out->size, 1, READ_SIZE, stream);
    if (ferror(stream)) return FAIL_IO(err, "%s", strerror(errno));
  } while (!feof(stream));
  return KILN_OK;
}

kiln_status read_file(const char *path, buffer *out, kiln_error *err) {
  if (is_standard_stream(path)) return about(input_name(path), read_stream(stdin, out, err), err);
  FILE *file = fopen(path, "rb");
  if (!file) return FAIL_IO(err, "%s: %s", path, strerror(errno));
  kiln_status status = read_stream(file, out, err);
  fclose(file);
  return about(path, status, err);
}
