/* The members of a group share memory, so each reads the others' operands where they lie and fills
 * its own results. Only a large all_reduce writes to another's. */
#include "launcher/parallel/collectives.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "launcher/parallel/combiner.h"

/* Below this, it is quicker for every member to combine everything. */
enum { SHARED_REDUCTION_BYTES = 32 << 10 };

/* One operand of a collective and its result, as one member sees them. */
typedef struct exchange {
  const replica *replica;
  const kiln_program *program;
  const visit *visit;
  int index;
  kiln_type from, to;
  char *result;
} exchange;

static char *buffer_of(const exchange *x, int member, int buffer) {
  const process_group *group = &x->visit->group;
  const visit *v =
      member == group->own ? x->visit : x->replica->venue->visits[group->members[member]];
  return v->buffers[buffer];
}

static const char *operand_of(const exchange *x, int member) {
  return buffer_of(x, member, x->index);
}

static int64_t count_between(kiln_type type, int64_t first_dim, int64_t end_dim) {
  return type_elements(
      (kiln_type){type.dtype, (int32_t)(end_dim - first_dim), type.dims + first_dim});
}

/* Moving */

/* The bytes that the dimensions from `dim` on span. */
static int64_t bytes_from(kiln_type type, int64_t dim) {
  return count_between(type, dim, type.rank) * (int64_t)kiln_dtype_size(type.dtype);
}

/* Copies a block of the sizes `dims` between arrays of two types, which agree with it after `last`.
 */
static void copy_block(char *to, kiln_type to_type, const char *from, kiln_type from_type,
                       const int64_t *dims, int dim, int last) {
  int64_t to_step = bytes_from(to_type, dim + 1), from_step = bytes_from(from_type, dim + 1);
  if (dim == last) memcpy(to, from, dims[dim] * to_step);
  for (int64_t i = 0; dim < last && i < dims[dim]; i++)
    copy_block(to + i * to_step, to_type, from + i * from_step, from_type, dims, dim + 1, last);
}

static void all_gather(const exchange *x) {
  int64_t dim = x->visit->op->collective.dim, run = bytes_from(x->from, dim);
  char *to = x->result;
  for (int64_t row = 0, rows = count_between(x->from, 0, dim); row < rows; row++)
    for (int member = 0; member < x->visit->group.count; member++, to += run)
      memcpy(to, operand_of(x, member) + row * run, run);
}

static void all_to_all(const exchange *x) {
  const process_group *group = &x->visit->group;
  int64_t split = x->visit->op->collective.dim, concat = x->visit->op->collective.concat_dim;
  int64_t dims[KILN_MAX_RANK];
  memcpy(dims, x->from.dims, x->from.rank * sizeof *dims);
  dims[split] /= group->count;
  int64_t own_part = group->own * dims[split] * bytes_from(x->from, split + 1);
  for (int member = 0; member < group->count; member++)
    copy_block(x->result + member * dims[concat] * bytes_from(x->to, concat + 1), x->to,
               operand_of(x, member) + own_part, x->from, dims, 0, (int)max64(split, concat));
}

static void fill_with_zeros(const exchange *x) {
  memset(x->result, 0, type_bytes(x->to));
}

static void receive(const exchange *x, int member) {
  if (member < 0)
    fill_with_zeros(x);
  else
    memcpy(x->result, operand_of(x, member), type_bytes(x->to));
}

static kiln_status find_root(const exchange *x, int *out, kiln_error *err) {
  const ir_op *op = x->visit->op;
  *out = op->collective.has_dynamic_root
             ? (int32_t)scalar_load(KILN_I32, x->visit->buffers[op->num_results], x->index)
             : 0;
  if (*out >= 0 && *out < x->visit->group.count) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "its root is %d, in a group of %d", *out,
              x->visit->group.count);
}

/* Reducing */

