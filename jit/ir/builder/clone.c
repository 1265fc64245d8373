/* Copies of the parent's ops, regions and functions. Values are mapped by address, so that the cost
 * does not depend on the size of the function that they come from. */
#include "jit/ir/builder/state.h"

typedef struct mapping {
  const ir_value *from;
  ir_value *to;
} mapping;

/* A function, cloned for these types of its arguments. */
typedef struct specialisation {
  const ir_function *source;
  const kiln_type *types;
  ir_function *clone;
} specialisation;

static bool maps(const void *entry, const void *from) {
  return ((const mapping *)entry)->from == from;
}

void ir_map(ir_cloner *c, const ir_value *from, ir_value *to) {
  mapping *entry = table_find(&c->values, hash_address(from), maps, from);
  if (!entry) {
    entry = NEW(&c->builder->scratch, mapping);
    table_add(&c->builder->scratch, &c->values, hash_address(from), entry);
  }
  *entry = (mapping){from, to};
}

ir_value *ir_mapped(const ir_cloner *c, const ir_value *from) {
  const mapping *entry = table_find(&c->values, hash_address(from), maps, from);
  return entry ? entry->to : NULL;
}

static ir_value **map_into(ir_cloner *c, arena *a, ir_value *const *values, int count) {
  ir_value **mapped = NEW_ARRAY(a, ir_value *, count);
  for (int i = 0; i < count; i++) {
    mapped[i] = ir_mapped(c, values[i]);
    if (!mapped[i])
      ir_build_fail(c->builder, KILN_INVALID_ARGUMENT, "a value is used before it is mapped");
  }
  return mapped;
}

ir_value **ir_mapped_all(ir_cloner *c, ir_value *const *values, int count) {
  return map_into(c, &c->builder->scratch, values, count);
}

static kiln_type *types_of(ir_cloner *c, const ir_value *values, int count) {
  kiln_type *types = NEW_ARRAY(&c->builder->scratch, kiln_type, count);
  for (int i = 0; i < count; i++) types[i] = values[i].type;
  return types;
}

/* What the op passes to its callee or its loop. Unless sizes change, a `?` in an operand does not
 * undo what the receiver knows. */
static kiln_type *passed_types(ir_cloner *c, const ir_op *op, const ir_region *receiver) {
  kiln_type *types = types_of(c, receiver->arguments, receiver->num_arguments);
  for (int i = 0; i < op->num_operands; i++) {
    kiln_type passed = op->operands[i]->type;
    if (c->resizes || !type_is_static(types[i]) || !ir_types_agree(types[i], passed))
      types[i] = passed;
  }
  return types;
}

/* A scan's region takes slices of the inputs. */
static kiln_type *scanned_types(ir_cloner *c, const ir_op *op, const ir_region *body) {
  kiln_type *types = types_of(c, body->arguments, body->num_arguments);
  for (int i = 0; i < op->num_operands; i++) {
    kiln_type whole = op->operands[i]->type;
    if (i >= op->scan.num_inputs) {
      types[i] = whole;
    } else if (whole.rank == types[i].rank + 1) {
      int64_t *dims = NEW_ARRAY(&c->builder->scratch, int64_t, types[i].rank);
      for (int d = 0; d < types[i].rank; d++) dims[d] = whole.dims[d + (d >= op->scan.dim)];
      types[i].dims = dims;
    }
  }
  return types;
}

static ir_function *specialise(ir_cloner *c, const ir_function *source, const kiln_type *types,
                               bool is_callee);

static void clone_parts(ir_cloner *c, ir_op *op) {
  arena *kept = &c->builder->module->arena;
  const ir_region *regions = op->regions;
  const kiln_type *types = op->code == OP_WHILE  ? passed_types(c, op, &regions[1])
                           : op->code == OP_SCAN ? scanned_types(c, op, &regions[0])
                                                 : NULL;
  op->regions = NEW_ARRAY(kept, ir_region, op->num_regions);
  for (int r = 0; r < op->num_regions; r++) op->regions[r] = ir_clone_region(c, &regions[r], types);
  if (op->code == OP_CALL)
    op->callee = specialise(c, op->callee, passed_types(c, op, &op->callee->body), true);
  if (op->code != OP_CUSTOM_CALL) return;
  ir_custom_call *call = &op->custom_call;
  call->functions = COPY_ARRAY(kept, ir_function *, call->functions, call->num_functions);
  for (int i = 0; i < call->num_functions; i++)
    call->functions[i] = ir_clone_function(c, call->functions[i], NULL);
}

