/* Shape refinement and its relatives, IR to IR. Each new module is a child of the entry's. */
#pragma once

#include "jit/ir/ir.h"
#include "kiln/shapes.h"

typedef struct refine_request {
  /* Each is NULL, or has an entry for every argument. The types fit the arguments'. */
  const kiln_type *types;
  const void *const *constants; /* row-major data of a static type, or NULL; these leave */

  bool is_partial;       /* leave what cannot be resolved yet, rather than refuse it */
  bool skips_assertions; /* shape assertions are dropped unchecked */
  bool keeps_structure;  /* for ir_check_padding: all sizes give the same ops in the same order */
} refine_request;

/* Evaluates what shapes and branches depend on, makes dynamic ops static, checks shape assertions
 * and prunes dead branches. CHLO ops on what was a `?` still await decomposition. */
kiln_status ir_refine(const ir_function *entry, const refine_request *request, ir_module **module,
                      const ir_function **refined, kiln_error *err);

/* If *entry takes a platform index, replaces both by a module that has the CPU's built in, and
 * drops the reference to the old one. An `index` of -1 leaves the program to tell which that is. On
 * failure nothing has changed. */
kiln_status ir_choose_platform(ir_module **module, const ir_function **entry, int32_t index,
                               kiln_error *err);

/* Whether JAX exports this custom call only for a GPU or a TPU. */
bool is_accelerator_target(const char *target);

/* Appends JAX's name for each `?` of the arguments, or else nothing, and then a NUL. */
kiln_status ir_name_dimensions(const ir_function *entry, bytes *out, kiln_error *err);

/* Rounds up the dimensions that `buckets` mean. dims[i] is argument i's, at the true size. */
kiln_status ir_round_to_buckets(const ir_function *entry, const kiln_bucket *buckets, size_t count,
                                int64_t *const *dims, kiln_error *err);

/* Two refinements of one function with keeps_structure. Succeeds if each result of `padded` begins,
 * along every dimension, with that of `exact` whenever the arguments do, and if effects and loops
 * never see the padding. KILN_UNSUPPORTED names the op that stands in the way. */
kiln_status ir_check_padding(const ir_function *exact, const ir_function *padded, kiln_error *err);

/* Row-major, with no padding. */
bool layout_is_plain(kiln_type type, const kiln_layout *layout);
/* The row-major type of the memory in which `layout` keeps a tensor of `type`. */
kiln_type layout_physical_type(kiln_type type, const kiln_layout *layout,
                               int64_t dims[KILN_MAX_RANK]);

/* The static `entry` on physical types. `layouts` are its arguments', then its results'. */
kiln_status ir_lay_out(const ir_function *entry, const kiln_layout *layouts, ir_module **module,
                       const ir_function **physical, kiln_error *err);
