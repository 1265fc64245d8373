/* Reading and publishing single entries, for the store and for maintenance. */
#pragma once

#include "cache/disk/folder.h"

typedef enum read_purpose {
  READ_DESCRIPTION,
  READ_WHOLE,
  READ_AND_USE, /* also marks the entry as recently used */
} read_purpose;

/* *out is zero unless the answer is a hit. */
kiln_status disk_read(const folder *top, store_key key, read_purpose purpose, store_entry *out,
                      store_answer *answer, kiln_error *err);

/* What it would take in the cache. */
disk_usage usage_of(const store_entry *entry);
/* Refuses an entry that alone exceeds the caps. */
kiln_status disk_write(disk *d, store_key key, const store_entry *entry, kiln_error *err);

kiln_status disk_check_writable(const disk *d, kiln_error *err);
