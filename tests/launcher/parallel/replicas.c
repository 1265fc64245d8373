#include "tests/launcher/parallel/replicas.h"

#include <stdio.h>

enum { MOST_PARTS = 8 };

kiln_device_id grid_of(size_t replicas, size_t partitions) {
  static const kiln_device_id by_turns[MOST_PARTS] = {0, 1, 0, 1, 0, 1, 0, 1};
  kiln_parallel_options options = {sizeof options, by_turns, replicas * partitions, partitions};
  char name[64];
  snprintf(name, sizeof name, "/device:PARALLEL:%zu", kiln_device_count(context));
  kiln_device_id id;
  assert_ok(kiln_parallel_device_create(context, name, &options, &id, &err));
  return id;
}

static size_t count_parts(kiln_device_id id) {
  return kiln_device_at(context, id)->threads;
}

kiln_tensor *packed_from(kiln_device_id id, kiln_type type, const void *data) {
  kiln_tensor *parts[MOST_PARTS], *packed;
  const char *next = data;
  for (size_t i = 0; i < count_parts(id); next += kiln_tensor_size(parts[i++]))
    assert_ok(kiln_tensor_create(context, i % 2, type, next, &parts[i], &err));
  assert_ok(kiln_tensor_pack(id, parts, count_parts(id), &packed, &err));
  for (size_t i = 0; i < count_parts(id); i++) kiln_tensor_release(parts[i]);
  return adopt(packed);
}

void assert_parts(const kiln_tensor *packed, const void *expected) {
  size_t count = count_parts(kiln_tensor_device(packed)), size = kiln_tensor_size(packed);
  kiln_tensor *parts[MOST_PARTS];
  assert_ok(kiln_tensor_unpack(packed, parts, count, &err));
  for (size_t i = 0; i < count; i++) {
    void *data;
    assert_int_equal(kiln_tensor_device(parts[i]), i % 2);
    assert_ok(kiln_tensor_device_pointer(parts[i], &data, &err));
    assert_memory_equal(data, (const char *)expected + i * size, size);
    kiln_tensor_release(parts[i]);
  }
}

static const float *spread(kiln_device_id id, const float *values) {
  static float elements[MOST_PARTS * 8];
  for (size_t i = 0; i < count_parts(id) * 8; i++) elements[i] = values[i / 8];
  return elements;
}

kiln_tensor *packed_fills(kiln_device_id id, const float *values) {
  return packed_from(id, f32x8, spread(id, values));
}

void assert_fills(const kiln_tensor *packed, const float *values) {
  assert_parts(packed, spread(kiln_tensor_device(packed), values));
}
