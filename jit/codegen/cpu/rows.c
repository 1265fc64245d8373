#include "jit/codegen/cpu/rows.h"

#include "base/numbers.h"
#include "jit/codegen/cpu/schedule.h"

enum {
  MIN_ROWS = 8,             /* with fewer, the stages would each use more threads apart */
  MAX_ROW_POINTS = 1 << 17, /* with more, a row would leave the cache anyway */
  MAX_STAGES = 12,
  ITEM_POINTS = 2048,
  WANTED_ITEMS = 16,
  SCATTER_COLUMNS = 64,
};

static const stage *stage_at(const kernel *k, size_t i) {
  return k->tasks.items[i]->stage;
}

/* Whether row r of the first `depth` variables touches only the r-th equal part of the buffer. */
static bool keeps_to_its_row(expr_pool *p, const stage *s, access a, int depth) {
  int64_t part = a.buffer->elements;
  expr rest = a.index;
  for (int v = 0; v < depth; v++) {
    if (part % s->extents[v]) return false;
    part /= s->extents[v];
    rest = index_add(p, rest, -part, stage_variable(p, s, v));
  }
  return rest->min >= 0 && rest->max < part;
}

static int shared_depth(expr_pool *p, const stage *a, const stage *b, int depth) {
  for (size_t i = 0; i < stage_num_accesses(a); i++) {
    access x = stage_access(a, i);
    for (size_t j = 0; j < stage_num_accesses(b); j++) {
      access y = stage_access(b, j);
      if (x.buffer != y.buffer || !(x.is_write || y.is_write)) continue;
      while (depth && !(keeps_to_its_row(p, a, x, depth) && keeps_to_its_row(p, b, y, depth)))
        depth--;
    }
  }
  return depth;
}

static int64_t row_points(const kernel *k, int depth) {
  int64_t points = 1;
  for (size_t i = 0; i < k->tasks.count; i++)
    points = max64(points, stage_points(stage_at(k, i), depth, stage_at(k, i)->rank));
  return points;
}

bool admit_to_rows(expr_pool *p, kernel *k, const stage *s) {
  int depth = 0;
  while (depth < min64(k->depth, s->parallel) &&
         s->extents[depth] == stage_at(k, 0)->extents[depth])
    depth++;
  bool related = false;
  for (size_t i = 0; i < k->tasks.count; i++) {
    depth = shared_depth(p, stage_at(k, i), s, depth);
    related |= stages_conflict(stage_at(k, i), s);
  }
  if (!related || k->tasks.count == MAX_STAGES || stage_points(s, 0, depth) < MIN_ROWS ||
      max64(row_points(k, depth), stage_points(s, depth, s->rank)) > MAX_ROW_POINTS)
    return false;
  k->depth = depth;
  return true;
}

static void join_shared_variables(expr_pool *p, kernel *k) {
  for (int v = k->depth - 2; v >= 0; v--) {
    stage *joined[MAX_STAGES];
    size_t count = 0;
    while (count < k->tasks.count &&
           (joined[count] = stage_join_variables(p, stage_at(k, count), v)))
      count++;
    if (count < k->tasks.count) continue;
    for (size_t i = 0; i < count; i++) k->tasks.items[i]->stage = joined[i];
    k->depth--;
  }
}

/* Each item of a scatter goes through all the indices, so its columns are not cut fine. */
static int64_t wanted_step(const stage *s, const schedule *how, int variable) {
  int64_t step = how->steps[variable];
  if (variable != how->lane_variable || s->num_folds || s->parallel == s->rank) return step;
  return max64(step, min64(SCATTER_COLUMNS, floor_pow2(s->extents[variable] / 2)));
}

/* The steps that the stages which matter would take along each shared variable, left alone. */
static void find_wanted_steps(const target *t, const kernel *k, int64_t *steps) {
  schedule schedules[MAX_STAGES];
  double cycles = 0;
  for (size_t i = 0; i < k->tasks.count; i++) {
    schedules[i] = choose_schedule(stage_at(k, i), stage_at(k, i)->extents, t);
    cycles += schedules[i].cycles;
  }
  for (int v = 0; v < k->depth; v++) {
    steps[v] = 1;
    for (size_t i = 0; i < k->tasks.count; i++) {
      bool is_only_tiny = v != schedules[i].lane_variable && v < k->depth - 1 &&
                          schedules[i].steps[v] == stage_at(k, i)->extents[v];
      if (schedules[i].cycles >= cycles / 16 && !is_only_tiny)
        steps[v] = max64(steps[v], wanted_step(stage_at(k, i), &schedules[i], v));
    }
  }
}

void shape_rows(expr_pool *p, const target *t, kernel *k) {
  join_shared_variables(p, k);
  for (size_t i = 0; i < k->tasks.count; i++)
    k->tasks.items[i]->stage = stage_collapse(p, k->tasks.items[i]->stage, k->depth);
  int64_t steps[MAX_VARIABLES] = {0};
  find_wanted_steps(t, k, steps);
  int64_t item_points = max64(1, min64(ITEM_POINTS, row_points(k, 0) / WANTED_ITEMS));
  int cut = 0;
  while (cut + 1 < k->depth && steps[cut] == 1 && row_points(k, cut + 1) > 2 * item_points) cut++;
  const stage *s = stage_at(k, 0);
  k->depth = cut + 1;
  k->rows = max64(floor_pow2(item_points / row_points(k, k->depth)), ceil_pow2(steps[cut]));
  k->rows = min64(k->rows, s->extents[cut]);
  k->items = stage_points(s, 0, cut) * ceil_div(s->extents[cut], k->rows);
}

int64_t rows_private_elements(expr_pool *p, const kernel *k, const buffer *b) {
  for (size_t i = 0; i < k->tasks.count; i++) {
    const stage *s = stage_at(k, i);
    for (size_t j = 0; j < stage_num_accesses(s); j++) {
      access a = stage_access(s, j);
      if (a.buffer == b && !keeps_to_its_row(p, s, a, k->depth)) return 0;
    }
  }
  return b->elements / stage_points(stage_at(k, 0), 0, k->depth) * k->rows;
}
