/* c[m, n] = sum over k of a[m, k] * b[k, n], where a and b are any expressions: a convolution's
 * windows are just a's index.
 *
 * An item packs all of k for its columns of b into panels two registers wide, which stay in the
 * second-level cache. It then goes down its rows a slab at a time. For each few rows of the slab
 * and each panel, a block of c is summed in registers; then the epilogue runs over the slab. Each
 * of these is an ordinary stage with a fixed schedule. k is never cut, so a result does not depend
 * on the tiling. */
#include "jit/codegen/cpu/matmul.h"

#include "base/numbers.h"
#include "jit/codegen/cpu/nest.h"
#include "jit/codegen/grouping.h"

enum {
  MIN_ROWS = 4,
  MIN_COLUMNS = 6,
  PACKED_BYTES = 256 << 10,
  MAX_COLUMNS = 256,
  BLOCKS_PER_SLAB = 8,
  WANTED_ITEMS = 8,
};

static bool is_row_variable(const stage *s, int variable) {
  return !depends_on(factors_of(s).b, variable);
}

static int64_t count_rows(const stage *s) {
  int64_t rows = 1;
  for (int v = 0; v < s->parallel - 1; v++)
    if (is_row_variable(s, v)) rows *= s->extents[v];
  return rows;
}

static bool is_contiguous(expr e, int variable) {
  int64_t stride;
  return e->kind == EXPR_LOAD && index_stride(e->args[0], variable, &stride) && stride == 1;
}

bool is_matmul(expr_pool *p, stage *s) {
  if (!stage_is_contraction(s) || kiln_dtype_size(s->outputs[0].buffer->dtype) < 4) return false;
  s = stage_collapse(p, s, 0);
  int n = s->parallel - 1;
  if (n < 1 || s->rank == s->parallel || depends_on(factors_of(s).a, n)) return false;
  /* Packing that has to transpose takes more rows to pay off. */
  int64_t rows = is_contiguous(factors_of(s).b, n) ? MIN_ROWS : 4 * MIN_ROWS;
  return !is_row_variable(s, n) && count_rows(s) >= rows && s->extents[n] >= MIN_COLUMNS;
}

/* Reorders the variables of the product, or of its epilogue, to (batch..., m, n, k...). */
static stage *with_rows_as_one_variable(expr_pool *p, const stage *product, const stage *s) {
  stage shaped = *s;
  rewriter r = {.pool = p};
  int n = product->parallel - 1, count = 0, num_rows = 0;
  expr rows[MAX_VARIABLES], images[MAX_VARIABLES];
  int64_t row_extents[MAX_VARIABLES];
  for (int v = 0; v < s->rank; v++) {
    if (v < n && is_row_variable(product, v)) {
      rows[num_rows] = stage_variable(p, s, v);
      row_extents[num_rows++] = s->extents[v];
      continue;
    }
    if (v == n) {
      shaped.extents[count] = count_rows(product);
      index_unflatten(p, stage_variable(p, &shaped, count++), row_extents, num_rows, images);
      for (int i = 0; i < num_rows; i++) rewriter_replace(&r, rows[i], images[i]);
      shaped.parallel = count + 1;
    }
    shaped.extents[count] = s->extents[v];
    rewriter_replace(&r, stage_variable(p, s, v), stage_variable(p, &shaped, count++));
  }
  shaped.rank = count;
  return stage_rewrite(&r, &shaped);
}

/* The block of c that is summed in registers. */
typedef struct register_block {
  int rows, columns;
} register_block;

static register_block register_block_for(const target *t, const stage *s) {
  int lanes = t->vector_bytes / (int)kiln_dtype_size(s->outputs[0].buffer->dtype);
  int rows = t->vector_registers > 16 ? 8 : t->has_fma ? 6 : 4;
  return (register_block){rows, s->extents[s->parallel - 1] > lanes ? 2 * lanes : lanes};
}

static const stage *product_of(const kernel *k) {
  return k->tasks.items[0]->stage;
}

static int64_t slab_rows(const target *t, const kernel *k) {
  return (int64_t)register_block_for(t, product_of(k)).rows * BLOCKS_PER_SLAB;
}

/* The bytes of one row of a, or of one column of b. */
static int64_t line_bytes(const stage *s) {
  return stage_points(s, s->parallel, s->rank) *
         (int64_t)kiln_dtype_size(s->outputs[0].buffer->dtype);
}

/* The size of near-equal parts, each a multiple of `unit`. */
static int64_t part_size(int64_t extent, int64_t parts, int64_t unit) {
  return round_up(ceil_div(extent, parts), unit);
}

