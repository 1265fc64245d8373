/* kiln's element types and statuses, as PJRT numbers them. */
#pragma once

#include "kiln/types.h"
#include "launcher/pjrt/abi.h"

/* The 6-bit floats are younger than abi.h's version, and another plugin may not know them. */
enum { FIRST_NEWER_BUFFER_TYPE = 32 };

PJRT_Buffer_Type buffer_type_of(kiln_dtype dtype);
/* 0 if kiln has no such type. */
kiln_dtype dtype_of_buffer_type(PJRT_Buffer_Type type);

/* Every status comes back as it was, but for KILN_INVALID_PROGRAM, which has no code of its own. A
 * code that stands for no status gives KILN_EXTERNAL. */
PJRT_Error_Code error_code_of(kiln_status status);
kiln_status status_of_error_code(PJRT_Error_Code code);
