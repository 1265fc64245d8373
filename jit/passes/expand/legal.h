/* Tensors of every element type, made of nodes of the few types that the core graph has.
 *
 *   narrow float     its bits, as u8 or u16. It is computed in f32 and rounded after each op
 *   narrow integer   its value, as i8 or u8. It wraps after each op
 *   complex          two nodes, the real part and the imaginary
 *
 * Only arguments, results, constants and the buffers of externs have the layout that users see. */
#pragma once

#include "jit/passes/graph.h"

typedef struct legal {
  kiln_dtype dtype;
  node *parts[2];
} legal;

static inline int count_parts(kiln_dtype dtype) {
  return dtype_is_complex(dtype) ? 2 : 1;
}

/* For a node whose element type means what it says. */
static inline legal legal_of(node *n) {
  return (legal){n->type.dtype, {n}};
}

static inline legal legal_complex(node *re, node *im) {
  return (legal){dtype_complex(re->type.dtype), {re, im}};
}

static inline kiln_type legal_type(legal v) {
  return with_dtype(v.parts[0]->type, v.dtype);
}

/* Replaces each part of the variable `v` by `expression`, in which that part is called `part`. */
#define EACH_PART(v, expression)                                                                   \
  for (int p = 0; p < count_parts((v).dtype); p++) {                                               \
    node *part = (v).parts[p];                                                                     \
    (v).parts[p] = (expression);                                                                   \
  }

/* legal.c: parts and memory. */

/* The element type of the nodes that hold `dtype`. */
kiln_dtype holder_of(kiln_dtype dtype);
legal legal_zeros(graph *g, kiln_type type);

/* The parts of several tensors, one after another. */
typedef struct part_list {
  node **items;
  int count;
} part_list;

part_list list_parts(graph *g, const legal *tensors, int count);
/* The reverse, for tensors whose dtypes are set. */
void take_parts(legal *tensors, int count, node *const *parts);

/* Joins nodes of one shape along a new dimension `dim`. */
node *stack_nodes(graph *g, node *const *nodes, int count, int dim);
/* The elements at `index` along `dim`, without that dimension. */
node *unstack_node(graph *g, node *stacked, int dim, int64_t index);

/* In memory, a complex tensor has a last dimension of two, and a narrow type is masked bits. */
kiln_type memory_type(graph *g, kiln_type type);
legal legal_from_memory(graph *g, node *memory, kiln_dtype dtype);
node *legal_to_memory(graph *g, legal v);
legal legal_bitcast(graph *g, legal v, kiln_type result);

/* elementwise.c. Operands have one shape. */

legal legal_map(graph *g, const scalar_op *op, const legal *operands);
legal legal_binary(graph *g, opcode code, legal a, legal b);
legal legal_select(graph *g, node *predicate, legal on_true, legal on_false);
legal legal_convert(graph *g, legal v, kiln_dtype to);
/* The same values in a type that the core computes with, or else in a complex type. */
legal legal_widen(graph *g, legal v);

/* narrow.c */

/* Exact, and of type f32. */
node *decode_float(graph *g, node *bits, kiln_dtype from);
/* Rounds a number of any core type, once. */
node *encode_float(graph *g, node *number, kiln_dtype to);
/* A node of a core type that is in the same total order as `v`. */
node *total_order_of(graph *g, legal v);
/* The low `width` bits of an i8 or u8, extended by their sign or by zeros. */
node *extend_low_bits(graph *g, node *byte, int width, bool is_signed);
legal map_narrow_floats(graph *g, const scalar_op *op, const legal *operands);
legal map_narrow_integers(graph *g, const scalar_op *op, const legal *operands);

/* complex.c */

legal map_complex(graph *g, const scalar_op *op, const legal *operands);
