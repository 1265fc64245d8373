/* Optional libraries are opened at their first use, so that other processes neither need them nor
 * pay for loading them. They stay loaded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

typedef struct library_symbol {
  const char *name;
  void *pointer; /* to the function pointer that it fills */
} library_symbol;

/* Keep it in static storage. Both lists end with a NULL name. */
typedef struct optional_library {
  const char *files[3];
  const library_symbol *symbols;
  bool (*start)(void); /* may be NULL */
  bool is_loaded;
} optional_library;

kiln_status optional_library_load(optional_library *library, kiln_error *err);
/* How many so far. */
int optional_libraries_loaded(void);
