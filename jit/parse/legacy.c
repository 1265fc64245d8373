/* Ops that are on their way out of StableHLO. Each is read as the newer ops that say the same. */
#include "jit/parse/parser.h"

static int_list kept_list(parser *p, const int64_t *items, int count) {
  return (int_list){COPY_ARRAY(p->arena, int64_t, items, count), count};
}

static int_list counting_from(parser *p, int64_t first, int count) {
  int64_t *items = NEW_ARRAY(p->arena, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = first + i;
  return (int_list){items, count};
}

static void forward_result(parser *p, op_draft *draft, ir_value *result) {
  written_value value = {written_tensor(p, result->type),
                         COPY_ARRAY(p->arena, ir_value *, &result, 1)};
  parse_forward(p, draft, (value_list){&value, 1});
}

/* The sizes go in front of the operand's. */
void finish_broadcast(parser *p, op_draft *draft) {
  kiln_type operand = parse_expect_tensors(p, draft, 1)->type, result = draft->op.results[0].type;
  int_list sizes = draft->op.dims;
  bool agrees = result.rank == sizes.count + operand.rank;
  for (int d = 0; agrees && d < result.rank; d++)
    agrees = result.dims[d] == (d < sizes.count ? sizes.items[d] : operand.dims[d - sizes.count]);
  if (!agrees)
    INVALID(p, draft->at, "the result should have the sizes and then the operand's shape");
  draft->op.dims = counting_from(p, sizes.count, operand.rank);
  parse_emit(p, draft);
}

void finish_cross_replica_sum(parser *p, op_draft *draft) {
  kiln_dtype dtype = parse_expect_tensors(p, draft, 1)->type.dtype;
  draft->op.regions = parse_make_combiner(p, draft, OP_ADD, dtype);
  draft->op.num_regions = 1;
  parse_emit(p, draft);
}

/* Contracts the last dimension of a vector or matrix with the first of another. */
void finish_dot(parser *p, op_draft *draft) {
  int lhs_rank = parse_expect_tensors(p, draft, 2)->type.rank;
  int rhs_rank = draft_operands(p, draft).items[1].type->tensor.rank;
  if (lhs_rank < 1 || lhs_rank > 2 || rhs_rank < 1 || rhs_rank > 2)
    INVALID(p, draft->at, "stablehlo.dot takes two vectors or matrices");
  draft->op.dot.lhs_contracting = counting_from(p, lhs_rank - 1, 1);
  draft->op.dot.rhs_contracting = counting_from(p, 0, 1);
  parse_emit(p, draft);
}

/* Picks along `dim`, separately for each index of the first `batch_dims` dimensions. */
void finish_index_select(parser *p, op_draft *draft) {
  ir_value *operand = parse_expect_tensors(p, draft, 2),
           *indices = draft_operands(p, draft).items[1].leaves[0];
  int rank = operand->type.rank, index_rank = indices->type.rank;
  int64_t dim, batch;
  if (!ir_integer_attribute(&draft->op, "dim", &dim) ||
      !ir_integer_attribute(&draft->op, "batch_dims", &batch))
    INVALID(p, draft->at, "%s needs the attributes dim and batch_dims", draft->syntax->name);
  if (dim < 0) dim += rank;
  if (batch < 0) batch += index_rank;
  if (batch < 0 || batch > index_rank || dim < batch || dim >= rank)
    INVALID(p, draft->at, "dim or batch_dims is out of range");
  int64_t sizes[KILN_MAX_RANK], window[KILN_MAX_RANK];
  int num_window = 0;
  for (int d = 0; d < rank; d++) {
    bool is_kept = d >= batch && d != dim;
    sizes[d] = is_kept || !operand->type.dims[d] ? operand->type.dims[d] : 1;
    if (is_kept) window[num_window++] = d < dim ? d : d - 1 + index_rank - batch;
  }
  int_list picked = counting_from(p, dim, 1), batching = counting_from(p, 0, (int)batch);
  ir_op gather = {.code = OP_GATHER, IR_OPERANDS(operand, indices)};
  gather.indexing = (ir_indexing){.window_dims = kept_list(p, window, num_window),
                                  .collapsed_dims = picked,
                                  .operand_batching = batching,
                                  .indices_batching = batching,
                                  .index_map = picked,
                                  .index_vector_dim = index_rank,
                                  .slice_sizes = kept_list(p, sizes, rank)};
  forward_result(p, draft, parse_emit_part(p, draft, gather, (kiln_type){0}));
}

/* A tensor with a letter for each dimension. */
typedef struct term {
  ir_value *value;
  char letters[2 * KILN_MAX_RANK + 1];
} term;

static int place_of(const term *t, char letter) {
  const char *found = strchr(t->letters, letter);
  return found ? (int)(found - t->letters) : -1;
}

static void add_letter(term *t, char letter) {
  t->letters[strlen(t->letters)] = letter;
}

/* Reads a term's letters from *config, and then `ending`. */
static term read_term(parser *p, const op_draft *draft, ir_value *value, const char **config,
                      const char *ending) {
  term t = {.value = value};
  for (int d = 0; d < value->type.rank; d++) {
    char letter = *(*config)++;
    if ((letter | 0x20) < 'a' || (letter | 0x20) > 'z' || place_of(&t, letter) >= 0)
      UNSUPPORTED(p, draft->at,
                  "an einsum needs a different letter for each dimension of a tensor");
    add_letter(&t, letter);
  }
  if (*ending ? strncmp(*config, ending, strlen(ending)) != 0 : **config != '\0')
    INVALID(p, draft->at, "the einsum's configuration does not match its tensors");
  *config += strlen(ending);
  return t;
}

/* Sums over the letters that neither of the other terms has. */
static term summed(parser *p, const op_draft *draft, const term *t, const term *other,
                   const term *result) {
  term rest = {.value = t->value};
  int64_t dims[KILN_MAX_RANK];
  int count = 0;
  for (int d = 0; t->letters[d]; d++) {
    if (place_of(other, t->letters[d]) < 0 && place_of(result, t->letters[d]) < 0)
      dims[count++] = d;
    else
      add_letter(&rest, t->letters[d]);
  }
  if (!count) return rest;
  static const double zero[2];
  kiln_type element = {.dtype = t->value->type.dtype};
  ir_value *init =
      parse_emit_part(p, draft, (ir_op){.code = OP_CONSTANT, .constant = {zero, true}}, element);
  ir_op sum = {.code = OP_REDUCE,
               IR_OPERANDS(t->value, init),
               .dims = kept_list(p, dims, count),
               .num_regions = 1,
               .regions = parse_make_combiner(p, draft, OP_ADD, element.dtype)};
  rest.value = parse_emit_part(p, draft, sum, (kiln_type){0});
  return rest;
}

static term multiplied(parser *p, const op_draft *draft, const term *lhs, const term *rhs,
                       const term *result) {
  int64_t dims[2][2][KILN_MAX_RANK]; /* contracting or batching; left or right */
  int counts[2] = {0};
  term product = {0};
  for (int d = 0; lhs->letters[d]; d++) {
    int partner = place_of(rhs, lhs->letters[d]);
    if (partner < 0) continue;
    bool is_batch = place_of(result, lhs->letters[d]) >= 0;
    dims[is_batch][0][counts[is_batch]] = d;
    dims[is_batch][1][counts[is_batch]++] = partner;
    if (is_batch) add_letter(&product, lhs->letters[d]);
  }
  for (const char *c = lhs->letters; *c; c++)
    if (place_of(rhs, *c) < 0) add_letter(&product, *c);
  for (const char *c = rhs->letters; *c; c++)
    if (place_of(lhs, *c) < 0) add_letter(&product, *c);
  ir_op dot = {.code = OP_DOT_GENERAL, IR_OPERANDS(lhs->value, rhs->value)};
  dot.dot = (ir_dot){.lhs_batch = kept_list(p, dims[1][0], counts[1]),
                     .rhs_batch = kept_list(p, dims[1][1], counts[1]),
                     .lhs_contracting = kept_list(p, dims[0][0], counts[0]),
                     .rhs_contracting = kept_list(p, dims[0][1], counts[0])};
  product.value = parse_emit_part(p, draft, dot, IR_ANY_SHAPE(result->value->type.dtype));
  return product;
}

void finish_einsum(parser *p, op_draft *draft) {
  bool is_binary = !strstr(draft->syntax->name, "unary");
  ir_value *first = parse_expect_tensors(p, draft, 1 + is_binary);
  const ir_named_attribute *named = ir_find_attribute(&draft->op, "einsum_config");
  if (!named) named = ir_find_attribute(&draft->op, "config");
  if (!named || !named->string)
    INVALID(p, draft->at, "%s needs the attribute einsum_config", draft->syntax->name);
  const char *config = named->string;
  term lhs = read_term(p, draft, first, &config, is_binary ? "," : "->"), rhs = {0};
  if (is_binary)
    rhs = read_term(p, draft, draft_operands(p, draft).items[1].leaves[0], &config, "->");
  term result = read_term(p, draft, draft->op.results, &config, "");
  lhs = summed(p, draft, &lhs, &rhs, &result);
  if (is_binary) {
    rhs = summed(p, draft, &rhs, &lhs, &result);
    lhs = multiplied(p, draft, &lhs, &rhs, &result);
  }
  int rank = result.value->type.rank;
  int64_t order[KILN_MAX_RANK];
  for (int d = 0; d < rank; d++) order[d] = place_of(&lhs, result.letters[d]);
  ir_op transpose = {
      .code = OP_TRANSPOSE, IR_OPERANDS(lhs.value), .dims = kept_list(p, order, rank)};
  forward_result(p, draft, parse_emit_part(p, draft, transpose, (kiln_type){0}));
}
