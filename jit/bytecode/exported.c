/* Finds an artifact, which jax.export keeps in a field of a FlatBuffers table. */
#include <string.h>

#include "jit/bytecode/bytecode.h"

enum { PLATFORMS_FIELD = 9, MODULE_FIELD = 13 };

typedef struct flatbuffer {
  const uint8_t *data;
  size_t size;
} flatbuffer;

/* Little-endian. Whatever lies outside the buffer is 0, which is also how a field is absent. */
static uint32_t number_at(flatbuffer b, size_t at, size_t width) {
  uint32_t number = 0;
  if (at < b.size && width <= b.size - at) memcpy(&number, b.data + at, width);
  return number;
}

/* Where the offset at `at` points. */
static size_t follow(flatbuffer b, size_t at) {
  return at + number_at(b, at, 4);
}

/* The first item of the vector at `at`, if it is all within the buffer; else *count is 0. */
static size_t open_vector(flatbuffer b, size_t at, size_t item_size, size_t *count) {
  *count = number_at(b, at, 4);
  if (*count && *count > (b.size - at - 4) / item_size) *count = 0;
  return at + 4;
}

static size_t open_field(flatbuffer b, size_t field, size_t item_size, size_t *count) {
  size_t root = follow(b, 0), fields = root - (size_t)(int32_t)number_at(b, root, 4);
  size_t slot = 4 + 2 * field;
  size_t offset = slot < number_at(b, fields, 2) ? number_at(b, fields + slot, 2) : 0;
  *count = 0;
  return offset ? open_vector(b, follow(b, root + offset), item_size, count) : 0;
}

static int32_t find_cpu(flatbuffer b) {
  size_t count, first = open_field(b, PLATFORMS_FIELD, 4, &count);
  for (size_t i = 0; i < count; i++) {
    size_t length, name = open_vector(b, follow(b, first + 4 * i), 1, &length);
    if (length == 3 && !memcmp(b.data + name, "cpu", 3)) return (int32_t)i;
  }
  return -1;
}

static bool has_magic(const uint8_t *data, size_t size) {
  return size >= 4 && !memcmp(data, "ML\xEFR", 4);
}

bool bytecode_find(const void *data, size_t size, portable_artifact *out) {
  *out = (portable_artifact){data, size, -1};
  if (has_magic(data, size)) return true;
  flatbuffer b = {data, size};
  size_t length, start = open_field(b, MODULE_FIELD, 1, &length);
  if (!length || !has_magic(b.data + start, length)) return false;
  *out = (portable_artifact){b.data + start, length, find_cpu(b)};
  return true;
}
