/* The product of a CSR matrix and a dense vector or matrix, as JAX writes it for CPUs. Each stored
 * element scales a row of the dense side, which is added to the element's row of the result. */
#include "jit/decompose/rules.h"

static ir_region sum_region(ir_builder *b, kiln_dtype dtype) {
  kiln_type element = {.dtype = dtype};
  ir_value *pair = ir_begin_region(b, (kiln_type[]){element, element}, 2);
  term sum = add(term_of(b, &pair[0]), term_of(b, &pair[1]));
  return ir_end_region(b, &sum.value, 1);
}

/* A list of indices picks along the first of one or two dimensions. */
static ir_indexing by_row(int rank) {
  static const int64_t first = 0, second = 1;
  return (ir_indexing){.window_dims = {&second, rank - 1},
                       .collapsed_dims = {&first, 1},
                       .index_map = {&first, 1},
                       .index_vector_dim = 1};
}

static term take_rows(term x, term rows) {
  kiln_type type = type_of(x);
  ir_op draft = {
      .code = OP_GATHER, IR_OPERANDS(x.value, rows.value), .indexing = by_row(type.rank)};
  int64_t sizes[] = {1, type.dims[type.rank - 1]};
  draft.indexing.slice_sizes = (int_list){sizes, type.rank};
  return term_emit(x.builder, draft);
}

/* Rows outside `type` are skipped. */
static term sum_into_rows(kiln_type type, term rows, term parts) {
  ir_builder *b = rows.builder;
  term zeros = term_splat(b, type, 0);
  ir_region sum = sum_region(b, type.dtype);
  return term_emit(b, (ir_op){.code = OP_SCATTER,
                              IR_OPERANDS(zeros.value, rows.value, parts.value),
                              .num_regions = 1,
                              .regions = &sum,
                              .indexing = by_row(type.rank)});
}

/* An element's row is the last that starts at or before it. Padding falls past the last row. */
static term rows_of_elements(term row_starts, int64_t count) {
  ir_builder *b = row_starts.builder;
  term starts = term_convert(row_starts, KILN_I64);
  term marks = sum_into_rows((kiln_type){KILN_I64, 1, &count}, starts, like(starts, 1));
  term zero = term_splat(b, (kiln_type){.dtype = KILN_I64}, 0);
  ir_region sum = sum_region(b, KILN_I64);
  ir_window all_before = {
      .sizes = IR_LIST(count), .pad_low = IR_LIST(count - 1), .pad_high = IR_LIST(0)};
  term started = term_emit(b, (ir_op){.code = OP_REDUCE_WINDOW,
                                      IR_OPERANDS(marks.value, zero.value),
                                      .num_regions = 1,
                                      .regions = &sum,
                                      .window = all_before});
  return sub(started, 1);
}

/* The verifier knows nothing of this custom call. The builder checks what this leaves. */
static bool has_sparse_product_form(const ir_op *op) {
  if (op->num_operands != 4 || op->num_results != 1) return false;
  for (int i = 0; i < 3; i++)
    if (op->operands[i]->type.rank != 1) return false;
  int rank = op->results->type.rank;
  return (rank == 1 || rank == 2) && op->operands[3]->type.rank == rank &&
         op->operands[1]->type.dims[0] == op->results->type.dims[0] + 1;
}

void decompose_sparse_product(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  if (!has_sparse_product_form(op))
    ir_build_fail(c->builder, KILN_INVALID_PROGRAM,
                  "%s needs elements, row starts, columns, and a dense vector or matrix",
                  op->custom_call.target);
  term elements = in[0], row_starts = in[1], columns = in[2], dense = in[3];
  int64_t count = type_of(elements).dims[0];
  if (!count || !type_elements(type_of(dense))) {
    *out = term_splat(c->builder, op->results->type, 0);
    return;
  }
  term picked = take_rows(dense, columns);
  term parts = mul(picked, term_broadcast(elements, type_of(picked), IR_LIST(0)));
  *out = sum_into_rows(op->results->type, rows_of_elements(row_starts, count), parts);
}
