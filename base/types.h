/* Element types, tensor types and single elements. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "kiln/types.h"

/* No tensor is larger, so sizes, strides and their sums fit in int64_t with room to spare. */
#define MAX_TENSOR_BYTES (INT64_C(1) << 46)

static inline bool dtype_is_float(kiln_dtype t) {
  return t == KILN_F32 || t == KILN_F64;
}

static inline bool dtype_is_signed(kiln_dtype t) {
  return t >= KILN_I8 && t <= KILN_I64;
}

static inline bool dtype_is_unsigned(kiln_dtype t) {
  return t >= KILN_U8 && t <= KILN_U64;
}

static inline bool dtype_is_integer(kiln_dtype t) {
  return dtype_is_signed(t) || dtype_is_unsigned(t);
}

/* 1 for bool. */
int dtype_bits(kiln_dtype t);
kiln_dtype dtype_unsigned(size_t size);

/* Refuses an unknown element type, a bad rank, a negative dimension and a size past the limit,
 * which an empty tensor's other dimensions must also respect. The rest assume a checked type. */
kiln_status type_check(kiln_type type, kiln_error *err);
int64_t type_elements(kiln_type type);
size_t type_bytes(kiln_type type);
bool type_same_shape(kiln_type a, kiln_type b);
bool type_equal(kiln_type a, kiln_type b);

/* For messages: type_name(t).text lives to the end of the enclosing expression. */
typedef struct type_text {
  char text[128];
} type_text;
type_text type_name(kiln_type type);

/* One element of any type: its bits, zero-extended. A bool is 0 or 1. */
typedef uint64_t scalar;

/* `data` may have any alignment. */
scalar scalar_load(kiln_dtype t, const void *data, int64_t index);
void scalar_store(kiln_dtype t, void *data, int64_t index, scalar value);

/* An integer or bool as a number; a u64 past INT64_MAX wraps. */
int64_t scalar_to_int(kiln_dtype t, scalar value);
/* A float as a number. */
double scalar_to_double(kiln_dtype t, scalar value);
/* Any type: integers wrap and floats round. */
scalar scalar_from_int(kiln_dtype t, int64_t value);
/* A float type. */
scalar scalar_from_double(kiln_dtype t, double value);
