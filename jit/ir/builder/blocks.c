/* Functions and regions under construction, and which values are in sight in them. */
#include <stdio.h>
#include <string.h>

#include "jit/ir/builder/state.h"

#define MISUSE(b, ...) ir_build_fail(b, KILN_INVALID_ARGUMENT, __VA_ARGS__)

/* A value is in sight for as long as the block that defined it is open. */
typedef struct definition {
  const ir_value *value;
  size_t depth, serial;
  int argument; /* its position among the function's, or -1 */
} definition;

/* A region may serve one op, in the block that it was made in or one inside that. */
typedef struct ended_region {
  definition place;
  const struct open_function *function;
  ir_value *const *yields;
  const ir_op *claimant;
  bool is_used;
} ended_region;

typedef struct loose_argument {
  ir_value *value;
  const char *name;
} loose_argument;

/* Arguments end up in one array, whose size is known last. Their uses are then redirected. */
typedef struct open_function {
  ir_function *function;
  size_t depth;                /* of its body, in `blocks` */
  VEC(definition) definitions; /* by value id */
  VEC(loose_argument) arguments;
  VEC(ir_value **) argument_uses;
} open_function;

typedef struct taken_name {
  ir_function *function;
  size_t num_suffixes;
} taken_name;

static open_block *innermost(ir_builder *b) {
  if (!b->blocks.count) MISUSE(b, "no function has begun");
  return &b->blocks.items[b->blocks.count - 1];
}

static void begin_block(ir_builder *b, open_function *function) {
  if (b->blocks.count > (size_t)2 * IR_MAX_DEPTH)
    ir_build_fail(b, KILN_UNSUPPORTED, "regions and calls nest more than %d deep", IR_MAX_DEPTH);
  VEC_PUSH(&b->scratch, &b->blocks, (open_block){.serial = b->num_serials++, .function = function});
}

static void define(ir_builder *b, ir_value *value, size_t depth, int argument) {
  const open_block *block = &b->blocks.items[depth];
  value->id = (uint32_t)block->function->definitions.count;
  VEC_PUSH(&b->scratch, &block->function->definitions,
           (definition){value, depth, block->serial, argument});
}

static bool is_still_open(const ir_builder *b, const definition *d) {
  return d->depth < b->blocks.count && b->blocks.items[d->depth].serial == d->serial;
}

static bool is_in_sight(const ir_builder *b, const open_function *f, const ir_value *value) {
  if (!value || value->id >= f->definitions.count) return false;
  const definition *d = &f->definitions.items[value->id];
  return d->value == value && is_still_open(b, d);
}

static void note_uses(ir_builder *b, const char *what, ir_value **uses, int count) {
  open_function *f = innermost(b)->function;
  for (int i = 0; i < count; i++) {
    if (!is_in_sight(b, f, uses[i]))
      MISUSE(b, "%s %d is not a value of this function and its open regions", what, i);
    if (f->definitions.items[uses[i]->id].argument >= 0)
      VEC_PUSH(&b->scratch, &f->argument_uses, &uses[i]);
  }
}

static ir_region end_block(ir_builder *b, ir_value *const *yields, int count) {
  arena *kept = &b->module->arena;
  const open_block *block = innermost(b);
  ir_region region = block->region;
  region.num_ops = (int)block->ops.count;
  region.ops = COPY_ARRAY(kept, ir_op *, block->ops.items, block->ops.count);
  region.num_yields = count;
  /* With room for one more, so that its address tells the region from every other. */
  region.yields = NEW_ARRAY(kept, ir_value *, (size_t)count + 1);
  for (int i = 0; i < count; i++) region.yields[i] = yields[i];
  note_uses(b, "result", region.yields, count);
  b->blocks.count--;
  return region;
}

static kiln_type keep_type(ir_builder *b, kiln_type type) {
  kiln_error cause;
  if (type_check_dynamic(type, &cause) != KILN_OK) MISUSE(b, "%s", cause.message);
  type.dims = COPY_ARRAY(&b->module->arena, int64_t, type.dims, type.rank);
  return type;
}

static bool has_name(const void *entry, const void *name) {
  return strcmp(((const taken_name *)entry)->function->name, name) == 0;
}

static taken_name *find_name(const ir_builder *b, const char *name) {
  return table_find(&b->names, hash_bytes(name, strlen(name)), has_name, name);
}

ir_function *ir_built_function(const ir_builder *b, const char *name) {
  const taken_name *taken = find_name(b, name);
  return taken && taken->function->module ? taken->function : NULL;
}

static void name_function(ir_builder *b, ir_function *function, const char *wish) {
  size_t capacity = strlen(wish) + sizeof "_18446744073709551615";
  char *name = NEW_ARRAY(&b->module->arena, char, capacity);
  snprintf(name, capacity, "%s", wish);
  taken_name *first = find_name(b, wish);
  while (first && find_name(b, name))
    snprintf(name, capacity, "%s_%zu", wish, ++first->num_suffixes);
  function->name = name;
  taken_name *taken = NEW(&b->scratch, taken_name);
  taken->function = function;
  table_add(&b->scratch, &b->names, hash_bytes(name, strlen(name)), taken);
}

void ir_begin_function(ir_builder *b, const char *name, bool is_public) {
  if (!name || !*name) MISUSE(b, "a function needs a name");
  open_function *f = NEW(&b->scratch, open_function);
  f->depth = b->blocks.count;
  f->function = NEW(&b->module->arena, ir_function);
  f->function->is_public = is_public;
  f->function->location = b->location;
  name_function(b, f->function, name);
  begin_block(b, f);
}

