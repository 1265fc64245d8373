/* CompileOptions   = 3: BuildOptions
 * BuildOptions     = 1: device ordinal, 4: replicas, 5: partitions, 9: DeviceAssignment
 * DeviceAssignment = 1: replicas, 2: partitions, 3 (for each partition): {1: device ids} */
#include "launcher/pjrt/placement.h"

#include <inttypes.h>

#include "launcher/pjrt/protobuf.h"

/* Writing */

void placement_write_assignment(const placement *p, bytes *out) {
  proto_put_number(out, 1, p->replicas);
  proto_put_number(out, 2, p->partitions);
  for (int64_t partition = 0; partition < p->partitions; partition++) {
    bytes ids = {0};
    for (int64_t replica = 0; replica < p->replicas; replica++)
      proto_put_number(&ids, 1, p->devices[replica * p->partitions + partition]);
    proto_put_message(out, 3, &ids);
  }
}

void placement_write_options(const placement *p, bytes *out) {
  bytes assignment = {0}, build = {0};
  placement_write_assignment(p, &assignment);
  proto_put_number(&build, 1, -1); /* left out, it would read as ordinal 0 */
  proto_put_number(&build, 4, p->replicas);
  proto_put_number(&build, 5, p->partitions);
  proto_put_message(&build, 9, &assignment);
  proto_put_message(out, 3, &build);
}

void placement_write(int device_id, bytes *out) {
  placement_write_options(&(placement){1, 1, &(int64_t){device_id}}, out);
}

/* Reading */

/* The list may be packed or not. Returns its length. */
static int64_t read_ids(proto_reader r, int64_t partition, placement *out) {
  int64_t replica = 0;
  for (proto_field f; proto_find_field(&r, 1, &f);) {
    for (bool has_one = f.wire == WIRE_VARINT; has_one || f.nested.at < f.nested.end;
         has_one = false) {
      int64_t id = has_one ? f.value : (int64_t)proto_take_varint(&f.nested);
      if (replica < out->replicas && partition < out->partitions)
        out->devices[replica * out->partitions + partition] = id;
      replica++;
    }
  }
  return replica;
}

static kiln_status read_assignment(proto_reader r, placement *out, kiln_error *err) {
  int64_t partition = 0;
  bool fits = true;
  for (proto_field f; proto_find_field(&r, 3, &f); partition++)
    fits &= read_ids(f.nested, partition, out) == out->replicas;
  if (fits && partition == out->partitions) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "the device assignment is not one of %" PRId64 " by %" PRId64 " devices",
              out->replicas, out->partitions);
}

typedef struct build_options {
  int64_t ordinal, replicas, partitions;
  proto_reader assignment;
} build_options;

static void read_build_options(proto_reader r, build_options *out) {
  for (proto_field f; proto_take_field(&r, &f);) {
    if (f.number == 1 && f.value >= 0) out->ordinal = f.value;
    if (f.number == 4) out->replicas = f.value;
    if (f.number == 5) out->partitions = f.value;
    if (f.number == 9) out->assignment = f.nested;
  }
}

static kiln_status place(const build_options *b, int64_t most, arena *a, placement *out,
                         kiln_error *err) {
  if (b->replicas < 1 || b->partitions < 1 || b->replicas > most / b->partitions)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "%" PRId64 " replicas of %" PRId64 " partitions cannot run on %" PRId64 " devices",
                b->replicas, b->partitions, most);
  int64_t count = b->replicas * b->partitions;
  *out = (placement){b->replicas, b->partitions, NEW_ARRAY(a, int64_t, count)};
  for (int64_t i = 0; i < count; i++) out->devices[i] = count == 1 ? b->ordinal : i;
  return b->assignment.at == b->assignment.end ? KILN_OK : read_assignment(b->assignment, out, err);
}

kiln_status placement_read(const char *options, size_t size, int64_t most, arena *a, placement *out,
                           kiln_error *err) {
  bool is_malformed = false;
  proto_reader r = proto_open(options, size, &is_malformed);
  build_options build = {.replicas = 1, .partitions = 1};
  for (proto_field f; proto_find_field(&r, 3, &f);) read_build_options(f.nested, &build);
  kiln_status status = place(&build, most, a, out, err);
  if (!is_malformed) return status;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the compile options are not a protocol buffer");
}
