/* Builds the program on tiles. A value stays as it was made until something needs it otherwise, so
 * one that passes from an argument or a manual computation to another never moves. */
#include "jit/ir/infer.h"
#include "jit/partition/partitioner.h"

typedef struct scope {
  bool has_ended;
} scope;

/* One of the forms in which a value is at hand. */
typedef struct version {
  const tiling *tiling;
  ir_value *tile;
  const scope *scope;
  struct version *older;
} version;

/* A function that is being built. */
typedef struct body_builder {
  partitioner *pt;
  const instance *in;
  version **versions; /* by value id, the newest first */
  scope *scope;
} body_builder;

static ir_value *hold(body_builder *bb, const ir_value *value, const tiling *t, ir_value *tile) {
  version *v = NEW(bb->pt->scratch, version);
  *v = (version){t, tile, bb->scope, bb->versions[value->id]};
  bb->versions[value->id] = v;
  return tile;
}

/* How many pieces must be gathered into one, on the way from one tiling to another. */
static int64_t count_gathered(const tiling *from, const tiling *to) {
  int64_t pieces = 1;
  for (int d = 0; d < KILN_MAX_RANK; d++)
    if (from->cuts[d] && from->cuts[d] != to->cuts[d]) pieces *= from->cuts[d]->count;
  return pieces;
}

static const version *nearest_version(body_builder *bb, const ir_value *value, const tiling *t) {
  version **newest = &bb->versions[value->id];
  while ((*newest)->scope->has_ended) *newest = (*newest)->older;
  const version *best = *newest;
  for (const version *v = best->older; v && best->tiling != t; v = v->older)
    if (v->tiling == t || count_gathered(v->tiling, t) < count_gathered(best->tiling, t)) best = v;
  return best;
}

static ir_value *fetch(body_builder *bb, const ir_value *value, const tiling *t) {
  const version *v = nearest_version(bb, value, t);
  if (v->tiling == t) return v->tile;
  tiling kept = {0};
  for (int d = 0; d < value->type.rank; d++)
    if (v->tiling->cuts[d] == t->cuts[d]) kept.cuts[d] = t->cuts[d];
  const tiling *common = tiling_keep(bb->pt, &kept);
  ir_value *tile = v->tile;
  if (common != v->tiling)
    tile = hold(bb, value, common, gather_tiles(bb->pt, tile, v->tiling, common));
  if (common == t) return tile;
  return hold(bb, value, t, slice_tile(bb->pt, tile, common, t, bb->in->uniform_dims[value->id]));
}

static ir_value **fetch_all(body_builder *bb, ir_value *const *values, const tiling **tilings,
                            int count) {
  ir_value **tiles = NEW_ARRAY(bb->pt->scratch, ir_value *, count);
  for (int i = 0; i < count; i++) tiles[i] = fetch(bb, values[i], tilings[i]);
  return tiles;
}

static const tiling **chosen_for(const body_builder *bb, const ir_value *values, int count) {
  const tiling **tilings = NEW_ARRAY(bb->pt->scratch, const tiling *, count);
  for (int i = 0; i < count; i++) tilings[i] = bb->in->tilings[values[i].id];
  return tilings;
}

static kiln_type *tile_types(partitioner *pt, const ir_value *values, const tiling **tilings,
                             int count) {
  kiln_type *types = NEW_ARRAY(pt->scratch, kiln_type, count);
  for (int i = 0; i < count; i++) types[i] = tile_type(pt, tilings[i], values[i].type);
  return types;
}

/* Regions and functions */

static void build_op(body_builder *bb, const ir_op *op);

static void build_ops(body_builder *bb, const ir_region *region) {
  for (int i = 0; i < region->num_ops; i++) {
    ir_set_origin(bb->pt->builder, region->ops[i]);
    build_op(bb, region->ops[i]);
  }
}

