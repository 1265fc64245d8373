#include "jit/codegen/gpu/grouper.h"

expr append_variable(expr_pool *p, stage *s, int64_t extent) {
  expr variable = index_variable(p, s->rank, extent);
  if (extent > 1) s->extents[s->rank++] = extent;
  return variable;
}

uint64_t variables_from(int first, int end) {
  return (variable_bit(end) - 1) & ~(variable_bit(first) - 1);
}

int64_t count_points(const stage *s, uint64_t variables) {
  int64_t points = 1;
  for (int v = 0; v < s->rank; v++)
    if (variables & variable_bit(v)) points *= s->extents[v];
  return points;
}

expr flatten_variables(expr_pool *p, const stage *s, uint64_t variables) {
  expr flat = index_constant(p, 0);
  for (int v = 0; v < s->rank; v++)
    if (variables & variable_bit(v))
      flat = index_add(p, stage_variable(p, s, v), s->extents[v], flat);
  return flat;
}

void replace_variables(rewriter *r, const stage *s, uint64_t variables, expr flat) {
  expr_pool *p = r->pool;
  for (int v = s->rank; v--;) {
    if (!(variables & variable_bit(v))) continue;
    bool is_first = !(variables & variables_from(0, v));
    rewriter_replace(r, stage_variable(p, s, v),
                     is_first ? flat : index_modulo(p, flat, s->extents[v]));
    if (!is_first) flat = index_divide(p, flat, s->extents[v]);
  }
}

stage *stage_moved(rewriter *r, const stage *s, const stage *space) {
  stage moved = *s;
  moved.rank = space->rank;
  moved.parallel = space->parallel;
  for (int v = 0; v < space->rank; v++) moved.extents[v] = space->extents[v];
  return stage_rewrite(r, &moved);
}
