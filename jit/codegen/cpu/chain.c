#include "jit/codegen/cpu/chain.h"

#include "base/numbers.h"
#include "jit/codegen/cpu/matmul.h"
#include "jit/codegen/cpu/pieces.h"
#include "jit/codegen/cpu/schedule.h"

enum {
  MAX_TASKS = 32,
  MAX_PARTS = 1024, /* of one cut, which bounds the search for a divisor */
  FEW_CYCLES = 2000,
  VECTOR_ROWS = 128, /* of a slice, if they run along vectors */
  FOURIER_SIGNALS = 32,
  MINOR_SHARE = 4, /* a task whose results are so many times smaller is not worth dividing */
};

/* A task as it would join the chain. */
typedef struct candidate {
  chain_link link;
  int64_t rows, most;
  VEC(chain_buffer) touches; /* one for each access */
} candidate;

typedef struct finder {
  expr_pool *exprs;
  const target *target;
  int product_rows;
  chain chain;
} finder;

static bool keeps_to_rows(expr_pool *p, const stage *s, int variable, const buffer *b, expr index,
                          expr guard) {
  int64_t part = b->elements / s->extents[variable];
  expr rest = index_add(p, index, -part, stage_variable(p, s, variable));
  rest = where_guard_passes(p, s, rest, guard);
  return b->elements % s->extents[variable] == 0 && rest->min >= 0 && rest->max < part;
}

static void add_touch(const finder *f, candidate *c, buffer *b, bool is_write, bool is_sliced) {
  if (b->slot.space == SPACE_TEMPORARY || b->slot.space == SPACE_RESULT)
    VEC_PUSH(f->exprs->arena, &c->touches, (chain_buffer){b, 1, is_write, is_sliced});
}

static int64_t most_slices_of_stage(const finder *f, stage *s, int variable) {
  if (!is_matmul(f->exprs, s)) {
    schedule how = choose_schedule(s, s->extents, f->target);
    bool is_vector = how.lane_variable == variable && how.cycles > FEW_CYCLES;
    return s->extents[variable] / (is_vector ? VECTOR_ROWS : 1);
  }
  const expr *factors = s->outputs[0].value->args;
  expr shared = factors[depends_on(factors[0], variable)];
  if (depends_on(shared, variable)) return s->extents[variable];
  int64_t uses = 1;
  for (int v = 0; v < s->parallel; v++)
    if (!depends_on(shared, v)) uses *= s->extents[v];
  return uses / f->product_rows;
}

static candidate stage_candidate(const finder *f, task *t, int variable) {
  stage *s = t->stage;
  bool can_divide = variable < s->parallel;
  candidate c = {.link = {t, variable}, .rows = s->extents[variable]};
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    access a = stage_access(s, i);
    expr guard = a.is_write ? NULL : load_guard(s->loads.items[i]);
    add_touch(f, &c, a.buffer, a.is_write,
              can_divide && keeps_to_rows(f->exprs, s, variable, a.buffer, a.index, guard));
  }
  return c;
}

static candidate routine_candidate(const finder *f, task *t) {
  candidate c = {.link = {t, 0}};
  if (t->kind == TASK_ARGSORT) {
    c.most = c.rows = t->input->elements / t->length;
    add_touch(f, &c, t->input, false, true);
    add_touch(f, &c, t->result, true, true);
    return c;
  }
  const int64_t *dims = t->call->type.dims;
  c.rows = dims[0];
  c.most = dims[0] * dims[2] / FOURIER_SIGNALS;
  for (int part = 0; part < 2; part++) {
    add_touch(f, &c, t->call->operands[part]->buffer, false, true);
    add_touch(f, &c, t->call->results[part]->buffer, true, true);
  }
  return c;
}

static chain_buffer *find_buffer(const chain *c, const buffer *b) {
  for (size_t i = 0; i < c->buffers.count; i++)
    if (c->buffers.items[i].buffer == b) return &c->buffers.items[i];
  return NULL;
}

typedef enum relation { UNRELATED, BY_SLICES, ENTANGLED } relation;

static relation relate(const chain *c, const candidate *next) {
  relation r = UNRELATED;
  for (size_t i = 0; i < next->touches.count; i++) {
    const chain_buffer *touch = &next->touches.items[i], *known = find_buffer(c, touch->buffer);
    if (!known || !(known->is_written || touch->is_written)) continue;
    if (!known->is_sliced || !touch->is_sliced) return ENTANGLED;
    r = BY_SLICES;
  }
  return r;
}

