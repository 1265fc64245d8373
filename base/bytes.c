#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(bytes *b, size_t extra) {
  if (b->failed) return false;
  if (extra < b->capacity - b->size) return true;
  size_t capacity = b->size + extra + b->capacity + 64;
  char *data = capacity > extra ? realloc(b->data, capacity) : NULL;
  b->failed = !data;
  if (!data) return false;
  b->data = data;
  b->capacity = capacity;
  return true;
}

void bytes_append(bytes *b, const void *data, size_t size) {
  if (!reserve(b, size)) return;
  if (size) memcpy(b->data + b->size, data, size);
  b->size += size;
  b->data[b->size] = '\0';
}

void bytes_printf(bytes *b, const char *format, ...) {
  va_list args;
  va_start(args, format);
  int length = vsnprintf(NULL, 0, format, args);
  va_end(args);
  if (length < 0 || !reserve(b, (size_t)length)) return;
  va_start(args, format);
  b->size += (size_t)vsnprintf(b->data + b->size, (size_t)length + 1, format, args);
  va_end(args);
}

kiln_status bytes_check(const bytes *b, kiln_error *err) {
  return b->failed ? FAIL_NO_MEMORY(err) : KILN_OK;
}

void bytes_free(bytes *b) {
  free(b->data);
  *b = (bytes){0};
}
