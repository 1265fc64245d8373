/* What the launcher keeps in a store, and how it finds it again.
 *
 * A spelling's entry holds the program's interface and the artifact of the first signature that was
 * wanted of it, so a warm start reads one file. The entry under a signature's key holds either the
 * artifact or, so as not to repeat it, a link to such a spelling. */
#pragma once

#include "base/bytes.h"
#include "cache/cache.h"
#include "cache/store.h"

struct signature;

/* An artifact as it was read. Zero is none. */
typedef struct stored_artifact {
  digest signature;
  artifact block; /* the artifact, and perhaps more after it */
  size_t size;    /* of the artifact alone */
} stored_artifact;

void stored_artifact_free(stored_artifact *a);

/* Appends the spelling's interface. False for a miss. */
bool stored_get_spelling(store *s, digest spelling, bytes *interface, stored_artifact *out);

/* One signature's visit to the store. Start with only the signature set, and end with stored_leave.
 */
typedef struct store_visit {
  const struct signature *signature;
  lease spelling_lease, signature_lease;
  bool spelling_is_free; /* no other signature lives in its entry */
} store_visit;

/* Each waits while another process fills the entry, and after a miss holds the right to fill it.
 * Call them in this order. */
bool stored_find_by_spelling(store_visit *v, stored_artifact *out);
bool stored_find_by_signature(store_visit *v, stored_artifact *out);

/* Says that the work advances. Threads may call it together. */
void stored_renew(store_visit *v);
/* False if it was not kept, which is the store's to warn of. */
bool stored_keep(const store_visit *v, const void *data, size_t size, const bytes *description);
void stored_leave(store_visit *v);

/* Whether the disk has the artifact. It neither waits nor counts as a use. */
bool stored_has(const struct signature *s);
