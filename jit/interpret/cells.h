/* Single elements of any type, complex ones included. */
#pragma once

#include <complex.h>

#include "jit/ir/scalar_op.h"

/* Some releases of glibc define these for GCC alone. */
#ifndef CMPLX
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))
#endif

/* Each half is a scalar of dtype_part(type). `imag` is 0 unless the type is complex. */
typedef struct cell {
  scalar real, imag;
} cell;

static inline cell cell_load(kiln_dtype t, const void *data, int64_t index) {
  if (!dtype_is_complex(t)) return (cell){scalar_load(t, data, index), 0};
  kiln_dtype part = dtype_part(t);
  return (cell){scalar_load(part, data, 2 * index), scalar_load(part, data, 2 * index + 1)};
}

static inline void cell_store(kiln_dtype t, void *data, int64_t index, cell value) {
  if (!dtype_is_complex(t)) {
    scalar_store(t, data, index, value.real);
    return;
  }
  scalar_store(dtype_part(t), data, 2 * index, value.real);
  scalar_store(dtype_part(t), data, 2 * index + 1, value.imag);
}

/* A type that is not complex has no imaginary part to give, and drops one that it is given. */
double complex cell_to_complex(kiln_dtype t, cell value);
cell cell_from_complex(kiln_dtype t, double complex value);
cell cell_convert(kiln_dtype from, kiln_dtype to, cell value);

/* scalar_apply, for every type. There are always three operands, used or not. */
cell cell_apply(const scalar_op *op, const cell operands[3]);
