/* Counts heap allocations by standing in front of glibc's allocator. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* So far, by any thread and any library of the process. */
uint64_t allocation_count(void);

#ifdef __cplusplus
}
#endif
