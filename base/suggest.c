#include "base/suggest.h"

#include "base/numbers.h"

enum { LONGEST_COMPARED = 63 };

static int folded(char c) {
  return c == '_' ? '-' : c;
}

/* Levenshtein's. */
static int64_t distance(const suggestion *s, const char *name, size_t name_length) {
  size_t length = s->length < LONGEST_COMPARED ? s->length : LONGEST_COMPARED;
  int64_t row[LONGEST_COMPARED + 1];
  for (size_t i = 0; i <= length; i++) row[i] = (int64_t)i;
  for (const char *end = name + name_length; name < end; name++) {
    int64_t diagonal = row[0]++;
    for (size_t i = 0; i < length; i++) {
      int64_t replaced = diagonal + (folded(s->typed[i]) != folded(*name));
      diagonal = row[i + 1];
      row[i + 1] = min64(replaced, min64(row[i], row[i + 1]) + 1);
    }
  }
  return row[length] + (int64_t)(s->length - length);
}

void suggestion_offer(suggestion *s, const char *candidate, size_t length) {
  int64_t edits = distance(s, candidate, length);
  if (s->best && edits >= s->edits) return;
  s->best = candidate;
  s->best_length = length;
  s->edits = edits;
}
