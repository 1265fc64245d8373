/* Devices that are added to a context: the application's own, and parallel ones. They last as long
 * as the context, and tensors, compiles and launches take their ids like any other's.
 *
 * A name needs a type and an ordinal, as in "/device:LOGGER:0", and must not be taken. The
 * context's base name completes it. */
#ifndef KILN_CUSTOM_H
#define KILN_CUSTOM_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One launch on a custom device. Tensors appear as the device's own handles. The library owns this
 * struct, and later releases may append fields. */
typedef struct kiln_custom_launch {
  const kiln_program *program; /* with no `?`; it gives the handles' numbers and types */
  void *const *inputs;         /* borrowed, also those that the caller donates */
  void **outputs; /* NULL, to be filled with new handles. A failure releases those that were */
  const kiln_cancellation *cancellation; /* never NULL */
} kiln_custom_launch;

/* It grows as the options structs do. Threads may call the functions together. To fail, one returns
 * another status than KILN_OK, and may write err->message. `state` must not hold a tensor or a
 * program between calls, since those keep the context alive; a handle may. */
typedef struct kiln_custom_device {
  size_t struct_size;
  void *state;
  /* Makes a handle, which is not NULL, from a row-major array on the host. With NULL for `data`,
   * its contents are unspecified. kiln_tensor_device_pointer gives the handle back. */
  kiln_status (*copy_to)(void *state, kiln_type type, const void *data, void **handle,
                         kiln_error *err);
  kiln_status (*copy_from)(void *state, kiln_type type, void *handle, void *data, kiln_error *err);
  kiln_status (*execute)(void *state, const kiln_custom_launch *launch, kiln_error *err);
  void (*delete_handle)(void *state, void *handle);
  void (*delete_device)(void *state); /* may be NULL */
} kiln_custom_device;

/* Copies `custom`. Its `delete_device` is called once: with the context's release, or at once if
 * this fails. */
KILN_API kiln_status kiln_custom_device_register(kiln_context *context, const char *name,
                                                 const kiln_custom_device *custom,
                                                 kiln_device_id *out, kiln_error *err);

/* For `execute`: runs the program on another device, as kiln_run would with these tensors, keeping
 * the launch's mode, path, cancellation, variables and place among replicas. */
KILN_API kiln_status kiln_custom_forward(const kiln_custom_launch *launch, kiln_device_id device_id,
                                         kiln_tensor *const *inputs, kiln_tensor **outputs,
                                         kiln_error *err);

typedef struct kiln_parallel_options {
  size_t struct_size;
  /* Any devices of the context, even one several times. */
  const kiln_device_id *components;
  size_t num_components;
  /* The columns of StableHLO's process grid; 0 means 1. Component i is replica i / num_partitions
   * and partition i % num_partitions. */
  size_t num_partitions;
} kiln_parallel_options;

/* A launch on a parallel device runs the program on each component, each on a thread of its own,
 * and the replicas meet in its collectives. If one fails the others are cancelled; the launch waits
 * for all, and reports the first error that is not a cancellation. Launches take turns.
 *
 * Its tensors are *packed*: they have a part on each component. Making one there, or copying one
 * there, gives every part the same elements, and only a tensor whose parts are equal can be read.
 */
KILN_API kiln_status kiln_parallel_device_create(kiln_context *context, const char *name,
                                                 const kiln_parallel_options *options,
                                                 kiln_device_id *out, kiln_error *err);

/* Part i is on component i, and all are distinct and of one type. Neither function copies: a packed
 * tensor shares its parts with the caller, and can be donated once those are released. */
KILN_API kiln_status kiln_tensor_pack(kiln_device_id device_id, kiln_tensor *const *parts,
                                      size_t count, kiln_tensor **out, kiln_error *err);
KILN_API kiln_status kiln_tensor_unpack(const kiln_tensor *packed, kiln_tensor **parts,
                                        size_t count, kiln_error *err);

/* kiln_run and kiln_interpret for replicas that differ: component i of the parallel device runs
 * programs[i] with calls[i], whose tensors are its own and not packed. Cancelling any call cancels
 * all. After a failure, the outputs that were NULL are NULL again. */
KILN_API kiln_status kiln_parallel_run(const kiln_program *const *programs,
                                       const kiln_compile_options *options,
                                       const kiln_call *const *calls, size_t count,
                                       kiln_error *err);
KILN_API kiln_status kiln_parallel_interpret(const kiln_program *const *programs,
                                             kiln_device_id device_id,
                                             const kiln_call *const *calls, size_t count,
                                             kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
