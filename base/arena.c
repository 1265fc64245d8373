#include "base/arena.h"

#include <assert.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Chunks start small, since there may be an arena for each of many thousand small modules. */
enum { FIRST_CHUNK_BYTES = 1 << 10, CHUNK_BYTES = 64 << 10, ALIGNMENT = alignof(max_align_t) };

typedef struct arena_chunk {
  struct arena_chunk *previous;
  max_align_t data[];
} arena_chunk;

kiln_status arena_run(arena *a, kiln_status (*body)(void *state, kiln_error *err), void *state,
                      kiln_error *err) {
  jmp_buf here;
  jmp_buf *outer = a->on_exhaustion;
  a->on_exhaustion = &here;
  if (setjmp(here)) {
    a->on_exhaustion = outer;
    return FAIL_NO_MEMORY(err);
  }
  kiln_status status = body(state, err);
  a->on_exhaustion = outer;
  return status;
}

void arena_free(arena *a) {
  while (a->chunks) {
    arena_chunk *chunk = a->chunks;
    a->chunks = chunk->previous;
    free(chunk);
  }
  a->next = a->end = NULL;
  a->taken = 0;
}

static char *add_chunk(arena *a, size_t size) {
  arena_chunk *chunk = malloc(sizeof *chunk + size);
  if (!chunk) longjmp(*a->on_exhaustion, 1);
  chunk->previous = a->chunks;
  a->chunks = chunk;
  a->taken += size;
  return (char *)chunk->data;
}

static void *take(arena *a, size_t count, size_t size) {
  assert(a->on_exhaustion && "arenas allocate only inside arena_run");
  size_t total;
  if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2)
    longjmp(*a->on_exhaustion, 1);
  total = (total + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (!a->next || total > (size_t)(a->end - a->next)) {
    size_t chunk = a->taken < CHUNK_BYTES ? a->taken + FIRST_CHUNK_BYTES : CHUNK_BYTES;
    if (total > chunk / 4) return add_chunk(a, total);
    a->next = add_chunk(a, chunk);
    a->end = a->next + chunk;
  }
  a->next += total;
  return a->next - total;
}

void *arena_alloc(arena *a, size_t count, size_t size) {
  void *memory = take(a, count, size);
  return memset(memory, 0, count * size);
}

void *arena_copy(arena *a, const void *items, size_t count, size_t size) {
  void *copy = take(a, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(arena *a, const char *text, size_t length) {
  char *copy = arena_alloc(a, length + 1, 1);
  return length ? memcpy(copy, text, length) : copy;
}

void *arena_grow(arena *a, const void *items, size_t *capacity, size_t size) {
  size_t old = *capacity, grown = old ? 2 * old : 4;
  void *moved = take(a, grown, size);
  *capacity = grown;
  return old ? memcpy(moved, items, old * size) : moved;
}