static ir_region build_region(body_builder *bb, const ir_region *region, const tiling **yielded) {
  ir_builder *b = bb->pt->builder;
  int count = region->num_arguments;
  scope *outer = bb->scope;
  bb->scope = NEW(bb->pt->scratch, scope);
  const tiling **tilings = chosen_for(bb, region->arguments, count);
  ir_value *tiles =
      ir_begin_region(b, tile_types(bb->pt, region->arguments, tilings, count), count);
  for (int i = 0; i < count; i++) hold(bb, &region->arguments[i], tilings[i], &tiles[i]);
  build_ops(bb, region);
  ir_value **yields = fetch_all(bb, region->yields, yielded, region->num_yields);
  bb->scope->has_ended = true;
  bb->scope = outer;
  return ir_end_region(b, yields, region->num_yields);
}

/* Returns the tiles of the arguments, which the caller is to hold. */
static ir_value **begin_function(body_builder *bb, partitioner *pt, const instance *in,
                                 bool is_public) {
  const ir_function *f = in->function;
  *bb = (body_builder){pt, in, NEW_ARRAY(pt->scratch, version *, f->num_values),
                       NEW(pt->scratch, scope)};
  ir_begin_function(pt->builder, f->name, is_public);
  ir_value **tiles = NEW_ARRAY(pt->scratch, ir_value *, f->body.num_arguments);
  for (int i = 0; i < f->body.num_arguments; i++)
    tiles[i] =
        ir_add_argument(pt->builder, tile_type(pt, in->arguments[i], f->body.arguments[i].type),
                        f->argument_names[i]);
  return tiles;
}

static ir_function *build_function(partitioner *pt, instance *in, const tiling **yielded) {
  const ir_region *body = &in->function->body;
  body_builder bb;
  ir_value **tiles = begin_function(&bb, pt, in, false);
  for (int i = 0; i < body->num_arguments; i++)
    hold(&bb, &body->arguments[i], in->arguments[i], tiles[i]);
  build_ops(&bb, body);
  return ir_end_function(pt->builder, fetch_all(&bb, body->yields, yielded, body->num_yields),
                         body->num_yields);
}

/* Ops */

static void build_split(body_builder *bb, const ir_op *op, const sharding *s) {
  const tiling *inside = bb->in->tilings[op->results->id];
  const tiling *outside = tiling_merge(bb->pt, tiling_keep(bb->pt, &s->tiling), inside);
  ir_value *tile = fetch(bb, op->operands[0], outside);
  hold(bb, op->results, inside, make_term(bb->pt, tile, s->terms, s->fold));
}

static void build_join(body_builder *bb, const ir_op *op, const sharding *s) {
  const tiling *outside = bb->in->tilings[op->results->id];
  ir_value *tile = fetch(bb, op->operands[0], tiling_across_edge(bb->pt, bb->in, op));
  hold(bb, op->results, outside, fold_terms(bb->pt, tile, s->terms, s->fold));
}

/* A constraint only changes what was chosen for the value. */
static void build_mark(body_builder *bb, const ir_op *op, const annotation *mark) {
  if (mark->role == ROLE_SPLIT) {
    build_split(bb, op, mark->sharding);
  } else if (mark->role == ROLE_JOIN) {
    build_join(bb, op, mark->sharding);
  } else {
    const version *v = nearest_version(bb, op->operands[0], bb->in->tilings[op->results->id]);
    hold(bb, op->results, v->tiling, v->tile);
  }
}

/* A call, a branch, a loop or a barrier passes values on as they were chosen. */
static op_plan plan_passing(body_builder *bb, const ir_op *op) {
  op_plan plan = {.results = chosen_for(bb, op->results, op->num_results)};
  plan.operands = op->code == OP_WHILE ? plan.results
                                       : tilings_of(bb->pt, bb->in, op->operands, op->num_operands);
  return plan;
}

static bool passes_values(opcode code) {
  return code == OP_CALL || code == OP_CASE || code == OP_IF || code == OP_WHILE ||
         code == OP_OPTIMIZATION_BARRIER;
}

