/* What the launcher keeps in a store, and how it finds it again.
 *
 * A spelling's entry holds the program's interface and the artifact of the first signature that was
 * wanted of it, so a warm start reads one file. The entry under a signature's key holds either the
 * artifact or, so as not to repeat it, a link to such a spelling. The shared tier has only the
 * latter entry, and always with the artifact. */
#pragma once

#include "base/bytes.h"
#include "cache/cache.h"
#include "cache/store.h"
#include "kiln/context.h"

struct signature;
struct ticker;

/* An artifact as it was read. Zero is none. */
typedef struct stored_artifact {
  digest signature;
  artifact block; /* the artifact, and perhaps more after it */
  size_t size;    /* of the artifact alone */
} stored_artifact;

void stored_artifact_free(stored_artifact *a);

/* Appends the spelling's interface. False for a miss. */
bool stored_get_spelling(store *s, digest spelling, bytes *interface, stored_artifact *out);

/* As store_get_or_lease, but it reports a wait as one for the signature that is `wanted`. A process
 * that may not compile has no use for a lease, and no reason to wait. */
bool stored_get_or_lease(const kiln_context *context, const digest *wanted, store *s, store_key key,
                         lease *outer, store_entry *out, lease *held);

/* One signature's visit to the stores. Start with only the signature set, and end with
 * stored_leave.
 */
typedef struct store_visit {
  const struct signature *signature;
  lease spelling_lease, signature_lease, shared_lease;
  bool spelling_is_free; /* no other signature lives in its entry */
} store_visit;

/* Each waits while another process fills the entry, and after a miss holds the right to fill it.
 * Call them in this order, which sends one process of each host on to the shared tier. */
bool stored_find_by_spelling(store_visit *v, stored_artifact *out);
bool stored_find_by_signature(store_visit *v, stored_artifact *out);
bool stored_find_shared(store_visit *v, stored_artifact *out);

/* Says that the work advances. Threads may call it together. */
void stored_renew(store_visit *v);
/* For work that shows no progress: says so until the ticker is stopped. */
void stored_renew_by_timer(store_visit *v, struct ticker *pulse);
/* On disk. False if it was not kept, which is the store's to warn of. */
bool stored_keep(const store_visit *v, const void *data, size_t size, const bytes *description);
/* Queues it for the shared tier. False if that takes no entries. */
bool stored_share(const store_visit *v, const void *data, size_t size);
void stored_leave(store_visit *v);

/* Whether the disk has the artifact. It neither waits nor counts as a use. */
bool stored_has(const struct signature *s);
/* The same for the shared tier, which takes a request. */
bool stored_has_shared(const struct signature *s);
