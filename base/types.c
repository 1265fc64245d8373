#include "base/types.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "scalars are stored low byte first");

static const struct {
  const char *name;
  size_t size;
} dtypes[] = {
    [KILN_BOOL] = {"bool", 1}, [KILN_I8] = {"i8", 1},   [KILN_I16] = {"i16", 2},
    [KILN_I32] = {"i32", 4},   [KILN_I64] = {"i64", 8}, [KILN_U8] = {"u8", 1},
    [KILN_U16] = {"u16", 2},   [KILN_U32] = {"u32", 4}, [KILN_U64] = {"u64", 8},
    [KILN_F32] = {"f32", 4},   [KILN_F64] = {"f64", 8},
};

const char *kiln_dtype_name(kiln_dtype dtype) {
  return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

size_t kiln_dtype_size(kiln_dtype dtype) {
  return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

int dtype_bits(kiln_dtype t) {
  return t == KILN_BOOL ? 1 : 8 * (int)dtypes[t].size;
}

kiln_dtype dtype_unsigned(size_t size) {
  return size == 1 ? KILN_U8 : size == 2 ? KILN_U16 : size == 4 ? KILN_U32 : KILN_U64;
}

size_t kiln_type_format(kiln_type type, char *text, size_t capacity) {
  char full[16 + 21 * KILN_MAX_RANK];
  const char *name = kiln_dtype_name(type.dtype);
  int length = snprintf(full, sizeof full, "%s[", name ? name : "?");
  for (int d = 0; type.dims && d < min64(type.rank, KILN_MAX_RANK); d++)
    length += snprintf(full + length, sizeof full - (size_t)length, "%s%" PRId64, d ? "," : "",
                       type.dims[d]);
  return (size_t)snprintf(text, text ? capacity : 0, "%s]", full);
}

type_text type_name(kiln_type type) {
  type_text name;
  kiln_type_format(type, name.text, sizeof name.text);
  return name;
}

kiln_status type_check(kiln_type type, kiln_error *err) {
  int64_t size = (int64_t)kiln_dtype_size(type.dtype);
  if (!size) return FAIL(err, KILN_INVALID_ARGUMENT, "unknown element type %d", (int)type.dtype);
  if (type.rank < 0 || type.rank > KILN_MAX_RANK)
    return FAIL(err, KILN_INVALID_ARGUMENT, "rank %d is not between 0 and %d", type.rank,
                KILN_MAX_RANK);
  if (type.rank && !type.dims) return FAIL(err, KILN_INVALID_ARGUMENT, "dims is NULL");
  for (int d = 0; d < type.rank; d++) {
    if (type.dims[d] < 0)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s has a negative dimension", type_name(type).text);
    if (__builtin_mul_overflow(size, max64(type.dims[d], 1), &size) || size > MAX_TENSOR_BYTES)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s is larger than the limit of 64 TiB",
                  type_name(type).text);
  }
  return KILN_OK;
}

int64_t type_elements(kiln_type type) {
  int64_t count = 1;
  for (int d = 0; d < type.rank; d++) count *= type.dims[d];
  return count;
}

size_t type_bytes(kiln_type type) {
  return (size_t)type_elements(type) * dtypes[type.dtype].size;
}

bool type_same_shape(kiln_type a, kiln_type b) {
  if (a.rank != b.rank) return false;
  for (int d = 0; d < a.rank; d++)
    if (a.dims[d] != b.dims[d]) return false;
  return true;
}

bool type_equal(kiln_type a, kiln_type b) {
  return a.dtype == b.dtype && type_same_shape(a, b);
}

scalar scalar_load(kiln_dtype t, const void *data, int64_t index) {
  scalar value = 0;
  memcpy(&value, (const char *)data + (size_t)index * dtypes[t].size, dtypes[t].size);
  return t == KILN_BOOL ? value != 0 : value;
}

void scalar_store(kiln_dtype t, void *data, int64_t index, scalar value) {
  memcpy((char *)data + (size_t)index * dtypes[t].size, &value, dtypes[t].size);
}

int64_t scalar_to_int(kiln_dtype t, scalar value) {
  if (!dtype_is_signed(t)) return (int64_t)value;
  scalar sign = UINT64_C(1) << (dtype_bits(t) - 1);
  return (int64_t)((value ^ sign) - sign);
}

double scalar_to_double(kiln_dtype t, scalar value) {
  union {
    scalar bits;
    float f32;
    double f64;
  } pun = {value};
  return t == KILN_F32 ? pun.f32 : pun.f64;
}

scalar scalar_from_int(kiln_dtype t, int64_t value) {
  if (t == KILN_BOOL) return value != 0;
  if (t == KILN_F32) return scalar_from_double(t, (float)value);
  if (t == KILN_F64) return scalar_from_double(t, (double)value);
  return (scalar)value & (UINT64_MAX >> (64 - dtype_bits(t)));
}

scalar scalar_from_double(kiln_dtype t, double value) {
  float narrow = (float)value;
  return scalar_load(t, t == KILN_F32 ? (const void *)&narrow : &value, 0);
}
