#include "launcher/pjrt/codes.h"

#include "base/numbers.h"

#define SAME(name) [KILN_##name] = PJRT_Buffer_Type_##name

static const PJRT_Buffer_Type buffer_types[] = {
    [KILN_BOOL] = PJRT_Buffer_Type_PRED,
    [KILN_I2] = PJRT_Buffer_Type_S2,
    [KILN_I4] = PJRT_Buffer_Type_S4,
    [KILN_I8] = PJRT_Buffer_Type_S8,
    [KILN_I16] = PJRT_Buffer_Type_S16,
    [KILN_I32] = PJRT_Buffer_Type_S32,
    [KILN_I64] = PJRT_Buffer_Type_S64,
    [KILN_F6E2M3FN] = FIRST_NEWER_BUFFER_TYPE + 0,
    [KILN_F6E3M2FN] = FIRST_NEWER_BUFFER_TYPE + 1,
    // clang-format off
    SAME(U2), SAME(U4), SAME(U8), SAME(U16), SAME(U32), SAME(U64),
    SAME(F16), SAME(BF16), SAME(F32), SAME(F64), SAME(C64), SAME(C128),
    SAME(F8E3M4), SAME(F8E4M3), SAME(F8E4M3B11FNUZ), SAME(F8E4M3FN), SAME(F8E4M3FNUZ),
    SAME(F8E5M2), SAME(F8E5M2FNUZ), SAME(F8E8M0FNU), SAME(F4E2M1FN),
    // clang-format on
};

PJRT_Buffer_Type buffer_type_of(kiln_dtype dtype) {
  return buffer_types[dtype];
}

kiln_dtype dtype_of_buffer_type(PJRT_Buffer_Type type) {
  for (size_t dtype = KILN_BOOL; dtype < COUNT_OF(buffer_types); dtype++)
    if (buffer_types[dtype] == type) return dtype;
  return 0;
}

static const PJRT_Error_Code error_codes[] = {
    [KILN_INVALID_ARGUMENT] = PJRT_Error_Code_INVALID_ARGUMENT,
    [KILN_INVALID_PROGRAM] = PJRT_Error_Code_INVALID_ARGUMENT,
    [KILN_UNSUPPORTED] = PJRT_Error_Code_UNIMPLEMENTED,
    [KILN_NOT_FOUND] = PJRT_Error_Code_NOT_FOUND,
    [KILN_OUT_OF_MEMORY] = PJRT_Error_Code_RESOURCE_EXHAUSTED,
    [KILN_IO_ERROR] = PJRT_Error_Code_UNAVAILABLE,
    [KILN_INTERNAL] = PJRT_Error_Code_INTERNAL,
    [KILN_CANCELLED] = PJRT_Error_Code_CANCELLED,
    [KILN_FAILED_PRECONDITION] = PJRT_Error_Code_FAILED_PRECONDITION,
    [KILN_EXTERNAL] = PJRT_Error_Code_UNKNOWN,
};

PJRT_Error_Code error_code_of(kiln_status status) {
  return (size_t)status < COUNT_OF(error_codes) ? error_codes[status] : PJRT_Error_Code_UNKNOWN;
}

kiln_status status_of_error_code(PJRT_Error_Code code) {
  for (size_t status = KILN_INVALID_ARGUMENT; status < COUNT_OF(error_codes); status++)
    if (error_codes[status] == code) return status;
  return KILN_EXTERNAL;
}
