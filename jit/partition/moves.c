#include <string.h>

#include "jit/partition/partitioner.h"

static ir_collective among(partitioner *pt, const cut *c, int dim) {
  return (ir_collective){.groups = c->groups,
                         .channel = ++pt->num_channels,
                         .use_global_device_ids = true,
                         .dim = dim};
}

static ir_value *zeros(partitioner *pt, kiln_type type) {
  static const char zero[16];
  return ir_emit_constant(pt->builder, type, zero, true);
}

/* This device's entry in a table. */
static ir_value *own_entry(partitioner *pt, kiln_dtype dtype, const void *entries) {
  ir_builder *b = pt->builder;
  int64_t count = pt->annotations->num_devices;
  ir_value *all = ir_emit_constant(b, (kiln_type){dtype, 1, &count}, entries, false);
  ir_value *device = ir_emit(b, (ir_op){.code = OP_PARTITION_ID});
  ir_value *entry =
      ir_emit(b, (ir_op){.code = OP_DYNAMIC_SLICE, IR_OPERANDS(all, device), .dims = IR_LIST(1)});
  return ir_emit_as(b, (kiln_type){.dtype = dtype},
                    (ir_op){.code = OP_RESHAPE, IR_OPERANDS(entry)});
}

ir_value *gather_tiles(partitioner *pt, ir_value *tile, const tiling *from, const tiling *to) {
  for (int d = 0; d < tile->type.rank; d++)
    if (from->cuts[d] != to->cuts[d])
      tile = ir_emit(pt->builder, (ir_op){.code = OP_ALL_GATHER,
                                          IR_OPERANDS(tile),
                                          .collective = among(pt, from->cuts[d], d)});
  return tile;
}

static ir_value *start_of_piece(partitioner *pt, const cut *c, int64_t size) {
  int count = pt->annotations->num_devices;
  int64_t *starts = NEW_ARRAY(pt->scratch, int64_t, count);
  for (int device = 0; device < count; device++) starts[device] = c->pieces[device] * size;
  return own_entry(pt, KILN_I64, starts);
}

ir_value *slice_tile(partitioner *pt, ir_value *larger, const tiling *from, const tiling *to,
                     uint32_t uniform_dims) {
  int rank = larger->type.rank;
  int64_t sizes[KILN_MAX_RANK];
  ir_value *operands[KILN_MAX_RANK + 1] = {larger};
  for (int d = 0; d < rank; d++) {
    const cut *c = from->cuts[d] ? NULL : to->cuts[d];
    sizes[d] = larger->type.dims[d] / (c ? c->count : 1);
    operands[d + 1] = c && !(uniform_dims >> d & 1) ? start_of_piece(pt, c, sizes[d])
                                                    : zeros(pt, (kiln_type){.dtype = KILN_I64});
  }
  return ir_emit(pt->builder, (ir_op){.code = OP_DYNAMIC_SLICE,
                                      .num_operands = rank + 1,
                                      .operands = operands,
                                      .dims = {sizes, rank}});
}

ir_value *fold_terms(partitioner *pt, ir_value *term, const cut *along, opcode fold) {
  if (!along) return term;
  ir_builder *b = pt->builder;
  kiln_type element = {.dtype = term->type.dtype};
  ir_value *pair = ir_begin_region(b, (kiln_type[]){element, element}, 2);
  ir_value *folded = ir_emit(b, (ir_op){.code = fold, IR_OPERANDS(&pair[0], &pair[1])});
  ir_region combiner = ir_end_region(b, &folded, 1);
  return ir_emit(b, (ir_op){.code = OP_ALL_REDUCE,
                            IR_OPERANDS(term),
                            .num_regions = 1,
                            .regions = &combiner,
                            .collective = among(pt, along, 0)});
}

