/* Cuts a function into pieces: clusters to compile, and what runs between them.
 *
 * Calls are inlined first. A loop or a branch goes into a cluster whole if it can. If not, it is
 * *opened*: whoever runs the cut interprets it, and its regions are cut in turn. Constants belong
 * to no piece, since each that needs one has its own copy.
 *
 * A *placement* is a number that stands for a device. Only the caller knows which. */
#pragma once

#include "base/flags.h"
#include "base/suggest.h"
#include "jit/ir/ir.h"

enum { NO_POSITION = -1 };

/* Why an op is in no cluster. */
typedef enum exclusion {
  NOT_EXCLUDED,
  EXCLUDED_HOST_CALL,
  EXCLUDED_VARIABLE,
  EXCLUDED_REPLICAS,
  EXCLUDED_HOLDS_EXTERN,
  EXCLUDED_NOT_LISTED,
  EXCLUDED_DENIED,
  EXCLUDED_NO_FUEL,
  EXCLUDED_TOO_SMALL,
  /* Of loops and branches alone: */
  EXCLUDED_HOLDS_EXCLUDED,
  EXCLUDED_SPANS_DEVICES,
  EXCLUDED_TOO_LARGE,
  EXCLUDED_OP_BY_OP,
} exclusion;

typedef VEC(const ir_value *) value_list;

typedef struct cut_op {
  const ir_op *op;
  exclusion exclusion;
  int placement;
  int64_t size;               /* the ops that it counts for */
  struct cut_region *regions; /* NULL unless it is opened */
  struct piece *piece;
  /* What the cutter works with: */
  bool may_not_end;
  int level;
  value_list uses; /* its operands, and then what its regions take from outside */
  const struct cut_op *first_user;
} cut_op;

typedef enum piece_kind {
  PIECE_CLUSTER,
  PIECE_INTERPRETED,
  PIECE_EXTERN,  /* one op */
  PIECE_CONTROL, /* one opened op */
} piece_kind;

typedef struct piece {
  piece_kind kind;
  int placement;
  size_t number;          /* its place in the cut's list */
  size_t clusters_before; /* in that list */
  VEC(cut_op *) ops;
  /* For the first two kinds these are a function's arguments and results: distinct, and never
   * constants. For the others they are the op's own. */
  value_list inputs, outputs;
  int32_t *heirs; /* of a cluster: for each input, the output to donate it to, or NO_POSITION */
  /* Values whose last use this is. It needs the first lot only as inputs, and the rest to its end.
   */
  value_list dead_on_entry, dead_on_exit;
} piece;

typedef struct cut_region {
  const ir_region *source;
  VEC(cut_op) ops;     /* in program order */
  VEC(piece *) pieces; /* in the order to run them */
  int first_slot, end_slot;
} cut_region;

/* What is known of a value of the function's body or of an opened region. */
typedef struct cut_value {
  const cut_region *region;
  const ir_op *constant;
  cut_op *producer; /* NULL for a constant or an argument */
  /* Values that pass between pieces are numbered densely, and the rest have NO_POSITION. */
  int slot;
  int yielded_as; /* its first place among its region's yields, or NO_POSITION */
} cut_value;

typedef struct cut {
  arena arena;
  ir_module *module; /* the caller's, or its copy with calls inlined */
  const ir_function *function;
  cut_region body;
  cut_value *values;   /* by id */
  VEC(piece *) pieces; /* of all regions */
  size_t num_clusters;
  int num_slots;
} cut;

typedef struct cut_options {
  const cluster_flags *limits; /* NULL to make each op a cluster of its own */
  int home;                    /* the placement of the call */
  /* Gives the placement, which is not negative, that a `device` attribute means. */
  kiln_status (*place)(void *state, const char *device, int *out, kiln_error *err);
  void *state;
  /* For each argument: the result that it is donated to, or else a negative number, and then it is
   * left alone. NULL if none is. */
  const int32_t *heirs;
} cut_options;

/* `function` is static and decomposed. The outcome depends on nothing but the arguments. */
kiln_status cut_function(const ir_function *function, const cut_options *options, cut **out,
                         kiln_error *err);
/* Accepts NULL. */
void cut_free(cut *c);

/* For a cloner's `rewrite`: clones the op, or a call's body in its place. *device_around begins as
 * NULL, and passes the device of an op on to those in it that name none. */
struct ir_cloner;
void clone_inlining(struct ir_cloner *c, const ir_op *op, const char **device_around);

/* Refuses lists that name an unknown op or group. */
kiln_status cluster_flags_check(const cluster_flags *limits, kiln_error *err);

/* The nearest op's name, with its dialect if `typed` has one. */
suggestion suggest_op(const char *typed);

/* A cluster or an interpreted piece, as a function of its inputs whose aliases are its heirs. */
kiln_status cut_extract(const cut *c, const piece *p, ir_module **module, const ir_function **entry,
                        kiln_error *err);

typedef struct placement_names {
  const char *(*name)(void *state, int placement);
  void *state;
} placement_names;

/* Both append. */
void cut_print(const cut *c, placement_names names, bytes *out);
void cut_print_dot(const cut *c, placement_names names, bytes *out);

static inline cut_value *cut_value_of(const cut *c, const ir_value *value) {
  return &c->values[value->id];
}
