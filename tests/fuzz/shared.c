/* What the shared tier reads: a URL, a key file, a sealed object and S3's XML. */
#include <stdio.h>
#include <string.h>

#include "cache/disk/files.h"
#include "cache/shared/seal.h"
#include "cache/shared/service.h"
#include "cache/shared/services/xml.h"
#include "tests/fuzz/fuzz.h"

/* Making a service contacts nothing. */
static void read_url(const char *text) {
  url parsed;
  if (url_parse(text, &parsed, NULL) != KILN_OK) return;
  service *made;
  if (service_create(&(service_options){&parsed, "", true}, &made, NULL) != KILN_OK) return;
  service_free(made);
  char shown[2 * FLAG_TEXT_BYTES];
  flags_show_url(text, shown, sizeof shown);
  PROMISE(!parsed.user || !strncmp(shown + strlen(parsed.scheme), "://***@", strlen("://***@")));
}

static void read_keys(const uint8_t *data, size_t size) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", as_file(data, size));
  keyring ring;
  if (keyring_read(path, &ring, NULL) == KILN_OK)
    PROMISE(ring.count && ring.count <= KEYRING_MOST_KEYS);
}

/* The checksum is made right, as a writer without a key could. */
static void read_object(bytes *sealed) {
  if (sealed->size >= SEAL_BYTES) {
    size_t at = sealed->size - TAG_BYTES - 8;
    field_store((uint8_t *)sealed->data + at, 8, hash_bytes(sealed->data, at));
  }
  store_entry contents;
  if (seal_open(&(keyring){0}, (object_id){.key.kind = ENTRY_ARTIFACT}, sealed, &contents))
    PROMISE(contents.description_size <= sealed->size &&
            SEAL_BYTES + contents.description_size + contents.payload_size == sealed->size);
}

static void read_xml(const char *data, size_t size) {
  xml_text rest = {data, size};
  for (xml_text item; (item = xml_next(&rest, "Contents")).data;) {
    xml_text key = xml_first(item, "Key");
    PROMISE(!key.data || (key.data > data && key.data[key.size] == '<'));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  bytes copy = {0};
  bytes_append(&copy, data, size);
  read_url(copy.data);
  read_keys(data, size);
  read_xml((const char *)data, size);
  read_object(&copy);
  bytes_free(&copy);
  return 0;
}
