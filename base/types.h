/* Element types, tensor types and single elements. */
#pragma once

#include <stdbool.h>

#include "base/float_format.h"
#include "base/status.h"
#include "kiln/types.h"

/* No tensor is larger, so sizes, strides and their sums fit in int64_t with room to spare. */
#define MAX_TENSOR_BYTES (INT64_C(1) << 46)

#define DTYPE_BIT(t) (UINT64_C(1) << (t))
#define DTYPE_RANGE(first, last) (2 * DTYPE_BIT(last) - DTYPE_BIT(first))

static inline bool dtype_in(kiln_dtype t, uint64_t set) {
  return (unsigned)t < 64 && set & DTYPE_BIT(t);
}

/* A float of fewer than 32 bits. */
static inline bool dtype_is_narrow_float(kiln_dtype t) {
  return dtype_in(t, DTYPE_RANGE(KILN_F16, KILN_BF16) | DTYPE_RANGE(KILN_F8E3M4, KILN_F4E2M1FN));
}

/* Narrow or not, but not complex. float_format_of describes it. */
static inline bool dtype_is_float(kiln_dtype t) {
  return t == KILN_F32 || t == KILN_F64 || dtype_is_narrow_float(t);
}

static inline bool dtype_is_complex(kiln_dtype t) {
  return t == KILN_C64 || t == KILN_C128;
}

static inline bool dtype_is_signed(kiln_dtype t) {
  return dtype_in(t, DTYPE_RANGE(KILN_I8, KILN_I64) | DTYPE_RANGE(KILN_I2, KILN_I4));
}

static inline bool dtype_is_unsigned(kiln_dtype t) {
  return dtype_in(t, DTYPE_RANGE(KILN_U8, KILN_U64) | DTYPE_RANGE(KILN_U2, KILN_U4));
}

static inline bool dtype_is_integer(kiln_dtype t) {
  return dtype_is_signed(t) || dtype_is_unsigned(t);
}

static inline bool dtype_is_narrow_integer(kiln_dtype t) {
  return dtype_in(t, DTYPE_RANGE(KILN_I2, KILN_U4));
}

/* The type of a complex type's two parts. Any other type is its own part. */
static inline kiln_dtype dtype_part(kiln_dtype t) {
  return t == KILN_C64 ? KILN_F32 : t == KILN_C128 ? KILN_F64 : t;
}

/* `part` is f32 or f64. */
static inline kiln_dtype dtype_complex(kiln_dtype part) {
  return part == KILN_F32 ? KILN_C64 : KILN_C128;
}

/* The bits that count: 1 for bool, 4 for i4, 128 for c128. */
int dtype_bits(kiln_dtype t);
/* The unsigned type of 1, 2, 4 or 8 bytes. */
kiln_dtype dtype_unsigned(size_t size);

/* Refuses an unknown element type, a bad rank, a negative dimension and a size past the limit,
 * which an empty tensor's other dimensions must also respect. The rest assume a checked type. */
kiln_status type_check(kiln_type type, kiln_error *err);
/* The same, but a dimension may be KILN_DYNAMIC. */
kiln_status type_check_dynamic(kiln_type type, kiln_error *err);
bool type_is_static(kiln_type type);
int64_t type_elements(kiln_type type);
size_t type_bytes(kiln_type type);
bool type_same_shape(kiln_type a, kiln_type b);
bool type_equal(kiln_type a, kiln_type b);

/* For messages: type_name(t).text lives to the end of the enclosing expression. */
typedef struct type_text {
  char text[128];
} type_text;
type_text type_name(kiln_type type);

/* One element of any type but a complex one: its bits, zero-extended. A bool is 0 or 1. Part p of
 * complex element i is element 2 * i + p of the same data, taken as of the part's type. */
typedef uint64_t scalar;

/* `data` may have any alignment. */
scalar scalar_load(kiln_dtype t, const void *data, int64_t index);
void scalar_store(kiln_dtype t, void *data, int64_t index, scalar value);

/* An integer or bool as a number; a u64 past INT64_MAX wraps. */
int64_t scalar_to_int(kiln_dtype t, scalar value);
/* Exact, except for an integer past 2^53. */
double scalar_to_double(kiln_dtype t, scalar value);
/* Integers wrap and floats round, once. */
scalar scalar_from_int(kiln_dtype t, int64_t value);
scalar scalar_from_uint(kiln_dtype t, uint64_t value);
/* Floats round. Integers truncate and saturate, and take NaN for 0. */
scalar scalar_from_double(kiln_dtype t, double value);
