#include "cli/buffer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

kiln_status buffer_fill(buffer *b, reader *read, void *source, kiln_error *err) {
  for (size_t size = 1; size > 0; b->size += size) {
    TRY(reserve(b, READ_SIZE, err));
    TRY(read(source, b->data + b->size, b->capacity - b->size, &size, err));
  }
  return KILN_OK;
}

bool is_standard_stream(const char *path) {
  return strcmp(path, "-") == 0;
}

const char *input_name(const char *path) {
  return is_standard_stream(path) ? "<stdin>" : path;
}

static kiln_status read_stream(void *stream, void *data, size_t capacity, size_t *size,
                               kiln_error *err) {
  *size = feof(stream) ? 0 : fread(data, 1, capacity, stream);
  return ferror(stream) ? FAIL_IO(err, "%s", strerror(errno)) : KILN_OK;
}

kiln_status read_file(const char *path, buffer *out, kiln_error *err) {
  if (is_standard_stream(path))
    return about(input_name(path), buffer_fill(out, read_stream, stdin, err), err);
  FILE *file = fopen(path, "rb");
  if (!file) return FAIL_IO(err, "%s: %s", path, strerror(errno));
  kiln_status status = buffer_fill(out, read_stream, file, err);
  fclose(file);
  return about(path, status, err);
}

kiln_status write_file(const char *path, const buffer *contents, kiln_error *err) {
  if (is_standard_stream(path)) {
    fwrite(contents->data, 1, contents->size, stdout); /* checked with the rest of the output */
    return KILN_OK;
  }
  FILE *file = fopen(path, "wb");
  bool written = file && fwrite(contents->data, 1, contents->size, file) == contents->size;
  if (file && fclose(file) != 0) written = false;
  return written ? KILN_OK : FAIL_IO(err, "cannot write %s: %s", path, strerror(errno));
}