/* A value is the maximum or minimum of its copies. Of a sum, the first device has all. */
ir_value *make_term(partitioner *pt, ir_value *value, const cut *along, opcode fold) {
  if (!along || fold != OP_ADD) return value;
  int count = pt->annotations->num_devices;
  bool *is_first = NEW_ARRAY(pt->scratch, bool, count);
  for (int device = 0; device < count; device++) is_first[device] = !along->pieces[device];
  ir_value *has_all = own_entry(pt, KILN_BOOL, is_first), *none = zeros(pt, value->type);
  return ir_emit(pt->builder, (ir_op){.code = OP_SELECT, IR_OPERANDS(has_all, value, none)});
}

bool takes_tiles(const ir_op *op) {
  return op->code == OP_CUSTOM_CALL && op->num_operands && !op->num_results &&
         strcmp(op->custom_call.target, "kiln.partitioned_callback") == 0;
}

static ir_value *pad_to(partitioner *pt, ir_value *tile, kiln_type whole) {
  static const int64_t none[KILN_MAX_RANK];
  int64_t high[KILN_MAX_RANK];
  for (int d = 0; d < whole.rank; d++) high[d] = whole.dims[d] - tile->type.dims[d];
  ir_padding padding = {{none, whole.rank}, {high, whole.rank}, {none, whole.rank}};
  ir_value *zero = zeros(pt, (kiln_type){.dtype = whole.dtype});
  return ir_emit(pt->builder, (ir_op){.code = OP_PAD, IR_OPERANDS(tile, zero), .padding = padding});
}

void offer_tiles(partitioner *pt, const ir_op *op, ir_value **tiles) {
  int last = op->num_operands - 1;
  int32_t *sizes = NEW_ARRAY(pt->scratch, int32_t, (size_t)last *KILN_MAX_RANK);
  int64_t count = 0;
  for (int i = 0; i < last; i++) {
    for (int d = 0; d < tiles[i]->type.rank; d++) sizes[count++] = (int32_t)tiles[i]->type.dims[d];
    tiles[i] = pad_to(pt, tiles[i], op->operands[i]->type);
  }
  tiles[last] = ir_emit_constant(pt->builder, (kiln_type){KILN_I32, 1, &count}, sizes, false);
}

static ir_value **addresses_of(partitioner *pt, const ir_op *op) {
  ir_value **results = NEW_ARRAY(pt->scratch, ir_value *, op->num_results + 1);
  for (int i = 0; i < op->num_results; i++) results[i] = &op->results[i];
  return results;
}

static const ir_op *do_if(partitioner *pt, ir_value *condition, const ir_op *draft,
                          const kiln_type *types) {
  ir_builder *b = pt->builder;
  int count = draft->num_results;
  ir_region branches[2];
  ir_begin_region(b, NULL, 0);
  ir_value **results = addresses_of(pt, ir_append(b, draft, types, count));
  branches[0] = ir_end_region(b, results, count);
  ir_begin_region(b, NULL, 0);
  for (int i = 0; i < count; i++) results[i] = zeros(pt, types[i]);
  branches[1] = ir_end_region(b, results, count);
  ir_op choice = {.code = OP_IF, IR_OPERANDS(condition), .num_regions = 2, .regions = branches};
  return ir_append(b, &choice, NULL, 0);
}

/* The devices meet even if there are no results, so that effects on different ones keep their
 * order. */
ir_value *run_on_device(partitioner *pt, const ir_op *draft, const kiln_type *types, int device) {
  int count = pt->annotations->num_devices;
  bool *is_chosen = NEW_ARRAY(pt->scratch, bool, count);
  is_chosen[device] = true;
  ir_value *condition = own_entry(pt, KILN_BOOL, is_chosen);
  ir_value **results = addresses_of(pt, do_if(pt, condition, draft, types));
  if (!draft->num_results) results[0] = condition;

  int64_t *root_first = NEW_ARRAY(pt->scratch, int64_t, count);
  for (int i = 0; i < count; i++) root_first[i] = (device + i) % count;
  ir_op broadcast = {
      .code = OP_COLLECTIVE_BROADCAST,
      .num_operands = draft->num_results ? draft->num_results : 1,
      .operands = results,
      .collective = {.groups = {root_first, 1, count}, .channel = ++pt->num_channels}};
  return ir_append(pt->builder, &broadcast, NULL, 0)->results;
}
