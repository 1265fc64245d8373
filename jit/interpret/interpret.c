/* Frames, regions, control flow and externs. A tensor is freed after its last use. */
#include "jit/interpret/interpret.h"

#include "jit/interpret/machine.h"

static void note_uses(local *frame, const ir_region *region, ir_value *const *values, int count,
                      const ir_op *user) {
  /* A nested region may run many times, so a use in one is never known to be the last. */
  for (int i = 0; i < count; i++)
    frame[values[i]->id].last_user = frame[values[i]->id].home == region ? user : NULL;
}

static void find_last_users(local *frame, const ir_region *region) {
  for (int i = 0; i < region->num_arguments; i++) frame[region->arguments[i].id].home = region;
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    note_uses(frame, region, op->operands, op->num_operands, op);
    for (int r = 0; r < op->num_regions; r++) find_last_users(frame, &op->regions[r]);
    for (int r = 0; r < op->num_results; r++) frame[op->results[r].id].home = region;
  }
  note_uses(frame, region, region->yields, region->num_yields, NULL);
}

static local *frame_of(machine *m, const ir_function *function) {
  local **frame = &m->frames[function->index];
  if (*frame) return *frame;
  *frame = machine_allocate(m, function->num_values, sizeof **frame);
  find_last_users(*frame, &function->body);
  return *frame;
}

/* Puts `from` in the slot that the value `to` has in `frame`. */
static void assign(local *frame, const ir_value *to, slot from) {
  if (to->type.rank) {
    machine_retain(from.block);
    machine_release(frame[to->id].slot.block);
  }
  frame[to->id].slot = from;
}

static void drop(machine *m, const ir_value *value) {
  assign(m->frame, value, (slot){0});
}

static void allocate(machine *m, const ir_value *value) {
  drop(m, value);
  slot *s = slot_of(m, value);
  if (value->type.rank) s->data = s->block = machine_allocate(m, type_bytes(value->type), 1);
}

/* Gives `value` storage of its own. `data` is outside any block that this might release. */
static void copy_in(machine *m, const ir_value *value, const void *data) {
  allocate(m, value);
  size_t size = type_bytes(value->type);
  if (size) memcpy(data_of(m, value), data, size);
}

static bool has_spare_bits(kiln_dtype t) {
  return dtype_bits(t) < 8;
}

/* Bytes from outside may have any bits set that a type has no use for. */
static void clear_spare_bits(machine *m, const ir_value *value) {
  if (!has_spare_bits(value->type.dtype)) return;
  for (int64_t i = 0, count = type_elements(value->type); i < count; i++)
    set_element(m, value, i, get_element(m, value, i));
}

/* Gives `value` the elements at `data`, which outlive the run. */
static void borrow(machine *m, const ir_value *value, const void *data) {
  if (value->type.rank && type_elements(value->type) && !has_spare_bits(value->type.dtype)) {
    assign(m->frame, value, (slot){.data = (void *)data});
    return;
  }
  copy_in(m, value, data);
  clear_spare_bits(m, value);
}

/* Gives the values `to`, of `frame`, those that `from` have in the running frame. */
static void pass(machine *m, local *frame, const ir_value *to, ir_value *const *from, int count) {
  for (int i = 0; i < count; i++) assign(frame, &to[i], *slot_of(m, from[i]));
}

static void drop_spent_operands(machine *m, const ir_op *op) {
  for (int i = 0; i < op->num_operands; i++)
    if (m->frame[op->operands[i]->id].last_user == op) drop(m, op->operands[i]);
}

static void eval_op(machine *m, const ir_op *op);

static void run_region(machine *m, const ir_region *region) {
  machine_poll(m);
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    eval_op(m, op);
    machine_poll(m);
    drop_spent_operands(m, op);
  }
}

static void leave_region(machine *m, const ir_region *region) {
  for (int i = 0; i < region->num_arguments; i++) drop(m, &region->arguments[i]);
  for (int i = 0; i < region->num_ops; i++)
    for (int r = 0; r < region->ops[i]->num_results; r++) drop(m, &region->ops[i]->results[r]);
}

void machine_apply(machine *m, const ir_region *region, const cell *arguments, cell *results) {
  for (int i = 0; i < region->num_arguments; i++)
    set_element(m, &region->arguments[i], 0, arguments[i]);
  run_region(m, region);
  for (int i = 0; i < region->num_yields; i++) results[i] = get_element(m, region->yields[i], 0);
  leave_region(m, region);
}

