#include "cli/array.h"

#include <stdlib.h>
#include <string.h>

dtype_kind kind_of(kiln_dtype dtype) {
  switch (*kiln_dtype_name(dtype)) {
  case 'i': return KIND_SIGNED;
  case 'u': return KIND_UNSIGNED;
  case 'c': return KIND_COMPLEX;
  default: return dtype == KILN_BOOL ? KIND_BOOL : KIND_FLOAT;
  }
}

/* A double holds every other element exactly. */
static bool is_wide_integer(kiln_dtype dtype) {
  return dtype == KILN_I64 || dtype == KILN_U64;
}

element array_get(const array *a, size_t index) {
  element e = {.number = kiln_element_get(a->dtype, a->data, index)};
  if (is_wide_integer(a->dtype))
    memcpy(&e.bits, a->data + index * sizeof e.bits, sizeof e.bits);
  else if (is_whole(a->dtype))
    e.bits = (uint64_t)(int64_t)e.number.real;
  return e;
}

void array_set(array *a, size_t index, element value) {
  if (is_wide_integer(a->dtype))
    memcpy(a->data + index * sizeof value.bits, &value.bits, sizeof value.bits);
  else
    kiln_element_set(a->dtype, a->data, index, value.number);
}

kiln_number rounded_to(kiln_dtype dtype, kiln_number number) {
  char bits[sizeof number];
  kiln_element_set(dtype, bits, 0, number);
  return kiln_element_get(dtype, bits, 0);
}

bool holds_integer(kiln_dtype dtype, element value) {
  if (dtype == KILN_U64) return value.number.real >= 0;
  if (dtype == KILN_I64) return (value.number.real < 0) == ((int64_t)value.bits < 0);
  return rounded_to(dtype, value.number).real == value.number.real;
}

/* False if the number of bytes overflows. */
static bool count_elements(kiln_type type, size_t *count) {
  size_t bytes;
  *count = 1;
  for (int32_t axis = 0; axis < type.rank; axis++)
    if (__builtin_mul_overflow(*count, type.dims[axis], count)) return false;
  return !__builtin_mul_overflow(*count, kiln_dtype_size(type.dtype), &bytes);
}

kiln_status array_create(kiln_context *context, kiln_type type, array *out, kiln_error *err) {
  *out = (array){.dtype = type.dtype, .rank = type.rank};
  for (int32_t axis = 0; axis < type.rank; axis++) out->dims[axis] = type.dims[axis];
  if (!count_elements(type, &out->count))
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory for %s", type_label(type).text);
  /* Flat, so that no shape function moves its elements. */
  kiln_type flat = {type.dtype, 1, (int64_t[]){(int64_t)out->count}};
  if (kiln_tensor_create(context, 0, flat, NULL, &out->memory, err) != KILN_OK)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory for %s", type_label(type).text);
  return kiln_tensor_device_pointer(out->memory, (void **)&out->data, err);
}

void array_free(array *a) {
  kiln_tensor_release(a->memory);
  *a = (array){0};
}

kiln_status array_from_tensor(kiln_context *context, const kiln_tensor *tensor, array *out,
                              kiln_error *err) {
  TRY(array_create(context, kiln_tensor_type(tensor), out, err));
  return kiln_tensor_read(tensor, out->data, kiln_tensor_size(tensor), err);
}

kiln_type array_type(const array *a) {
  return (kiln_type){a->dtype, a->rank, a->dims};
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

static double random_fraction(uint64_t *state) {
  return (double)(next_random(state) >> 40) * 0x1p-23 - 1;
}

static element random_element(dtype_kind kind, uint64_t *state) {
  element e = {0};
  if (kind == KIND_FLOAT || kind == KIND_COMPLEX) {
    e.number.real = random_fraction(state);
    if (kind == KIND_COMPLEX) e.number.imag = random_fraction(state);
    return e;
  }
  e.bits = next_random(state) % (kind == KIND_BOOL ? 2 : 8);
  e.number.real = (double)e.bits;
  return e;
}

void array_randomize(array *a, uint64_t *state) {
  dtype_kind kind = kind_of(a->dtype);
  for (size_t i = 0; i < a->count; i++) array_set(a, i, random_element(kind, state));
}

label type_label(kiln_type type) {
  label result;
  kiln_type_format(type, result.text, sizeof result.text);
  return result;
}

bool type_is_open(kiln_type type) {
  for (int32_t axis = 0; axis < type.rank; axis++)
    if (type.dims[axis] == KILN_DYNAMIC) return true;
  return false;
}

bool shape_fits(kiln_type given, kiln_type wanted) {
  if (given.rank != wanted.rank) return false;
  for (int32_t axis = 0; axis < given.rank; axis++)
    if (wanted.dims[axis] != KILN_DYNAMIC && wanted.dims[axis] != given.dims[axis]) return false;
  return true;
}
