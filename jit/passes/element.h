/* One element of a node, as an expression. This is where fusion happens: a node that is not stored
 * stands for its operands' elements, and a view is only arithmetic on the index. */
#pragma once

#include "jit/passes/expr.h"

/* Serves one stage. Zero the rest. */
typedef struct element_builder {
  expr_pool *pool;
  buffer_set *buffers;
  table known;
} element_builder;

/* `at` has an index for each dimension of `n`. It need be in range only where `guard` holds. */
expr element_of(element_builder *b, const node *n, const expr *at, expr guard);
/* The same from the node's operands, even though it is stored. */
expr compute_element(element_builder *b, const node *n, const expr *at, expr guard);
/* Any node of one element. */
expr only_element_of(element_builder *b, const node *n);

/* Where the axes of a view or scatter `n` lead from `at`. */
void follow_axes(element_builder *b, const node *n, const expr *at, expr guard, expr *out);

/* A combiner of n folds with its 2n formals replaced. */
expr combine_elements(element_builder *b, const node *combined, const expr *actuals, int count);
