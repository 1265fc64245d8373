#include "cache/disk/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LEDGER_FILE "ledger"

enum {
  ROW_BYTES = 16,
  SAMPLE = 512, /* entries that one round of eviction compares, at least */
};

static disk_usage row_load(const uint8_t *row) {
  return (disk_usage){field_load(row, 8), field_load(row + 8, 8)};
}

static kiln_status write_rows(const ledger *l, int first, int count, kiln_error *err) {
  uint8_t rows[SHARDS][ROW_BYTES];
  for (int i = first; i < first + count; i++) {
    field_store(rows[i], 8, l->shards[i].files);
    field_store(rows[i] + 8, 8, l->shards[i].bytes);
  }
  if (file_write(l->fd, rows[first], (size_t)count * ROW_BYTES, (uint64_t)first * ROW_BYTES))
    return KILN_OK;
  return FAIL_IN(l->top, err, "write the ledger");
}

static kiln_status rebuild(ledger *l, kiln_error *err) {
  folder_share_file(l->top, l->fd);
  shard_set shards;
  TRY(folder_find_shards(l->top, &shards, err));
  memset(l->shards, 0, sizeof l->shards);
  for (int i = 0; i < SHARDS; i++)
    if (shards.has[i]) TRY(survey_shard(l->top, i, NULL, &l->shards[i], err));
  return write_rows(l, 0, SHARDS, err);
}

static kiln_status read_rows(ledger *l, int first, int count, kiln_error *err) {
  uint8_t rows[SHARDS][ROW_BYTES];
  if (!file_read(l->fd, rows[first], (size_t)count * ROW_BYTES, (uint64_t)first * ROW_BYTES))
    return errno == ENODATA ? rebuild(l, err) : FAIL_IN(l->top, err, "read the ledger");
  for (int i = first; i < first + count; i++) l->shards[i] = row_load(rows[i]);
  return KILN_OK;
}

static kiln_status open_with(const folder *top, int flags, ledger *out, kiln_error *err) {
  out->top = top;
  out->fd = folder_open_file(top, LEDGER_FILE, O_RDWR | O_CREAT | flags);
  if (out->fd < 0) return FAIL_IN(top, err, "open the ledger");
  kiln_status status = read_rows(out, 0, SHARDS, err);
  if (status != KILN_OK) ledger_close(out);
  return status;
}

kiln_status ledger_open(const folder *top, ledger *out, kiln_error *err) {
  return open_with(top, 0, out, err);
}

void ledger_close(const ledger *l) {
  close(l->fd);
}

/* If this fails, as on a full disk, the next put tries again. */
void ledger_rebuild(const folder *top) {
  ledger l;
  if (open_with(top, O_TRUNC, &l, NULL) == KILN_OK) ledger_close(&l);
}

static disk_usage total(const ledger *l) {
  disk_usage sum = {0};
  for (int i = 0; i < SHARDS; i++) sum = usage_plus(sum, l->shards[i]);
  return sum;
}

/* Reads the row afresh, so that only writers who meet within microseconds lose an update. */
static kiln_status adjust(ledger *l, int shard, disk_usage added, disk_usage removed,
                          kiln_error *err) {
  TRY(read_rows(l, shard, 1, err));
  l->shards[shard] = usage_minus(usage_plus(l->shards[shard], added), removed);
  return write_rows(l, shard, 1, err);
}

static kiln_status recount(ledger *l, int shard, survey *s, kiln_error *err) {
  disk_usage believed = l->shards[shard], *found = &l->shards[shard];
  TRY(survey_shard(l->top, shard, s, found, err));
  if (found->files == believed.files && found->bytes == believed.bytes) return KILN_OK;
  return write_rows(l, shard, 1, err);
}

static disk_usage eighth_of(disk_usage usage) {
  return (disk_usage){usage.files / 8, usage.bytes / 8};
}

/* -1 if the set is empty. */
static int fullest_shard(const ledger *l, const shard_set *among) {
  int fullest = -1;
  for (int i = 0; i < SHARDS; i++)
    if (among->has[i] && (fullest < 0 || l->shards[i].files > l->shards[fullest].files))
      fullest = i;
  return fullest;
}

/* Keys are hashes, so a few shards are a fair sample of a large cache, and the fullest have gone
 * longest without eviction. All are surveyed if the cache is small, if much of it must go, or if
 * the sample shows that the ledger exaggerates. */
static kiln_status take_sample(ledger *l, survey *s, bool *is_whole, kiln_error *err) {
  disk_usage caps = l->top->disk->caps, believed = {0};
  bool wants_all = usage_exceeds(total(l), usage_plus(caps, eighth_of(caps)));
  shard_set left;
  TRY(folder_find_shards(l->top, &left, err));
  for (int i = 0; i < SHARDS; i++) left.has[i] |= usage_exceeds(l->shards[i], (disk_usage){0});
  int shard;
  while ((shard = fullest_shard(l, &left)) >= 0 && (wants_all || s->usage.files < SAMPLE)) {
    left.has[shard] = false;
    believed = usage_plus(believed, l->shards[shard]);
    TRY(recount(l, shard, s, err));
    wants_all |= usage_exceeds(believed, usage_plus(s->usage, eighth_of(s->usage)));
  }
  *is_whole = shard < 0;
  return KILN_OK;
}

static kiln_status evict(ledger *l, const disk_item *item, kiln_error *err) {
  kiln_status status = entry_remove(l->top, item->key, err);
  if (status == KILN_NOT_FOUND) return read_rows(l, shard_of(item->key), 1, err);
  TRY(status);
  const store_observer *observer = &l->top->disk->store.observer;
  status = adjust(l, shard_of(item->key), (disk_usage){0}, (disk_usage){1, item->bytes}, err);
  if (observer->evicted) observer->evicted(observer->state, item->key, item->bytes);
  return status;
}

/* Evicts more than it must, which repays the survey over the puts that follow. */
static kiln_status evict_oldest(ledger *l, survey *s, bool is_whole, store_key spared,
                                kiln_error *err) {
  disk_usage caps = l->top->disk->caps, left = s->usage;
  if (!usage_exceeds(total(l), caps)) return KILN_OK;
  disk_usage goal = is_whole ? usage_minus(caps, eighth_of(caps))
                             : (disk_usage){left.files - left.files / 4, DISK_NO_LIMIT};
  survey_sort(s);
  for (size_t i = 0; i < s->usage.files && usage_exceeds(left, goal); i++) {
    const disk_item *item = survey_item(s, i);
    if (store_key_equal(item->key, spared)) continue;
    TRY(evict(l, item, err));
    left = usage_minus(left, (disk_usage){1, item->bytes});
  }
  return KILN_OK;
}

kiln_status ledger_admit(ledger *l, store_key key, uint64_t size, disk_usage replaced,
                         kiln_error *err) {
  int shard = shard_of(key);
  /* Recounting n entries once in n puts mends the ledger for the price of one stat a put. */
  uint64_t files = l->shards[shard].files;
  if (files == 0 || hash_mix(key.digest.low, files) % files == 0) {
    TRY(recount(l, shard, NULL, err));
  } else {
    TRY(adjust(l, shard, (disk_usage){1, size}, replaced, err));
  }
  for (bool is_whole = false; !is_whole && usage_exceeds(total(l), l->top->disk->caps);) {
    survey s = {0};
    kiln_status status = take_sample(l, &s, &is_whole, err);
    if (status == KILN_OK) status = evict_oldest(l, &s, is_whole, key, err);
    survey_free(&s);
    TRY(status);
  }
  return KILN_OK;
}
