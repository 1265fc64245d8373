/* Costs are in micro-operations. They need only rank the choices, not predict the time. */
#include "jit/codegen/cpu/schedule.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "jit/codegen/emitter.h"
#include "jit/passes/cost.h"

enum {
  TINY_EXTENT = 4,
  MAX_LANES = 64,
  BODY_BUDGET = 160,  /* unrolling stops at a body of this cost */
  OVERLAP_SHARES = 6, /* of a loop, of which one may be done twice */
  MAX_ACCUMULATORS = 8,
  LATENCY_CHAINS = 4, /* independent sums that it takes to keep an adder busy */
  TRANSPOSED_LOAD_COST = 5,
  LINE_ELEMENTS = 16,
  OPS_PER_CYCLE = 3,
  BYTES_PER_CYCLE = 24,
};

typedef struct problem {
  const stage *stage;
  const int64_t *extents;
  int width; /* lanes in one register */
} problem;

/* No CPU divides integers in vectors. */
static int operation_cost(const scalar_op *op, int lanes) {
  bool divides = op->code == OP_DIVIDE || op->code == OP_REMAINDER;
  return op_cost(op) * (divides && !dtype_is_float(op->operand) ? lanes : 1);
}

static int access_cost(expr index, bool is_write, int variable, int lanes) {
  int64_t stride = 0;
  if (!index_stride(index, variable, &stride)) return 3 * lanes;
  if (stride == 0 || stride == 1) return 1;
  return !is_write && llabs(stride) <= 4 ? 3 * (int)llabs(stride) : 2 * lanes + is_write * lanes;
}

static int expr_cost(expr e, int variable, int width) {
  int lanes = depends_on(e, variable) ? width : 1;
  switch (e->kind) {
  case EXPR_APPLY: return operation_cost(&e->op, lanes);
  case EXPR_MULTIPLY_ADD: return 1;
  case EXPR_QUOTIENT:
  case EXPR_REMAINDER: return lanes > 1 ? 8 : 2;
  case EXPR_LOAD: {
    int cost = access_cost(e->args[0], false, variable, lanes);
    return !load_guard(e) ? cost : cost > 1 ? 4 * lanes : 3;
  }
  case EXPR_CONSTANT:
  case EXPR_VARIABLE:
  case EXPR_FORMAL:
  case EXPR_SUM: break;
  }
  return 0;
}

/* The innermost variable of a mask, plus one. */
static int depth_of(uint64_t variables) {
  return variables ? 64 - __builtin_clzll(variables) : 0;
}

/* The largest power of two that can be a step. It must divide the tiles of a cut variable. */
static int64_t longest_step(const problem *p, int variable) {
  int64_t size = p->extents[variable];
  return size == p->stage->extents[variable] ? ceil_pow2(size) : size & -size;
}

/* The variable along which loads that straddle the lanes can be fetched together, or -1. */
static int find_transposition(const problem *p, int lane_variable) {
  const stage *s = p->stage;
  if (lane_variable < 0 || p->width < 4 || s->guard) return -1;
  for (int v = s->rank; v--;) {
    bool can_interleave = v < s->parallel || (s->num_folds && v == s->rank - 1);
    if (!can_interleave || min64(p->extents[v], longest_step(p, v)) < TRANSPOSED_LOADS) continue;
    for (size_t i = 0; i < s->loads.count; i++)
      if (can_transpose(s->loads.items[i], lane_variable, v)) return v;
  }
  return -1;
}

/* The cost of the whole nest, and of one trip through its body, with lanes along `variable`. */
static double nest_cost(const problem *p, int variable, int *body) {
  const stage *s = p->stage;
  double trips[MAX_VARIABLES + 1] = {1};
  for (int v = 0; v < s->rank; v++)
    trips[v + 1] = trips[v] * (double)ceil_div(p->extents[v], v == variable ? p->width : 1);
  double total = 0;
  int along = find_transposition(p, variable);
  *body = 1;
  for (size_t i = 0; i < s->exprs.count; i++) {
    expr e = s->exprs.items[i];
    int cost = expr_cost(e, variable, p->width), depth = depth_of(e->variables);
    if (along >= 0 && e->kind == EXPR_LOAD && can_transpose(e, variable, along))
      cost = TRANSPOSED_LOAD_COST;
    bool in_combiner = s->num_folds && !depth && e->kind == EXPR_APPLY;
    if (in_combiner || (s->num_folds ? depth > s->parallel : depth > 0))
      *body += cost;
    else
      total += cost * trips[depth];
  }
  for (int i = 0; i < s->num_outputs; i++) {
    int cost = access_cost(s->outputs[i].index, true, variable, p->width);
    if (i >= s->num_folds || s->is_running)
      *body += cost;
    else
      total += (variable >= s->parallel ? 10 : cost) * trips[s->parallel];
  }
  return total + *body * trips[s->rank];
}