static void choose_tile(const target *t, kernel *k) {
  const stage *s = product_of(k);
  int64_t batch = stage_points(s, 0, k->depth), m = s->extents[k->depth],
          n = s->extents[k->depth + 1];
  int64_t panel = register_block_for(t, s).columns, slab = slab_rows(t, k);
  int64_t widest = max64(panel, min64(MAX_COLUMNS, PACKED_BYTES / line_bytes(s)) / panel * panel);
  /* Each cut across the rows packs b again, so those parts stay tall. */
  int64_t wanted = ceil_div(WANTED_ITEMS, batch);
  int64_t column_parts = ceil_div(n, widest);
  int64_t row_parts = max64(1, min64(ceil_div(wanted, column_parts), m / (4 * slab)));
  column_parts = max64(column_parts, min64(ceil_div(wanted, row_parts), n / (2 * panel)));
  if (batch * column_parts * row_parts == 1) row_parts = min64(2, ceil_div(m, slab));
  k->columns = part_size(n, ceil_pow2(column_parts), panel);
  k->rows = part_size(m, row_parts, slab);
  k->items = batch * ceil_div(m, k->rows) * ceil_div(n, k->columns);
}

void shape_matmul(expr_pool *p, const target *t, kernel *k) {
  stage **product = &k->tasks.items[0]->stage;
  stage **epilogue = k->tasks.count > 1 ? &k->tasks.items[1]->stage : NULL;
  for (int v = (*product)->rank - 2; v >= 0; v--) {
    bool with_epilogue = epilogue && v < (*product)->parallel;
    stage *joined = stage_join_variables(p, *product, v);
    stage *also = joined && with_epilogue ? stage_join_variables(p, *epilogue, v) : NULL;
    if (also) *epilogue = also;
    if (joined && (also || !with_epilogue)) *product = joined;
  }
  if (epilogue) *epilogue = with_rows_as_one_variable(p, *product, *epilogue);
  *product = with_rows_as_one_variable(p, *product, *product);
  k->depth = (*product)->parallel - 2;
  choose_tile(t, k);
}

/* Rows that are not read in place would cost a cache line, or their arithmetic, for each panel. */
static bool packs_rows(const stage *s) {
  expr a = factors_of(s).a;
  if (a->kind != EXPR_LOAD || load_guard(a)) return true;
  for (int v = s->parallel; v < s->rank; v++)
    if (is_contiguous(a, v)) return false;
  return true;
}

size_t matmul_packing_bytes(const target *t, const kernel *k) {
  const stage *s = product_of(k);
  return (size_t)(line_bytes(s) * (k->columns + (packs_rows(s) ? slab_rows(t, k) : 0)));
}

int64_t matmul_private_elements(const target *t, const kernel *k) {
  return slab_rows(t, k) * k->columns;
}

/* Emitting one item. */
typedef struct tiling {
  emitter *em;
  const kernel *kernel;
  const stage *product;
  int m, n;
  tile tile;
  expr k; /* all the summed variables as one index */
} tiling;

/* Storage that holds part of something. `origin` is the index of the first element that it has. */
static buffer *partial_buffer(const tiling *t, LLVMValueRef storage, LLVMValueRef origin) {
  emitter *em = t->em;
  buffer *b = NEW(em->exprs->arena, buffer);
  *b = (buffer){.dtype = t->product->outputs[0].buffer->dtype, .elements = INT64_MAX};
  bind_buffer(em, b, element_pointer(em, b->dtype, storage, LLVMBuildNeg(em->builder, origin, "")));
  return b;
}

static LLVMValueRef scaled_start(const tiling *t, int variable, int64_t scale) {
  return LLVMBuildMul(t->em->builder, tile_start(t->em, &t->tile, variable),
                      index_value(t->em, scale), "");
}

/* Stores the factor `source` as `packed`, `lanes` values of `across` at a time. The factor does not
 * depend on the variable `other`. */
static void pack(const tiling *t, expr source, expr packed, int across, int other, int lanes) {
  stage copy = *t->product;
  copy.parallel = copy.rank;
  copy.num_folds = 0;
  copy.outputs = &(output){.buffer = packed->buffer, .index = packed->args[0], .value = source};
  tile part = t->tile;
  cut_tile(&part, other, index_value(t->em, 0), 1);
  schedule how = plain_schedule(&copy);
  how.lane_variable = across;
  how.steps[across] = lanes;
  if (is_contiguous(source, copy.rank - 1)) {
    how.transposed_variable = copy.rank - 1;
    how.steps[copy.rank - 1] = TRANSPOSED_LOADS;
  } else {
    move_lanes_innermost(&copy, &how);
  }
  emit_nest(t->em, stage_finish(t->em->exprs->arena, &copy), &part, &how);
}

