/* How tensors are spread over devices, and what a text says of that.
 *
 * Shardy's meshes and HLO's tile assignments come to the same thing here. A device is known by its
 * partition id. */
#pragma once

#include "base/table.h"
#include "jit/ir/ir.h"

/* A way to cut one dimension into equal pieces: the axes of a mesh that it is sharded along. Equal
 * cuts have one address. */
typedef struct cut {
  int count;             /* of the pieces: at least two */
  int_matrix groups;     /* each row has a device for each piece, and they differ in nothing else */
  const int64_t *pieces; /* the one that each device has */
} cut;

/* Whether the two can cut one tensor: along the groups of either, the other's piece stays. */
bool cuts_cross(const cut *a, const cut *b);

/* The cuts all cross. A dimension that has none is whole on every device. */
typedef struct tiling {
  const cut *cuts[KILN_MAX_RANK];
} tiling;

/* Whether `c` crosses all of the tiling's cuts. */
bool tiling_admits(const tiling *t, const cut *c);

typedef struct sharding {
  tiling tiling;
  uint32_t open_dims; /* a bit for each that may be cut although this does not say so */
  const cut *terms;   /* if the value is unreduced, it is the `fold` of what these devices have */
  opcode fold;
  const cut *manual; /* at the edge of a manual computation, along all its axes; NULL if unknown */
  bool is_maximal;   /* on `device` alone */
  int device;
} sharding;

/* Appends it as HLO writes it. */
void sharding_print(const sharding *s, int rank, int num_devices, bytes *out);

/* The first three are custom calls that exist only to be annotated, with an operand and a result.
 */
typedef enum annotation_role {
  ROLE_CONSTRAINT, /* the result is the operand, with this sharding */
  ROLE_SPLIT,      /* the result is this device's tile of the operand */
  ROLE_JOIN,       /* the operand is this device's tile of the result */
  ROLE_PLACED,     /* a custom call with a maximal sharding */
  ROLE_BOUNDARY,   /* a function's argument or result */
} annotation_role;

typedef struct annotation {
  const void *subject; /* the address of an op, an argument or an entry of `yields` */
  annotation_role role;
  const sharding *sharding; /* NULL only on a boundary */
  const char *memory;       /* a boundary's mhlo.memory_kind, or NULL */
  bool is_donor;            /* a boundary's jax.buffer_donor */
} annotation;

/* What the IR has no place for. It points into the module's arena. */
typedef struct ir_annotations {
  int num_devices; /* set by the caller; shardings are read only if there are several */
  const char *module_name;
  table subjects, cuts;
} ir_annotations;

/* ir_read. With several devices, the module is of no use but to ir_partition. */
kiln_status ir_read_annotated(const char *text, size_t size, const char *file_name,
                              ir_annotations *annotations, ir_module **out, kiln_error *err);

annotation *annotation_add(arena *a, ir_annotations *all, const void *subject,
                           annotation_role role);
/* NULL if it has none. */
const annotation *annotation_of(const ir_annotations *all, const void *subject);

/* `groups` has several columns. NULL unless it names each device once. */
const cut *cut_of_groups(arena *a, ir_annotations *all, int_matrix groups);
