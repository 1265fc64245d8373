/* Host memory for tensor data. */
#pragma once

#include <stddef.h>

enum { CACHE_LINE = 64 };

/* Uninitialised and aligned to a cache line, or NULL. Large blocks ask for huge pages. */
void *memory_allocate(size_t size);

/* `size` is what was asked for. Accepts NULL. */
void memory_free(void *data, size_t size);
