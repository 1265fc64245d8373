#include "launcher/pjrt/protobuf.h"

static void put_varint(bytes *out, uint64_t value) {
  do {
    bytes_append(out, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
  } while (value >>= 7);
}

void proto_put_number(bytes *out, int field, int64_t value) {
  put_varint(out, field << 3 | WIRE_VARINT);
  put_varint(out, (uint64_t)value);
}

void proto_put_message(bytes *out, int field, bytes *message) {
  put_varint(out, field << 3 | WIRE_DELIMITED);
  put_varint(out, message->size);
  if (message->failed)
    out->failed = true;
  else
    bytes_append(out, message->data, message->size);
  bytes_free(message);
}

proto_reader proto_open(const char *data, size_t size, bool *is_malformed) {
  const uint8_t *start = (const uint8_t *)(size ? data : "");
  return (proto_reader){start, start + size, is_malformed};
}

static uint64_t give_up(proto_reader *r) {
  *r->is_malformed = true;
  r->at = r->end;
  return 0;
}

uint64_t proto_take_varint(proto_reader *r) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && r->at < r->end; shift += 7) {
    value |= (uint64_t)(*r->at & 127) << shift;
    if (*r->at++ < 128) return value;
  }
  return give_up(r);
}

static proto_reader take_bytes(proto_reader *r, uint64_t size) {
  if (size > (size_t)(r->end - r->at)) size = give_up(r);
  r->at += size;
  return (proto_reader){r->at - size, r->at, r->is_malformed};
}

bool proto_take_field(proto_reader *r, proto_field *out) {
  if (r->at == r->end) return false;
  proto_reader start = *r;
  uint64_t tag = proto_take_varint(r);
  *out = (proto_field){.number = tag >> 3, .wire = tag & 7, .raw = start};
  switch (tag & 7) {
  case WIRE_VARINT: out->value = (int64_t)proto_take_varint(r); break;
  case WIRE_DELIMITED: out->nested = take_bytes(r, proto_take_varint(r)); break;
  case WIRE_FIXED64: take_bytes(r, 8); break;
  case WIRE_FIXED32: take_bytes(r, 4); break;
  default: give_up(r);
  }
  out->raw.end = r->at;
  return true;
}

bool proto_find_field(proto_reader *r, uint64_t number, proto_field *out) {
  while (proto_take_field(r, out))
    if (out->number == number) return true;
  return false;
}
