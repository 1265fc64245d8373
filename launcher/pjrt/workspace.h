/* The lists of one launch, which fit on the stack unless the program has very many values. */
#pragma once

#include <stdlib.h>
#include <string.h>

typedef struct workspace {
  void *on_heap;
  void *on_stack[256];
} workspace;

/* Zeroed, or NULL if memory runs out. */
static inline void *workspace_open(workspace *w, size_t size) {
  w->on_heap = NULL;
  if (size <= sizeof w->on_stack) return memset(w->on_stack, 0, size);
  return w->on_heap = calloc(1, size);
}

static inline void workspace_close(workspace *w) {
  free(w->on_heap);
}
