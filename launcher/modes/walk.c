#include "launcher/modes/walk.h"

#include <stdlib.h>

#include "base/types.h"
#include "launcher/core/binding.h"
#include "launcher/core/externs.h"
#include "launcher/core/interpreted.h"
#include "launcher/modes/boundary.h"

typedef struct walk {
  const schedule *schedule;
  const kiln_compile_options *options;
  const ready_cluster *ready;
  invocation call; /* with its program set, for the servers */
  slot_set slots;
  boundary boundary;
  /* For the piece at hand, and NULL between pieces: its inputs, then its outputs. */
  kiln_tensor **tensors;
  void **buffers;
} walk;

/* Clusters and interpreted pieces */

/* Whatever dies here is then held by `tensors` alone, unless another value shares it. */
static kiln_status take_inputs(const walk *w, const piece *p, device *d, kiln_error *err) {
  for (size_t i = 0; i < p->inputs.count; i++) {
    kiln_tensor *t;
    TRY(slots_get_on(&w->slots, p->inputs.items[i], d, &t, err));
    w->tensors[i] = tensor_retain(t);
    const value_slot *slot = slot_for(&w->slots, p->inputs.items[i]);
    if (p->heirs && p->heirs[i] != NO_POSITION && slot->is_lent && slot->tensor == t)
      slot_for(&w->slots, p->outputs.items[p->heirs[i]])->is_lent = true;
  }
  slots_clear_list(&w->slots, &p->dead_on_entry);
  const task *t = &w->schedule->tasks[p->number];
  for (size_t i = 0; i < t->num_donated; i++)
    TRY(tensor_make_unshared(&w->tensors[t->donated[i]], d, err));
  return KILN_OK;
}

static void offer_outputs(const walk *w, const piece *p, const device *d) {
  const cut *c = w->schedule->cut;
  for (size_t i = 0; d == w->boundary.home && i < p->outputs.count; i++) {
    const cut_value *v = cut_value_of(c, p->outputs.items[i]);
    if (v->region != &c->body || v->yielded_as == NO_POSITION) continue;
    kiln_tensor *given = boundary_output(&w->boundary, v->yielded_as);
    if (!given) continue;
    w->tensors[p->inputs.count + i] = tensor_retain(given);
    slot_for(&w->slots, p->outputs.items[i])->is_lent = false;
  }
}

typedef struct piece_at_hand {
  const walk *walk;
  const piece *piece;
} piece_at_hand;

/* On a plugin's device the inputs are fetched, and the outputs stay on the host. */
static kiln_status interpret_cluster(const void *state, const invocation *call, kiln_error *err) {
  const piece_at_hand *at = state;
  const walk *w = at->walk;
  device *host = host_device(w->slots.context, at->piece->placement);
  if (host->info.id != at->piece->placement) {
    for (size_t i = 0; i < call->num_inputs; i++)
      TRY(tensor_make_unshared(&w->tensors[i], host, err));
    tensors_release(call->outputs, call->num_outputs);
  }
  return interpret_program(w->schedule->tasks[at->piece->number].program, call, err);
}

static kiln_status run_function(const walk *w, const piece *p, kiln_error *err) {
  const kiln_context *context = w->slots.context;
  device *d = p->kind == PIECE_CLUSTER ? context->manager.entries[p->placement].device
                                       : host_device(context, p->placement);
  TRY(take_inputs(w, p, d, err));
  offer_outputs(w, p, d);
  invocation call = w->call;
  call.inputs = w->tensors;
  call.num_inputs = p->inputs.count;
  call.outputs = w->tensors + p->inputs.count;
  call.num_outputs = p->outputs.count;
  const kiln_program *program = w->schedule->tasks[p->number].program;
  if (p->kind == PIECE_INTERPRETED) return interpret_program(program, &call, err);
  kiln_compile_options options = options_of_piece(w->schedule, p, w->options);
  cluster_call c = {program, &options, w->ready ? &w->ready[p->number] : NULL, interpret_cluster,
                    &(piece_at_hand){w, p}};
  return cluster_launch(&c, &call, err);
}

/* Externs */

static kiln_status run_extern(const walk *w, const piece *p, kiln_error *err) {
  kiln_context *context = w->slots.context;
  size_t inputs = p->inputs.count;
  for (size_t i = 0; i < inputs; i++) {
    kiln_tensor *t;
    TRY(slots_get_on_host(&w->slots, p->inputs.items[i], &t, err));
    w->buffers[i] = t->data;
  }
  for (size_t i = 0; i < p->outputs.count; i++) {
    TRY(tensor_upload(context, host_device(context, p->placement), p->outputs.items[i]->type, NULL,
                      &w->tensors[inputs + i], err));
    w->buffers[inputs + i] = w->tensors[inputs + i]->data;
  }
  TRY(extern_call(p->ops.items[0]->op, w->buffers, &w->call, err));
  slots_clear_list(&w->slots, &p->dead_on_entry);
  return KILN_OK;
}

/* Control flow */

static kiln_status run_pieces(const walk *w, const cut_region *region, kiln_error *err);

static void leave(const walk *w, const cut_region *region) {
  slots_clear_range(&w->slots, region->first_slot, region->end_slot);
}

