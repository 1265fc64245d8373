/* Whole reads and writes, little-endian fields, and files that appear whole or not at all. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/status.h"

/* Describes errno. `format` is a literal with at least one argument. */
#define FAIL_IO(err, format, ...) FAIL(err, KILN_IO_ERROR, format ": %m", __VA_ARGS__)

static inline uint64_t field_load(const uint8_t *at, int size) {
  uint64_t value = 0;
  for (int i = 0; i < size; i++) value |= (uint64_t)at[i] << 8 * i;
  return value;
}

static inline void field_store(uint8_t *at, int size, uint64_t value) {
  for (int i = 0; i < size; i++) at[i] = (uint8_t)(value >> 8 * i);
}

/* Both return false with errno set. A file that ends too soon is ENODATA. */
bool file_read(int fd, void *data, size_t size, uint64_t offset);
bool file_write(int fd, const void *data, size_t size, uint64_t offset);

/* Whether errno says that there is no such file, also because another host just removed it. */
bool file_is_gone(void);

/* A name with no folder in it, or with only a shard's. */
typedef struct file_name {
  char text[64];
} file_name;

#define DRAFT_SUFFIX ".draft"

/* A file that is written under a name of its own and then renamed into place. It is not synced: a
 * crash of the host may damage it, which its checksums reveal. */
typedef struct draft {
  int folder, fd;
  file_name name;
} draft;

/* `mode` is subject to the umask. False with errno set. */
bool draft_begin(int folder, mode_t mode, draft *out);
/* Publishes the draft if it `is_complete`, and otherwise removes it. False with errno set, or for
 * an incomplete one kept as it was. */
bool draft_end(draft *d, bool is_complete, int folder, const char *name);
