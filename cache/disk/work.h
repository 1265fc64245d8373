/* The work folder: lease records, and sweeping up after processes that died. */
#pragma once

#include "cache/disk/folder.h"

/* The disk's store_ops. */
kiln_status work_claim(lease *wanted, lease_view *view, kiln_error *err);
void work_renew(const lease *held, uint64_t progress);
void work_release(const lease *held);

/* The time by the clock that stamps the cache's files, which may be a server's. */
kiln_status work_now(const folder *work, int64_t *now_ns, kiln_error *err);
/* Removes the drafts and leases that nobody has written for an hour. */
kiln_status work_sweep(const folder *work, kiln_error *err);