static kiln_status read_integer(const walk *w, const ir_value *value, int64_t *out,
                                kiln_error *err) {
  kiln_tensor *t;
  TRY(slots_get_on_host(&w->slots, value, &t, err));
  *out = scalar_to_int(t->type.dtype, scalar_load(t->type.dtype, t->data, 0));
  return KILN_OK;
}

static kiln_status run_for_results(const walk *w, const cut_region *region, const ir_op *op,
                                   kiln_error *err) {
  TRY(run_pieces(w, region, err));
  TRY(slots_pass(&w->slots, op->results, region->source->yields, op->num_results, err));
  leave(w, region);
  return KILN_OK;
}

static kiln_status run_branch(const walk *w, const cut_op *node, kiln_error *err) {
  const ir_op *op = node->op;
  int64_t branch;
  TRY(read_integer(w, op->operands[0], &branch, err));
  slots_clear_list(&w->slots, &node->piece->dead_on_entry);
  if (op->code == OP_IF) branch = !branch;
  if (branch < 0 || branch >= op->num_regions) branch = op->num_regions - 1;
  return run_for_results(w, &node->regions[branch], op, err);
}

/* The loop's results hold its state between trips. The body takes it from them, to be free to
 * overwrite it. */
static void enter_with_state(const walk *w, const ir_op *op, const cut_region *region, bool takes) {
  for (int i = 0; i < op->num_results; i++) {
    value_slot *state = slot_for(&w->slots, &op->results[i]);
    slot_share(slot_for(&w->slots, &region->source->arguments[i]), state);
    if (takes) slot_clear(state);
  }
}

static kiln_status run_loop(const walk *w, const cut_op *node, kiln_error *err) {
  const ir_op *op = node->op;
  const cut_region *condition = &node->regions[0], *body = &node->regions[1];
  TRY(slots_pass(&w->slots, op->results, op->operands, op->num_results, err));
  slots_clear_list(&w->slots, &node->piece->dead_on_entry);
  for (;;) {
    TRY(invocation_check_cancelled(&w->call, err));
    enter_with_state(w, op, condition, false);
    TRY(run_pieces(w, condition, err));
    int64_t continues;
    TRY(read_integer(w, condition->source->yields[0], &continues, err));
    leave(w, condition);
    if (!continues) return KILN_OK;
    enter_with_state(w, op, body, true);
    TRY(run_for_results(w, body, op, err));
  }
}

/* The walk */

static kiln_status run_piece(const walk *w, const piece *p, kiln_error *err) {
  if (p->kind == PIECE_CONTROL) {
    const cut_op *node = p->ops.items[0];
    return node->op->code == OP_WHILE ? run_loop(w, node, err) : run_branch(w, node, err);
  }
  kiln_status status = p->kind == PIECE_EXTERN ? run_extern(w, p, err) : run_function(w, p, err);
  tensors_release(w->tensors, p->inputs.count);
  kiln_tensor **outputs = w->tensors + p->inputs.count;
  for (size_t i = 0; i < p->outputs.count; i++) {
    slot_for(&w->slots, p->outputs.items[i])->tensor = outputs[i];
    outputs[i] = NULL;
  }
  return status;
}

static kiln_status run_pieces(const walk *w, const cut_region *region, kiln_error *err) {
  for (size_t i = 0; i < region->pieces.count; i++) {
    TRY(invocation_check_cancelled(&w->call, err));
    TRY(run_piece(w, region->pieces.items[i], err));
    slots_clear_list(&w->slots, &region->pieces.items[i]->dead_on_exit);
  }
  return KILN_OK;
}

static kiln_status check_call(const walk *w, void *workspace, kiln_error *err) {
  binding b = {.program = w->call.program,
               .device = w->boundary.home,
               .fates = w->schedule->fates,
               .call = w->call,
               .allows_opaque = true};
  TRY(invocation_admit(b.program, &b.call, err));
  return binding_check(&b, workspace, err);
}

static kiln_status run_body(const walk *w, kiln_error *err) {
  TRY(boundary_enter(&w->boundary, err));
  kiln_status status = run_pieces(w, &w->schedule->cut->body, err);
  if (status == KILN_OK) status = boundary_deliver(&w->boundary, w->tensors, err);
  boundary_consume(&w->boundary, status == KILN_OK);
  return status;
}

kiln_status walk_schedule(const schedule *s, const kiln_program *program,
                          const kiln_compile_options *options, const ready_cluster *ready,
                          const invocation *call, kiln_error *err) {
  size_t num_slots = (size_t)s->cut->num_slots;
  value_slot *slots = calloc(1, num_slots * sizeof *slots + 2 * s->most_tensors * sizeof(void *) +
                                    binding_workspace_bytes(program) + 1);
  if (!slots) return FAIL_NO_MEMORY(err);
  kiln_context *context = program->context;
  walk w = {.schedule = s, .options = options, .ready = ready, .call = *call};
  w.call.program = program;
  w.slots = (slot_set){context, s->cut, slots};
  w.boundary = (boundary){s, &w.slots, context->manager.entries[options->device].device, call};
  w.tensors = (kiln_tensor **)(slots + num_slots);
  w.buffers = (void **)(w.tensors + s->most_tensors);
  kiln_status status = check_call(&w, (void *)(w.buffers + s->most_tensors), err);
  if (status == KILN_OK) status = run_body(&w, err);
  slots_clear_range(&w.slots, 0, s->cut->num_slots);
  free(slots);
  return status;
}
