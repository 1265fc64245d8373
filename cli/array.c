#include "cli/array.h"

#include <stdlib.h>

/* Each type with its kind, its C type and its member of `element`. */
#define DTYPES(X)                                                                                  \
  X(KILN_BOOL, KIND_BOOL, uint8_t, u)                                                              \
  X(KILN_I8, KIND_SIGNED, int8_t, i)                                                               \
  X(KILN_I16, KIND_SIGNED, int16_t, i)                                                             \
  X(KILN_I32, KIND_SIGNED, int32_t, i)                                                             \
  X(KILN_I64, KIND_SIGNED, int64_t, i)                                                             \
  X(KILN_U8, KIND_UNSIGNED, uint8_t, u)                                                            \
  X(KILN_U16, KIND_UNSIGNED, uint16_t, u)                                                          \
  X(KILN_U32, KIND_UNSIGNED, uint32_t, u)                                                          \
  X(KILN_U64, KIND_UNSIGNED, uint64_t, u)                                                          \
  X(KILN_F32, KIND_FLOAT, float, f)                                                                \
  X(KILN_F64, KIND_FLOAT, double, f)

dtype_kind kind_of(kiln_dtype dtype) {
#define KIND(id, kind, type, member) [id] = (kind),
  static const dtype_kind kinds[] = {DTYPES(KIND)};
  return kinds[dtype];
}

element array_get(const array *a, size_t index) {
#define GET(id, kind, type, member)                                                                \
  case id: return (element){.member = ((const type *)a->data)[index]};
  switch (a->dtype) { DTYPES(GET) }
  return (element){0};
}

void array_set(array *a, size_t index, element value) {
#define SET(id, kind, type, member)                                                                \
  case id: ((type *)a->data)[index] = (type)value.member; break;
  switch (a->dtype) { DTYPES(SET) }
}

bool count_elements(kiln_type type, size_t *count) {
  size_t bytes;
  *count = 1;
  for (int32_t axis = 0; axis < type.rank; axis++)
    if (__builtin_mul_overflow(*count, type.dims[axis], count)) return false;
  return !__builtin_mul_overflow(*count, kiln_dtype_size(type.dtype), &bytes);
}

kiln_status array_create(kiln_type type, array *out, kiln_error *err) {
  *out = (array){.dtype = type.dtype, .rank = type.rank};
  for (int32_t axis = 0; axis < type.rank; axis++) out->dims[axis] = type.dims[axis];
  if (count_elements(type, &out->count)) out->data = malloc(out->count ? array_bytes(out) : 1);
  if (out->data) return KILN_OK;
  return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory for %s", type_label(type).text);
}

kiln_status array_from_tensor(const kiln_tensor *tensor, array *out, kiln_error *err) {
  TRY(array_create(kiln_tensor_type(tensor), out, err));
  return kiln_tensor_read(tensor, out->data, array_bytes(out), err);
}

kiln_type array_type(const array *a) {
  return (kiln_type){a->dtype, a->rank, a->dims};
}

size_t array_bytes(const array *a) {
  return a->count * kiln_dtype_size(a->dtype);
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

void array_randomize(array *a, uint64_t *state) {
  dtype_kind kind = kind_of(a->dtype);
  for (size_t i = 0; i < a->count; i++) {
    uint64_t bits = next_random(state);
    if (kind == KIND_FLOAT)
      array_set(a, i, (element){.f = (double)(bits >> 40) * 0x1p-23 - 1});
    else
      array_set(a, i, (element){.u = bits % (kind == KIND_BOOL ? 2 : 8)});
  }
}

label type_label(kiln_type type) {
  label result;
  kiln_type_format(type, result.text, sizeof result.text);
  return result;
}
