/* From a program's bytes, text or bytecode, to its entry function for this platform. */
#pragma once

#include "jit/ir/ir.h"

typedef struct program_source {
  const void *data;
  size_t size;
  const char *file_name, *entry_name; /* either may be NULL */
  int32_t platform_index;             /* -1 leaves it to the bytes */
  int num_partitions;                 /* if above 1, the function is the one that each runs */
  bytes *labels;                      /* if not NULL, it gets those of an interface */
} program_source;

kiln_status source_read(const program_source *source, ir_module **module, const ir_function **entry,
                        kiln_error *err);
