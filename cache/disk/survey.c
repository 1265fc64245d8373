#include "cache/disk/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t plus(uint64_t a, uint64_t b) {
  return a + b < a ? UINT64_MAX : a + b;
}

static uint64_t minus(uint64_t a, uint64_t b) {
  return a > b ? a - b : 0;
}

disk_usage usage_plus(disk_usage a, disk_usage b) {
  return (disk_usage){plus(a.files, b.files), plus(a.bytes, b.bytes)};
}

disk_usage usage_minus(disk_usage a, disk_usage b) {
  return (disk_usage){minus(a.files, b.files), minus(a.bytes, b.bytes)};
}

typedef struct shard_walk {
  int shard;
  survey *survey;
  disk_usage found;
} shard_walk;

static void note_file(void *state, const char *name, const struct stat *about) {
  shard_walk *walk = state;
  disk_item item = {.bytes = (uint64_t)about->st_size, .used_ns = modified_ns(about)};
  if (!entry_name_parse(name, &item.key) || shard_of(item.key) != walk->shard) return;
  walk->found = usage_plus(walk->found, (disk_usage){1, item.bytes});
  if (walk->survey) bytes_append(&walk->survey->items, &item, sizeof item);
}

kiln_status survey_shard(const folder *top, int shard, survey *s, disk_usage *found,
                         kiln_error *err) {
  *found = (disk_usage){0};
  folder f;
  kiln_status status = folder_open(top, shard_name(shard).text, false, &f, err);
  if (status != KILN_OK) return absent_is_empty(status);
  shard_walk walk = {.shard = shard, .survey = s};
  status = folder_each_file(&f, note_file, &walk, err);
  folder_close(&f);
  TRY(status);
  *found = walk.found;
  if (!s) return KILN_OK;
  TRY(bytes_check(&s->items, err));
  s->usage = usage_plus(s->usage, walk.found);
  return KILN_OK;
}

/* Ties go by key, so that processes that evict at once choose the same entries. */
static int compare_use(const void *left, const void *right) {
  const disk_item *a = left, *b = right;
  if (a->used_ns != b->used_ns) return a->used_ns < b->used_ns ? -1 : 1;
  return (a->key.digest.low > b->key.digest.low) - (a->key.digest.low < b->key.digest.low);
}

void survey_sort(survey *s) {
  if (s->usage.files) qsort(s->items.data, s->usage.files, sizeof(disk_item), compare_use);
}

void survey_free(survey *s) {
  bytes_free(&s->items);
}

kiln_status survey_all(const disk *d, survey_task *task, void *state, kiln_error *err) {
  folder top;
  kiln_status status = folder_open_top(d, false, &top, err);
  if (status != KILN_OK) return absent_is_empty(status);
  survey s = {0};
  disk_usage found;
  shard_set shards;
  status = folder_find_shards(&top, &shards, err);
  for (int shard = 0; shard < SHARDS && status == KILN_OK; shard++)
    if (shards.has[shard]) status = survey_shard(&top, shard, &s, &found, err);
  if (status == KILN_OK) {
    survey_sort(&s);
    status = task(&top, &s, state, err);
  }
  survey_free(&s);
  folder_close(&top);
  return status;
}

kiln_status entry_remove(const folder *top, store_key key, kiln_error *err) {
  char path[2 * sizeof(file_name)];
  snprintf(path, sizeof path, "%s/%s", shard_name(shard_of(key)).text, entry_name(key).text);
  if (unlinkat(top->fd, path, 0) == 0) return KILN_OK;
  return file_is_gone() ? KILN_NOT_FOUND : FAIL_IN(top, err, "remove an entry");
}
