/* The disk tier: a store in a directory that processes and hosts may share. docs/cache-format.md
 * describes its files. Threads may share a disk, and it holds no descriptor between calls. */
#pragma once

#include "cache/store.h"

typedef struct disk disk;

typedef struct disk_usage {
  uint64_t files, bytes;
} disk_usage;

#define DISK_NO_LIMIT UINT64_MAX

typedef struct disk_options {
  const char *directory; /* NULL or empty for $XDG_CACHE_HOME/kiln, or else ~/.cache/kiln */
  disk_usage caps;
  bool read_only;
  bool trusted; /* use the directory even if others can write it, and share new files with them */
  int64_t lease_timeout_ms;
  store_observer observer;
} disk_options;

/* Touches no file, and fails only for want of memory. The first write makes the directory. One
 * that is unsafe, or unknown for want of a home, is a warning at the store's first use. */
kiln_status disk_open(const disk_options *options, disk **out, kiln_error *err);
/* Accepts NULL. Its leases must have been released. */
void disk_close(disk *d);

/* NULL for NULL. */
store *disk_store(disk *d);
/* Absolute, or empty if there is no home. */
const char *disk_directory(const disk *d);

/* Maintenance. Unlike the store's functions these report their failures. They are safe while
 * others use the cache, do not count as uses, and take a missing directory for an empty one. Those
 * that change it refuse a read-only disk. */

typedef struct disk_item {
  store_key key;
  uint64_t bytes;  /* of the whole file */
  int64_t used_ns; /* since 1970, by the file system's clock */
  bool is_damaged; /* then it has no description */
  const void *description;
  size_t description_size;
} disk_item;

/* The item is borrowed for the call. A failure ends the walk and becomes its result. */
typedef kiln_status disk_visitor(void *state, const disk_item *item, kiln_error *err);

/* Counts the entries without opening them. */
kiln_status disk_measure(disk *d, disk_usage *out, kiln_error *err);

/* Visits the entries of one kind, or with 0 all, the most recently used first. It reads no
 * payload, so it sees only damage to the rest. */
kiln_status disk_list(disk *d, entry_kind kind, disk_visitor *visit, void *state, kiln_error *err);
/* Reads as store_get does. KILN_NOT_FOUND if the entry is absent or damaged. */
kiln_status disk_peek(disk *d, store_key key, store_entry *out, kiln_error *err);

/* Reads every entry in full and visits it. With `repair` it also removes the damaged ones. */
kiln_status disk_verify(disk *d, bool repair, disk_visitor *visit, void *state, kiln_error *err);

/* Removes the entries unused for more than `max_idle_s`, then the least recently used until the
 * rest fit `caps`, and what dead writers left. DISK_NO_LIMIT serves for any of the three. */
kiln_status disk_prune(disk *d, disk_usage caps, uint64_t max_idle_s, disk_usage *removed,
                       kiln_error *err);
/* Removes every entry, and no file that kiln did not make. */
kiln_status disk_clear(disk *d, disk_usage *removed, kiln_error *err);

/* Writes every sound entry to one file, which appears whole or not at all. */
kiln_status disk_export(disk *d, const char *bundle, disk_usage *exported, kiln_error *err);
/* Adds a bundle's entries, within the caps. A damaged bundle is KILN_INVALID_ARGUMENT; the entries
 * before the damage stay, and are counted. */
kiln_status disk_import(disk *d, const char *bundle, disk_usage *imported, kiln_error *err);
