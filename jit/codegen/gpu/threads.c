#include "jit/codegen/gpu/threads.h"

#include <assert.h>
#include <stdio.h>

#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"
#include "jit/llvm/versions.h"

void begin_stage(gpu_emitter *g, const stage *s, int threads, int64_t share) {
  emitter *em = &g->em;
  open_level(em);
  em->stage = s;
  em->stage_level = g->floor = top_level(em);
  g->threads = threads;
  g->share = share;
  g->variables = 0;
  g->group_index = bind_index(g, g->group, g->kernel->items / g->kernel->splits);
  g->split_index = bind_index(g, g->split, g->kernel->splits);
}

void end_stage(gpu_emitter *g) {
  close_level(&g->em);
}

expr bind_index(gpu_emitter *g, num x, int64_t extent) {
  emitter *em = &g->em;
  if (LLVMIsAConstantInt(x.value))
    return index_constant(em->exprs, LLVMConstIntGetSExtValue(x.value));
  assert(g->variables < MAX_VARIABLES);
  em->variables[g->variables] = (value){x.value, top_level(em)};
  return index_variable(em->exprs, g->variables++, extent);
}

num index_number(const gpu_emitter *g, int64_t n) {
  return gpu_number(g, index_value(&g->em, n));
}

num own_thread(const gpu_emitter *g) {
  return g->threads > 1 ? g->thread : index_number(g, 0);
}

num quotient_of(num x, int64_t divisor) {
  return divisor == 1 ? x : integer_op(LLVMUDiv, x, divisor);
}

num remainder_of(num x, int64_t divisor) {
  return divisor == 1 ? like(x, 0) : integer_op(LLVMURem, x, divisor);
}

num true_number(const gpu_emitter *g) {
  return gpu_number(g, value_constant(g->em.unit, KILN_BOOL, 1, true));
}

static bool is_true(num x) {
  return LLVMIsAConstantInt(x.value) && LLVMConstIntGetZExtValue(x.value);
}

num both(num a, num b) {
  return is_true(a) ? b : is_true(b) ? a : bit_and(a, b);
}

guarded open_guard(gpu_emitter *g, num condition) {
  guarded b = {.outer_floor = g->floor};
  if (is_true(condition)) {
    open_level(&g->em);
  } else {
    b.branch = open_branch(&g->em, condition.value);
    g->floor = top_level(&g->em);
  }
  return b;
}

void close_guard(gpu_emitter *g, const guarded *b) {
  if (b->branch.taken)
    close_branch(&g->em, &b->branch);
  else
    close_level(&g->em);
  g->floor = b->outer_floor;
}

loop open_range(gpu_emitter *g, num first, num end) {
  num last = sub(end, 1);
  if (last.value != first.value) return open_loop(&g->em, first.value, last.value, 1);
  open_level(&g->em);
  return (loop){.counter = first.value};
}

void close_range(gpu_emitter *g, const loop *l) {
  if (l->header)
    close_loop(&g->em, l);
  else
    close_level(&g->em);
}

/* The trips that all threads make, `unroll` at a time. */
static void sweep_evenly(gpu_emitter *g, sweep how, int64_t rounds, unit_visitor *visit,
                         void *state) {
  expr_pool *p = g->em.exprs;
  expr first = bind_index(g, how.first, how.step);
  loop l = open_range(g, index_number(g, 0), index_number(g, rounds));
  first =
      index_add(p, first, how.step * how.unroll, bind_index(g, gpu_number(g, l.counter), rounds));
  expr *units = NEW_ARRAY(p->arena, expr, how.unroll);
  for (int i = 0; i < how.unroll; i++) units[i] = index_offset(p, first, i * how.step);
  visit(state, units, how.unroll);
  close_range(g, &l);
}

static void sweep_rest(gpu_emitter *g, sweep how, int64_t done, unit_visitor *visit, void *state) {
  emitter *em = &g->em;
  int64_t rest = how.count - done;
  if (rest <= how.step) {
    guarded inside = open_guard(g, rest == how.step ? true_number(g) : lt(how.first, rest));
    visit(state, (expr[]){index_offset(em->exprs, bind_index(g, how.first, rest), done)}, 1);
    close_guard(g, &inside);
    return;
  }
  loop l = open_loop(em, how.first.value, index_value(em, rest - 1), how.step);
  visit(state,
        (expr[]){index_offset(em->exprs, bind_index(g, gpu_number(g, l.counter), rest), done)}, 1);
  close_loop(em, &l);
}

void emit_sweep(gpu_emitter *g, sweep how, unit_visitor *visit, void *state) {
  int64_t trips = how.count / how.step;
  if (trips < 2 * (int64_t)how.unroll && how.unroll > 1) how.unroll = (int)trips;
  int64_t rounds = how.unroll > 1 ? trips / how.unroll : 0, done = rounds * how.unroll * how.step;
  if (rounds) sweep_evenly(g, how, rounds, visit, state);
  if (done < how.count) sweep_rest(g, how, done, visit, state);
}

rewriter point_of(gpu_emitter *g, expr parallel, expr serial) {
  const stage *s = g->em.stage;
  rewriter r = {.pool = g->em.exprs};
  replace_variables(&r, s, variables_from(0, s->parallel), parallel);
  if (serial) replace_variables(&r, s, variables_from(s->parallel, s->rank), serial);
  rewriter_replace(&r, index_variable(r.pool, s->rank, g->kernel->splits), g->split_index);
  return r;
}

LLVMValueRef special_register(gpu_emitter *g, const char *name) {
  LLVMValueRef v = unit_call_intrinsic(g->em.unit, name, NULL, 0, NULL, 0);
  return LLVMBuildZExtOrBitCast(g->em.builder, v, g->em.index_type, "");
}

void emit_barrier(gpu_emitter *g) {
  build_gpu_barrier(g->em.unit->module, g->em.builder);
}

static num shuffle_word(const char *mode, num word, num lane) {
  char name[40];
  snprintf(name, sizeof name, "llvm.nvvm.shfl.sync.%s.i32", mode);
  /* The last operand is the lane past which a source is out of range. */
  LLVMValueRef operands[] = {like(word, -1).value, word.value, resize_unsigned(lane, 32).value,
                             like(word, *mode == 'u' ? 0 : WARP - 1).value};
  return num_of(word.unit, unit_call_intrinsic(word.unit, name, NULL, 0, operands, 4));
}

LLVMValueRef emit_shuffle(gpu_emitter *g, const char *mode, LLVMValueRef v, num lane) {
  num bits = as_bits(gpu_number(g, v));
  int width = width_of(bits);
  num moved = resize_unsigned(shuffle_word(mode, resize_unsigned(bits, 32), lane), width);
  if (width == 64) {
    num high = shuffle_word(mode, resize_unsigned(shift_right(bits, 32), 32), lane);
    moved = bit_or(moved, shift_left(resize_unsigned(high, 64), 32));
  }
  return cast_to(LLVMBitCast, moved, LLVMTypeOf(v)).value;
}

LLVMValueRef new_register(gpu_emitter *g, LLVMValueRef initial) {
  LLVMValueRef slot = stack_slot(&g->em, LLVMTypeOf(initial));
  write_register(g, slot, initial);
  return slot;
}

LLVMValueRef read_register(gpu_emitter *g, LLVMValueRef slot) {
  return LLVMBuildLoad2(g->em.builder, LLVMGetAllocatedType(slot), slot, "");
}

void write_register(gpu_emitter *g, LLVMValueRef slot, LLVMValueRef v) {
  LLVMBuildStore(g->em.builder, v, slot);
}
