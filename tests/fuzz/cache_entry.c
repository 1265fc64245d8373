/* An entry's file. No mutation gets past its checksums, so the readers behind those get the bytes
 * too. */
#include <string.h>

#include "base/memory.h"
#include "cache/disk/entry.h"
#include "launcher/core/artifact.h"
#include "launcher/core/description.h"
#include "launcher/core/interface.h"
#include "tests/fuzz/fuzz.h"

static void read_entry(const uint8_t *data, size_t size) {
  int fd = as_file(data, size);
  entry_header header;
  store_entry entry;
  if (!entry_read_header(fd, 0, size, &header) || !entry_read_parts(fd, 0, &header, true, &entry))
    return;
  PROMISE(entry_bytes(entry.description_size, entry.payload_size) <= size);
  store_entry_free(&entry);
}

static void read_artifact(const uint8_t *data, size_t size) {
  artifact copy = {memory_allocate(size), size};
  PROMISE(copy.data);
  memcpy(copy.data, data, size);
  artifact_contents contents;
  if (artifact_unpack(&copy, &contents, NULL) == KILN_OK) {
    for (size_t i = 0; i < contents.plan.num_kernels; i++) {
      kernel_object object = artifact_object(&copy, i);
      size_t offset = (size_t)((const char *)object.data - (const char *)copy.data);
      PROMISE(offset <= size && object.size <= size - offset);
    }
  }
  memory_free(copy.data, size);
}

static void read_interface(const uint8_t *data, size_t size) {
  bytes copy = {0};
  bytes_append(&copy, data, size);
  const interface_header *header = interface_open(&copy);
  kiln_value_info *values =
      header ? calloc(header->num_arguments + header->num_results + 1, sizeof *values) : NULL;
  if (values) interface_read(&copy, values);
  free(values);
  bytes_free(&copy);
}

static void read_description(const uint8_t *data, size_t size) {
  description d = description_read(data, size);
  bytes summary = {0};
  description_summarise(&d, &summary);
  bytes_free(&summary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read_entry(data, size);
  read_description(data, size);
  read_interface(data, size);
  const uint8_t *payload = memmem(data, size, "kilnart", 7);
  if (payload) read_artifact(payload, size - (size_t)(payload - data));
  return 0;
}
