/* MLIR's bytecode container, version 6:
 *
 *   file    = "ML\xEFR" version producer NUL {section}
 *   section = id length [alignment padding] data
 *
 * Sections hold tables of strings, op names, attributes, types and properties, to which the ops
 * refer by index. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/bytecode/decoder.h"

enum { CONTAINER_VERSION = 6, OLDEST_MINOR = 15 };
enum { MAX_NESTING = 200 };
enum { STRINGS = 0, DIALECTS = 1, ENTRIES = 2, OFFSETS = 3, OPS = 4, PROPERTIES = 8, NUM_SECTIONS };

void decoder_fail(decoder *d, kiln_status status, const char *format, ...) {
  char message[sizeof d->err->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  d->status = FAIL(d->err, status, "%s", message);
  longjmp(d->on_failure, 1);
}

void decoder_damaged(decoder *d, const char *what) {
  decoder_fail(d, KILN_INVALID_PROGRAM, "the bytecode is damaged: %s", what);
}

void decoder_descend(decoder *d) {
  if (++d->depth > MAX_NESTING) decoder_fail(d, KILN_UNSUPPORTED, "the bytecode nests too deeply");
  if (d->out->failed) decoder_fail(d, KILN_OUT_OF_MEMORY, "out of memory");
  if (d->out->size > d->most_text)
    decoder_fail(d, KILN_UNSUPPORTED, "the bytecode stands for over %zu bytes of text",
                 d->most_text);
}

void decoder_ascend(decoder *d) {
  d->depth--;
}

void emit_integer(decoder *d, int64_t number) {
  char text[sizeof "-9223372036854775808"], *end = text + sizeof text, *at = end;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0) *--at = '-';
  bytes_append(d->out, at, (size_t)(end - at));
}

/* Primitives */

stream take_bytes(decoder *d, stream *s, uint64_t count) {
  if (count > (uint64_t)(s->end - s->at)) decoder_damaged(d, "it ends too soon");
  s->at += count;
  return (stream){s->at - count, s->at};
}

uint8_t take_byte(decoder *d, stream *s) {
  return *take_bytes(d, s, 1).at;
}

/* The first byte's trailing zeros say how many follow. */
uint64_t take_varint(decoder *d, stream *s) {
  uint8_t first = take_byte(d, s);
  if (first & 1) return first >> 1;
  int more = first ? __builtin_ctz(first) : 8;
  uint64_t rest = 0;
  memcpy(&rest, take_bytes(d, s, (uint64_t)more).at, (size_t)more);
  return first ? (rest << 8 | first) >> (more + 1) : rest;
}

