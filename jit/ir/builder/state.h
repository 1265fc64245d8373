/* What the parts of the builder share. */
#pragma once

#include "jit/ir/builder.h"
#include "jit/ir/infer.h"

/* A function's body or a region that has begun and not ended. */
typedef struct open_block {
  size_t serial;
  struct open_function *function;
  ir_region region; /* its arguments, if it is not a function's body */
  VEC(ir_op *) ops;
} open_block;

struct ir_builder {
  ir_module *module;
  arena scratch;
  VEC(open_block) blocks;
  size_t num_serials;
  table names, regions;
  ir_location location;
  const char *device;

  /* Those of the innermost ir_build. */
  kiln_error *err;
  jmp_buf *on_failure;
  kiln_status status;
};

/* Adds an op that may point into the module or its parent, but into nothing else. */
const ir_op *builder_add(ir_builder *b, ir_op *op, const kiln_type *types, int count,
                         given_types given);

static inline uint64_t hash_address(const void *address) {
  return hash_mix(0, (uintptr_t)address);
}
