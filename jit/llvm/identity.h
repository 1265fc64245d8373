/* Which LLVM is running. */
#pragma once

#include <stdint.h>

/* Stands for its version and, since distributions patch theirs, its build id. */
uint64_t llvm_identity(void);
