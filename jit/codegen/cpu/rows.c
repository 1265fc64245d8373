#include "jit/codegen/cpu/rows.h"

#include "base/numbers.h"
#include "jit/codegen/cpu/schedule.h"
#include "jit/codegen/grouping.h"

enum {
  MIN_ROWS = 8,             /* with fewer, the stages would each use more threads apart */
  MAX_ROW_POINTS = 1 << 17, /* with more, a row would leave the cache anyway */
  MAX_STAGES = 12,
  ITEM_POINTS = 2048,
  WANTED_ITEMS = 16,
  SCATTER_COLUMNS = 64,
};

bool admit_to_rows(expr_pool *p, kernel *k, const stage *s) {
  int depth = common_depth(p, k, s);
  if (!must_follow(k, s) || k->tasks.count == MAX_STAGES || stage_points(s, 0, depth) < MIN_ROWS ||
      max64(row_points(k, depth), stage_points(s, depth, s->rank)) > MAX_ROW_POINTS)
    return false;
  k->depth = depth;
  return true;
}

/* Each item of a scatter goes through all the indices, so its columns are not cut fine. */
static int64_t wanted_step(const stage *s, const schedule *how, int variable) {
  int64_t step = how->steps[variable];
  if (variable != how->lane_variable || s->num_folds || s->parallel == s->rank) return step;
  int64_t extent = s->extents[variable];
  return max64(step, min64(SCATTER_COLUMNS, variable ? ceil_pow2(extent) : floor_pow2(extent / 2)));
}

/* Lanes across long rows give them all to one thread, and to its scratch. Only a fold that must
 * keep its order is worth that, since its lanes have no other way to run. */
static bool straddles_long_rows(const kernel *k, const stage *s, const schedule *how, int v) {
  return folds_in_any_order(s) && v == how->lane_variable && how->transposed_variable >= k->depth &&
         how->steps[v] * row_points(k, v + 1) > MAX_ROW_POINTS;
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
      if (schedules[i].cycles >= cycles / 16 && !is_only_tiny &&
          !straddles_long_rows(k, stage_at(k, i), &schedules[i], v))
        steps[v] = max64(steps[v], wanted_step(stage_at(k, i), &schedules[i], v));
    }
  }
}

void shape_rows(expr_pool *p, const target *t, kernel *k) {
  collapse_rows(p, k);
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
