/* Element types and tensor types. */
#ifndef KILN_TYPES_H
#define KILN_TYPES_H

#include <stddef.h>
#include <stdint.h>

#include "kiln/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add types. A bool takes one byte, and any non-zero byte is true. A type of
 * fewer than 8 bits takes the low bits of a byte; the rest are ignored, and written as zero. */
typedef enum kiln_dtype {
  KILN_BOOL = 1,
  KILN_I8 = 2,
  KILN_I16 = 3,
  KILN_I32 = 4,
  KILN_I64 = 5,
  KILN_U8 = 6,
  KILN_U16 = 7,
  KILN_U32 = 8,
  KILN_U64 = 9,
  KILN_F32 = 10,
  KILN_F64 = 11,
  KILN_F16 = 12,
  KILN_BF16 = 13,
  KILN_C64 = 14, /* two f32: the real part, then the imaginary */
  KILN_C128 = 15,
  KILN_I2 = 16,
  KILN_I4 = 17,
  KILN_U2 = 18,
  KILN_U4 = 19,
  KILN_F8E3M4 = 20,
  KILN_F8E4M3 = 21,
  KILN_F8E4M3B11FNUZ = 22,
  KILN_F8E4M3FN = 23,
  KILN_F8E4M3FNUZ = 24,
  KILN_F8E5M2 = 25,
  KILN_F8E5M2FNUZ = 26,
  KILN_F8E8M0FNU = 27,
  KILN_F6E2M3FN = 28,
  KILN_F6E3M2FN = 29,
  KILN_F4E2M1FN = 30,
} kiln_dtype;

#define KILN_MAX_RANK 32

/* A dimension that a program leaves open, as `?`. No tensor has one. */
#define KILN_DYNAMIC (-1)

/* A view: `dims` belongs to whatever the type came from. */
typedef struct kiln_type {
  kiln_dtype dtype;
  int32_t rank;
  const int64_t *dims;
} kiln_type;

/* "bool", "i32", "u8", "bf16", "c64", "f8e4m3fn" and so on, in static storage. NULL if unknown. */
KILN_API const char *kiln_dtype_name(kiln_dtype dtype);

/* Bytes per element. 0 for an unknown value. */
KILN_API size_t kiln_dtype_size(kiln_dtype dtype);

typedef struct kiln_number {
  double real, imag;
} kiln_number;

/* Element `index` of an array of any alignment. Exact, except for an integer past 2^53. NaN for an
 * unknown type. */
KILN_API kiln_number kiln_element_get(kiln_dtype dtype, const void *data, size_t index);

/* Converts as stablehlo.convert does: a float rounds to nearest, an integer truncates and
 * saturates, and only a complex type looks at `imag`. Does nothing for an unknown type. */
KILN_API void kiln_element_set(kiln_dtype dtype, void *data, size_t index, kiln_number value);

/* Writes a type as "f32[?,64]". Truncates and returns the full length as snprintf does. */
KILN_API size_t kiln_type_format(kiln_type type, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