/* Runs `region` and makes what it yields the results of `op`, which lives in `frame`. */
static void run_for_results(machine *m, const ir_region *region, local *frame, const ir_op *op) {
  run_region(m, region);
  pass(m, frame, op->results, region->yields, op->num_results);
  leave_region(m, region);
}

static void eval_call(machine *m, const ir_op *op) {
  local *caller = m->frame, *callee = frame_of(m, op->callee);
  pass(m, callee, op->callee->body.arguments, op->operands, op->num_operands);
  drop_spent_operands(m, op); /* so that the callee may update them in place */
  m->frame = callee;
  run_for_results(m, &op->callee->body, caller, op);
  m->frame = caller;
}

static void eval_branch(machine *m, const ir_op *op) {
  int64_t branch = get_index(m, op->operands[0], 0);
  if (op->code == OP_IF) branch = !branch;
  if (branch < 0 || branch >= op->num_regions) branch = op->num_regions - 1;
  run_for_results(m, &op->regions[branch], m->frame, op);
}

/* The loop's results hold its state from one iteration to the next. */
static void enter_with_state(machine *m, const ir_op *op, const ir_region *region) {
  for (int i = 0; i < op->num_results; i++)
    assign(m->frame, &region->arguments[i], *slot_of(m, &op->results[i]));
}

static void eval_while(machine *m, const ir_op *op) {
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  pass(m, m->frame, op->results, op->operands, op->num_results);
  for (;;) {
    enter_with_state(m, op, condition);
    run_region(m, condition);
    bool continues = get_element(m, condition->yields[0], 0).real;
    leave_region(m, condition);
    if (!continues) return;
    enter_with_state(m, op, body);
    /* The body is then alone with its state, and may update it in place. */
    for (int i = 0; i < op->num_results; i++) drop(m, &op->results[i]);
    run_for_results(m, body, m->frame, op);
  }
}

static void eval_extern(machine *m, const ir_op *op) {
  size_t count = (size_t)op->num_operands + (size_t)op->num_results;
  void **buffers = machine_allocate(m, count, sizeof *buffers);
  for (int i = 0; i < op->num_operands; i++) buffers[i] = data_of(m, op->operands[i]);
  for (int i = 0; i < op->num_results; i++) {
    allocate(m, &op->results[i]);
    buffers[op->num_operands + i] = data_of(m, &op->results[i]);
  }
  kiln_status status = m->world->call(m->world, op, buffers, m->err);
  if (status != KILN_OK) machine_stop(m, status);
  for (int i = 0; i < op->num_results; i++) clear_spare_bits(m, &op->results[i]);
  machine_release(buffers);
}

static void eval_constant(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  if (!op->constant.is_splat) {
    borrow(m, op->results, op->constant.data);
    return;
  }
  allocate(m, op->results);
  for (int64_t i = 0, count = type_elements(type); i < count; i++)
    set_element(m, op->results, i, cell_load(type.dtype, op->constant.data, 0));
}

/* Gives the result the bytes of the first operand: the same ones if `may_share`, or else a copy. */
static void take_operand(machine *m, const ir_op *op, bool may_share) {
  if (may_share && op->results->type.rank && op->operands[0]->type.rank)
    pass(m, m->frame, op->results, op->operands, 1);
  else
    copy_in(m, op->results, data_of(m, op->operands[0]));
}

/* A scan writes one slice per step, so a copy at each would take quadratic time. */
static void update_slice(machine *m, const ir_op *op) {
  const ir_value *operand = op->operands[0];
  bool is_spent = operand->type.rank && m->frame[operand->id].last_user == op &&
                  machine_owns_alone(slot_of(m, operand)->block);
  take_operand(m, op, is_spent);
  eval_dynamic_update_slice(m, op);
}

static void compute(machine *m, const ir_op *op, void (*evaluate)(machine *, const ir_op *)) {
  bool has_elements = false;
  for (int i = 0; i < op->num_results; i++) {
    allocate(m, &op->results[i]);
    has_elements |= product_of(shape_of(op->results[i].type)) > 0;
  }
  if (has_elements) evaluate(m, op);
}

