/* StableHLO's portable artifacts: VHLO in MLIR's bytecode, bare or as jax.export serialises it.
 *
 * They are translated to text, mostly of the generic form, so that one parser and one verifier
 * judge every program. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

/* The latest version of StableHLO that is read. */
enum { NEWEST_MAJOR = 1, NEWEST_MINOR = 25 };

typedef struct portable_artifact {
  const uint8_t *data;
  size_t size;
  int32_t cpu_index; /* among the platforms that its container lists; -1 if that is not known */
} portable_artifact;

/* False unless the bytes are an artifact or hold one. *out points into them. */
bool bytecode_find(const void *data, size_t size, portable_artifact *out);

/* Appends the text. */
kiln_status bytecode_translate(const portable_artifact *source, bytes *out, kiln_error *err);
