/* As much of the wire format of protocol buffers as PJRT's options need. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

void proto_put_number(bytes *out, int field, int64_t value);
/* Frees `message`. */
void proto_put_message(bytes *out, int field, bytes *message);

/* One that meets malformed bytes says so, and ends. */
typedef struct proto_reader {
  const uint8_t *at, *end;
  bool *is_malformed; /* shared with the readers of nested messages */
} proto_reader;

proto_reader proto_open(const char *data, size_t size, bool *is_malformed);

typedef enum proto_wire {
  WIRE_VARINT = 0,
  WIRE_FIXED64 = 1,
  WIRE_DELIMITED = 2,
  WIRE_FIXED32 = 5
} proto_wire;

typedef struct proto_field {
  uint64_t number;
  proto_wire wire;
  int64_t value;       /* of a varint */
  proto_reader nested; /* of a delimited one */
  proto_reader raw;    /* all its bytes, from the tag on */
} proto_field;

uint64_t proto_take_varint(proto_reader *r);
/* Each is false at the end. The second skips the fields that have other numbers. */
bool proto_take_field(proto_reader *r, proto_field *out);
bool proto_find_field(proto_reader *r, uint64_t number, proto_field *out);