static void eval_op(machine *m, const ir_op *op) {
  switch (op->code) {
    IR_TRANSIENT_OPS(OP_CASE_LABEL)
    machine_stop(m, FAIL(m->err, KILN_INTERNAL, "%s reached the interpreter", op_name(op->code)));
    IR_EXTERN_OPS(OP_CASE_LABEL)
    eval_extern(m, op);
    break;
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    compute(m, op, op->code == OP_BITCAST_CONVERT ? eval_bitcast_convert : eval_elementwise);
    break;
  case OP_CALL: eval_call(m, op); break;
  case OP_CASE:
  case OP_IF: eval_branch(m, op); break;
  case OP_WHILE: eval_while(m, op); break;
  case OP_OPTIMIZATION_BARRIER:
    pass(m, m->frame, op->results, op->operands, op->num_results);
    break;
  case OP_CONSTANT: eval_constant(m, op); break;
  case OP_DYNAMIC_UPDATE_SLICE: update_slice(m, op); break;
  case OP_RESHAPE: take_operand(m, op, true); break;
  case OP_BROADCAST_IN_DIM: compute(m, op, eval_broadcast_in_dim); break;
  case OP_CHOLESKY: compute(m, op, eval_cholesky); break;
  case OP_CONCATENATE: compute(m, op, eval_concatenate); break;
  case OP_CONVOLUTION: compute(m, op, eval_convolution); break;
  case OP_DOT_GENERAL: compute(m, op, eval_dot_general); break;
  case OP_DYNAMIC_SLICE: compute(m, op, eval_dynamic_slice); break;
  case OP_FFT: compute(m, op, eval_fft); break;
  case OP_GATHER: compute(m, op, eval_gather); break;
  case OP_GET_DIMENSION_SIZE: compute(m, op, eval_get_dimension_size); break;
  case OP_IOTA: compute(m, op, eval_iota); break;
  case OP_MAP: compute(m, op, eval_map); break;
  case OP_PAD: compute(m, op, eval_pad); break;
  case OP_REDUCE: compute(m, op, eval_reduce); break;
  case OP_REDUCE_WINDOW: compute(m, op, eval_reduce_window); break;
  case OP_REVERSE: compute(m, op, eval_reverse); break;
  case OP_RNG: compute(m, op, eval_rng); break;
  case OP_RNG_BIT_GENERATOR: compute(m, op, eval_rng_bit_generator); break;
  case OP_SCATTER: compute(m, op, eval_scatter); break;
  case OP_SELECT_AND_SCATTER: compute(m, op, eval_select_and_scatter); break;
  case OP_SLICE: compute(m, op, eval_slice); break;
  case OP_SORT: compute(m, op, eval_sort); break;
  case OP_TOP_K: compute(m, op, eval_top_k); break;
  case OP_TRANSPOSE: compute(m, op, eval_transpose); break;
  case OP_TRIANGULAR_SOLVE: compute(m, op, eval_triangular_solve); break;
  }
}

static void run_function(machine *m, const ir_function *function, const void *const *arguments,
                         void *const *results) {
  const ir_region *body = &function->body;
  m->frames = machine_allocate(m, function->module->functions.count, sizeof *m->frames);
  m->frame = frame_of(m, function);
  for (int i = 0; i < body->num_arguments; i++) borrow(m, &body->arguments[i], arguments[i]);
  run_region(m, body);
  /* Writing one result may overwrite the argument that another one is. */
  for (int i = 0; i < body->num_yields; i++) {
    const ir_value *result = body->yields[i];
    if (result->type.rank && !slot_of(m, result)->block) copy_in(m, result, data_of(m, result));
  }
  for (int i = 0; i < body->num_yields; i++) {
    size_t size = type_bytes(body->yields[i]->type);
    if (size) memcpy(results[i], data_of(m, body->yields[i]), size);
  }
}

void machine_stop(machine *m, kiln_status status) {
  m->status = status;
  longjmp(m->on_failure, 1);
}

/* Apart from its caller, because a longjmp may lose changes to the locals beside a setjmp. */
static void run_until_stopped(machine *m, const ir_function *function, const void *const *arguments,
                              void *const *results) {
  if (!setjmp(m->on_failure)) run_function(m, function, arguments, results);
}

static kiln_status refuse_extern(const outside *self, const ir_op *op, void *const *buffers,
                                 kiln_error *err) {
  (void)self, (void)buffers;
  return FAIL(err, KILN_UNSUPPORTED, "%s cannot run here", op_name(op->code));
}

kiln_status ir_interpret(const ir_function *function, const void *const *arguments,
                         void *const *results, const outside *world, kiln_error *err) {
  static const atomic_int never;
  static const outside nothing = {refuse_extern, &never};
  machine m = {.world = world ? world : &nothing, .err = err};
  run_until_stopped(&m, function, arguments, results);
  machine_free_blocks(&m);
  return m.status;
}
