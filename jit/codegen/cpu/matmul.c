/* c[m, n] = sum over k of a[m, k] * b[k, n], where a and b are any expressions: a convolution's
 * windows are just a's index.
 *
 * An item goes through k a layer at a time. It packs the layer's part of b into panels a few
 * registers wide, which stay in the second-level cache, and then goes down its rows a slab at a
 * time. For each few rows of the slab and each panel, a block of c is summed in registers. After
 * the last layer the epilogue runs over the slab. Each of these is an ordinary stage with a fixed
 * schedule. A layer carries on with the sums of the one before, so a result does not depend on the
 * blocking. */
#include "jit/codegen/cpu/matmul.h"

#include "base/numbers.h"
#include "jit/codegen/cpu/blocking.h"
#include "jit/codegen/cpu/nest.h"
#include "jit/codegen/grouping.h"

enum {
  MIN_ROWS = 4,
  MIN_COLUMNS = 6,
  LONG_ROW = 512,
  LARGE_MATRIX = 1 << 18,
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

bool is_matmul(expr_pool *p, stage *s) {
  if (!stage_is_contraction(s) || kiln_dtype_size(s->outputs[0].buffer->dtype) < 4) return false;
  s = stage_collapse(p, s, 0);
  int n = s->parallel - 1;
  if (n < 0 || s->rank == s->parallel || depends_on(factors_of(s).a, n)) return false;
  if (is_row_variable(s, n) || s->extents[n] < MIN_COLUMNS) return false;
  /* Packing that has to transpose takes more rows to pay off. */
  if (!is_contiguous(factors_of(s).b, n)) return count_rows(s) >= 2 * MIN_ROWS;
  return count_rows(s) >= MIN_ROWS ||
         (s->extents[n] >= LONG_ROW && stage_points(s, n, s->rank) >= LARGE_MATRIX);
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

static const stage *product_of(const kernel *k) {
  return k->tasks.items[0]->stage;
}

static blocking blocking_of(const target *t, const kernel *k) {
  return choose_blocking(t, product_of(k), k->is_alone);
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
  blocking b = blocking_of(t, k);
  const int64_t *extents = (*product)->extents + k->depth;
  k->rows = b.rows;
  k->columns = b.columns;
  k->items = stage_points(*product, 0, k->depth) * ceil_div(extents[0], b.rows) *
             ceil_div(extents[1], b.columns);
}

static int64_t packed_bytes(const stage *s, const blocking *b, int64_t lines) {
  return round_up(lines * b->depth * (int64_t)kiln_dtype_size(s->outputs[0].buffer->dtype),
                  PLAN_ALIGNMENT);
}

size_t matmul_packing_bytes(const target *t, const kernel *k) {
  const stage *s = product_of(k);
  blocking b = blocking_of(t, k);
  return (size_t)(packed_bytes(s, &b, b.packs_b * b.columns) +
                  packed_bytes(s, &b, b.packs_a * b.slab));
}

int64_t matmul_private_elements(const target *t, const kernel *k) {
  blocking b = blocking_of(t, k);
  return (has_layers(product_of(k), &b) ? b.rows : b.slab) * b.columns;
}

/* Emitting one item. */
typedef struct tiling {
  emitter *em;
  const kernel *kernel;
  const stage *product;
  blocking blocking;
  int m, n, k; /* the last is the first of the summed variables */
  tile tile;
  LLVMValueRef first_row; /* of the item */
  expr term;              /* all the summed variables as one index */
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

/* The index of the tile's first element, where a step along `variable` and one to the next term
 * have these strides. */
static LLVMValueRef packed_origin(const tiling *t, int variable, int64_t stride,
                                  int64_t term_stride) {
  int64_t terms = t->blocking.depth / t->blocking.layer;
  return LLVMBuildAdd(t->em->builder, scaled_start(t, variable, stride),
                      scaled_start(t, t->k, terms * term_stride), "");
}

/* A stage that stores `source` as the load `to`, over the first `rank` variables of the product. */
static stage *filling(const tiling *t, int rank, expr to, expr source) {
  stage s = *t->product;
  s.parallel = s.rank = rank;
  s.num_folds = 0;
  s.outputs = &(output){.buffer = to->buffer, .index = to->args[0], .value = source};
  return stage_finish(t->em->exprs->arena, &s);
}

/* All of the tile that a factor depends on, if it runs along `across`. */
static tile tile_of_factor(const tiling *t, int across) {
  tile part = t->tile;
  cut_tile(&part, across == t->m ? t->n : t->m, index_value(t->em, 0), 1);
  return part;
}

/* Stores the factor as [across / width][term][across % width], and returns its load from there. */
static expr pack_in_panels(const tiling *t, expr factor, LLVMValueRef storage, int across,
                           int width) {
  expr_pool *p = t->em->exprs;
  int64_t depth = t->blocking.depth;
  expr line = stage_variable(p, t->product, across);
  /* In this form, the lanes are plainly contiguous. */
  expr index = index_sum(p, 0, 3, (expr[]){index_divide(p, line, width), t->term, line},
                         (int64_t[]){(depth - 1) * width, width, 1});
  expr packed =
      expr_load(p, partial_buffer(t, storage, packed_origin(t, across, depth, width)), index, NULL);
  const stage *copy = filling(t, t->product->rank, packed, factor);
  schedule how = plain_schedule(copy);
  how.lane_variable = across;
  how.steps[across] = width;
  if (is_contiguous(factor, copy->rank - 1)) {
    how.transposed_variable = copy->rank - 1;
    how.steps[copy->rank - 1] = TRANSPOSED_LOADS;
  } else {
    move_lanes_innermost(copy, &how);
  }
  tile part = tile_of_factor(t, across);
  emit_nest(t->em, copy, &part, &how);
  return packed;
}

/* The same as [m][term], which suits whatever does not lie along m. */
static expr pack_in_rows(const tiling *t, expr factor, LLVMValueRef storage) {
  expr_pool *p = t->em->exprs;
  int64_t depth = t->blocking.depth;
  expr index = index_add(p, t->term, depth, stage_variable(p, t->product, t->m));
  expr packed =
      expr_load(p, partial_buffer(t, storage, packed_origin(t, t->m, depth, 1)), index, NULL);
  tile part = tile_of_factor(t, t->m);
  emit_stage(t->em, filling(t, t->product->rank, packed, factor), &part);
  return packed;
}

/* Where the tile's results go: the product's buffer, or scratch if only the epilogue reads them. */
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

/* Opens a branch that is taken in the layer which has value `place` of the first summed variable.
 */
static branch open_layer_with(const tiling *t, int64_t place) {
  LLVMValueRef start = index_value(t->em, place - place % t->blocking.layer);
  return open_branch(t->em, LLVMBuildICmp(t->em->builder, LLVMIntEQ,
                                          tile_start(t->em, &t->tile, t->k), start, ""));
}

/* Narrows the tile to each part of `size` along a variable in turn. */
static loop open_parts(tiling *t, int variable, int64_t size) {
  emitter *em = t->em;
  LLVMValueRef first = tile_start(em, &t->tile, variable),
               end = tile_end(em, &t->tile, t->product, variable);
  loop parts = open_loop(em, first, LLVMBuildSub(em->builder, end, index_value(em, 1), ""), size);
  cut_tile(&t->tile, variable, parts.counter, size);
  return parts;
}

static void start_sums(const tiling *t, expr c) {
  branch first = open_layer_with(t, 0);
  const stage *fill = filling(t, t->product->parallel, c, t->product->outputs[0].init);
  schedule how = plain_schedule(fill);
  how.lane_variable = t->n;
  how.steps[t->n] = t->blocking.register_columns;
  emit_nest(t->em, fill, &t->tile, &how);
  close_branch(t->em, &first);
}

/* One block's share of what will be packed next: the next layer, or else the next item's first. */
static void prefetch_b(const tiling *t) {
  emitter *em = t->em;
  LLVMBuilderRef b = em->builder;
  const blocking *how = &t->blocking;
  LLVMValueRef at[MAX_VARIABLES];
  for (int v = 0; v <= t->k; v++) at[v] = tile_start(em, &t->tile, v);
  LLVMValueRef layer = LLVMBuildAdd(b, at[t->k], index_value(em, how->layer), "");
  LLVMValueRef goes_on =
      LLVMBuildICmp(b, LLVMIntSLT, layer, index_value(em, t->product->extents[t->k]), "");
  LLVMValueRef number = LLVMBuildUDiv(b, LLVMBuildSub(b, at[t->m], t->first_row, ""),
                                      index_value(em, how->register_rows), "");
  at[t->k] = LLVMBuildAdd(b, LLVMBuildSelect(b, goes_on, layer, index_value(em, 0), ""),
                          LLVMBuildMul(b, number, index_value(em, how->prefetches), ""), "");
  at[t->n] = LLVMBuildSelect(b, goes_on, at[t->n],
                             LLVMBuildAdd(b, at[t->n], index_value(em, how->columns), ""), "");
  loop terms = open_loop(em, at[t->k],
                         LLVMBuildAdd(b, at[t->k], index_value(em, how->prefetches - 1), ""), 1);
  at[t->k] = terms.counter;
  emit_prefetch(em, t->product, at, factors_of(t->product).b, how->register_columns);
  close_loop(em, &terms);
}

static void sum_blocks(const tiling *t, expr a, expr b, expr c) {
  output sum = t->product->outputs[0];
  sum.buffer = c->buffer;
  sum.index = c->args[0];
  sum.value = expr_binary(t->em->exprs, OP_MULTIPLY, b, a);
  if (has_layers(t->product, &t->blocking)) {
    start_sums(t, c);
    sum.init = c;
  }
  stage blocks = *t->product;
  blocks.outputs = &sum;
  schedule how = plain_schedule(&blocks);
  how.lane_variable = t->n;
  how.steps[t->m] = t->blocking.register_rows;
  how.steps[t->n] = t->blocking.register_columns;
  if (!t->blocking.prefetches) {
    emit_nest(t->em, &blocks, &t->tile, &how);
    return;
  }
  tiling one = *t;
  loop rows = open_parts(&one, t->m, how.steps[t->m]),
       columns = open_parts(&one, t->n, how.steps[t->n]);
  prefetch_b(&one);
  emit_nest(t->em, &blocks, &one.tile, &how);
  close_loop(t->em, &columns);
  close_loop(t->em, &rows);
}

static void emit_epilogue(const tiling *t, expr c) {
  const output *original = &t->product->outputs[0];
  rewriter r = {.pool = t->em->exprs};
  rewriter_replace(&r, expr_load(r.pool, original->buffer, original->index, NULL), c);
  branch last = open_layer_with(t, t->product->extents[t->k] - 1);
  emit_stage(t->em, stage_rewrite(&r, t->kernel->tasks.items[1]->stage), &t->tile);
  close_branch(t->em, &last);
}

/* `c` is NULL if the results need not outlast their slab. */
static void emit_layer(tiling *t, LLVMValueRef scratch, expr c) {
  const blocking *how = &t->blocking;
  factor_pair f = factors_of(t->product);
  if (how->packs_b) {
    f.b = pack_in_panels(t, f.b, scratch, t->n, how->register_columns);
    scratch = element_pointer(t->em, KILN_U8, scratch,
                              index_value(t->em, packed_bytes(t->product, how, how->columns)));
  }
  loop slabs = open_parts(t, t->m, how->slab);
  if (how->packs_a)
    f.a = is_contiguous(f.a, t->m) ? pack_in_panels(t, f.a, scratch, t->m, how->register_rows)
                                   : pack_in_rows(t, f.a, scratch);
  if (!c) c = result_element(t);
  sum_blocks(t, f.a, f.b, c);
  if (t->kernel->tasks.count > 1) emit_epilogue(t, c);
  close_loop(t->em, &slabs);
}

void emit_matmul_item(emitter *em, const kernel *k, LLVMValueRef item, LLVMValueRef scratch) {
  const stage *s = product_of(k);
  tiling t = {.em = em,
              .kernel = k,
              .product = s,
              .blocking = blocking_of(em->unit->target, k),
              .m = k->depth,
              .n = k->depth + 1,
              .k = s->parallel,
              .tile = whole_stage(s)};
  expr summed[MAX_VARIABLES];
  for (int v = t.k; v < s->rank; v++) summed[v] = stage_variable(em->exprs, s, v);
  t.term = index_flatten(em->exprs, summed + t.k, s->extents + t.k, s->rank - t.k);
  int64_t sizes[MAX_VARIABLES];
  for (int v = 0; v < s->parallel; v++) sizes[v] = v == t.m ? k->rows : v == t.n ? k->columns : 1;
  cut_tile_for_item(em, &t.tile, item, sizes, s->parallel);
  t.first_row = tile_start(em, &t.tile, t.m);
  if (!has_layers(s, &t.blocking)) {
    emit_layer(&t, scratch, NULL);
    return;
  }
  expr c = result_element(&t);
  loop layers = open_parts(&t, t.k, t.blocking.layer);
  emit_layer(&t, scratch, c);
  close_loop(em, &layers);
}