const ir_op *ir_clone_op(ir_cloner *c, const ir_op *op) {
  ir_builder *b = c->builder;
  ir_op outer = {.location = b->location, .device = b->device};
  ir_set_origin(b, op);
  ir_op *clone = COPY_ARRAY(&b->module->arena, ir_op, op, 1);
  clone->operands = map_into(c, &b->module->arena, op->operands, op->num_operands);
  clone_parts(c, clone);
  builder_add(b, clone, types_of(c, op->results, op->num_results), op->num_results,
              c->resizes ? GIVEN_HINTS : GIVEN_REFINED);
  for (int i = 0; i < op->num_results; i++) ir_map(c, &op->results[i], &clone->results[i]);
  ir_set_origin(b, &outer);
  return clone;
}

/* The region's arguments are mapped. */
static ir_value **clone_block(ir_cloner *c, const ir_region *region) {
  ir_builder *b = c->builder;
  ir_op outer = {.location = b->location, .device = b->device};
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    ir_set_origin(b, op);
    if (!c->rewrite || !c->rewrite(c, op)) ir_clone_op(c, op);
  }
  ir_set_origin(b, &outer);
  return ir_mapped_all(c, region->yields, region->num_yields);
}

ir_value **ir_inline_region(ir_cloner *c, const ir_region *region, ir_value *const *arguments) {
  for (int i = 0; i < region->num_arguments; i++) ir_map(c, &region->arguments[i], arguments[i]);
  return clone_block(c, region);
}

ir_region ir_clone_region(ir_cloner *c, const ir_region *region, const kiln_type *types) {
  int n = region->num_arguments;
  ir_value *arguments =
      ir_begin_region(c->builder, types ? types : types_of(c, region->arguments, n), n);
  for (int i = 0; i < n; i++) ir_map(c, &region->arguments[i], &arguments[i]);
  return ir_end_region(c->builder, clone_block(c, region), region->num_yields);
}

static bool takes_types(const ir_region *body, const kiln_type *types) {
  for (int i = 0; i < body->num_arguments; i++)
    if (!type_equal(body->arguments[i].type, types[i])) return false;
  return true;
}

static bool serves(const void *entry, const void *key) {
  const specialisation *made = entry, *wanted = key;
  return made->source == wanted->source && takes_types(&made->clone->body, wanted->types);
}

static uint64_t hash_specialisation(const specialisation *s) {
  uint64_t hash = hash_address(s->source);
  for (int i = 0; i < s->source->body.num_arguments; i++)
    for (int d = 0; d < s->types[i].rank; d++) hash = hash_mix(hash, (uint64_t)s->types[i].dims[d]);
  return hash;
}

static ir_function *clone_function(ir_cloner *c, const ir_function *source, const kiln_type *types,
                                   bool is_public) {
  const ir_region *body = &source->body;
  ir_begin_function(c->builder, source->name, is_public);
  for (int i = 0; i < body->num_arguments; i++)
    ir_map(c, &body->arguments[i],
           ir_add_argument(c->builder, types[i], source->argument_names[i]));
  ir_function *clone = ir_end_function(c->builder, clone_block(c, body), body->num_yields);
  clone->location = source->location;
  clone->token_arguments = source->token_arguments;
  clone->token_results = source->token_results;
  for (int i = 0; i < body->num_arguments; i++) {
    clone->aliases[i] = source->aliases[i];
    clone->global_constants[i] = source->global_constants[i];
  }
  for (int i = 0; i < body->num_yields; i++) clone->result_names[i] = source->result_names[i];
  return clone;
}

static ir_function *specialise(ir_cloner *c, const ir_function *source, const kiln_type *types,
                               bool is_callee) {
  specialisation wanted = {source, types, NULL};
  uint64_t hash = hash_specialisation(&wanted);
  const specialisation *made = table_find(&c->functions, hash, serves, &wanted);
  if (made) return made->clone;
  bool is_public = source->is_public && (!is_callee || takes_types(&source->body, types));
  wanted.clone = clone_function(c, source, types, is_public);
  arena *scratch = &c->builder->scratch;
  table_add(scratch, &c->functions, hash, COPY_ARRAY(scratch, specialisation, &wanted, 1));
  return wanted.clone;
}

ir_function *ir_clone_function(ir_cloner *c, const ir_function *function, const kiln_type *types) {
  if (!types) types = types_of(c, function->body.arguments, function->body.num_arguments);
  return specialise(c, function, types, false);
}
