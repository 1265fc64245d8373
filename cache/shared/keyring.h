/* The secret keys that vouch for shared objects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum { KEYRING_MOST_KEYS = 16, KEYRING_KEY_BYTES = 32, TAG_BYTES = 32 };

/* Zero has no keys. */
typedef struct keyring {
  size_t count;
  uint8_t keys[KEYRING_MOST_KEYS][KEYRING_KEY_BYTES];
} keyring;

/* A line of the file is a secret, a comment after '#', or blank. No message quotes any of it. */
kiln_status keyring_read(const char *path, keyring *out, kiln_error *err);

/* With the first key. A ring without keys writes zeros. */
void keyring_sign(const keyring *ring, const void *data, size_t size, uint8_t tag[TAG_BYTES]);
/* Whether any key gives this tag. A ring without keys accepts all. */
bool keyring_accepts(const keyring *ring, const void *data, size_t size,
                     const uint8_t tag[TAG_BYTES]);