static void build_regions(body_builder *bb, ir_op *draft, const op_plan *plan) {
  const ir_region *regions = draft->regions;
  draft->regions = NEW_ARRAY(bb->pt->scratch, ir_region, draft->num_regions);
  for (int r = 0; r < draft->num_regions; r++) {
    bool yields_results = passes_values(draft->code) && (draft->code != OP_WHILE || r == 1);
    draft->regions[r] = build_region(
        bb, &regions[r], yields_results ? plan->results : all_whole(bb->pt, regions[r].num_yields));
  }
}

static void build_callees(partitioner *pt, ir_op *draft, const op_plan *plan) {
  if (draft->code == OP_CALL) {
    instance *callee = instance_for(pt, draft->callee, plan->operands);
    if (!callee->built) callee->built = build_function(pt, callee, plan->results);
    draft->callee = callee->built;
  }
  if (draft->code != OP_CUSTOM_CALL) return;
  ir_custom_call *call = &draft->custom_call;
  call->functions = COPY_ARRAY(pt->scratch, ir_function *, call->functions, call->num_functions);
  for (int i = 0; i < call->num_functions; i++) {
    const ir_function *f = call->functions[i];
    if (f->has_externs)
      ir_build_fail(
          pt->builder, KILN_UNSUPPORTED,
          "the custom call @%s has a function with shardings, collectives or custom calls",
          call->target);
    call->functions[i] = ir_clone_function(&pt->cloner, f, NULL);
  }
}

static void build_op(body_builder *bb, const ir_op *op) {
  partitioner *pt = bb->pt;
  const annotation *mark = mark_of(pt, op);
  if (mark) {
    build_mark(bb, op, mark);
    return;
  }
  op_plan plan = passes_values(op->code) ? plan_passing(bb, op) : plan_op(pt, bb->in, op);
  ir_op draft = *op;
  draft.operands = fetch_all(bb, op->operands, plan.operands, op->num_operands);
  if (takes_tiles(op)) offer_tiles(pt, op, draft.operands);
  build_regions(bb, &draft, &plan);
  build_callees(pt, &draft, &plan);
  ir_set_origin(pt->builder, op);
  fit_attributes(pt, op, &draft);
  const kiln_type *types = tile_types(pt, op->results, plan.results, op->num_results);
  ir_value *tiles = plan.placement
                        ? run_on_device(pt, &draft, types, plan.placement->device)
                        : ir_append(pt->builder, &draft, types, op->num_results)->results;
  for (int i = 0; i < op->num_results; i++) {
    ir_value *tile = &tiles[i];
    for (size_t k = 0; k < plan.folded.count; k++)
      tile = fold_terms(pt, tile, plan.folded.items[k], plan.fold);
    hold(bb, &op->results[i], plan.results[i], tile);
  }
}

/* The entry */

typedef struct partition_job {
  partitioner pt;
  const ir_function *entry;
  sharding *shardings; /* of its arguments, and then of its results */
} partition_job;

static sharding stated_for(const partitioner *pt, const void *subject, sharding otherwise) {
  const annotation *a = annotation_of(pt->annotations, subject);
  return a && a->sharding ? *a->sharding : otherwise;
}

/* An argument that says nothing is tiled as the first mark on it asks, or else is whole. */
static const tiling **choose_arguments(partition_job *job) {
  partitioner *pt = &job->pt;
  const ir_region *body = &job->entry->body;
  const tiling **tilings = all_whole(pt, body->num_arguments);
  for (int i = body->num_ops; i--;) {
    const annotation *mark = mark_of(pt, body->ops[i]);
    const ir_value *marked = mark ? body->ops[i]->operands[0] : NULL;
    if (marked && marked->id < (uint32_t)body->num_arguments && mark->role != ROLE_JOIN)
      tilings[marked->id] = tiling_constrain(pt, pt->whole, mark->sharding, marked->type);
  }
  for (int i = 0; i < body->num_arguments; i++) {
    job->shardings[i] = stated_for(pt, &body->arguments[i], (sharding){.tiling = *tilings[i]});
    tilings[i] = tiling_exact(pt, &job->shardings[i], body->arguments[i].type);
  }
  return tilings;
}