int64_t take_signed(decoder *d, stream *s) {
  uint64_t zigzag = take_varint(d, s);
  return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

uint64_t take_flagged(decoder *d, stream *s, bool *flag) {
  uint64_t both = take_varint(d, s);
  *flag = both & 1;
  return both >> 1;
}

size_t take_count(decoder *d, stream *s) {
  uint64_t count = take_varint(d, s);
  if (count > (uint64_t)(s->end - s->at)) decoder_damaged(d, "a list is longer than its bytes");
  return count;
}

size_t skip_list(decoder *d, stream *s) {
  size_t count = take_count(d, s);
  for (size_t i = 0; i < count; i++) take_varint(d, s);
  return count;
}

stream take_blob(decoder *d, stream *s) {
  return take_bytes(d, s, take_varint(d, s));
}

stream take_section(decoder *d, stream *s, int *id) {
  enum { IS_ALIGNED = 0x80 };
  uint8_t tag = take_byte(d, s);
  uint64_t length = take_varint(d, s), alignment = tag & IS_ALIGNED ? take_varint(d, s) : 1;
  if (!alignment) decoder_damaged(d, "a section has no alignment");
  take_bytes(d, s, (alignment - (uint64_t)(s->at - d->file) % alignment) % alignment);
  *id = tag & ~IS_ALIGNED;
  return take_bytes(d, s, length);
}

size_t checked_index(decoder *d, uint64_t index, size_t count) {
  if (index >= count) decoder_damaged(d, "an index is out of range");
  return index;
}

const encoded *take_optional(decoder *d, stream *s) {
  bool is_present;
  uint64_t index = take_flagged(d, s, &is_present);
  return is_present ? &d->attributes.items[checked_index(d, index, d->attributes.count)] : NULL;
}

/* Tables */

/* The lengths come first, in reverse order. */
static void read_strings(decoder *d, stream s) {
  size_t count = take_count(d, &s);
  d->strings.items = NEW_ARRAY(&d->arena, stream, count);
  d->strings.count = count;
  while (count--) {
    uint64_t length = take_varint(d, &s);
    if (!length || length > (uint64_t)(s.end - s.at) || s.end[-1])
      decoder_damaged(d, "a string has no end");
    d->strings.items[count] = (stream){s.end - length, s.end - 1};
    s.end -= length;
  }
}

static const char *take_flagged_name(decoder *d, stream *s, bool *flag) {
  return (const char *)d->strings
      .items[checked_index(d, take_flagged(d, s, flag), d->strings.count)]
      .at;
}

static void read_dialects(decoder *d, stream s) {
  bool flag;
  for (size_t count = take_count(d, &s); count; count--) {
    VEC_PUSH(&d->arena, &d->dialects, take_flagged_name(d, &s, &flag));
    if (flag) take_section(d, &s, &(int){0}); /* its version */
  }
  take_varint(d, &s); /* the total of op names */
  while (s.at < s.end) {
    const char *owner = *TAKE(d, &s, dialects);
    for (size_t count = take_count(d, &s); count; count--) {
      const char *name = take_flagged_name(d, &s, &flag);
      VEC_PUSH(&d->arena, &d->op_names, (op_spelling){owner, name, find_vhlo_op(name)});
    }
  }
}

static dialect dialect_named(const char *name) {
  if (!strcmp(name, "vhlo")) return DIALECT_VHLO;
  if (!strcmp(name, "sdy")) return DIALECT_SDY;
  if (!strcmp(name, "stablehlo")) return DIALECT_STABLEHLO;
  return strcmp(name, "builtin") != 0 ? DIALECT_OTHER : DIALECT_BUILTIN;
}

static void read_entries(decoder *d, stream offsets, stream entries) {
  uint64_t num_attributes = take_varint(d, &offsets);
  take_varint(d, &offsets); /* the rest are types */
  while (offsets.at < offsets.end) {
    encoded e = {.owner = dialect_named(*TAKE(d, &offsets, dialects))};
    for (size_t count = take_count(d, &offsets); count; count--) {
      e.payload = take_bytes(d, &entries, take_flagged(d, &offsets, &e.is_custom));
      if (d->attributes.count < num_attributes)
        VEC_PUSH(&d->arena, &d->attributes, e);
      else
        VEC_PUSH(&d->arena, &d->types, e);
    }
  }
}

static void read_properties(decoder *d, stream s) {
  for (size_t count = s.at < s.end ? take_count(d, &s) : 0; count; count--)
    VEC_PUSH(&d->arena, &d->properties, take_blob(d, &s));
}

/* The header */

static void check_producer(decoder *d, const char *producer) {
  static const char prefix[] = "StableHLO_v";
  if (strncmp(producer, prefix, strlen(prefix)) != 0)
    decoder_fail(
        d, KILN_UNSUPPORTED,
        "this is MLIR bytecode, but not a portable artifact, so only the build that wrote it "
        "can read it. Save the module's text, or jax.export's serialize()");
  const char *version = producer + strlen(prefix);
  char *end;
  long major = strtol(version, &end, 10), minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
  int length = (int)strspn(version, "0123456789.");
  if (major > NEWEST_MAJOR || (major == NEWEST_MAJOR && minor > NEWEST_MINOR))
    decoder_fail(d, KILN_UNSUPPORTED,
                 "the bytecode is of StableHLO %.*s, and kiln reads up to %d.%d. Upgrade kiln, or "
                 "save the module's text",
                 length, version, NEWEST_MAJOR, NEWEST_MINOR);
  if (major < 1 && minor < OLDEST_MINOR)
    decoder_fail(
        d, KILN_UNSUPPORTED,
        "the bytecode is of StableHLO %.*s, and kiln reads 0.%d and later. Export it again", length,
        version, OLDEST_MINOR);
}

static void check_header(decoder *d, stream *file) {
  take_bytes(d, file, 4);
  uint64_t version = take_varint(d, file);
  size_t length = strnlen((const char *)file->at, (size_t)(file->end - file->at));
  check_producer(d, (const char *)take_bytes(d, file, length + 1).at);
  if (version != CONTAINER_VERSION)
    decoder_fail(d, KILN_UNSUPPORTED,
                 "the bytecode's container has version %llu, and kiln reads %d",
                 (unsigned long long)version, CONTAINER_VERSION);
}

stream open_container(decoder *d, stream file) {
  check_header(d, &file);
  stream sections[NUM_SECTIONS];
  for (int id = 0; id < NUM_SECTIONS; id++) sections[id] = (stream){file.end, file.end};
  while (file.at < file.end) {
    int id;
    stream section = take_section(d, &file, &id);
    sections[checked_index(d, (uint64_t)id, NUM_SECTIONS)] = section;
  }
  read_strings(d, sections[STRINGS]);
  read_dialects(d, sections[DIALECTS]);
  read_entries(d, sections[OFFSETS], sections[ENTRIES]);
  read_properties(d, sections[PROPERTIES]);
  return sections[OPS];
}
