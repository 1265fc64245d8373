/* Frames, regions, control flow and element-wise ops. A tensor is freed after its last use. */
#include "jit/interpret/interpret.h"

#include "jit/interpret/machine.h"

static void note_uses(frame *f, const ir_region *region, ir_value *const *values, int count,
                      const ir_op *user) {
  /* A nested region may run many times, so a use in one is never known to be the last. */
  for (int i = 0; i < count; i++)
    f->last_users[values[i]->id] = f->homes[values[i]->id] == region ? user : NULL;
}

static void find_last_users(frame *f, const ir_region *region) {
  for (int i = 0; i < region->num_arguments; i++) f->homes[region->arguments[i].id] = region;
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    note_uses(f, region, op->operands, op->num_operands, op);
    for (int r = 0; r < op->num_regions; r++) find_last_users(f, &op->regions[r]);
    for (int r = 0; r < op->num_results; r++) f->homes[op->results[r].id] = region;
  }
  note_uses(f, region, region->yields, region->num_yields, NULL);
}

static frame *frame_of(machine *m, const ir_function *function) {
  frame *f = &m->frames[function->index];
  if (f->slots) return f;
  f->slots = machine_allocate(m, function->num_values, sizeof *f->slots);
  f->homes = machine_allocate(m, function->num_values, sizeof *f->homes);
  f->last_users = machine_allocate(m, function->num_values, sizeof *f->last_users);
  find_last_users(f, &function->body);
  return f;
}

static void assign(slot *to, slot from) {
  machine_retain(from.block);
  machine_release(to->block);
  *to = from;
}

static void drop(machine *m, const ir_value *value) {
  if (value->type.rank) assign(slot_of(m, value), (slot){0});
}

static void allocate(machine *m, const ir_value *value) {
  *slot_of(m, value) = (slot){0};
  if (value->type.rank) slot_of(m, value)->block = machine_allocate(m, type_bytes(value->type), 1);
}

/* Gives the values `to`, of the frame `f`, those that `from` have in the running frame. */
static void pass(machine *m, frame *f, const ir_value *to, ir_value *const *from, int count) {
  for (int i = 0; i < count; i++) assign(&f->slots[to[i].id], *slot_of(m, from[i]));
}

static void eval_op(machine *m, const ir_op *op);

static void run_region(machine *m, const ir_region *region) {
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    eval_op(m, op);
    for (int j = 0; j < op->num_operands; j++)
      if (m->frame->last_users[op->operands[j]->id] == op) drop(m, op->operands[j]);
  }
}

static void leave_region(machine *m, const ir_region *region) {
  for (int i = 0; i < region->num_arguments; i++) drop(m, &region->arguments[i]);
  for (int i = 0; i < region->num_ops; i++)
    for (int r = 0; r < region->ops[i]->num_results; r++) drop(m, &region->ops[i]->results[r]);
}

void machine_apply(machine *m, const ir_region *region, const scalar *arguments, scalar *results) {
  for (int i = 0; i < region->num_arguments; i++)
    set_element(m, &region->arguments[i], 0, arguments[i]);
  run_region(m, region);
  for (int i = 0; i < region->num_yields; i++) results[i] = get_element(m, region->yields[i], 0);
  leave_region(m, region);
}

/* Runs `region` and makes what it yields the results of `op`, whose frame is `f`. */
static void run_for_results(machine *m, const ir_region *region, frame *f, const ir_op *op) {
  run_region(m, region);
  pass(m, f, op->results, region->yields, op->num_results);
  leave_region(m, region);
}

static void eval_call(machine *m, const ir_op *op) {
  frame *caller = m->frame, *callee = frame_of(m, op->callee);
  pass(m, callee, op->callee->body.arguments, op->operands, op->num_operands);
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
    assign(slot_of(m, &region->arguments[i]), *slot_of(m, &op->results[i]));
}

static void eval_while(machine *m, const ir_op *op) {
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  pass(m, m->frame, op->results, op->operands, op->num_results);
  for (;;) {
    machine_poll(m);
    enter_with_state(m, op, condition);
    run_region(m, condition);
    bool continues = get_element(m, condition->yields[0], 0);
    leave_region(m, condition);
    if (!continues) return;
    enter_with_state(m, op, body);
    run_for_results(m, body, m->frame, op);
  }
}