static bool can_take_lanes(const problem *p, int variable) {
  const stage *s = p->stage;
  return p->extents[variable] > 1 && !(s->guard && depends_on(s->guard, variable)) &&
         (variable < s->parallel || folds_in_any_order(s));
}

/* Wider types may take several registers, but the commonest size should fill one. */
static int register_width(const stage *s, const target *t) {
  unsigned sizes = 0;
  for (size_t i = 0; i < s->exprs.count; i++) {
    expr e = s->exprs.items[i];
    bool is_data = e->kind == EXPR_LOAD || e->kind == EXPR_APPLY;
    if (is_data && e->variables && e->dtype != KILN_BOOL) sizes |= kiln_dtype_size(e->dtype);
  }
  if (!sizes) sizes = kiln_dtype_size(s->outputs[0].buffer->dtype);
  return t->vector_bytes / (sizes & 4 ? 4 : (int)floor_pow2(sizes));
}

static int64_t points_of(const problem *p) {
  int64_t points = 1;
  for (int v = 0; v < p->stage->rank; v++) points *= p->extents[v];
  return points;
}

static bool can_unroll(const stage *s, int variable) {
  return variable < s->parallel || s->num_folds;
}

/* What is left for unrolling. */
typedef struct allowance {
  int copies, accumulators;
} allowance;

static void unroll(const stage *s, schedule *how, allowance *left, int variable, int copies) {
  how->steps[variable] *= copies;
  left->copies /= copies;
  if (variable < s->parallel || variable == how->lane_variable) left->accumulators /= copies;
}

static int affordable(const stage *s, const allowance *left, int64_t wanted) {
  return (int)floor_pow2(
      min64(wanted, s->num_folds ? min64(left->copies, left->accumulators) : left->copies));
}

/* A map takes a whole cache line at a time if it can, since the line will not wait for its return.
 */
static void unroll_transposition(const problem *p, schedule *how, allowance *left) {
  const stage *s = p->stage;
  int v = how->transposed_variable = find_transposition(p, how->lane_variable);
  if (v < 0) return;
  int64_t wanted =
      s->num_folds ? 0 : min64(LINE_ELEMENTS, min64(p->extents[v], longest_step(p, v)));
  unroll(s, how, left, v, (int)max64(TRANSPOSED_LOADS, affordable(s, left, wanted)));
}

/* Loops of two to four trips vanish, which also turns their indices into constants. */
static void unroll_tiny_loops(const problem *p, schedule *how, allowance *left) {
  const stage *s = p->stage;
  bool in_order = true;
  for (int v = s->rank; v--;) {
    int64_t extent = p->extents[v];
    if (how->steps[v] > 1) {
      in_order &= v == how->lane_variable || how->steps[v] >= extent;
      continue;
    }
    bool is_worthwhile = s->num_folds || stage_points(s, v + 1, s->rank) <= MAX_LANES;
    bool fits = s->extents[v] <= TINY_EXTENT && is_worthwhile && extent <= left->copies &&
                can_unroll(s, v) &&
                (v < s->parallel ? !s->num_folds || extent <= left->accumulators : in_order);
    if (fits) unroll(s, how, left, v, (int)extent);
    in_order &= fits || extent == 1;
  }
}

/* Whether neighbours along `variable` read one of the same things in the fold's inner loop. */
static bool shares_loads(const stage *s, int variable, int lane_variable) {
  for (size_t i = 0; i < s->loads.count; i++) {
    expr load = s->loads.items[i];
    if (depth_of(load->variables) > s->parallel && !depends_on(load, variable) &&
        depends_on(load, lane_variable))
      return true;
  }
  return false;
}

/* Interleaves several results of a fold, to share their loads or to overlap their latencies. */
static void interleave_results(const problem *p, schedule *how, allowance *left) {
  const stage *s = p->stage;
  for (int v = s->parallel; v--;) {
    if (how->steps[v] > 1 || p->extents[v] == 1 || s->extents[v] <= TINY_EXTENT) continue;
    if (how->lane_variable >= 0 && !shares_loads(s, v, how->lane_variable)) continue;
    unroll(s, how, left, v, affordable(s, left, min64(LATENCY_CHAINS, longest_step(p, v))));
    return;
  }
}

static void widen_lanes(const problem *p, schedule *how, allowance *left) {
  const stage *s = p->stage;
  int v = how->lane_variable;
  int64_t wanted = 2;
  if (s->num_folds) wanted = v < s->parallel ? MAX_ACCUMULATORS : LATENCY_CHAINS;
  wanted = min64(wanted, min64(longest_step(p, v), MAX_LANES) / how->steps[v]);
  unroll(s, how, left, v, affordable(s, left, wanted));
}

