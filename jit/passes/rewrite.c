/* Walks over expressions. */
#include "base/hash.h"
#include "jit/passes/expr.h"

typedef struct expr_entry {
  expr key;
  const void *value;
} expr_entry;

static bool has_key(const void *entry, const void *key) {
  return ((const expr_entry *)entry)->key == key;
}

void *expr_map_find(const expr_map *map, expr key) {
  const expr_entry *entry = table_find(&map->entries, hash_mix(0, key->id), has_key, key);
  return entry ? (void *)entry->value : NULL;
}

void expr_map_add(arena *a, expr_map *map, expr key, const void *value) {
  expr_entry entry = {key, value};
  table_add(a, &map->entries, hash_mix(0, key->id), COPY_ARRAY(a, expr_entry, &entry, 1));
}

void rewriter_replace(rewriter *r, expr from, expr to) {
  if (from->kind != EXPR_CONSTANT) expr_map_add(r->pool->arena, &r->images, from, to);
}

static expr rebuild(expr_pool *p, expr e, const expr *args) {
  switch (e->kind) {
  case EXPR_SUM: return index_sum(p, e->value, e->num_args, args, e->scales);
  case EXPR_QUOTIENT: return index_divide(p, args[0], e->value);
  case EXPR_REMAINDER: return index_modulo(p, args[0], e->value);
  case EXPR_LOAD: return expr_load(p, e->buffer, args[0], e->num_args > 1 ? args[1] : NULL);
  case EXPR_APPLY: return expr_apply(p, &e->op, args, e->num_args);
  case EXPR_MULTIPLY_ADD: return expr_multiply_add(p, args[0], args[1], args[2]);
  case EXPR_CONSTANT:
  case EXPR_VARIABLE:
  case EXPR_FORMAL: break;
  }
  return e;
}

expr rewrite(rewriter *r, expr e) {
  if (!e) return NULL;
  expr image = expr_map_find(&r->images, e);
  if (image || !e->num_args) return image ? image : e;
  expr *args = NEW_ARRAY(r->pool->arena, expr, e->num_args);
  bool changed = false;
  for (int i = 0; i < e->num_args; i++) {
    args[i] = rewrite(r, e->args[i]);
    changed |= args[i] != e->args[i];
  }
  image = changed ? rebuild(r->pool, e, args) : e;
  expr_map_add(r->pool->arena, &r->images, e, image);
  return image;
}

void closure_add(arena *a, expr_closure *c, expr root) {
  if (!root || expr_map_find(&c->seen, root)) return;
  for (int i = 0; i < root->num_args; i++) closure_add(a, c, root->args[i]);
  expr_map_add(a, &c->seen, root, root);
  VEC_PUSH(a, &c->all, root);
}
