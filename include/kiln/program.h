/* A program is a parsed, verified StableHLO module and its entry function. */
#ifndef KILN_PROGRAM_H
#define KILN_PROGRAM_H

#include "kiln/context.h"
#include "kiln/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable. */
typedef struct kiln_program kiln_program;

typedef struct kiln_program_options {
  size_t struct_size;
  const char *file_name; /* for messages */
  const char *entry;     /* the default is "main", or else the only public function */
} kiln_program_options;

/* Reads StableHLO, as text or bytecode. `source` need not end in NUL. A source that the disk
 * cache knows is parsed only if a later call needs its ops. */
KILN_API kiln_status kiln_program_create(kiln_context *context, const void *source, size_t size,
                                         const kiln_program_options *options, kiln_program **out,
                                         kiln_error *err);
KILN_API void kiln_program_release(kiln_program *program);

/* An argument or a result of the entry function. */
typedef struct kiln_value_info {
  const char *name; /* as the exporter recorded it; "" if it did not */
  kiln_type type;
  int32_t alias; /* the result that the program asks this argument to be donated to, or -1 */
} kiln_value_info;

/* What these return is valid as long as the program. An index past the last gives NULL. */
KILN_API const char *kiln_program_entry(const kiln_program *program);
KILN_API size_t kiln_program_num_arguments(const kiln_program *program);
KILN_API size_t kiln_program_num_results(const kiln_program *program);
KILN_API const kiln_value_info *kiln_program_argument(const kiln_program *program, size_t index);
KILN_API const kiln_value_info *kiln_program_result(const kiln_program *program, size_t index);
/* JAX's name for a `?` of an argument, such as "b". "" if the dimension is static, has no name, or
 * is derived from names, as 2*b is. */
KILN_API const char *kiln_program_dimension_name(const kiln_program *program, size_t argument,
                                                 int32_t dimension);

#ifdef __cplusplus
}
#endif

#endif
