/* Decides which ops may enter clusters. Fuel is spent in program order, and a loop or a branch pays
 * after the ops in it, so one more unit admits exactly one more op. */
#include "jit/cluster/cutter.h"

/* What is inside an op that is never opened. */
typedef struct contents {
  bool has_extern, may_not_end;
} contents;

static void look_inside(const ir_op *op, contents *found) {
  found->has_extern |= op_class_of(op->code) == CLASS_EXTERN;
  found->may_not_end |= op->code == OP_WHILE;
  for (int r = 0; r < op->num_regions; r++)
    for (int i = 0; i < op->regions[r].num_ops; i++) look_inside(op->regions[r].ops[i], found);
}

static exclusion exclusion_of_extern(const ir_op *op) {
  if (op->code != OP_CUSTOM_CALL) return EXCLUDED_REPLICAS;
  return op_touches_variable(op) ? EXCLUDED_VARIABLE : EXCLUDED_HOST_CALL;
}

static void judge_by_contents(cut_op *node) {
  contents found = {0};
  look_inside(node->op, &found);
  node->may_not_end = found.may_not_end;
  if (op_class_of(node->op->code) == CLASS_EXTERN)
    node->exclusion = exclusion_of_extern(node->op);
  else if (found.has_extern)
    node->exclusion = EXCLUDED_HOLDS_EXTERN;
}

/* An op with no placement of its own takes the one that its regions agree on. */
static void judge_by_regions(const cutter *k, cut_op *node) {
  bool holds_excluded = false, spans_devices = false;
  int placement = node->placement;
  node->may_not_end = node->op->code == OP_WHILE;
  for (const cut_region *r = node->regions; r < node->regions + node->op->num_regions; r++) {
    for (size_t i = 0; i < r->ops.count; i++) {
      const cut_op *inner = &r->ops.items[i];
      node->size += inner->size;
      node->may_not_end |= inner->may_not_end;
      holds_excluded |= inner->exclusion != NOT_EXCLUDED;
      if (placement == UNPLACED) placement = inner->placement;
      spans_devices |= inner->placement != UNPLACED && inner->placement != placement;
    }
  }
  if (!k->options->limits)
    node->exclusion = EXCLUDED_OP_BY_OP;
  else if (holds_excluded)
    node->exclusion = EXCLUDED_HOLDS_EXCLUDED;
  else if (spans_devices)
    node->exclusion = EXCLUDED_SPANS_DEVICES;
  else if (node->size > k->options->limits->max_size)
    node->exclusion = EXCLUDED_TOO_LARGE;
  else
    node->placement = placement;
}

static exclusion judge_by_flags(cutter *k, const ir_op *op) {
  if (k->denied.has[op->code]) return EXCLUDED_DENIED;
  if (!k->allowed.has[op->code]) return EXCLUDED_NOT_LISTED;
  if (k->fuel <= 0) return EXCLUDED_NO_FUEL;
  k->fuel--;
  return NOT_EXCLUDED;
}

static kiln_status read_placement(const cutter *k, cut_op *node, kiln_error *err) {
  const ir_op *op = node->op;
  if (!op->device || !*op->device) return KILN_OK;
  kiln_status status = k->options->place(k->options->state, op->device, &node->placement, err);
  if (status != KILN_OK)
    error_prefix(err, "the device of %s on line %u", op_name(op->code), op->location.line);
  return status;
}

static kiln_status admit_region(cutter *k, cut_region *region, int placement, kiln_error *err);

static kiln_status admit_op(cutter *k, cut_op *node, kiln_error *err) {
  const ir_op *op = node->op;
  TRY(read_placement(k, node, err));
  if (op_is_control(op)) {
    node->regions = NEW_ARRAY(&k->cut->arena, cut_region, op->num_regions);
    for (int r = 0; r < op->num_regions; r++) {
      node->regions[r].source = &op->regions[r];
      TRY(admit_region(k, &node->regions[r], node->placement, err));
    }
    judge_by_regions(k, node);
  } else {
    judge_by_contents(node);
  }
  if (!node->exclusion) node->exclusion = judge_by_flags(k, op);
  if (!node->exclusion) node->regions = NULL;
  return KILN_OK;
}

static kiln_status admit_region(cutter *k, cut_region *region, int placement, kiln_error *err) {
  const ir_region *source = region->source;
  region->ops.items = NEW_ARRAY(&k->cut->arena, cut_op, source->num_ops);
  for (int i = 0; i < source->num_ops; i++) {
    if (source->ops[i]->code == OP_CONSTANT) continue;
    cut_op *node = &region->ops.items[region->ops.count++];
    *node = (cut_op){.op = source->ops[i], .placement = placement, .size = 1};
    TRY(admit_op(k, node, err));
  }
  return KILN_OK;
}

kiln_status cutter_admit(cutter *k, kiln_error *err) {
  k->fuel = k->options->limits ? k->options->limits->fuel : INT64_MAX;
  k->cut->body.source = &k->cut->function->body;
  return admit_region(k, &k->cut->body, UNPLACED, err);
}
