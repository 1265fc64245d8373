/* Forms the key of something derived from a program, with no allocation. */
#pragma once

#include "base/hash.h"
#include "base/numbers.h"
#include "launcher/core/program.h"

typedef struct shape_key {
  uint64_t words[30]; /* XXH3 is quickest up to 240 bytes */
  size_t count;
} shape_key;

/* Sets these keys apart from each other, and from those of other stages. */
typedef enum shape_key_kind {
  KEY_REFINED = 0x5348415045, /* "SHAPE" */
  KEY_UNASSERTED,
  KEY_SPECIALIZED,
  KEY_BUCKETS,
  KEY_LAYOUTS,
  KEY_PHYSICAL,
} shape_key_kind;

static inline digest shape_key_end(const shape_key *key) {
  return digest_of(key->words, key->count * sizeof *key->words);
}

static inline void shape_key_restart(shape_key *key, digest from) {
  key->words[0] = from.low;
  key->words[1] = from.high;
  key->count = 2;
}

static inline void shape_key_add(shape_key *key, uint64_t word) {
  if (key->count == COUNT_OF(key->words)) shape_key_restart(key, shape_key_end(key));
  key->words[key->count++] = word;
}

static inline void shape_key_begin(shape_key *key, shape_key_kind kind,
                                   const kiln_program *program) {
  shape_key_restart(key, program->spelling);
  shape_key_add(key, kind);
}

static inline void shape_key_add_bytes(shape_key *key, const void *data, size_t size) {
  digest d = digest_of(data, size);
  shape_key_add(key, d.low);
  shape_key_add(key, d.high);
}