/* A fold with too few results to hide its latency keeps several partial ones. */
static void split_accumulators(const problem *p, schedule *how, allowance *left) {
  const stage *s = p->stage;
  int v = s->rank - 1;
  if (!folds_in_any_order(s) || v < s->parallel || how->steps[v] > 1 || p->extents[v] < 16) return;
  how->partials = affordable(s, left, left->accumulators * LATENCY_CHAINS / MAX_ACCUMULATORS);
  unroll(s, how, left, v, how->partials);
}

schedule plain_schedule(const stage *s) {
  schedule how = {.lane_variable = -1, .transposed_variable = -1, .partials = 1};
  for (int v = 0; v < s->rank; v++) {
    how.order[v] = (uint8_t)v;
    how.steps[v] = 1;
  }
  return how;
}

void move_lanes_innermost(const stage *s, schedule *how) {
  for (int v = how->lane_variable; v < s->rank - 1; v++) how->order[v] = (uint8_t)(v + 1);
  how->order[s->rank - 1] = (uint8_t)how->lane_variable;
}

static double bytes_touched(const problem *p) {
  double total = 0;
  for (size_t i = 0; i < stage_num_accesses(p->stage); i++) {
    access a = stage_access(p->stage, i);
    double size = (double)kiln_dtype_size(a.buffer->dtype);
    for (int v = 0; v < p->stage->rank; v++)
      if (depends_on(a.index, v)) size *= (double)p->extents[v];
    total += size < (double)buffer_bytes(a.buffer) ? size : (double)buffer_bytes(a.buffer);
  }
  return total;
}

/* Whether a point can run twice, and a step can start anywhere at no cost. */
static bool can_overlap(const stage *s) {
  for (size_t i = 0; i < s->exprs.count; i++) {
    expr e = s->exprs.items[i];
    if ((is_division(e) && e->variables) || (e->kind == EXPR_LOAD && stage_writes(s, e->buffer)))
      return false;
  }
  return s->num_folds || stage_is_map(s);
}

static uint64_t find_overlaps(const problem *p, const schedule *how) {
  const stage *s = p->stage;
  uint64_t variables = 0;
  for (int v = can_overlap(s) ? s->parallel : 0; v--;) {
    int64_t step = max64(how->steps[v], 1), short_step = s->extents[v] % step;
    int64_t last_tile = (s->extents[v] - 1) % p->extents[v] + 1;
    if (short_step && last_tile > step && step - short_step <= s->extents[v] / OVERLAP_SHARES)
      variables |= variable_bit(v);
  }
  return variables;
}

static schedule schedule_within(const stage *s, const int64_t *extents, const target *t,
                                int budget) {
  problem p = {s, extents, register_width(s, t)};
  schedule how = plain_schedule(s);
  int body, candidate_body = 0;
  double cost = nest_cost(&p, -1, &body);
  /* A few elements stay scalar: moving them between lanes would cost more than it saves. */
  bool stays_scalar = points_of(&p) <= TINY_EXTENT && cost <= BODY_BUDGET;
  for (int v = s->rank; v-- && !stays_scalar;) {
    double candidate = can_take_lanes(&p, v) ? nest_cost(&p, v, &candidate_body) : cost;
    if (candidate >= cost) continue;
    how.lane_variable = v;
    cost = candidate;
    body = candidate_body;
  }
  how.cycles = cost / OPS_PER_CYCLE + bytes_touched(&p) / BYTES_PER_CYCLE;

  allowance left = {budget / (int)max64(body, 1), MAX_ACCUMULATORS / (int)max64(s->num_folds, 1)};
  int lane = how.lane_variable;
  if (lane >= 0) how.steps[lane] = (int)min64(p.width, longest_step(&p, lane));
  unroll_transposition(&p, &how, &left);
  unroll_tiny_loops(&p, &how, &left);
  if (s->num_folds) interleave_results(&p, &how, &left);
  if (lane >= 0) widen_lanes(&p, &how, &left);
  split_accumulators(&p, &how, &left);
  /* A scatter visits its updates in the order that they lie in, a row at a time. */
  if (lane >= 0 && !s->num_folds && s->parallel < s->rank) move_lanes_innermost(s, &how);
  how.overlaps = find_overlaps(&p, &how);
  return how;
}

schedule choose_schedule(const stage *s, const int64_t *extents, const target *t) {
  return schedule_within(s, extents, t, BODY_BUDGET);
}

schedule choose_short_schedule(const stage *s, const int64_t *extents, const target *t) {
  return schedule_within(s, extents, t, 0);
}
