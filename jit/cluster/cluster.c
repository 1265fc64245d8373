#include <stdlib.h>

#include "jit/cluster/cutter.h"

static void add_captures(cutter *k, cut_op *user, const ir_op *op);

/* Values inside the op have no region yet, because regions are visited from the outside in. */
static void add_uses(cutter *k, cut_op *user, ir_value *const *values, int count) {
  for (int i = 0; i < count; i++)
    if (cut_value_of(k->cut, values[i])->region) VEC_PUSH(&k->cut->arena, &user->uses, values[i]);
}

static void add_captures(cutter *k, cut_op *user, const ir_op *op) {
  for (const ir_region *r = op->regions; r != op->regions + op->num_regions; r++) {
    for (int i = 0; i < r->num_ops; i++) {
      add_uses(k, user, r->ops[i]->operands, r->ops[i]->num_operands);
      if (r->ops[i]->num_regions) add_captures(k, user, r->ops[i]);
    }
    add_uses(k, user, r->yields, r->num_yields);
  }
}

static void define(cutter *k, const ir_value *values, int count, cut_value facts) {
  facts.slot = facts.yielded_as = NO_POSITION;
  for (int i = 0; i < count; i++) *cut_value_of(k->cut, &values[i]) = facts;
}

static void survey(cutter *k, cut_region *region) {
  const ir_region *source = region->source;
  define(k, source->arguments, source->num_arguments, (cut_value){.region = region});
  for (int i = 0; i < source->num_ops; i++) {
    const ir_op *op = source->ops[i];
    if (op->code == OP_CONSTANT)
      define(k, op->results, 1, (cut_value){.region = region, .constant = op});
  }
  for (size_t i = 0; i < region->ops.count; i++) {
    cut_op *node = &region->ops.items[i];
    const ir_op *op = node->op;
    node->uses.capacity = (size_t)op->num_operands;
    node->uses.items = NEW_ARRAY(&k->cut->arena, const ir_value *, node->uses.capacity);
    add_uses(k, node, op->operands, op->num_operands);
    if (op->num_regions) add_captures(k, node, op);
    define(k, op->results, op->num_results, (cut_value){.region = region, .producer = node});
  }
  for (int i = source->num_yields; i--;) {
    cut_value *v = cut_value_of(k->cut, source->yields[i]);
    if (v->region == region) v->yielded_as = i;
  }
}

/* A loop's body may overwrite each part of the state with its next value. */
static const int32_t *heirs_in(cutter *k, const ir_op *op, int region) {
  if (op->code != OP_WHILE || region != 1) return NULL;
  int32_t *heirs = NEW_ARRAY(&k->scratch, int32_t, op->num_results);
  for (int i = 0; i < op->num_results; i++) heirs[i] = i;
  return heirs;
}

static void cut_into_pieces(cutter *k, cut_region *region, int placement, const int32_t *heirs) {
  survey(k, region);
  cutter_place(k, region, placement);
  cutter_group(k, region);
  cutter_connect(k, region, heirs);
  for (size_t i = 0; i < region->ops.count; i++) {
    const cut_op *node = &region->ops.items[i];
    for (int r = 0; node->regions && r < node->op->num_regions; r++)
      cut_into_pieces(k, &node->regions[r], node->placement, heirs_in(k, node->op, r));
  }
}

static kiln_status cut_in_both_arenas(void *state, kiln_error *err) {
  cutter *k = state;
  cut *c = k->cut;
  TRY(cutter_admit(k, err));
  c->values = NEW_ARRAY(&c->arena, cut_value, c->function->num_values);
  cut_into_pieces(k, &c->body, k->options->home, k->options->heirs);
  return KILN_OK;
}

static kiln_status cut_in_own_arena(void *state, kiln_error *err) {
  cutter *k = state;
  return arena_run(&k->scratch, cut_in_both_arenas, k, err);
}

kiln_status cut_function(const ir_function *function, const cut_options *options, cut **out,
                         kiln_error *err) {
  *out = NULL;
  cutter k = {.options = options};
  TRY(cutter_read_lists(&k, err));
  k.cut = calloc(1, sizeof *k.cut);
  if (!k.cut) return FAIL_NO_MEMORY(err);
  kiln_status status = cut_inline_calls(k.cut, function, err);
  if (status == KILN_OK) status = arena_run(&k.cut->arena, cut_in_own_arena, &k, err);
  arena_free(&k.scratch);
  if (status == KILN_OK)
    *out = k.cut;
  else
    cut_free(k.cut);
  return status;
}

void cut_free(cut *c) {
  if (!c) return;
  ir_module_free(c->module);
  arena_free(&c->arena);
  free(c);
}