ir_value *ir_add_argument(ir_builder *b, kiln_type type, const char *name) {
  open_function *f = innermost(b)->function;
  ir_value *value = NEW(&b->scratch, ir_value);
  value->type = keep_type(b, type);
  name = name ? arena_string(&b->module->arena, name, strlen(name)) : "";
  define(b, value, f->depth, (int)f->arguments.count);
  VEC_PUSH(&b->scratch, &f->arguments, (loose_argument){value, name});
  return value;
}

ir_function *ir_end_function(ir_builder *b, ir_value *const *results, int count) {
  arena *kept = &b->module->arena;
  open_function *f = innermost(b)->function;
  if (f->depth + 1 != b->blocks.count) MISUSE(b, "a region is still open");
  ir_function *function = f->function;
  size_t n = f->arguments.count;
  ir_value *arguments = NEW_ARRAY(kept, ir_value, n);
  function->argument_names = NEW_ARRAY(kept, const char *, n);
  function->global_constants = NEW_ARRAY(kept, const char *, n);
  function->aliases = NEW_ARRAY(kept, int32_t, n);
  function->result_names = NEW_ARRAY(kept, const char *, count);
  for (size_t i = 0; i < n; i++) {
    arguments[i] = *f->arguments.items[i].value;
    function->argument_names[i] = f->arguments.items[i].name;
    function->aliases[i] = -1;
  }
  for (int i = 0; i < count; i++) function->result_names[i] = "";
  function->body = end_block(b, results, count);
  function->body.arguments = arguments;
  function->body.num_arguments = (int)n;
  for (size_t i = 0; i < f->argument_uses.count; i++) {
    ir_value **use = f->argument_uses.items[i];
    *use = &arguments[f->definitions.items[(*use)->id].argument];
  }
  function->num_values = (uint32_t)f->definitions.count;
  function->index = b->module->functions.count;
  VEC_PUSH(kept, &b->module->functions, function);
  function->module = b->module;
  ir_summarise(function);
  return function;
}

ir_value *ir_begin_region(ir_builder *b, const kiln_type *types, int count) {
  ir_value *arguments = NEW_ARRAY(&b->module->arena, ir_value, count);
  for (int i = 0; i < count; i++) arguments[i].type = keep_type(b, types[i]);
  begin_block(b, innermost(b)->function);
  innermost(b)->region = (ir_region){.num_arguments = count, .arguments = arguments};
  for (int i = 0; i < count; i++) define(b, &arguments[i], b->blocks.count - 1, -1);
  return arguments;
}

ir_region ir_end_region(ir_builder *b, ir_value *const *yields, int count) {
  if (innermost(b)->function->depth + 1 == b->blocks.count) MISUSE(b, "no region has begun");
  ir_region region = end_block(b, yields, count);
  ended_region *ended = NEW(&b->scratch, ended_region);
  ended->place = (definition){.depth = b->blocks.count - 1, .serial = innermost(b)->serial};
  ended->function = innermost(b)->function;
  ended->yields = region.yields;
  table_add(&b->scratch, &b->regions, hash_address(region.yields), ended);
  return region;
}

static bool has_yields(const void *entry, const void *yields) {
  return ((const ended_region *)entry)->yields == yields;
}

static ended_region *find_region(const ir_builder *b, const ir_region *region) {
  return table_find(&b->regions, hash_address(region->yields), has_yields, region->yields);
}

static void claim_regions(ir_builder *b, const ir_op *op) {
  for (int r = 0; r < op->num_regions; r++) {
    ended_region *ended = find_region(b, &op->regions[r]);
    if (!ended || ended->is_used || ended->claimant == op ||
        ended->function != innermost(b)->function || !is_still_open(b, &ended->place))
      MISUSE(b, "region %d was made elsewhere, or is in use already", r);
    ended->claimant = op;
  }
}

static void check_parts(ir_builder *b, ir_op *op, const kiln_type *types, int count) {
  note_uses(b, "operand", op->operands, op->num_operands);
  claim_regions(b, op);
  int num_callees;
  ir_function *const *callees = ir_callees(op, &num_callees);
  for (int i = 0; i < num_callees; i++)
    if (!callees[i] || callees[i]->module != b->module)
      MISUSE(b, "%s needs a function of this module that has ended", op_name(op->code));
  kiln_error cause;
  for (int i = 0; i < count; i++) {
    kiln_type type = types[i].rank == -1 ? (kiln_type){.dtype = types[i].dtype} : types[i];
    if (type.dtype && type_check_dynamic(type, &cause) != KILN_OK) MISUSE(b, "%s", cause.message);
  }
}

const ir_op *builder_add(ir_builder *b, ir_op *op, const kiln_type *types, int count,
                         given_types given) {
  if (!op->location.line) op->location = b->location;
  if (!op->device) op->device = b->device;
  check_parts(b, op, types, count);
  kiln_error cause;
  if (ir_infer(b->module, op, types, count, given, &cause) != KILN_OK)
    ir_build_fail(b, cause.status, "%s", cause.message);
  for (int r = 0; r < op->num_regions; r++) find_region(b, &op->regions[r])->is_used = true;
  for (int i = 0; i < op->num_results; i++) define(b, &op->results[i], b->blocks.count - 1, -1);
  VEC_PUSH(&b->scratch, &innermost(b)->ops, op);
  return op;
}