static ir_value *give_result(partition_job *job, body_builder *bb, int index) {
  partitioner *pt = &job->pt;
  const ir_region *body = &job->entry->body;
  const ir_value *value = body->yields[index];
  sharding *s = &job->shardings[body->num_arguments + index];
  *s = stated_for(pt, &body->yields[index], (sharding){.open_dims = UINT32_MAX});
  tiling_exact(pt, s, value->type);
  const tiling *chosen = s->terms ? pt->whole : bb->in->tilings[value->id];
  const tiling *t = tiling_constrain(pt, chosen, s, value->type);
  s->tiling = *t;
  return make_term(pt, fetch(bb, value, t), s->terms, s->fold);
}

/* A donated argument whose tile no longer fits its result's may find another. */
static void copy_signature(const ir_function *from, ir_function *to) {
  to->location = from->location;
  to->token_arguments = from->token_arguments;
  to->token_results = from->token_results;
  for (int i = 0; i < from->body.num_yields; i++) to->result_names[i] = from->result_names[i];
  for (int i = 0; i < from->body.num_arguments; i++) {
    int32_t alias = from->aliases[i];
    bool fits = alias < 0 || type_equal(to->body.arguments[i].type, to->body.yields[alias]->type);
    to->aliases[i] = fits ? alias : IR_ANY_RESULT;
    to->global_constants[i] = from->global_constants[i];
  }
}

static void build_entry(partition_job *job) {
  partitioner *pt = &job->pt;
  const ir_region *body = &job->entry->body;
  const instance *in = instance_for(pt, job->entry, choose_arguments(job));
  body_builder bb;
  ir_value **tiles = begin_function(&bb, pt, in, true);
  for (int i = 0; i < body->num_arguments; i++) {
    const sharding *s = &job->shardings[i];
    hold(&bb, &body->arguments[i], in->arguments[i], fold_terms(pt, tiles[i], s->terms, s->fold));
  }
  build_ops(&bb, body);
  ir_value **results = NEW_ARRAY(pt->scratch, ir_value *, body->num_yields);
  for (int i = 0; i < body->num_yields; i++) results[i] = give_result(job, &bb, i);
  copy_signature(job->entry, ir_end_function(pt->builder, results, body->num_yields));
}

static kiln_status build_module(ir_builder *b, void *state, kiln_error *err) {
  partition_job *job = state;
  partitioner *pt = &job->pt;
  ir_module *module = ir_builder_module(b);
  const ir_region *body = &job->entry->body;
  if (!job->entry->is_static)
    return FAIL(err, KILN_UNSUPPORTED, "%s has dynamic shapes, so it cannot be partitioned",
                module->file_name);
  if (module->num_replicas > 1)
    return FAIL(err, KILN_UNSUPPORTED, "%s has several replicas, so it cannot be partitioned",
                module->file_name);
  module->num_partitions = pt->annotations->num_devices;
  pt->builder = pt->cloner.builder = b;
  pt->scratch = ir_builder_scratch(b);
  pt->whole = tiling_keep(pt, &(tiling){0});
  job->shardings = NEW_ARRAY(&module->arena, sharding, body->num_arguments + body->num_yields);
  build_entry(job);
  return KILN_OK;
}

kiln_status ir_partition(const ir_function *entry, const ir_annotations *annotations,
                         ir_module **module, const sharding **shardings, kiln_error *err) {
  partition_job job = {.pt.annotations = annotations, .entry = entry};
  TRY(ir_build_module(entry->module, build_module, &job, module, err));
  *shardings = job.shardings;
  return KILN_OK;
}