static size_t largest_written(const chain_buffer *buffers, size_t count) {
  size_t largest = 0;
  for (const chain_buffer *b = buffers; b < buffers + count; b++)
    if (b->is_written && buffer_bytes(b->buffer) > largest) largest = buffer_bytes(b->buffer);
  return largest;
}

static bool is_minor(const chain *c, const candidate *next) {
  return largest_written(next->touches.items, next->touches.count) * MINOR_SHARE <
         largest_written(c->buffers.items, c->buffers.count);
}

int64_t most_slices(const chain *c, int64_t limit) {
  int64_t slices = max64(1, min64(min64(limit, c->rows), c->most));
  while (c->rows % slices) slices--;
  return slices;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : a;
}

/* Unless that would leave it too few slices. */
static bool extend(finder *f, candidate *next) {
  chain *c = &f->chain;
  stage *s = next->link.task->stage;
  if (s) next->most = most_slices_of_stage(f, s, next->link.variable);
  chain longer = {.rows = common_divisor(c->rows, next->rows), .most = min64(c->most, next->most)};
  int64_t needed = c->links.count ? min64(PLAN_ENOUGH_SLICES, most_slices(c, MAX_PARTS)) : 2;
  if (most_slices(&longer, MAX_PARTS) < needed) return false;
  c->rows = longer.rows;
  c->most = longer.most;
  VEC_PUSH(f->exprs->arena, &c->links, next->link);
  for (size_t i = 0; i < next->touches.count; i++) {
    chain_buffer touch = next->touches.items[i], *known = find_buffer(c, touch.buffer);
    if (!known) VEC_PUSH(f->exprs->arena, &c->buffers, touch);
    if (known)
      *known =
          (chain_buffer){touch.buffer, known->accesses + 1, known->is_written || touch.is_written,
                         known->is_sliced && touch.is_sliced};
  }
  return true;
}

static bool admit_stage(finder *f, task *t) {
  chain *c = &f->chain;
  const stage *s = t->stage;
  candidate next = stage_candidate(f, t, 0);
  if (c->links.count && relate(c, &next) == UNRELATED && is_minor(c, &next)) {
    VEC_PUSH(f->exprs->arena, &c->ahead, t);
    return true;
  }
  for (int v = 0; v < s->parallel; v++) {
    if (v) next = stage_candidate(f, t, v);
    if (relate(c, &next) != ENTANGLED) return extend(f, &next);
  }
  return false;
}

static bool admit(finder *f, task *t) {
  if (t->stage) return admit_stage(f, t);
  if (t->kind != TASK_ARGSORT && t->kind != TASK_FOURIER) return false;
  candidate next = routine_candidate(f, t);
  size_t operands = t->kind == TASK_ARGSORT ? 2 : 4;
  return next.touches.count == operands && relate(&f->chain, &next) != ENTANGLED &&
         extend(f, &next);
}

/* A routine cannot be told where in a buffer its slice lies. */
static bool is_self_contained(const finder *f, task *routine) {
  candidate c = routine_candidate(f, routine);
  for (size_t i = 0; i < c.touches.count; i++)
    if (!is_passed_along(find_buffer(&f->chain, c.touches.items[i].buffer))) return false;
  return true;
}

/* How many of the tasks that the chain has taken it can keep, and has a use for. */
static size_t count_kept(const finder *f, task *const *tasks) {
  const chain *c = &f->chain;
  size_t kept = 0;
  for (size_t i = 0, link = 0; link < c->links.count; i++) {
    if (tasks[i] != c->links.items[link].task) continue;
    if (!tasks[i]->stage && !is_self_contained(f, tasks[i])) break;
    kept = i + 1;
    link++;
  }
  return kept;
}

chain find_chain(expr_pool *p, const target *t, task *const *tasks, size_t count,
                 int product_rows) {
  finder f = {p, t, product_rows, {.most = MAX_PARTS}};
  size_t taken = 0;
  while (taken < count && taken < MAX_TASKS && admit(&f, tasks[taken])) taken++;
  size_t kept = count_kept(&f, tasks);
  return kept == taken ? f.chain : find_chain(p, t, tasks, kept, product_rows);
}
