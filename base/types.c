#include "base/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "scalars are stored low byte first");

static const struct {
  const char *name;
  int bits;
} dtypes[] = {
    [KILN_BOOL] = {"bool", 1},
    [KILN_I2] = {"i2", 2},
    [KILN_I4] = {"i4", 4},
    [KILN_I8] = {"i8", 8},
    [KILN_I16] = {"i16", 16},
    [KILN_I32] = {"i32", 32},
    [KILN_I64] = {"i64", 64},
    [KILN_U2] = {"u2", 2},
    [KILN_U4] = {"u4", 4},
    [KILN_U8] = {"u8", 8},
    [KILN_U16] = {"u16", 16},
    [KILN_U32] = {"u32", 32},
    [KILN_U64] = {"u64", 64},
    [KILN_F16] = {"f16", 16},
    [KILN_BF16] = {"bf16", 16},
    [KILN_F32] = {"f32", 32},
    [KILN_F64] = {"f64", 64},
    [KILN_C64] = {"c64", 64},
    [KILN_C128] = {"c128", 128},
    [KILN_F8E3M4] = {"f8e3m4", 8},
    [KILN_F8E4M3] = {"f8e4m3", 8},
    [KILN_F8E4M3B11FNUZ] = {"f8e4m3b11fnuz", 8},
    [KILN_F8E4M3FN] = {"f8e4m3fn", 8},
    [KILN_F8E4M3FNUZ] = {"f8e4m3fnuz", 8},
    [KILN_F8E5M2] = {"f8e5m2", 8},
    [KILN_F8E5M2FNUZ] = {"f8e5m2fnuz", 8},
    [KILN_F8E8M0FNU] = {"f8e8m0fnu", 8},
    [KILN_F6E2M3FN] = {"f6e2m3fn", 6},
    [KILN_F6E3M2FN] = {"f6e3m2fn", 6},
    [KILN_F4E2M1FN] = {"f4e2m1fn", 4},
};

static size_t size_of(kiln_dtype t) {
  return (size_t)(dtypes[t].bits + 7) / 8;
}

const char *kiln_dtype_name(kiln_dtype dtype) {
  return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

size_t kiln_dtype_size(kiln_dtype dtype) {
  return (size_t)dtype < COUNT_OF(dtypes) ? size_of(dtype) : 0;
}

int dtype_bits(kiln_dtype t) {
  return dtypes[t].bits;
}

kiln_dtype dtype_unsigned(size_t size) {
  return size == 1 ? KILN_U8 : size == 2 ? KILN_U16 : size == 4 ? KILN_U32 : KILN_U64;
}

size_t kiln_type_format(kiln_type type, char *text, size_t capacity) {
  char full[24 + 21 * KILN_MAX_RANK];
  const char *name = kiln_dtype_name(type.dtype);
  int length = snprintf(full, sizeof full, "%s[", name ? name : "?");
  for (int d = 0; type.dims && d < min64(type.rank, KILN_MAX_RANK); d++) {
    if (d) full[length++] = ',';
    size_t room = sizeof full - (size_t)length;
    length += type.dims[d] == KILN_DYNAMIC
                  ? snprintf(full + length, room, "?")
                  : snprintf(full + length, room, "%" PRId64, type.dims[d]);
  }
  return (size_t)snprintf(text, text ? capacity : 0, "%s]", full);
}

type_text type_name(kiln_type type) {
  type_text name;
  kiln_type_format(type, name.text, sizeof name.text);
  return name;
}

kiln_status type_check_dynamic(kiln_type type, kiln_error *err) {
  int64_t size = (int64_t)kiln_dtype_size(type.dtype);
  if (!size) return FAIL(err, KILN_INVALID_ARGUMENT, "unknown element type %d", (int)type.dtype);
  if (type.rank < 0 || type.rank > KILN_MAX_RANK)
    return FAIL(err, KILN_INVALID_ARGUMENT, "rank %d is not between 0 and %d", type.rank,
                KILN_MAX_RANK);
  if (type.rank && !type.dims) return FAIL(err, KILN_INVALID_ARGUMENT, "dims is NULL");
  for (int d = 0; d < type.rank; d++) {
    if (type.dims[d] < 0 && type.dims[d] != KILN_DYNAMIC)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s has a negative dimension", type_name(type).text);
    if (__builtin_mul_overflow(size, max64(type.dims[d], 1), &size) || size > MAX_TENSOR_BYTES)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s is larger than the limit of 64 TiB",
                  type_name(type).text);
  }
  return KILN_OK;
}

kiln_status type_check(kiln_type type, kiln_error *err) {
  TRY(type_check_dynamic(type, err));
  if (type_is_static(type)) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s has a dynamic or negative dimension",
              type_name(type).text);
}

