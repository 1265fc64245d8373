/* The ledger says how much each shard holds, so that a put need not look at other entries to keep
 * the cache within its caps.
 *
 * It is a hint, updated with no lock, so no stopped process can block another. A lost update makes
 * it wrong about one shard until that is next surveyed, and nothing is evicted on its word alone.
 */
#pragma once

#include "cache/disk/survey.h"

typedef struct ledger {
  const folder *top;
  int fd;
  disk_usage shards[SHARDS];
} ledger;

/* Rebuilds a ledger that is absent or short. */
kiln_status ledger_open(const folder *top, ledger *out, kiln_error *err);
void ledger_close(const ledger *l);

/* Records an entry that was just published in place of `replaced`, and evicts others if the cache
 * is now over a cap. */
kiln_status ledger_admit(ledger *l, store_key key, uint64_t size, disk_usage replaced,
                         kiln_error *err);

/* For after entries were removed behind its back. */
void ledger_rebuild(const folder *top);
