/* Expands StableHLO ops into the core graph. Calls are inlined. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/passes/graph.h"

/* What ir_list_externs gives. */
typedef struct extern_list {
  const ir_op **ops;
  size_t count;
  table places; /* of pointers into `ops` */
} extern_list;

/* One call of a function, being expanded. */
typedef struct expander {
  graph *graph;
  node **values;    /* by ir_value id */
  size_t *ops_left; /* bounds inlining, which can be exponential */
  const extern_list *externs;
  bool in_combiner;
  kiln_error *err;
} expander;

/* Fills the graph's arguments and its root scope. */
kiln_status expand_entry(graph *g, const ir_function *entry, kiln_error *err);

kiln_status expand_region(expander *x, const ir_region *region, node *const *arguments,
                          node **yields);
/* Expands a region of scalars, with formals for its arguments. */
kiln_status expand_combiner(expander *x, const ir_region *region, node **combined);
/* The fold with `region` as its combiner. Inputs and inits are converted to its types. */
kiln_status expand_fold(expander *x, const ir_region *region, node *const *inputs,
                        node *const *inits, fold *out);

bool list_contains(int_list list, int64_t value);

/* Each takes the op's operands as `in`. */

/* control.c */
kiln_status expand_while(expander *x, const ir_op *op, node *const *in, node **out);
kiln_status expand_branch(expander *x, const ir_op *op, node *const *in, node **out);

/* externs.c */
void index_externs(arena *a, extern_list *list);
void expand_extern(expander *x, const ir_op *op, node *const *in, node **out);

/* movement.c */
node *expand_broadcast(graph *g, const ir_op *op, node *const *in);
node *expand_slice(graph *g, const ir_op *op, node *const *in);
node *expand_reverse(graph *g, const ir_op *op, node *const *in);
node *expand_pad(graph *g, const ir_op *op, node *const *in);
node *expand_bitcast(graph *g, const ir_op *op, node *const *in);

/* indexing.c */
node *expand_dynamic_slice(graph *g, const ir_op *op, node *const *in);
node *expand_dynamic_update_slice(graph *g, node *const *in);
node *expand_gather(graph *g, const ir_op *op, node *const *in);
kiln_status expand_scatter(expander *x, const ir_op *op, node *const *in, node **out);

/* reductions.c */
kiln_status expand_reduce(expander *x, const ir_op *op, node *const *in, node **out);
node *expand_dot(graph *g, const ir_op *op, node *const *in);

/* windows.c */
node *expand_convolution(graph *g, const ir_op *op, node *const *in);
kiln_status expand_reduce_window(expander *x, const ir_op *op, node *const *in, node **out);
kiln_status expand_select_and_scatter(expander *x, const ir_op *op, node *const *in, node **out);

/* sort.c */
kiln_status expand_sort(expander *x, const ir_op *op, node *const *in, node **out);
void expand_top_k(graph *g, const ir_op *op, node *const *in, node **out);
