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

/* Each member combines a share, and hands it to the others. */
static bool is_shared_out(const exchange *x) {
  return x->visit->op->code == OP_ALL_REDUCE && type_bytes(x->to) >= SHARED_REDUCTION_BYTES;
}

/* What this member combines, once `*skipped` elements of each operand are passed over. */
static combination own_combination(const exchange *x, int64_t *skipped) {
  const ir_op *op = x->visit->op;
  const process_group *group = &x->visit->group;
  int64_t count = type_elements(x->from), rows = 1, first = 0, width = count;
  if (op->code == OP_REDUCE_SCATTER) {
    rows = count_between(x->to, 0, op->collective.dim);
    width = count / rows / group->count;
    first = group->own * width;
  } else if (is_shared_out(x)) {
    int64_t share = round_up(ceil_div(count, group->count), CACHE_LINE);
    first = min64(group->own * share, count);
    width = min64(share, count - first);
  }
  /* A single row is entered at the share, so that one program serves every member. */
  *skipped = rows == 1 ? first : 0;
  return (combination){x->program,       op,   x->from.dtype,
                       group->count,     rows, rows == 1 ? width : count / rows,
                       first - *skipped, width};
}

static kiln_status reduce(const exchange *x, kiln_error *err) {
  int64_t skipped;
  combination c = own_combination(x, &skipped);
  const void *operands[MAX_PROCESSES];
  for (int member = 0; member < c.members; member++)
    operands[member] = operand_of(x, member) + skipped * kiln_dtype_size(c.dtype);
  size_t size = kiln_dtype_size(x->to.dtype), offset = is_shared_out(x) ? skipped * size : 0;
  TRY(combiner_run(&c, x->replica->interprets, operands, x->result + offset, err));
  for (int member = 0; is_shared_out(x) && member < c.members; member++)
    if (member != x->visit->group.own)
      memcpy(buffer_of(x, member, c.op->num_operands + x->index) + offset, x->result + offset,
             c.width * size);
  return KILN_OK;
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
  else
    return reduce(x, err);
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

static kiln_status compile_for(process_grid grid, int process, const kiln_program *program,
                               const ir_op *op, kiln_error *err) {
  visit v = {.op = op};
  /* An op that does not fit the grid is refused only if it is reached. */
  if (group_find(grid, op, process, &v.group, NULL) != KILN_OK || v.group.count < 2) return KILN_OK;
  for (int i = 0; i < op->num_results; i++) {
    exchange x = {NULL, program, &v, i, op->operands[i]->type, op->results[i].type, NULL};
    if (!type_elements(x.to)) continue;
    int64_t skipped;
    combination c = own_combination(&x, &skipped);
    TRY(combiner_compile(&c, err));
  }
  return KILN_OK;
}

kiln_status collectives_compile(process_grid grid, const kiln_program *program, kiln_error *err) {
  const ir_op *const *externs;
  size_t count = 0;
  if (program->has_externs) TRY(program_externs(program, &externs, &count, err));
  for (size_t i = 0; i < count; i++)
    for (int process = 0; externs[i]->num_regions && process < grid.replicas * grid.partitions;
         process++)
      TRY(compile_for(grid, process, program, externs[i], err));
  return KILN_OK;
}
