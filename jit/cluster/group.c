/* Groups a region's ops into pieces.
 *
 * Each op gets a level. Levels run in order: first a cluster for each placement, and then the
 * excluded ops in program order. An op takes the first level at which it would run after all that
 * it depends on. The pieces therefore form no cycle, and none has to be searched for. */
#include <stdlib.h>

#include "base/types.h"
#include "jit/cluster/effects.h"

static bool could_share_cluster(const cut_op *a, const cut_op *b) {
  return !a->exclusion && !b->exclusion && a->placement == b->placement;
}

static int compare_positions(const cut_op *a, const cut_op *b) {
  if (a->level != b->level) return a->level - b->level;
  if (!a->exclusion != !b->exclusion) return a->exclusion ? 1 : -1;
  if (!a->exclusion && a->placement != b->placement) return a->placement - b->placement;
  return (a > b) - (a < b);
}

static void assign_levels(cutter *k, cut_region *region) {
  effect_levels effects = {.arena = &k->scratch};
  for (size_t i = 0; i < region->ops.count; i++) {
    cut_op *node = &region->ops.items[i];
    for (size_t u = 0; u < node->uses.count; u++) {
      const cut_op *producer = producer_in(k, region, node->uses.items[u]);
      if (!producer) continue;
      int level = producer->level + !(node->exclusion || could_share_cluster(node, producer));
      if (node->level < level) node->level = level;
    }
    effects_order(&effects, node);
  }
}

/* Whether no more bytes would cross between pieces if the op ran with its users. Arguments and
 * constants are there in any case. */
static bool is_better_late(const cutter *k, const cut_region *region, const cut_op *node) {
  size_t made = 0, taken = 0;
  for (int i = 0; i < node->op->num_results; i++) made += type_bytes(node->op->results[i].type);
  for (size_t u = 0; u < node->uses.count; u++)
    if (producer_in(k, region, node->uses.items[u])) taken += type_bytes(node->uses.items[u]->type);
  return made >= taken && !node->may_not_end;
}

/* Moves ops down to their first user, so that a broadcast is fused rather than stored. */
static void sink_to_users(const cutter *k, cut_region *region) {
  for (size_t i = region->ops.count; i--;) {
    cut_op *node = &region->ops.items[i];
    const cut_op *user = node->first_user;
    if (user && user->level > node->level && could_share_cluster(node, user) &&
        is_better_late(k, region, node))
      node->level = user->level;
    for (size_t u = 0; u < node->uses.count; u++) {
      cut_op *producer = producer_in(k, region, node->uses.items[u]);
      if (producer && (!producer->first_user || compare_positions(node, producer->first_user) < 0))
        producer->first_user = node;
    }
  }
}

static int by_position(const void *a, const void *b) {
  return compare_positions(*(cut_op *const *)a, *(cut_op *const *)b);
}

static piece *add_piece(cutter *k, cut_region *region, piece_kind kind, int placement) {
  cut *c = k->cut;
  piece *p = NEW(&c->arena, piece);
  *p = (piece){.kind = kind,
               .placement = placement,
               .number = c->pieces.count,
               .clusters_before = c->num_clusters};
  VEC_PUSH(&c->arena, &c->pieces, p);
  VEC_PUSH(&c->arena, &region->pieces, p);
  c->num_clusters += kind == PIECE_CLUSTER;
  return p;
}

/* A piece's ops lie side by side in the order of running, which it borrows. */
static void extend(piece *p, cut_op **node) {
  if (!p->ops.count) p->ops.items = node;
  p->ops.count++;
  (*node)->piece = p;
}

static void add_excluded(cutter *k, cut_region *region, cut_op **node) {
  piece_kind kind = (*node)->regions                                 ? PIECE_CONTROL
                    : op_class_of((*node)->op->code) == CLASS_EXTERN ? PIECE_EXTERN
                                                                     : PIECE_INTERPRETED;
  piece *last = region->pieces.count ? region->pieces.items[region->pieces.count - 1] : NULL;
  bool joins = kind == PIECE_INTERPRETED && last && last->kind == kind;
  extend(joins ? last : add_piece(k, region, kind, (*node)->placement), node);
}

/* Takes as many of the `count` ops as may share a cluster with the first, and says how many. Loops
 * and branches are worth compiling at any size. */
static size_t add_cluster(cutter *k, cut_region *region, cut_op **ops, size_t count) {
  const cluster_flags *limits = k->options->limits;
  size_t taken = 1;
  int64_t size = ops[0]->size;
  bool has_control = op_is_control(ops[0]->op);
  for (; limits && taken < count; taken++) {
    const cut_op *next = ops[taken];
    if (next->level != ops[0]->level || !could_share_cluster(ops[0], next) ||
        size + next->size > limits->max_size)
      break;
    size += next->size;
    has_control |= op_is_control(next->op);
  }
  if (limits && size < limits->min_size && !has_control) {
    for (size_t i = 0; i < taken; i++) {
      ops[i]->exclusion = EXCLUDED_TOO_SMALL;
      add_excluded(k, region, &ops[i]);
    }
  } else {
    piece *p = add_piece(k, region, PIECE_CLUSTER, ops[0]->placement);
    for (size_t i = 0; i < taken; i++) extend(p, &ops[i]);
  }
  return taken;
}

void cutter_group(cutter *k, cut_region *region) {
  size_t count = region->ops.count;
  cut_op **order = NEW_ARRAY(&k->cut->arena, cut_op *, count);
  for (size_t i = 0; i < count; i++) order[i] = &region->ops.items[i];
  if (k->options->limits) {
    assign_levels(k, region);
    sink_to_users(k, region);
    qsort((void *)order, count, sizeof *order, by_position);
  }
  for (size_t i = 0; i < count;) {
    if (order[i]->exclusion)
      add_excluded(k, region, &order[i++]);
    else
      i += add_cluster(k, region, order + i, count - i);
  }
}
