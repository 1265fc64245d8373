/* The frame of a small kernel. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "jit/llvm/unit.h"

/* Opens a unit with kernel `id`, and leaves the builder inside it. */
LLVMValueRef sample_begin(llvm_unit *unit, target *t, const char *target_name, digest id);
/* Returns from the kernel, and closes the unit. */
bytes sample_end(llvm_unit *unit, const char *passes, jit_format format);
