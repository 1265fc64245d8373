#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, LARGE = HUGE_PAGE / 2 };

static void *allocate_aligned(size_t alignment, size_t size) {
  void *data;
  return posix_memalign(&data, alignment, size ? size : 1) ? NULL : data;
}

/* Arrays that all began on a huge page would meet in the same cache sets when a kernel walks them
 * in step, and their loads would wait on unrelated stores. So each starts somewhere else. */
static size_t next_stagger(void) {
  enum { POSITIONS = 16, STEP = 4096 + 9 * CACHE_LINE };
  static atomic_size_t blocks;
  return atomic_fetch_add_explicit(&blocks, 1, memory_order_relaxed) % POSITIONS * STEP;
}

void *memory_allocate(size_t size) {
  if (size < LARGE) return allocate_aligned(CACHE_LINE, size);
  if (size > PTRDIFF_MAX) return NULL;
  size_t stagger = next_stagger(), span = stagger + size;
  /* The tail gets a huge page only if it fills half of one. */
  size_t huge = (span + HUGE_PAGE / 2) / HUGE_PAGE * HUGE_PAGE;
  char *block = allocate_aligned(HUGE_PAGE, huge > span ? huge : span);
  if (!block) return NULL;
  madvise(block, huge, MADV_HUGEPAGE); /* where it is refused, small pages do */
  return block + stagger;
}

void memory_free(void *data, size_t size) {
  if (data) free((char *)data - (size < LARGE ? 0 : (uintptr_t)data % HUGE_PAGE));
}
