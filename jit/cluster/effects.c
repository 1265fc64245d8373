#include "jit/cluster/effects.h"

#include <string.h>

#include "base/numbers.h"

/* A call that names no container gets one when it is bound, so it may mean any variable of its
 * name. Its container here is "", and NULL stands for all the calls of a name together. */
typedef struct variable_levels {
  const char *container, *name;
  int written, touched;
} variable_levels;

static bool is_same_variable(const void *entry, const void *key) {
  const variable_levels *a = entry, *b = key;
  if (strcmp(a->name, b->name) != 0) return false;
  return a->container && b->container ? !strcmp(a->container, b->container)
                                      : a->container == b->container;
}

static variable_levels *variable_of(effect_levels *levels, const ir_op *op, const char *container) {
  variable_levels key = {.container = container, .name = variable_call_name(op)};
  uint64_t hash = hash_mix(container ? hash_bytes(container, strlen(container)) : 0,
                           hash_bytes(key.name, strlen(key.name)));
  variable_levels *found = table_find(&levels->variables, hash, is_same_variable, &key);
  if (found) return found;
  found = COPY_ARRAY(levels->arena, variable_levels, &key, 1);
  table_add(levels->arena, &levels->variables, hash, found);
  return found;
}

static void raise_to(int *level, int least) {
  if (*level < least) *level = least;
}

/* `effect` is the node's own op, or one inside it. */
typedef void effect_visitor(effect_levels *levels, const ir_op *effect, cut_op *node);

static void visit_effects(effect_levels *levels, const ir_op *op, effect_visitor *visit,
                          cut_op *node) {
  if (op_touches_variable(op) || (op->has_effects && op_class_of(op->code) == CLASS_EXTERN))
    visit(levels, op, node);
  for (int r = 0; r < op->num_regions; r++)
    for (int i = 0; i < op->regions[r].num_ops; i++)
      visit_effects(levels, op->regions[r].ops[i], visit, node);
}

/* Excluded ops of one level run in program order, so an equal level is late enough. */
static void wait_for_earlier(effect_levels *levels, const ir_op *effect, cut_op *node) {
  if (!op_touches_variable(effect)) {
    raise_to(&node->level, levels->latest);
    return;
  }
  raise_to(&node->level, levels->general);
  const char *container = variable_call_container(effect, "");
  const char *rivals[] = {container, *container ? "" : NULL};
  for (size_t i = 0; i < COUNT_OF(rivals); i++) {
    const variable_levels *v = variable_of(levels, effect, rivals[i]);
    raise_to(&node->level, op_assigns_variable(effect) ? v->touched : v->written);
  }
}

static void hold_back_later(effect_levels *levels, const ir_op *effect, cut_op *node) {
  raise_to(&levels->latest, node->level);
  if (!op_touches_variable(effect)) {
    levels->has_general = true;
    levels->general = node->level;
    return;
  }
  const char *records[] = {variable_call_container(effect, ""), NULL};
  for (size_t i = 0; i < COUNT_OF(records); i++) {
    variable_levels *v = variable_of(levels, effect, records[i]);
    raise_to(&v->touched, node->level);
    if (op_assigns_variable(effect)) raise_to(&v->written, node->level);
  }
}

void effects_order(effect_levels *levels, cut_op *node) {
  if (node->may_not_end && levels->has_general)
    raise_to(&node->level, levels->general + !node->exclusion);
  if (node->exclusion) {
    visit_effects(levels, node->op, wait_for_earlier, node);
    visit_effects(levels, node->op, hold_back_later, node);
  }
  if (node->may_not_end) raise_to(&levels->latest, node->level);
}
