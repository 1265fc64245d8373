/* Fusion decides which nodes are stored. Any other is recomputed inside the loops of its readers.
 */
#pragma once

#include "jit/passes/graph.h"

/* Sets `live`, `users` and `stored` on every node, and lists what each scope stores. */
void fuse(graph *g);

/* A reduce so short that it is written out as arithmetic. */
bool is_unrolled(const node *n);

/* The node whose elements `n` has, in the same order. */
node *without_reshapes(node *n);

/* Calls `visit` on each stored node that computing `root` reads. `aligned` says that every element
 * of the root reads the element at its own row-major position, and no other. */
typedef void read_visitor(void *state, node *read, bool aligned);
void visit_reads(graph *g, node *root, read_visitor *visit, void *state);
