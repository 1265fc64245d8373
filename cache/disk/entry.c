#include "cache/disk/entry.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "cache/disk/files.h"

enum { VERSION = 1 };

/* Where the header's fields are. */
enum {
  AT_VERSION = 4,
  AT_KIND = 6,
  AT_KEY_LOW = 8,
  AT_KEY_HIGH = 16,
  AT_DESCRIPTION_SIZE = 24,
  AT_PAYLOAD_SIZE = 32,
  AT_DESCRIPTION_CHECKSUM = 40,
  AT_PAYLOAD_CHECKSUM = 48,
  AT_HEADER_CHECKSUM = 56,
};

void entry_encode_name(const char *magic, int version, store_key key, uint8_t *out) {
  memcpy(out, magic, AT_VERSION);
  field_store(out + AT_VERSION, 2, version);
  field_store(out + AT_KIND, 2, key.kind);
  field_store(out + AT_KEY_LOW, 8, key.digest.low);
  field_store(out + AT_KEY_HIGH, 8, key.digest.high);
}

static void encode(const entry_header *h, uint8_t *out) {
  entry_encode_name("kiln", VERSION, h->key, out);
  field_store(out + AT_DESCRIPTION_SIZE, 8, h->description_size);
  field_store(out + AT_PAYLOAD_SIZE, 8, h->payload_size);
  field_store(out + AT_DESCRIPTION_CHECKSUM, 8, h->description_checksum);
  field_store(out + AT_PAYLOAD_CHECKSUM, 8, h->payload_checksum);
  field_store(out + AT_HEADER_CHECKSUM, 8, hash_bytes(out, AT_HEADER_CHECKSUM));
}

static entry_header decode(const uint8_t *in) {
  return (entry_header){
      .key.kind = (entry_kind)field_load(in + AT_KIND, 2),
      .key.digest = {field_load(in + AT_KEY_LOW, 8), field_load(in + AT_KEY_HIGH, 8)},
      .description_size = field_load(in + AT_DESCRIPTION_SIZE, 8),
      .payload_size = field_load(in + AT_PAYLOAD_SIZE, 8),
      .description_checksum = field_load(in + AT_DESCRIPTION_CHECKSUM, 8),
      .payload_checksum = field_load(in + AT_PAYLOAD_CHECKSUM, 8),
  };
}

bool entry_write(int fd, uint64_t offset, store_key key, const store_entry *entry) {
  uint8_t header[ENTRY_HEADER_BYTES];
  encode(&(entry_header){key, entry->description_size, entry->payload_size,
                         hash_bytes(entry->description, entry->description_size),
                         hash_bytes(entry->payload, entry->payload_size)},
         header);
  uint64_t description_at = offset + sizeof header;
  return file_write(fd, header, sizeof header, offset) &&
         file_write(fd, entry->description, entry->description_size, description_at) &&
         file_write(fd, entry->payload, entry->payload_size,
                    description_at + entry->description_size);
}

bool entry_sound_if(bool holds) {
  if (!holds) errno = ENODATA;
  return holds;
}

bool entry_is_damaged(void) {
  return errno == ENODATA;
}

bool entry_read_header(int fd, uint64_t offset, uint64_t end, entry_header *out) {
  uint8_t found[ENTRY_HEADER_BYTES], expected[ENTRY_HEADER_BYTES];
  if (!entry_sound_if(offset + sizeof found <= end) || !file_read(fd, found, sizeof found, offset))
    return false;
  /* Encoding it again checks the magic, the version and the checksum at once. */
  *out = decode(found);
  encode(out, expected);
  uint64_t room = end - offset - sizeof found;
  return entry_sound_if(memcmp(found, expected, sizeof found) == 0 &&
                        entry_kind_is_valid(out->key.kind) && out->description_size <= room &&
                        out->payload_size <= room - out->description_size);
}

static bool read_part(int fd, uint64_t offset, size_t size, uint64_t checksum, void **data,
                      size_t *data_size) {
  *data = memory_allocate(size);
  *data_size = size;
  if (!*data) errno = ENOMEM;
  return *data && file_read(fd, *data, size, offset) &&
         entry_sound_if(hash_bytes(*data, size) == checksum);
}

bool entry_read_parts(int fd, uint64_t offset, const entry_header *header, bool with_payload,
                      store_entry *out) {
  *out = (store_entry){0};
  uint64_t at = offset + ENTRY_HEADER_BYTES;
  if (read_part(fd, at, header->description_size, header->description_checksum, &out->description,
                &out->description_size) &&
      (!with_payload || read_part(fd, at + header->description_size, header->payload_size,
                                  header->payload_checksum, &out->payload, &out->payload_size)))
    return true;
  int cause = errno;
  store_entry_free(out);
  errno = cause;
  return false;
}
