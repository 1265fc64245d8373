/* An entry as bytes in a file: a header, the description, then the payload. */
#pragma once

#include "cache/store.h"

enum { ENTRY_HEADER_BYTES = 64 };

static inline bool entry_kind_is_valid(entry_kind kind) {
  return kind >= 1 && kind <= UINT8_MAX;
}

typedef struct entry_header {
  store_key key;
  uint64_t description_size, payload_size;
  uint64_t description_checksum, payload_checksum;
} entry_header;

static inline uint64_t entry_bytes(uint64_t description_size, uint64_t payload_size) {
  return ENTRY_HEADER_BYTES + description_size + payload_size;
}

/* How a header starts, here and in the shared tier: four letters, a version and the key. */
enum { ENTRY_NAME_BYTES = 24 };
void entry_encode_name(const char *magic, int version, store_key key, uint8_t *out);

/* These return false with errno set. */

bool entry_write(int fd, uint64_t offset, store_key key, const store_entry *entry);
/* The entry must lie before `end`. */
bool entry_read_header(int fd, uint64_t offset, uint64_t end, entry_header *out);
/* `offset` is the header's. *out is zero after a failure. */
bool entry_read_parts(int fd, uint64_t offset, const entry_header *header, bool with_payload,
                      store_entry *out);

/* Returns `holds`, and if it does not, sets errno to say that the entry is damaged. */
bool entry_sound_if(bool holds);
/* Whether errno, after a read that failed, blames the bytes rather than the system. */
bool entry_is_damaged(void);
