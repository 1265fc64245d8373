/* Host functions: the application's code as the target of `stablehlo.custom_call`. */
#ifndef KILN_HOST_H
#define KILN_HOST_H

#include "kiln/context.h"
#include "kiln/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Row-major, in the host's memory, and of any alignment. This struct will not grow. */
typedef struct kiln_host_array {
  kiln_type type;
  void *data;
} kiln_host_array;

typedef struct kiln_host_call_info {
  const char *target;
  const kiln_host_array *operands; /* to be read only */
  size_t num_operands;
  const kiln_host_array *results; /* to be filled; they overlap nothing */
  size_t num_results;
  const char *config; /* the op's backend_config, if that is a string */
  size_t config_size;
  uint32_t line; /* of the op in its program's text; 0 if there is none */
} kiln_host_call_info;

/* One of the op's attributes, or an entry of its backend_config: what it says if it is a string, or
 * else the value as MLIR writes it, such as "1.0e-3 : f64". NULL if there is none. Valid for the
 * call. */
KILN_API const char *kiln_host_call_attribute(const kiln_host_call_info *call, const char *name);

/* Runs on the thread that launched, or on a replica's, so calls may overlap. It may launch other
 * programs. It finds the launch's floating-point mode, which --flush-subnormals is part of, and
 * must leave that as it is. To fail the launch, it returns another status than KILN_OK, and may
 * write err->message. A number that is no status becomes KILN_EXTERNAL. */
typedef kiln_status kiln_host_function(void *state, const kiln_host_call_info *call,
                                       kiln_error *err);

/* Serves the custom calls to `target_name` in every mode, in place of any function of kiln's own.
 * Those with `has_side_effect` run in program order. A target can be registered once, and `state`
 * must be valid until the context and all that was made from it are released. */
KILN_API kiln_status kiln_host_function_register(kiln_context *context, const char *target_name,
                                                 kiln_host_function *function, void *state,
                                                 kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
