/* The LAPACK library, opened at first use: it takes longer to load than most programs do to run. */
#pragma once

#include <stddef.h>

#include "base/status.h"

typedef void fortran_routine(void);

/* Names a file to try before the system's libraries, unless $KILN_LAPACK names one. It counts only
 * before the first use. */
void lapack_prefer(const char *path);

/* Such as 's' and "getrf". The library stays open until the process ends. */
kiln_status lapack_look_up(char type, const char *name, fortran_routine **out, kiln_error *err);

/* Every argument is an address. A string must be one character long. */
#define FORTRAN_CALL(routine, ...)                                                                 \
  fortran_call(routine, (const void *[]){__VA_ARGS__},                                             \
               sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))
void fortran_call(fortran_routine *routine, const void *const *arguments, size_t count);
