/* Measuring, listing, verifying and pruning. */
#include "cache/disk.h"

#include "cache/disk/access.h"
#include "cache/disk/ledger.h"
#include "cache/disk/work.h"

static kiln_status measure(const folder *top, const survey *s, void *state, kiln_error *err) {
  (void)top, (void)err;
  *(disk_usage *)state = s->usage;
  return KILN_OK;
}

kiln_status disk_measure(disk *d, disk_usage *out, kiln_error *err) {
  *out = (disk_usage){0};
  return survey_all(d, measure, out, err);
}

kiln_status disk_peek(disk *d, store_key key, store_entry *out, kiln_error *err) {
  *out = (store_entry){0};
  store_answer answer = STORE_MISS;
  folder top;
  kiln_status status = folder_open_top(d, false, &top, err);
  if (status == KILN_OK) {
    status = disk_read(&top, key, READ_WHOLE, out, &answer, err);
    folder_close(&top);
  }
  TRY(absent_is_empty(status));
  if (answer == STORE_HIT) return KILN_OK;
  return FAIL(err, KILN_NOT_FOUND, "the entry %s is %s", entry_name(key).text,
              answer == STORE_MISS ? "absent" : "damaged");
}

typedef struct listing {
  entry_kind kind;
  read_purpose purpose;
  bool repair, has_removed;
  disk_visitor *visit;
  void *state;
} listing;

static kiln_status list_item(const folder *top, listing *l, disk_item item, kiln_error *err) {
  store_entry entry;
  store_answer answer;
  TRY(disk_read(top, item.key, l->purpose, &entry, &answer, err));
  if (answer == STORE_MISS) return KILN_OK;
  item.is_damaged = answer == STORE_DAMAGED;
  if (item.is_damaged && l->repair) {
    TRY(absent_is_empty(entry_remove(top, item.key, err)));
    l->has_removed = true;
  }
  item.description = entry.description;
  item.description_size = entry.description_size;
  kiln_status status = l->visit(l->state, &item, err);
  store_entry_free(&entry);
  return status;
}

static kiln_status list(const folder *top, const survey *s, void *state, kiln_error *err) {
  listing *l = state;
  kiln_status status = KILN_OK;
  for (size_t i = s->usage.files; i-- > 0 && status == KILN_OK;) {
    const disk_item *item = survey_item(s, i);
    if (!l->kind || item->key.kind == l->kind) status = list_item(top, l, *item, err);
  }
  if (l->has_removed) ledger_rebuild(top);
  return status;
}

kiln_status disk_list(disk *d, entry_kind kind, disk_visitor *visit, void *state, kiln_error *err) {
  listing l = {.kind = kind, .purpose = READ_DESCRIPTION, .visit = visit, .state = state};
  return survey_all(d, list, &l, err);
}

kiln_status disk_verify(disk *d, bool repair, disk_visitor *visit, void *state, kiln_error *err) {
  if (repair) TRY(disk_check_writable(d, err));
  listing l = {.purpose = READ_WHOLE, .repair = repair, .visit = visit, .state = state};
  return survey_all(d, list, &l, err);
}

typedef struct pruning {
  disk_usage caps;
  uint64_t max_idle_s;
  disk_usage *removed;
} pruning;

/* Sweeps, and finds the time before which an entry has been idle too long. */
static kiln_status sweep(const folder *top, uint64_t max_idle_s, int64_t *stale_ns,
                         kiln_error *err) {
  folder work;
  bool needs_clock = max_idle_s < INT64_MAX / NS_PER_S;
  kiln_status status = folder_open(top, WORK_FOLDER, needs_clock, &work, err);
  if (status != KILN_OK) return absent_is_empty(status);
  status = work_sweep(&work, err);
  if (status == KILN_OK && needs_clock) {
    status = work_now(&work, stale_ns, err);
    *stale_ns -= (int64_t)max_idle_s * NS_PER_S;
  }
  folder_close(&work);
  return status;
}

static kiln_status prune(const folder *top, const survey *s, void *state, kiln_error *err) {
  const pruning *p = state;
  int64_t stale_ns = 0;
  kiln_status status = sweep(top, p->max_idle_s, &stale_ns, err);
  disk_usage left = s->usage;
  for (size_t i = 0; i < s->usage.files && status == KILN_OK; i++) {
    const disk_item *item = survey_item(s, i);
    if (item->used_ns >= stale_ns && !usage_exceeds(left, p->caps)) break;
    disk_usage one = {1, item->bytes};
    left = usage_minus(left, one);
    status = entry_remove(top, item->key, err);
    if (status == KILN_OK) *p->removed = usage_plus(*p->removed, one);
    status = absent_is_empty(status);
  }
  ledger_rebuild(top);
  return status;
}

kiln_status disk_prune(disk *d, disk_usage caps, uint64_t max_idle_s, disk_usage *removed,
                       kiln_error *err) {
  *removed = (disk_usage){0};
  TRY(disk_check_writable(d, err));
  return survey_all(d, prune, &(pruning){caps, max_idle_s, removed}, err);
}

kiln_status disk_clear(disk *d, disk_usage *removed, kiln_error *err) {
  return disk_prune(d, (disk_usage){0}, DISK_NO_LIMIT, removed, err);
}
