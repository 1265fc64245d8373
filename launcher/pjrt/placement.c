/* CompileOptions   = 3: BuildOptions
 * BuildOptions     = 1: device ordinal, 4: replicas, 5: partitions, 9: DeviceAssignment
 * DeviceAssignment = 1: replicas, 2: partitions, 3 (for each partition): {1: device ids} */
#include "launcher/pjrt/placement.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

/* Writing */

static void put_varint(bytes *out, uint64_t value) {
  do {
    bytes_append(out, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
  } while (value >>= 7);
}

static void put_number(bytes *out, int field, int64_t value) {
  put_varint(out, field << 3 | VARINT);
  put_varint(out, (uint64_t)value);
}

/* Frees `message`. */
static void put_message(bytes *out, int field, bytes *message) {
  put_varint(out, field << 3 | DELIMITED);
  put_varint(out, message->size);
  if (message->failed)
    out->failed = true;
  else
    bytes_append(out, message->data, message->size);
  bytes_free(message);
}

void placement_write(int device_id, bytes *out) {
  bytes partition = {0}, assignment = {0}, build = {0};
  put_number(&partition, 1, device_id);
  put_number(&assignment, 1, 1);
  put_number(&assignment, 2, 1);
  put_message(&assignment, 3, &partition);
  put_number(&build, 1, -1); /* left out, it would read as ordinal 0 */
  put_number(&build, 4, 1);
  put_number(&build, 5, 1);
  put_message(&build, 9, &assignment);
  put_message(out, 3, &build);
}

/* Reading */

typedef struct reader {
  const uint8_t *at, *end;
  bool *is_malformed; /* shared with the readers of nested messages */
} reader;

typedef struct field {
  uint64_t number;
  int64_t value; /* of a varint */
  bool is_nested;
  reader nested;
} field;

static uint64_t give_up(reader *r) {
  *r->is_malformed = true;
  r->at = r->end;
  return 0;
}

static uint64_t take_varint(reader *r) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && r->at < r->end; shift += 7) {
    value |= (uint64_t)(*r->at & 127) << shift;
    if (*r->at++ < 128) return value;
  }
  return give_up(r);
}

static reader take_bytes(reader *r, uint64_t size) {
  if (size > (size_t)(r->end - r->at)) size = give_up(r);
  r->at += size;
  return (reader){r->at - size, r->at, r->is_malformed};
}

static bool take_field(reader *r, field *out) {
  if (r->at == r->end) return false;
  uint64_t tag = take_varint(r);
  *out = (field){.number = tag >> 3, .is_nested = (tag & 7) == DELIMITED};
  switch (tag & 7) {
  case VARINT: out->value = (int64_t)take_varint(r); break;
  case DELIMITED: out->nested = take_bytes(r, take_varint(r)); break;
  case FIXED64: take_bytes(r, 8); break;
  case FIXED32: take_bytes(r, 4); break;
  default: give_up(r);
  }
  return true;
}

static bool find_field(reader *r, uint64_t number, field *out) {
  while (take_field(r, out))
    if (out->number == number) return true;
  return false;
}

/* A list of numbers may be packed or not. */
static void read_assignment(reader r, placement *out) {
  field partition, ids;
  if (find_field(&r, 3, &partition) && find_field(&partition.nested, 1, &ids))
    out->device = ids.is_nested ? (int64_t)take_varint(&ids.nested) : ids.value;
}

static void read_build_options(reader r, placement *out) {
  reader assignment = {0};
  for (field f; take_field(&r, &f);) {
    if (f.number == 1 && f.value >= 0) out->device = f.value;
    if (f.number == 4) out->replicas = f.value;
    if (f.number == 5) out->partitions = f.value;
    if (f.number == 9) assignment = f.nested;
  }
  read_assignment(assignment, out);
}

kiln_status placement_read(const char *options, size_t size, placement *out, kiln_error *err) {
  if (!size) return KILN_OK;
  bool is_malformed = false;
  reader r = {(const uint8_t *)options, (const uint8_t *)options + size, &is_malformed};
  for (field build; find_field(&r, 3, &build);) read_build_options(build.nested, out);
  if (is_malformed)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the compile options are not a protocol buffer");
  return KILN_OK;
}
