/* Argsort. One kernel sorts tiles of each row with a bitonic network in shared memory. Another, run
 * once for each doubling, merges them: each key finds its place by a binary search of the other
 * run. A top-k merges only the first k of each run. Ties go by position throughout. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"
#include "jit/codegen/gpu/threads.h"
#include "jit/codegen/maths/flow.h"

enum { LARGEST_TILE = 2048, LEAST_BLOCK_KEYS = 256 };

/* The buffers of both kernels. A sort that is the only pass ends after OUT_POSITIONS. */
enum { IN_KEYS, OUT_POSITIONS, OUT_KEYS, IN_POSITIONS, RUN_LENGTH, OUT_STRIDE };

static int64_t tile_keys(int64_t length) {
  return min64(ceil_pow2(length), LARGEST_TILE);
}

static int64_t block_keys(int64_t length) {
  return max64(tile_keys(length), LEAST_BLOCK_KEYS);
}

static void add_pass(gpu_grouper *g, kernel pass, buffer *const *buffers, int count) {
  for (int i = 0; i < count; i++)
    VEC_PUSH(
        g->arena, &pass.buffers,
        (kernel_buffer){.buffer = buffers[i], .is_written = i == OUT_POSITIONS || i == OUT_KEYS});
  add_gpu_kernel(g, pass);
}

void group_argsort(gpu_grouper *g, buffer *keys, buffer *positions, int64_t length) {
  int64_t rows = keys->elements / length, tile = tile_keys(length);
  kernel pass = {.kind = KERNEL_SORT,
                 .rows = rows,
                 .columns = length,
                 .kept = positions->elements / rows,
                 .size = 100};
  pass.items = ceil_div(rows * round_up(length, tile), block_keys(length));
  pass.workers = (int)min64(block_keys(length) / 2, MAX_THREADS);
  if (length <= tile) {
    add_pass(g, pass, (buffer *[]){keys, positions}, OUT_KEYS);
    return;
  }
  buffer *runs[2], *orders[2];
  for (int i = 0; i < 2; i++) {
    runs[i] = add_temporary(g, keys->dtype, keys->elements);
    orders[i] = add_temporary(g, KILN_I32, keys->elements);
  }
  add_pass(g, pass, (buffer *[]){keys, orders[0], runs[0]}, IN_POSITIONS);
  pass.kind = KERNEL_MERGE;
  pass.workers = USUAL_THREADS;
  for (int64_t run = tile, from = 0; run < length; run *= 2, from = !from) {
    bool is_last = 2 * run >= length;
    pass.items = ceil_div(rows * ceil_div(length, run) * min64(run, pass.kept), pass.workers);
    add_pass(
        g, pass,
        (buffer *[]){runs[from], is_last ? positions : orders[!from], runs[!from], orders[from],
                     literal_buffer(g->buffers, KILN_I32, (scalar)run),
                     literal_buffer(g->buffers, KILN_I32, (scalar)(is_last ? pass.kept : length))},
        OUT_STRIDE + 1);
  }
}

/* An array of keys or positions. */
typedef struct column {
  gpu_emitter *gpu;
  kiln_dtype dtype;
  LLVMValueRef pointer;
} column;

static column parameter(gpu_emitter *g, int number) {
  return (column){g, g->kernel->buffers.items[number].buffer->dtype,
                  LLVMGetParam(g->em.function, (unsigned)number)};
}

static column in_shared_memory(gpu_emitter *g, kiln_dtype dtype, int64_t count) {
  return (column){g, dtype, shared_memory(g, (size_t)count * kiln_dtype_size(dtype))};
}

static num get(column c, num index) {
  emitter *em = &c.gpu->em;
  LLVMValueRef from = element_pointer(em, c.dtype, c.pointer, index.value);
  return gpu_number(c.gpu, LLVMBuildLoad2(em->builder, value_type(em->unit, c.dtype, 1), from, ""));
}

static void put(column c, num index, num x) {
  emitter *em = &c.gpu->em;
  LLVMBuildStore(em->builder, x.value, element_pointer(em, c.dtype, c.pointer, index.value));
}

/* One of the keys of a block. */
typedef struct slot {
  loop each;
  num index, row, in_tile, position, exists;
} slot;

static slot open_slots(gpu_emitter *g) {
  const kernel *k = g->kernel;
  int64_t tile = tile_keys(k->columns), tiles = ceil_div(k->columns, tile),
          keys = block_keys(k->columns);
  slot s = {.each = open_loop(&g->em, g->thread.value, index_value(&g->em, keys - 1), k->workers)};
  s.index = gpu_number(g, s.each.counter);
  int64_t per_block = keys / tile;
  num number = add(mul(g->group, per_block), quotient_of(s.index, tile));
  s.row = quotient_of(number, tiles);
  s.in_tile = remainder_of(s.index, tile);
  s.position = add(mul(remainder_of(number, tiles), tile), s.in_tile);
  s.exists = both(lt(s.row, k->rows), lt(s.position, k->columns));
  return s;
}

/* Padding has the greatest key, and a position past the row's end, so it sorts last. */
static void load_tiles(gpu_emitter *g, column keys, column positions) {
  slot s = open_slots(g);
  num from = choose(s.exists, add(mul(s.row, g->kernel->columns), s.position), 0);
  put(keys, s.index, choose(s.exists, get(parameter(g, IN_KEYS), from), -1));
  put(positions, s.index, resize_unsigned(s.position, 32));
  close_loop(&g->em, &s.each);
}