static expr pack_columns(const tiling *t, LLVMValueRef storage, int panel) {
  expr_pool *p = t->em->exprs;
  int64_t depth = t->k->max + 1;
  expr n = stage_variable(p, t->product, t->n);
  /* This is [n / panel][k][n % panel], in a form whose lanes are plainly contiguous. */
  expr index = index_sum(p, 0, 3, (expr[]){index_divide(p, n, panel), t->k, n},
                         (int64_t[]){(depth - 1) * panel, panel, 1});
  expr packed = expr_load(p, partial_buffer(t, storage, scaled_start(t, t->n, depth)), index, NULL);
  pack(t, factors_of(t->product).b, packed, t->n, t->m, panel);
  return packed;
}

static expr pack_rows(const tiling *t, LLVMValueRef storage, int64_t slab) {
  expr_pool *p = t->em->exprs;
  expr index = index_add(p, stage_variable(p, t->product, t->m), slab, t->k);
  expr packed = expr_load(p, partial_buffer(t, storage, scaled_start(t, t->m, 1)), index, NULL);
  pack(t, factors_of(t->product).a, packed, t->m, t->n, 2 * BLOCKS_PER_SLAB);
  return packed;
}

/* Where the slab's results go: the product's buffer, or scratch if only the epilogue reads them. */
static expr result_element(const tiling *t) {
  emitter *em = t->em;
  expr_pool *p = em->exprs;
  const output *c = &t->product->outputs[0];
  const kernel *k = t->kernel;
  if (is_passed_in(&k->buffers.items[kernel_buffer_position(k, c->buffer)]))
    return expr_load(p, c->buffer, c->index, NULL);
  LLVMValueRef origin =
      LLVMBuildAdd(em->builder, scaled_start(t, t->m, k->columns), scaled_start(t, t->n, 1), "");
  expr index = index_add(p, stage_variable(p, t->product, t->n), k->columns,
                         stage_variable(p, t->product, t->m));
  return expr_load(p, partial_buffer(t, buffer_pointer(em, c->buffer), origin), index, NULL);
}

static void emit_slab(const tiling *t, expr a, expr b) {
  expr_pool *p = t->em->exprs;
  const output *original = &t->product->outputs[0];
  expr c = result_element(t);
  output sum = *original;
  sum.buffer = c->buffer;
  sum.index = c->args[0];
  sum.value = expr_binary(p, OP_MULTIPLY, b, a);
  stage blocks = *t->product;
  blocks.outputs = &sum;
  register_block registers = register_block_for(t->em->unit->target, t->product);
  schedule how = plain_schedule(&blocks);
  how.lane_variable = t->n;
  how.steps[t->m] = registers.rows;
  how.steps[t->n] = registers.columns;
  emit_nest(t->em, &blocks, &t->tile, &how);
  if (t->kernel->tasks.count == 1) return;
  rewriter r = {.pool = p};
  rewriter_replace(&r, expr_load(p, original->buffer, original->index, NULL), c);
  emit_stage(t->em, stage_rewrite(&r, t->kernel->tasks.items[1]->stage), &t->tile);
}

void emit_matmul_item(emitter *em, const kernel *k, LLVMValueRef item, LLVMValueRef scratch) {
  const stage *s = product_of(k);
  const target *machine = em->unit->target;
  tiling t = {em, k, s, k->depth, k->depth + 1, whole_stage(s), NULL};
  expr summed[MAX_VARIABLES];
  for (int v = s->parallel; v < s->rank; v++) summed[v] = stage_variable(em->exprs, s, v);
  t.k = index_flatten(em->exprs, summed + s->parallel, s->extents + s->parallel,
                      s->rank - s->parallel);
  int64_t sizes[MAX_VARIABLES], slab = slab_rows(machine, k);
  for (int v = 0; v < s->parallel; v++) sizes[v] = v == t.m ? k->rows : v == t.n ? k->columns : 1;
  cut_tile_for_item(em, &t.tile, item, sizes, s->parallel);
  expr b = pack_columns(&t, scratch, register_block_for(machine, s).columns);

  LLVMValueRef end = tile_end(em, &t.tile, s, t.m);
  loop slabs = open_loop(em, tile_start(em, &t.tile, t.m),
                         LLVMBuildSub(em->builder, end, index_value(em, 1), ""), slab);
  cut_tile(&t.tile, t.m, slabs.counter, slab);
  expr a = factors_of(s).a;
  if (packs_rows(s)) {
    LLVMValueRef past_columns = index_value(em, line_bytes(s) * k->columns);
    a = pack_rows(&t, element_pointer(em, KILN_U8, scratch, past_columns), slab);
  }
  emit_slab(&t, a, b);
  close_loop(em, &slabs);
}
