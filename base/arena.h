/* An arena owns many small objects that die together.
 *
 * Allocation never returns NULL. It happens only inside arena_run, and when memory runs out control
 * returns from there. Code in between must therefore own nothing but arena memory; whatever else
 * it needs belongs to arena_run's caller. */
#pragma once

#include <setjmp.h>
#include <stddef.h>

#include "base/status.h"

/* Zero is an empty arena. One thread at a time. */
typedef struct arena {
  struct arena_chunk *chunks;
  char *next, *end;
  size_t taken; /* the bytes of all its chunks */
  jmp_buf *on_exhaustion;
} arena;

/* Returns body(state, err), or KILN_OUT_OF_MEMORY if an allocation from `a` failed. Calls nest. */
kiln_status arena_run(arena *a, kiln_status (*body)(void *state, kiln_error *err), void *state,
                      kiln_error *err);
void arena_free(arena *a);

/* Zeroed, and aligned for any scalar. */
__attribute__((returns_nonnull)) void *arena_alloc(arena *a, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(arena *a, const void *items, size_t count,
                                                  size_t size);
/* A NUL-terminated copy. */
char *arena_string(arena *a, const char *text, size_t length);

#define NEW(a, T) ((T *)arena_alloc(a, 1, sizeof(T)))
#define NEW_ARRAY(a, T, count) ((T *)arena_alloc(a, count, sizeof(T)))
#define COPY_ARRAY(a, T, items, count) ((T *)arena_copy(a, items, count, sizeof(T)))

/* A growable array in an arena. Zero is an empty one. */
#define VEC(T)                                                                                     \
  struct {                                                                                         \
    T *items;                                                                                      \
    size_t count, capacity;                                                                        \
  }

#define VEC_PUSH(a, vec, ...)                                                                      \
  do {                                                                                             \
    __typeof__(*(vec)->items) pushed = (__VA_ARGS__);                                              \
    if ((vec)->count == (vec)->capacity)                                                           \
      (vec)->items = arena_grow(a, (vec)->items, &(vec)->capacity, sizeof pushed);                 \
    (vec)->items[(vec)->count++] = pushed;                                                         \
  } while (0)

__attribute__((returns_nonnull)) void *arena_grow(arena *a, const void *items, size_t *capacity,
                                                  size_t size);
