/* The partitioner has two passes. The first chooses a tiling for every value, from the arguments
 * forwards. The second builds each op on tiles, and moves data wherever an operand is not tiled as
 * the op needs it. Any choice is therefore correct, and a good one just moves less. */
#pragma once

#include "jit/ir/builder.h"
#include "jit/partition/partition.h"

typedef struct partitioner {
  ir_builder *builder;
  arena *scratch;
  const ir_annotations *annotations;
  ir_cloner cloner;
  table tilings, instances;
  const tiling *whole; /* with no cuts */
  int64_t num_channels;
} partitioner;

/* A function, for one tiling of each argument. */
typedef struct instance {
  const ir_function *function;
  const tiling **arguments;
  const tiling **tilings; /* by value id */
  const ir_op **makers;   /* likewise; NULL for an argument */
  uint32_t *uniform_dims; /* likewise: a bit for each along which the value is seen not to vary */
  ir_function *built;
} instance;

/* The op's annotation if it is a constraint, a split or a join. */
static inline const annotation *mark_of(const partitioner *pt, const ir_op *op) {
  const annotation *a = op->code == OP_CUSTOM_CALL ? annotation_of(pt->annotations, op) : NULL;
  return a && a->role != ROLE_PLACED ? a : NULL;
}

/* tilings.c. Those that it returns are equal only if their addresses are. */

const tiling *tiling_keep(partitioner *pt, const tiling *t);
const tiling **all_whole(partitioner *pt, int count);
/* `first`, and where that is whole, those cuts of `second` that it admits. */
const tiling *tiling_merge(partitioner *pt, const tiling *first, const tiling *second);
/* What a constraint makes of a value that is tiled so far as `before`. */
const tiling *tiling_constrain(partitioner *pt, const tiling *before, const sharding *s,
                               kiln_type type);
/* The sharding's own, which must cut `type` evenly. */
const tiling *tiling_exact(partitioner *pt, const sharding *s, kiln_type type);
kiln_type tile_type(partitioner *pt, const tiling *t, kiln_type whole);

/* factors.c */

/* A factor is an index that runs along dimensions of several operands and results, as a letter of
 * an einsum does. All those dimensions are cut alike. */
typedef enum factor_kind {
  FACTOR_FREE,   /* each piece of the results needs only that piece of the operands */
  FACTOR_FOLDED, /* each piece of the operands gives a term of the result */
  FACTOR_MIXED,  /* the op needs the operands whole, but its results may be cut afterwards */
} factor_kind;

enum { NO_FACTOR = -1, MAX_FACTORS = 3 * KILN_MAX_RANK };

typedef struct op_factors {
  const ir_op *op;
  int count;
  factor_kind kinds[MAX_FACTORS];
  int16_t (*of)[KILN_MAX_RANK]; /* for each dimension of each operand, and then of each result */
  opcode fold;
} op_factors;

/* An op that it knows nothing of has none. */
void find_factors(partitioner *pt, const instance *in, const ir_op *op, op_factors *f);
/* Changes the attributes that repeat the operands' sizes, now that those are tiles. */
void fit_attributes(partitioner *pt, const ir_op *whole, ir_op *tiled);

/* propagate.c */

/* How to do an op other than a mark, a call, a branch, a loop or a barrier. */
typedef struct op_plan {
  const tiling **operands; /* as it needs them */
  const tiling **results;  /* as it makes them */
  const tiling **chosen;   /* for its results, which may have further cuts */
  VEC(const cut *) folded; /* along these, devices have only terms of the result */
  opcode fold;
  const sharding *placement; /* if one device alone is to do it */
} op_plan;

op_plan plan_op(partitioner *pt, const instance *in, const ir_op *op);
/* Those cuts of its operand that a split or a join leaves as they are. */
const tiling *tiling_across_edge(partitioner *pt, const instance *in, const ir_op *op);
const tiling **tilings_of(partitioner *pt, const instance *in, ir_value *const *values, int count);
/* With the tilings of all its values chosen. It keeps `arguments`. */
instance *instance_for(partitioner *pt, const ir_function *function, const tiling **arguments);

/* moves.c: the ops that move data between devices, and those that depend on the device. */

/* The tile along all dimensions that `from` cuts and `to` does not, joined with its peers'. */
ir_value *gather_tiles(partitioner *pt, ir_value *tile, const tiling *from, const tiling *to);
/* The opposite, which moves nothing. Along `uniform_dims` any piece will do. */
ir_value *slice_tile(partitioner *pt, ir_value *larger, const tiling *from, const tiling *to,
                     uint32_t uniform_dims);
/* In these two, a value that is not unreduced has NULL for `along`. */
ir_value *fold_terms(partitioner *pt, ir_value *term, const cut *along, opcode fold);
/* Any term of which `value` is the fold. */
ir_value *make_term(partitioner *pt, ir_value *value, const cut *along, opcode fold);
/* Whether the op is the plugin's callback that each device makes with its own tiles. Its last
 * operand lists the sizes of all the others. */
bool takes_tiles(const ir_op *op);
/* Its operands keep their types: each tile is padded, and the list gets the tiles' sizes. */
void offer_tiles(partitioner *pt, const ir_op *op, ir_value **tiles);
/* Has one device do the op, and hand its results to all. */
ir_value *run_on_device(partitioner *pt, const ir_op *draft, const kiln_type *types, int device);
