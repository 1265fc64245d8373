#include "cache/shared/seal.h"

#include <string.h>

#include "cache/disk/entry.h"
#include "cache/disk/files.h"

enum { VERSION = 1, CHECKSUM_BYTES = 8 };
enum { AT_LEASE = ENTRY_NAME_BYTES, AT_DESCRIPTION_SIZE = 32, HEADER_BYTES = 40 };

_Static_assert(SEAL_BYTES == HEADER_BYTES + CHECKSUM_BYTES + TAG_BYTES, "the parts of a seal");

static void encode(object_id id, uint64_t description_size, uint8_t *header) {
  entry_encode_name("kils", VERSION, id.key, header);
  field_store(header + AT_LEASE, 8, id.lease);
  field_store(header + AT_DESCRIPTION_SIZE, 8, description_size);
}

void seal_object(const keyring *ring, object_id id, const store_entry *contents, bytes *out) {
  uint8_t header[HEADER_BYTES], checksum[CHECKSUM_BYTES], tag[TAG_BYTES];
  encode(id, contents->description_size, header);
  bytes_append(out, header, sizeof header);
  bytes_append(out, contents->description, contents->description_size);
  bytes_append(out, contents->payload, contents->payload_size);
  if (out->failed) return;
  field_store(checksum, sizeof checksum, hash_bytes(out->data, out->size));
  bytes_append(out, checksum, sizeof checksum);
  keyring_sign(ring, out->data, out->size, tag);
  bytes_append(out, tag, sizeof tag);
}

bool seal_open(const keyring *ring, object_id id, const bytes *sealed, store_entry *contents) {
  if (sealed->size < SEAL_BYTES) return false;
  uint8_t *data = (uint8_t *)sealed->data, expected[HEADER_BYTES];
  size_t tag_at = sealed->size - TAG_BYTES, checksum_at = tag_at - CHECKSUM_BYTES;
  if (!keyring_accepts(ring, data, tag_at, data + tag_at)) return false;
  if (field_load(data + checksum_at, CHECKSUM_BYTES) != hash_bytes(data, checksum_at)) return false;
  size_t room = sealed->size - SEAL_BYTES;
  uint64_t description_size = field_load(data + AT_DESCRIPTION_SIZE, 8);
  encode(id, description_size, expected);
  if (memcmp(data, expected, HEADER_BYTES) != 0 || description_size > room) return false;
  *contents = (store_entry){data + HEADER_BYTES, data + HEADER_BYTES + description_size,
                            description_size, room - description_size};
  return true;
}
