/* Each member fills its own results from bands of the others' operands, which a transport finds.
 * The order of every fold is fixed here, so all transports give the same bits. */
#include "launcher/parallel/collectives.h"

#include <string.h>

#include "base/numbers.h"
#include "launcher/parallel/combiner.h"

/* One operand of a collective and its result, as one member sees them. */
typedef struct exchange {
  const replica *replica;
  const kiln_program *program;
  const visit *visit;
  int index;
  kiln_type from, to;
} exchange;

static exchange exchange_of(const replica *r, const kiln_program *program, const visit *v, int i) {
  return (exchange){r, program, v, i, v->op->operands[i]->type, v->op->results[i].type};
}

static char *result_of(const exchange *x) {
  return x->visit->buffers[x->visit->op->num_operands + x->index];
}

static bool is_packed(const exchange *x) {
  const transport *t = x->replica->transport;
  return t && t->packs && x->visit->group.count > 1;
}

/* The matrix that holds this member's band of another's operand. */
static const char *operand_of(const exchange *x, int member) {
  transport *t = x->replica->transport;
  if (x->visit->group.count == 1) return x->visit->buffers[x->index];
  return t->find(t, x->visit, x->index, member);
}

/* Where that band lies in it, for an op that takes the same band from each member. */
static band own_band(const exchange *x) {
  int own = x->visit->group.own;
  band b = visit_band(x->visit, x->index, own, own);
  return is_packed(x) ? (band){1, band_elements(b), 0, band_elements(b)} : b;
}

/* Moving */

/* The bytes that the dimensions from `dim` on span. */
static int64_t bytes_from(kiln_type type, int64_t dim) {
  return (int64_t)type_bytes((kiln_type){type.dtype, (int32_t)(type.rank - dim), type.dims + dim});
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
  int members = x->visit->group.count;
  int64_t run = bytes_from(x->from, x->visit->op->collective.dim);
  int64_t rows = (int64_t)type_bytes(x->from) / run;
  for (int member = 0; member < members; member++) {
    const char *from = operand_of(x, member);
    char *to = result_of(x) + member * run;
    for (int64_t row = 0; row < rows; row++)
      memcpy(to + row * members * run, from + row * run, run);
  }
}

static void all_to_all(const exchange *x) {
  int members = x->visit->group.count;
  int64_t split = x->visit->op->collective.dim, concat = x->visit->op->collective.concat_dim;
  int64_t dims[KILN_MAX_RANK];
  memcpy(dims, x->from.dims, x->from.rank * sizeof *dims);
  dims[split] /= members;
  kiln_type around = {x->from.dtype, x->from.rank, is_packed(x) ? dims : x->from.dims};
  size_t skipped = own_band(x).first * kiln_dtype_size(x->from.dtype);
  for (int member = 0; member < members; member++)
    copy_block(result_of(x) + member * dims[concat] * bytes_from(x->to, concat + 1), x->to,
               operand_of(x, member) + skipped, around, dims, 0, (int)max64(split, concat));
}

/* From member -1 come zeros. */
static void receive(const exchange *x, int member) {
  if (member < 0)
    memset(result_of(x), 0, type_bytes(x->to));
  else
    memcpy(result_of(x), operand_of(x, member), type_bytes(x->to));
}

/* Reducing */

/* What this member combines, once `*skipped` elements of each operand are passed over. */
static combination own_combination(const exchange *x, int64_t *skipped) {
  band b = own_band(x);
  /* A single row is entered at the band, so that one program serves every member. */
  *skipped = b.rows == 1 ? b.first : 0;
  return (combination){x->program,
                       x->visit->op,
                       x->from.dtype,
                       x->visit->group.count,
                       b.rows,
                       b.rows == 1 ? b.width : b.columns,
                       b.first - *skipped,
                       b.width};
}

static kiln_status reduce(const exchange *x, kiln_error *err) {
  int64_t skipped;
  combination c = own_combination(x, &skipped);
  if (!c.width) return KILN_OK;
  const void *operands[c.members];
  for (int member = 0; member < c.members; member++)
    operands[member] = operand_of(x, member) + skipped * kiln_dtype_size(c.dtype);
  band share = visit_share(x->visit, x->index, x->visit->group.own);
  char *result = result_of(x) + share.first * kiln_dtype_size(x->to.dtype);
  return combiner_run(&c, x->replica->interprets, operands, result, err);
}

