/* Resource variables: tensors with names, which programs read and update. */
#ifndef KILN_VARIABLES_H
#define KILN_VARIABLES_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A store of variables, on any devices of one context. */
typedef struct kiln_variables kiln_variables;

KILN_API kiln_status kiln_variables_create(kiln_context *context, kiln_variables **out,
                                           kiln_error *err);
KILN_API void kiln_variables_release(kiln_variables *variables);

/* This struct will not grow. */
typedef struct kiln_variable_key {
  kiln_device_id device;
  const char *container; /* NULL means "" */
  const char *shared_name;
} kiln_variable_key;

/* Both copy: from any device, and to the variable's. A variable's first value fixes its type, and
 * reading one that has none is KILN_FAILED_PRECONDITION. */
KILN_API kiln_status kiln_variable_assign(kiln_variables *variables, kiln_variable_key key,
                                          const kiln_tensor *value, kiln_error *err);
KILN_API kiln_status kiln_variable_read(kiln_variables *variables, kiln_variable_key key,
                                        kiln_tensor **out, kiln_error *err);

/* Frees the value, if there is one. The variable is then as if it never had one, and programs stay
 * bound to it. */
KILN_API kiln_status kiln_variable_delete(kiln_variables *variables, kiln_variable_key key,
                                          kiln_error *err);

/* `argument` gets the variable's value and `result` becomes its next; either may be NULL. Each is a
 * name from kiln_value_info, or a position such as "#2". This struct will not grow. */
typedef struct kiln_variable_link {
  const char *shared_name, *argument, *result;
} kiln_variable_link;

typedef struct kiln_bind_options {
  size_t struct_size;
  /* Its device is that of the variables, and it donates nothing. May be NULL. */
  const kiln_compile_options *compile;
  const char *container; /* also of the custom calls that name none */
  /* If `links` is NULL, a name stands for the variable of that name if the variable has a value by
   * now, or if both an argument and a result have the name. */
  const kiln_variable_link *links;
  size_t num_links;
} kiln_bind_options;

/* A program whose linked arguments and results are variables, and whose custom calls
 * `kiln.read_variable` and `kiln.assign_variable` are served. */
typedef struct kiln_bound_program kiln_bound_program;

KILN_API kiln_status kiln_variables_bind(kiln_variables *variables, const kiln_program *program,
                                         const kiln_bind_options *options, kiln_bound_program **out,
                                         kiln_error *err);
KILN_API void kiln_bound_program_release(kiln_bound_program *bound);

/* kiln_run and kiln_interpret, but they always wait for the device. `call` has the other arguments
 * and results, in order, and may be NULL if there are none.
 *
 * A run updates all its variables, or on any failure none; but if a GPU itself fails, those that it
 * was updating in place may be lost. It locks them meanwhile, so its host functions cannot change
 * them, and read the values from before the run. */
KILN_API kiln_status kiln_bound_program_run(kiln_bound_program *bound, const kiln_call *call,
                                            kiln_error *err);
KILN_API kiln_status kiln_bound_program_interpret(kiln_bound_program *bound, const kiln_call *call,
                                                  kiln_error *err);

/* Binds, runs once and releases. If `links` is NULL, every result that has a name is assigned to
 * the variable of that name. */
KILN_API kiln_status kiln_variables_initialize(kiln_variables *variables,
                                               const kiln_program *initializer,
                                               const kiln_bind_options *options,
                                               const kiln_call *call, kiln_error *err);

/* A program in which the variables that `bound` reads and never writes are constants, with their
 * present values. Their arguments are gone. */
KILN_API kiln_status kiln_bound_program_freeze(kiln_bound_program *bound, kiln_program **out,
                                               kiln_error *err);

/* The reverse: each constant of at least `min_bytes` that is not one repeated value becomes a new
 * variable, and an argument of its name after the others. The names are prefix.shared_name followed
 * by 0, 1, 2... */
KILN_API kiln_status kiln_variables_lift(kiln_variables *variables, const kiln_program *program,
                                         kiln_variable_key prefix, size_t min_bytes,
                                         kiln_program **out, kiln_error *err);

/* Writes the values that one device's variables have at one moment, as kiln_arrays_save does. */
KILN_API kiln_status kiln_variables_save(kiln_variables *variables, kiln_device_id device_id,
                                         const char *path, kiln_error *err);

/* Assigns every variable in a checkpoint or in any other .npz file, or on failure none. The device
 * need not be the one that was saved. */
KILN_API kiln_status kiln_variables_restore(kiln_variables *variables, kiln_device_id device_id,
                                            const char *path, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