static void store_tiles(gpu_emitter *g, column keys, column positions) {
  const kernel *k = g->kernel;
  bool is_last = k->buffers.count == OUT_KEYS;
  slot s = open_slots(g);
  guarded is_kept = open_guard(g, both(s.exists, lt(s.in_tile, k->kept)));
  num to = add(mul(s.row, is_last ? k->kept : k->columns), s.position);
  put(parameter(g, OUT_POSITIONS), to, get(positions, s.index));
  if (!is_last) put(parameter(g, OUT_KEYS), to, get(keys, s.index));
  close_guard(g, &is_kept);
  close_loop(&g->em, &s.each);
}

/* Orders each element whose bit `gap` is clear with the one whose number differs by `mask`. */
static void exchange_pairs(gpu_emitter *g, column keys, column positions, num gap, num mask) {
  for (int64_t first = 0; first < block_keys(g->kernel->columns) / 2; first += g->kernel->workers) {
    num pair = add(g->thread, first);
    num low = add(pair, bit_and(pair, negative(gap))), high = bit_xor(low, mask);
    num left = get(keys, low), right = get(keys, high);
    num from_left = get(positions, low), from_right = get(positions, high);
    num swaps =
        choose(eq(left, right), lt_unsigned(from_right, from_left), lt_unsigned(right, left));
    put(keys, low, choose(swaps, right, left));
    put(keys, high, choose(swaps, left, right));
    put(positions, low, choose(swaps, from_right, from_left));
    put(positions, high, choose(swaps, from_left, from_right));
  }
  emit_barrier(g);
}

void emit_tile_sort(gpu_emitter *g) {
  int64_t count = block_keys(g->kernel->columns);
  column keys = in_shared_memory(g, parameter(g, IN_KEYS).dtype, count);
  column positions = in_shared_memory(g, KILN_I32, count);
  load_tiles(g, keys, positions);
  emit_barrier(g);
  if (g->kernel->columns > 1) {
    /* Runs of `half` merge by a first round that mirrors them, and then by ever smaller gaps. */
    repeat rounds = repeat_begin(g->em.unit);
    num half = repeat_variable(&rounds, index_number(g, 1));
    num gap = repeat_variable(&rounds, index_number(g, 1));
    exchange_pairs(g, keys, positions, gap, choose(eq(gap, half), sub(add(half, half), 1), gap));
    num is_merged = eq(gap, 1);
    num next_half = repeat_update(half, choose(is_merged, add(half, half), half));
    repeat_update(gap, choose(is_merged, next_half, shift_right(gap, 1)));
    repeat_while(&rounds, lt(next_half, tile_keys(g->kernel->columns)));
  }
  store_tiles(g, keys, positions);
}

/* How many of the `count` keys from `first` on come before `key`, or also equal it with `ties`. */
static num count_before(gpu_emitter *g, column keys, num first, num count, num key, num ties) {
  LLVMValueRef low = new_register(g, index_value(&g->em, 0)), high = new_register(g, count.value);
  branch search = open_branch(&g->em, gt(count, 0).value);
  num from = gpu_number(g, read_register(g, low)), to = gpu_number(g, read_register(g, high));
  num middle = shift_right(add(from, to), 1), other = get(keys, add(first, middle));
  num is_before = choose(eq(other, key), ties, lt_unsigned(other, key));
  from = choose(is_before, add(middle, 1), from);
  to = choose(is_before, to, middle);
  write_register(g, low, from.value);
  write_register(g, high, to.value);
  close_repeating_branch(&g->em, &search, lt(from, to).value);
  return gpu_number(g, read_register(g, low));
}

static num get_setting(gpu_emitter *g, int number) {
  return resize_signed(get(parameter(g, number), index_number(g, 0)), width_of(g->thread));
}

/* Run i of a row begins at i * run, however little of it is kept. */
void emit_merge(gpu_emitter *g) {
  const kernel *k = g->kernel;
  num run = get_setting(g, RUN_LENGTH), width = at_most(run, k->kept);
  num runs = integer_op(LLVMUDiv, add(run, k->columns - 1), run);
  num item = add(mul(g->group, k->workers), g->thread),
      among_all = integer_op(LLVMUDiv, item, width);
  num in_run = sub(item, mul(among_all, width)), row = integer_op(LLVMUDiv, among_all, runs);
  num number = sub(among_all, mul(row, runs)), position = add(mul(number, run), in_run);
  guarded exists = open_guard(g, both(lt(row, k->rows), lt(position, k->columns)));
  column keys = parameter(g, IN_KEYS);
  num base = mul(row, k->columns), other = mul(bit_xor(number, 1), run),
      key = get(keys, add(base, position));
  num others = at_most(sub(k->columns, other), width), is_later = ne(bit_and(number, 1), 0);
  num place = add(in_run, count_before(g, keys, add(base, other), others, key, is_later));
  guarded is_kept = open_guard(g, lt(place, k->kept));
  num to = add(add(mul(row, get_setting(g, OUT_STRIDE)), mul(bit_and(number, -2), run)), place);
  put(parameter(g, OUT_KEYS), to, key);
  put(parameter(g, OUT_POSITIONS), to, get(parameter(g, IN_POSITIONS), add(base, position)));
  close_guard(g, &is_kept);
  close_guard(g, &exists);
}
