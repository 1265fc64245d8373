/* The region of a reducing collective, as a program over whole arrays. */
#pragma once

#include "launcher/core/program.h"

/* Each member's operand is taken as a matrix, and a band of its columns is combined. */
typedef struct combination {
  const kiln_program *program; /* the one that has the op */
  const ir_op *op;
  kiln_dtype dtype; /* of the operands */
  int members;
  int64_t rows, columns, first_column, width;
} combination;

/* Folds the members from the left into `result`, which has `rows` by `width` elements. */
kiln_status combiner_run(const combination *c, bool interprets, const void *const *operands,
                         void *result, kiln_error *err);

/* Leaves its code in the cache. */
kiln_status combiner_compile(const combination *c, kiln_error *err);

/* Stands for what the op's region computes. */
kiln_status combiner_digest(const kiln_program *program, const ir_op *op, digest *out,
                            kiln_error *err);
