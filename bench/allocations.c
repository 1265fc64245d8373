/* <stdlib.h> is left out, since it names these functions' parameters in its own way. */
#include "bench/allocations.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

/* glibc exports its allocator under second names for wrappers such as these. */
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

#pragma GCC visibility push(default)
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void *aligned_alloc(size_t alignment, size_t size);
int posix_memalign(void **block, size_t alignment, size_t size);
#pragma GCC visibility pop

static _Atomic uint64_t allocations;

uint64_t allocation_count(void) {
  return atomic_load(&allocations);
}

static void *counted(void *block) {
  atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
  return block;
}

void *malloc(size_t size) {
  return counted(glibc_malloc(size));
}

void *calloc(size_t count, size_t size) {
  return counted(glibc_calloc(count, size));
}

void *realloc(void *block, size_t size) {
  return counted(glibc_realloc(block, size));
}

void *aligned_alloc(size_t alignment, size_t size) {
  return counted(glibc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = aligned_alloc(alignment, size);
  return *block ? 0 : ENOMEM;
}
