/* From a program's shapes to those that run: specialisation, buckets and layouts. */
#ifndef KILN_SHAPES_H
#define KILN_SHAPES_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each array is NULL, or has an entry for every argument of the program. */
typedef struct kiln_specialization {
  size_t struct_size;
  const kiln_type *argument_types; /* these may leave a `?` open; a constant's is not read */
  kiln_tensor *const *constants;   /* NULL for an argument that stays one */
} kiln_specialization;

/* Makes the program that has these types and copies of these values built in. Constant arguments
 * leave its interface, and may decide shapes and branches. Equal requests share their code. */
KILN_API kiln_status kiln_program_specialize(const kiln_program *program,
                                             const kiln_specialization *specialization,
                                             kiln_program **out, kiln_error *err);

/* In kiln_compile_options: a `?` whose size is rounded up to a power of two, so that sizes share
 * code. Dimensions that the program asserts to be equal to it are rounded with it. kiln pads the
 * inputs and cuts the outputs where that cannot change a result, and otherwise compiles the exact
 * shape. */
typedef struct kiln_bucket {
  const char *name; /* JAX's for the dimension variable; or NULL, and then these two say which */
  size_t argument;
  int32_t dimension;
} kiln_bucket;

/* *reason is NULL if the options' buckets serve their argument types. Otherwise it says which op,
 * on which line, makes kiln compile the exact shape. Give it to kiln_text_release. */
KILN_API kiln_status kiln_bucket_explain(const kiln_program *program,
                                         const kiln_compile_options *options, char **reason,
                                         kiln_error *err);

/* How a tensor lies in a device's memory. As many entries count as it has dimensions. What the
 * padding holds is unspecified. */
typedef struct kiln_layout {
  int64_t dims[KILN_MAX_RANK];  /* each dimension's size with its padding, which comes last */
  int32_t order[KILN_MAX_RANK]; /* the dimensions, from the outermost in memory to the innermost */
} kiln_layout;

/* The layout of what kiln_tensor_device_pointer points to. A tensor from DLPack keeps the strides
 * that it came with, which this does not describe. */
KILN_API kiln_layout kiln_tensor_layout(const kiln_tensor *tensor);

/* kiln_tensor_create lays a tensor out as an argument. */
typedef enum kiln_value_role { KILN_ROLE_ARGUMENT = 0, KILN_ROLE_RESULT = 1 } kiln_value_role;

typedef enum kiln_layout_preference {
  KILN_PREFER_NOTHING = 0,
  KILN_PREFER_PADDED = 1, /* the innermost dimension fills whole lines of 64 bytes */
  KILN_PREFER_LINEAR = 2, /* row-major, with no padding */
} kiln_layout_preference;

/* One way to determine shapes. Threads may call both functions together. Their answers must depend
 * on their arguments alone, because kiln remembers them. */
typedef struct kiln_shape_functions {
  /* NULL prefers nothing. */
  kiln_layout_preference (*prefer)(void *state, kiln_type type, kiln_value_role role);
  /* Changes *layout, which starts out row-major with no padding. `err` is never NULL. */
  kiln_status (*represent)(void *state, kiln_type type, kiln_layout_preference preference,
                           kiln_layout *layout, kiln_error *err);
  void *state; /* valid until the context and all that was made from it are released */
} kiln_shape_functions;

/* Each of these honours any `prefer` that is put in the place of its own. */
KILN_API kiln_shape_functions kiln_shapes_identity(void);
KILN_API kiln_shape_functions kiln_shapes_column_major(void);
KILN_API kiln_shape_functions kiln_shapes_padded(void);

/* Replaces the device's list, which at first holds the identity alone, by a copy of this one.
 * kiln_compile_options.shape_function picks an entry, and kiln_tensor_create uses entry 0. Tensors
 * and executables keep the layouts that they have; a launch converts where those differ. */
KILN_API kiln_status kiln_device_set_shape_functions(kiln_context *context,
                                                     kiln_device_id device_id,
                                                     const kiln_shape_functions *list, size_t count,
                                                     kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