bool type_is_static(kiln_type type) {
  for (int d = 0; d < type.rank; d++)
    if (type.dims[d] == KILN_DYNAMIC) return false;
  return true;
}

int64_t type_elements(kiln_type type) {
  int64_t count = 1;
  for (int d = 0; d < type.rank; d++) count *= type.dims[d];
  return count;
}

size_t type_bytes(kiln_type type) {
  return (size_t)type_elements(type) * size_of(type.dtype);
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

static scalar all_bits(kiln_dtype t) {
  return UINT64_MAX >> (64 - dtypes[t].bits);
}

/* A copy of a constant size is one instruction. */
static inline void copy_element(void *to, const void *from, size_t size) {
  switch (size) {
  case 1: memcpy(to, from, 1); break;
  case 2: memcpy(to, from, 2); break;
  case 4: memcpy(to, from, 4); break;
  default: memcpy(to, from, 8); break;
  }
}

scalar scalar_load(kiln_dtype t, const void *data, int64_t index) {
  scalar value = 0;
  copy_element(&value, (const char *)data + (size_t)index * size_of(t), size_of(t));
  return t == KILN_BOOL ? value != 0 : value & all_bits(t);
}

void scalar_store(kiln_dtype t, void *data, int64_t index, scalar value) {
  copy_element((char *)data + (size_t)index * size_of(t), &value, size_of(t));
}

int64_t scalar_to_int(kiln_dtype t, scalar value) {
  if (!dtype_is_signed(t)) return (int64_t)value;
  scalar sign = UINT64_C(1) << (dtype_bits(t) - 1);
  return (int64_t)((value ^ sign) - sign);
}

typedef union pun {
  scalar bits;
  uint32_t low;
  float f32;
  double f64;
} pun;

double scalar_to_double(kiln_dtype t, scalar value) {
  if (t == KILN_F32) return (pun){value}.f32;
  if (t == KILN_F64) return (pun){value}.f64;
  if (dtype_is_float(t)) return float_decode(float_format_of(t), value);
  return t == KILN_U64 ? (double)value : (double)scalar_to_int(t, value);
}

/* A double that rounds to any narrower float as `value` would: one that stands for the digits it
 * cannot hold by a single 1. */
static double with_sticky_bit(uint64_t value) {
  const uint64_t dropped = 0x7ff;
  if (value >> 53 && value & dropped) value = (value & ~dropped) | (dropped + 1);
  return (double)value;
}

scalar scalar_from_uint(kiln_dtype t, uint64_t value) {
  if (!dtype_is_float(t)) return t == KILN_BOOL ? value != 0 : value & all_bits(t);
  return scalar_from_double(t, t == KILN_F64 ? (double)value : with_sticky_bit(value));
}

scalar scalar_from_int(kiln_dtype t, int64_t value) {
  if (value >= 0 || !dtype_is_float(t)) return scalar_from_uint(t, (uint64_t)value);
  return scalar_from_double(t, t == KILN_F64 ? (double)value : -with_sticky_bit(-(uint64_t)value));
}

static scalar saturate(kiln_dtype t, double x) {
  if (isnan(x)) return 0;
  scalar top_bit = all_bits(t) / 2 + 1;
  double half_range = (double)top_bit;
  if (dtype_is_unsigned(t)) return x <= 0 ? 0 : x >= 2 * half_range ? all_bits(t) : (scalar)x;
  if (x >= half_range) return top_bit - 1;
  return x <= -half_range ? top_bit : (scalar)(int64_t)x & all_bits(t);
}

scalar scalar_from_double(kiln_dtype t, double value) {
  if (t == KILN_F32) return (pun){.f32 = (float)value}.low;
  if (t == KILN_F64) return (pun){.f64 = value}.bits;
  if (dtype_is_float(t)) return float_encode(float_format_of(t), value);
  return t == KILN_BOOL ? value != 0 : saturate(t, value);
}

kiln_number kiln_element_get(kiln_dtype dtype, const void *data, size_t index) {
  if (!data || !kiln_dtype_size(dtype)) return (kiln_number){NAN, NAN};
  const char *element = (const char *)data + index * size_of(dtype);
  kiln_dtype part = dtype_part(dtype);
  kiln_number value = {scalar_to_double(part, scalar_load(part, element, 0)), 0};
  if (part != dtype) value.imag = scalar_to_double(part, scalar_load(part, element, 1));
  return value;
}

void kiln_element_set(kiln_dtype dtype, void *data, size_t index, kiln_number value) {
  if (!data || !kiln_dtype_size(dtype)) return;
  char *element = (char *)data + index * size_of(dtype);
  kiln_dtype part = dtype_part(dtype);
  scalar_store(part, element, 0, scalar_from_double(part, value.real));
  if (part != dtype) scalar_store(part, element, 1, scalar_from_double(part, value.imag));
}