static void copy_bytes(machine *m, const ir_op *op) {
  memcpy(data_of(m, op->results), data_of(m, op->operands[0]), type_bytes(op->results->type));
}

/* An operand of rank 0 gives its one element at every position. */
static void eval_elementwise(machine *m, const ir_op *op) {
  scalar operands[3] = {0};
  for (int64_t i = 0, count = product_of(shape_of(op->results->type)); i < count; i++) {
    for (int j = 0; j < op->num_operands; j++) operands[j] = get_element(m, op->operands[j], i);
    set_element(m, op->results, i, scalar_apply(&op->scalar, operands));
  }
}

static void eval_constant(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  for (int64_t i = 0, count = type_elements(type); i < count; i++)
    set_element(m, op->results, i,
                scalar_load(type.dtype, op->constant.data, op->constant.is_splat ? 0 : i));
}

/* Returns whether there is anything to compute. An op's results all have one shape. */
static bool allocate_results(machine *m, const ir_op *op) {
  for (int i = 0; i < op->num_results; i++) allocate(m, &op->results[i]);
  return product_of(shape_of(op->results->type)) > 0;
}

static void compute(machine *m, const ir_op *op, void (*evaluate)(machine *, const ir_op *)) {
  if (allocate_results(m, op)) evaluate(m, op);
}

static void eval_op(machine *m, const ir_op *op) {
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    compute(m, op, op->code == OP_BITCAST_CONVERT ? copy_bytes : eval_elementwise);
    break;
  case OP_CALL: eval_call(m, op); break;
  case OP_CASE:
  case OP_IF: eval_branch(m, op); break;
  case OP_WHILE: eval_while(m, op); break;
  case OP_OPTIMIZATION_BARRIER:
    pass(m, m->frame, op->results, op->operands, op->num_results);
    break;
  case OP_BROADCAST_IN_DIM: compute(m, op, eval_broadcast_in_dim); break;
  case OP_CONCATENATE: compute(m, op, eval_concatenate); break;
  case OP_CONSTANT: compute(m, op, eval_constant); break;
  case OP_CONVOLUTION: compute(m, op, eval_convolution); break;
  case OP_DOT_GENERAL: compute(m, op, eval_dot_general); break;
  case OP_DYNAMIC_SLICE: compute(m, op, eval_dynamic_slice); break;
  case OP_DYNAMIC_UPDATE_SLICE: compute(m, op, eval_dynamic_update_slice); break;
  case OP_GATHER: compute(m, op, eval_gather); break;
  case OP_IOTA: compute(m, op, eval_iota); break;
  case OP_PAD: compute(m, op, eval_pad); break;
  case OP_REDUCE: compute(m, op, eval_reduce); break;
  case OP_REDUCE_WINDOW: compute(m, op, eval_reduce_window); break;
  case OP_RESHAPE: compute(m, op, copy_bytes); break;
  case OP_REVERSE: compute(m, op, eval_reverse); break;
  case OP_SCATTER: compute(m, op, eval_scatter); break;
  case OP_SELECT_AND_SCATTER: compute(m, op, eval_select_and_scatter); break;
  case OP_SLICE: compute(m, op, eval_slice); break;
  case OP_SORT: compute(m, op, eval_sort); break;
  case OP_TOP_K: compute(m, op, eval_top_k); break;
  case OP_TRANSPOSE: compute(m, op, eval_transpose); break;
  }
}

static void run_function(machine *m, const ir_function *function, const void *const *arguments,
                         void *const *results) {
  const ir_region *body = &function->body;
  m->frames = machine_allocate(m, function->module->functions.count, sizeof *m->frames);
  m->frame = frame_of(m, function);
  for (int i = 0; i < body->num_arguments; i++) {
    const ir_value *argument = &body->arguments[i];
    allocate(m, argument);
    for (int64_t j = 0, count = type_elements(argument->type); j < count; j++)
      set_element(m, argument, j, scalar_load(argument->type.dtype, arguments[i], j));
  }
  run_region(m, body);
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