/* The whole op */

static kiln_status exchange_one(const exchange *x, kiln_error *err) {
  const process_group *group = &x->visit->group;
  opcode code = x->visit->op->code;
  int root = visit_root(x->visit, x->index);
  if (!group->count || (code == OP_COLLECTIVE_REDUCE && root != group->own))
    receive(x, -1);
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
  for (int i = 0; i < v->op->num_results; i++) {
    exchange x = exchange_of(r, program, v, i);
    if (type_elements(x.to)) TRY(exchange_one(&x, err));
  }
  return KILN_OK;
}

static kiln_status check_roots(const visit *v, kiln_error *err) {
  for (int i = 0; v->group.count && i < v->op->num_results; i++)
    if (visit_root(v, i) < 0 || visit_root(v, i) >= v->group.count)
      return FAIL(err, KILN_INVALID_ARGUMENT, "its root is %d, in a group of %d", visit_root(v, i),
                  v->group.count);
  return KILN_OK;
}

static uint64_t mix_type(uint64_t hash, kiln_type type) {
  hash = hash_mix(hash_mix(hash, type.dtype), type.rank);
  for (int i = 0; i < type.rank; i++) hash = hash_mix(hash, type.dims[i]);
  return hash;
}

/* Processes may run different programs, or different branches of one. */
static kiln_status name_meeting(const kiln_program *program, visit *v, kiln_error *err) {
  const ir_op *op = v->op;
  const ir_collective *c = &op->collective;
  if (op->num_regions) TRY(combiner_digest(program, op, &v->meeting, err));
  int64_t facts[] = {op->code, op->num_operands, c->channel, c->dim, c->concat_dim};
  uint64_t hash = hash_bytes(v->group.members, v->group.count * sizeof *v->group.members);
  hash = hash_mix(hash, hash_bytes(facts, sizeof facts));
  for (int i = 0; i < op->num_results; i++) {
    hash = mix_type(mix_type(hash, op->operands[i]->type), op->results[i].type);
    hash = hash_mix(hash, visit_root(v, i));
  }
  v->meeting.low ^= hash;
  return KILN_OK;
}

kiln_status collective_run(const replica *r, const ir_op *op, void *const *buffers,
                           const invocation *call, kiln_error *err) {
  visit v = {.op = op,
             .buffers = buffers,
             .cancellation = r->cancellation ? r->cancellation : call->cancellation};
  int members[grid_size(r->grid)];
  TRY(group_find(r->grid, op, r->process, members, &v.group, err));
  TRY(check_roots(&v, err));
  if (v.group.count < 2) return exchange_all(r, call->program, &v, err);

  TRY(name_meeting(call->program, &v, err));
  TRY(r->transport->enter(r->transport, &v, err));
  kiln_status status = exchange_all(r, call->program, &v, err);
  /* The others may lack this member's share, and must not go on as if they had it. */
  if (status != KILN_OK) kiln_cancel(r->cancellation);
  TRY(r->transport->leave(r->transport, &v, status, err));
  return invocation_check_cancelled(call, err);
}

static kiln_status compile_for(const replica *r, const kiln_program *program, const ir_op *op,
                               kiln_error *err) {
  /* Roots are not known yet, but each would combine what the first member does. */
  ir_op rooted = *op;
  rooted.collective.has_dynamic_root = false;
  visit v = {.op = &rooted};
  int members[grid_size(r->grid)];
  /* An op that does not fit the grid is refused only if it is reached. */
  if (group_find(r->grid, op, r->process, members, &v.group, NULL) != KILN_OK || v.group.count < 2)
    return KILN_OK;
  for (int i = 0; i < op->num_results; i++) {
    exchange x = exchange_of(r, program, &v, i);
    int64_t skipped;
    combination c = own_combination(&x, &skipped);
    c.op = op;
    if (c.width) TRY(combiner_compile(&c, err));
  }
  return KILN_OK;
}

kiln_status collectives_compile(process_grid grid, const kiln_program *program, kiln_error *err) {
  const ir_op *const *externs;
  size_t count = 0;
  if (program->has_externs) TRY(program_externs(program, &externs, &count, err));
  for (size_t i = 0; i < count; i++)
    for (replica r = {.grid = grid}; externs[i]->num_regions && r.process < grid_size(grid);
         r.process++)
      TRY(compile_for(&r, program, externs[i], err));
  return KILN_OK;
}
