/* What the shards hold, learnt from names, sizes and times without opening a file. */
#pragma once

#include "base/bytes.h"
#include "cache/disk/folder.h"

/* Zero is empty. Items have no description. */
typedef struct survey {
  bytes items;
  disk_usage usage;
} survey;

static inline disk_item *survey_item(const survey *s, size_t index) {
  return (disk_item *)s->items.data + index;
}

/* Adds one shard's entries to `s`, unless that is NULL, and counts them in *found. */
kiln_status survey_shard(const folder *top, int shard, survey *s, disk_usage *found,
                         kiln_error *err);
/* The least recently used first. */
void survey_sort(survey *s);
void survey_free(survey *s);

/* Runs `task` on a sorted survey of the whole cache, unless there is no cache yet. */
typedef kiln_status survey_task(const folder *top, const survey *s, void *state, kiln_error *err);
kiln_status survey_all(const disk *d, survey_task *task, void *state, kiln_error *err);

/* KILN_NOT_FOUND if someone else was first. */
kiln_status entry_remove(const folder *top, store_key key, kiln_error *err);

static inline bool usage_exceeds(disk_usage usage, disk_usage caps) {
  return usage.files > caps.files || usage.bytes > caps.bytes;
}

/* Both saturate, since a damaged ledger may hold any number. */
disk_usage usage_plus(disk_usage a, disk_usage b);
disk_usage usage_minus(disk_usage a, disk_usage b);