/* Combines `width` elements from `first` on, in each of `rows` rows. */
static kiln_status combine(const exchange *x, int64_t rows, int64_t first, int64_t width,
                           char *result, kiln_error *err) {
  int members = x->visit->group.count;
  combination c = {x->program, x->visit->op, x->from.dtype,
                   members,    rows,         type_elements(x->from) / rows,
                   first,      width};
  int64_t skipped = 0;
  if (rows == 1) { /* then one program serves every member */
    skipped = first * (int64_t)kiln_dtype_size(c.dtype);
    c.first_column = 0;
    c.columns = width;
  }
  const void *operands[MAX_PROCESSES];
  for (int member = 0; member < members; member++)
    operands[member] = operand_of(x, member) + skipped;
  return combiner_run(&c, x->replica->interprets, operands, result, err);
}

static kiln_status combine_all(const exchange *x, kiln_error *err) {
  return combine(x, 1, 0, type_elements(x->to), x->result, err);
}

/* Each member combines a share, and hands it to the others. */
static kiln_status all_reduce(const exchange *x, kiln_error *err) {
  if (type_bytes(x->to) < SHARED_REDUCTION_BYTES) return combine_all(x, err);
  const process_group *group = &x->visit->group;
  int64_t count = type_elements(x->to), size = (int64_t)kiln_dtype_size(x->to.dtype);
  int64_t share = round_up(ceil_div(count, group->count), CACHE_LINE);
  int64_t first = min64(group->own * share, count), width = min64(share, count - first);
  TRY(combine(x, 1, first, width, x->result + first * size, err));
  for (int member = 0; member < group->count; member++)
    if (member != group->own)
      memcpy(buffer_of(x, member, x->visit->op->num_operands + x->index) + first * size,
             x->result + first * size, width * size);
  return KILN_OK;
}

static kiln_status reduce_scatter(const exchange *x, kiln_error *err) {
  int64_t dim = x->visit->op->collective.dim, width = count_between(x->to, dim, x->to.rank);
  return combine(x, count_between(x->to, 0, dim), x->visit->group.own * width, width, x->result,
                 err);
}

/* The whole op */

static kiln_status exchange_one(const exchange *x, kiln_error *err) {
  const process_group *group = &x->visit->group;
  opcode code = x->visit->op->code;
  int root = 0;
  if (group->count) TRY(find_root(x, &root, err));
  if (!group->count || (code == OP_COLLECTIVE_REDUCE && root != group->own))
    fill_with_zeros(x);
  else if (code == OP_COLLECTIVE_PERMUTE)
    receive(x, group->source);
  else if (code == OP_COLLECTIVE_BROADCAST || (group->count == 1 && x->from.dtype == x->to.dtype))
    receive(x, root);
  else if (code == OP_ALL_GATHER)
    all_gather(x);
  else if (code == OP_ALL_TO_ALL)
    all_to_all(x);
  else if (code == OP_ALL_REDUCE)
    return all_reduce(x, err);
  else
    return (code == OP_REDUCE_SCATTER ? reduce_scatter : combine_all)(x, err);
  return KILN_OK;
}

static kiln_status exchange_all(const replica *r, const kiln_program *program, const visit *v,
                                kiln_error *err) {
  const ir_op *op = v->op;
  for (int i = 0; i < op->num_results; i++) {
    exchange x = {r,
                  program,
                  v,
                  i,
                  op->operands[i]->type,
                  op->results[i].type,
                  v->buffers[op->num_operands + i]};
    if (type_elements(x.to)) TRY(exchange_one(&x, err));
  }
  return KILN_OK;
}

kiln_status collective_run(const replica *r, const ir_op *op, void *const *buffers,
                           const invocation *call, kiln_error *err) {
  visit v = {.op = op, .buffers = buffers};
  TRY(group_find(r->grid, op, r->process, &v.group, err));
  if (v.group.count < 2) return exchange_all(r, call->program, &v, err);

  if (op->num_regions) TRY(combiner_digest(call->program, op, &v.combiner, err));
  TRY(venue_enter(r->venue, &v, r->cancellation, err));
  kiln_status status = exchange_all(r, call->program, &v, err);
  /* The others may lack this member's share, and must not go on as if they had it. */
  if (status != KILN_OK) kiln_cancel(r->cancellation);
  venue_leave(r->venue, &v);
  TRY(status);
  return invocation_check_cancelled(call, err);
}
