/* An object as bytes: a header that names it, its contents, a checksum, and a tag over all those.
 */
#pragma once

#include "base/bytes.h"
#include "cache/shared/keyring.h"
#include "cache/shared/object.h"

enum { SEAL_BYTES = 80 }; /* what sealing adds */

/* `out` must be empty. */
void seal_object(const keyring *ring, object_id id, const store_entry *contents, bytes *out);

/* False unless the bytes are those that a holder of one of the keys sealed under this id. Nothing
 * in them is looked at before that is known. *contents points into them. */
bool seal_open(const keyring *ring, object_id id, const bytes *sealed, store_entry *contents);
