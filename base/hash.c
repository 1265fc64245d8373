#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

digest digest_of(const void *data, size_t size) {
  XXH128_hash_t hash = XXH3_128bits(data, size);
  return (digest){hash.low64, hash.high64};
}

digest_text digest_name(digest d) {
  digest_text name;
  snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64, d.high, d.low);
  return name;
}

uint64_t hash_bytes(const void *data, size_t size) {
  return XXH3_64bits(data, size);
}
