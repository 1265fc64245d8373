/* Hashes: 128-bit digests that stand for content, and cheap 64-bit ones for tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* XXH3-128. */
typedef struct digest {
  uint64_t low, high;
} digest;

digest digest_of(const void *data, size_t size);

static inline bool digest_equal(digest a, digest b) {
  return a.low == b.low && a.high == b.high;
}

/* 32 hexadecimal digits, the high half first. */
typedef struct digest_text {
  char text[33];
} digest_text;
digest_text digest_name(digest d);

uint64_t hash_bytes(const void *data, size_t size);

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ (value + 0x9e3779b97f4a7c15U)) * 0xff51afd7ed558ccdU;
  return hash ^ (hash >> 32);
}
