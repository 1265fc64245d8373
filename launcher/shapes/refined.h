/* Programs refined for the types of their arguments. */
#pragma once

#include "launcher/shapes/key.h"
#include "launcher/shapes/shapes.h"

/* Where the types come from. With neither array, they are the program's own. */
typedef struct given_types {
  const kiln_program *program;
  const kiln_type *types;
  kiln_tensor *const *inputs; /* those for static arguments are left for the launch to check */
} given_types;

/* Checks that the types fit the program and are static, and adds the size of each `?` to the key.
 * The rest need types that have passed. */
kiln_status given_types_check(given_types given, shape_key *key, kiln_error *err);

/* One for each argument, in a block that the caller frees. NULL if memory ran out. */
kiln_type *given_types_list(given_types given);

/* The retained static program for exactly these types. */
kiln_status program_refine(given_types given, kiln_program **out, kiln_error *err);
/* The same for sizes at which its shape assertions need not hold. */
kiln_status program_refine_unasserted(given_types given, kiln_program **out, kiln_error *err);
/* program_borrow, of what program_refine gives. Sets *is_at_hand unless the types are wrong. */
kiln_status program_borrow_refined(given_types given, cache_hold *out, bool *is_at_hand,
                                   kiln_error *err);
