/* A ragged product is one dense product, whose left side has a new first dimension for the groups
 * and is zero outside each one. It costs as much as a dense product for every group. */
#include "jit/decompose/rules.h"

typedef struct dim_list {
  int64_t items[KILN_MAX_RANK + 1];
  int count;
} dim_list;

static int_list listed(const dim_list *dims) {
  return (int_list){dims->items, dims->count};
}

static int position_in(int_list list, int64_t dim) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == dim) return i;
  return -1;
}

/* Appends the first `count` dimensions, as they are numbered after the groups'. */
static void append_shifted(dim_list *to, int_list dims, int count) {
  for (int i = 0; i < count; i++) to->items[to->count++] = dims.items[i] + 1;
}

/* Where the dimensions of the group sizes lie: the sizes may differ for each batch, and along the
 * dimensions of the ragged one's kind that come before it. */
static dim_list places_of_sizes(const ir_dot *dot, int rank) {
  dim_list places = {0};
  int64_t ragged = dot->lhs_ragged.items[0];
  int contracted = position_in(dot->lhs_contracting, ragged);
  if (rank > 1) {
    append_shifted(&places, dot->lhs_batch, dot->lhs_batch.count);
    append_shifted(&places, dot->lhs_contracting, contracted);
    for (int64_t d = 0; d < ragged && contracted < 0; d++)
      if (position_in(dot->lhs_batch, d) < 0 && position_in(dot->lhs_contracting, d) < 0)
        places.items[places.count++] = d + 1;
  }
  places.items[places.count++] = 0;
  return places;
}

static term iota_along(ir_builder *b, kiln_type shape, int64_t dim) {
  shape.dtype = KILN_I64;
  return term_of(b, ir_emit_as(b, shape, (ir_op){.code = OP_IOTA, .dim = dim}));
}

static term product_of(term lhs, term rhs, kiln_dtype dtype, ir_dot dot) {
  ir_op draft = {.code = OP_DOT_GENERAL, IR_OPERANDS(lhs.value, rhs.value), .dot = dot};
  return term_of(lhs.builder, ir_emit_as(lhs.builder, IR_ANY_SHAPE(dtype), draft));
}

/* The sum of the sizes before each, as a product with a triangle of ones. */
static term starts_of(term sizes) {
  ir_builder *b = sizes.builder;
  int64_t last = type_of(sizes).rank - 1, groups = type_of(sizes).dims[last];
  kiln_type square_shape = {.rank = 2, .dims = (int64_t[]){groups, groups}};
  term triangle = lt(iota_along(b, square_shape, 0), iota_along(b, square_shape, 1));
  return product_of(sizes, term_convert(triangle, KILN_I64), KILN_I64,
                    (ir_dot){.lhs_contracting = IR_LIST(last), .rhs_contracting = IR_LIST(0)});
}

static term split_into_groups(term lhs, term sizes, const ir_dot *dot) {
  ir_builder *b = lhs.builder;
  kiln_type dense = type_of(lhs);
  dim_list dims = {{type_of(sizes).dims[type_of(sizes).rank - 1]}, 1};
  for (int d = 0; d < dense.rank; d++) dims.items[dims.count++] = dense.dims[d];
  kiln_type shape = {.rank = dims.count, .dims = dims.items};
  dim_list places = places_of_sizes(dot, type_of(sizes).rank);
  term offset = sub(iota_along(b, shape, dot->lhs_ragged.items[0] + 1),
                    term_broadcast(starts_of(sizes), shape, listed(&places)));
  term inside = both(ge(offset, 0), lt(offset, term_broadcast(sizes, shape, listed(&places))));
  return choose(inside, term_broadcast(lhs, shape, dims_except(b, shape.rank, 0)), 0);
}

static term moved_to_front(term x, int64_t dim) {
  dim_list order = {{dim}, 1};
  for (int64_t d = 0; d < type_of(x).rank; d++)
    if (d != dim) order.items[order.count++] = d;
  return term_emit(x.builder,
                   (ir_op){.code = OP_TRANSPOSE, IR_OPERANDS(x.value), .dims = listed(&order)});
}

void decompose_ragged_dot(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  (void)c;
  const ir_dot *dot = &op->dot;
  kiln_dtype dtype = op->results[0].type.dtype;
  if (position_in(dot->lhs_batch, dot->lhs_ragged.items[0]) >= 0) { /* batches never meet anyway */
    *out = product_of(in[0], in[1], dtype,
                      (ir_dot){.lhs_batch = dot->lhs_batch,
                               .rhs_batch = dot->rhs_batch,
                               .lhs_contracting = dot->lhs_contracting,
                               .rhs_contracting = dot->rhs_contracting});
    return;
  }
  dim_list lhs_batch = {0}, lhs_contracting = {0}, rhs_contracting = {0};
  if (dot->rhs_group.count) {
    lhs_contracting.items[lhs_contracting.count++] = 0;
    rhs_contracting.items[rhs_contracting.count++] = dot->rhs_group.items[0];
  }
  append_shifted(&lhs_batch, dot->lhs_batch, dot->lhs_batch.count);
  append_shifted(&lhs_contracting, dot->lhs_contracting, dot->lhs_contracting.count);
  for (int i = 0; i < dot->rhs_contracting.count; i++)
    rhs_contracting.items[rhs_contracting.count++] = dot->rhs_contracting.items[i];
  *out = product_of(split_into_groups(in[0], term_convert(in[2], KILN_I64), dot), in[1], dtype,
                    (ir_dot){.lhs_batch = listed(&lhs_batch),
                             .rhs_batch = dot->rhs_batch,
                             .lhs_contracting = listed(&lhs_contracting),
                             .rhs_contracting = listed(&rhs_contracting)});
  if (!dot->rhs_group.count) *out = moved_to_front(*out, lhs_batch.count);
}
