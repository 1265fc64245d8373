/* Finds the name that a mistyped one was probably meant to be. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start with `typed` and `length` alone set, and offer each candidate. */
typedef struct suggestion {
  const char *typed;
  size_t length;
  const char *best; /* NULL until something was offered */
  size_t best_length;
  int64_t edits; /* 0 if `best` is what was typed, with '_' and '-' taken as alike */
} suggestion;

/* Of candidates that are equally near, the first stays. */
void suggestion_offer(suggestion *s, const char *candidate, size_t length);
