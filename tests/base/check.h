/* cmocka, and assertions about kiln's statuses. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/status.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* `call` reports to `&err`, which these declare. */
#define assert_ok(call)                                                                            \
  do {                                                                                             \
    kiln_error err;                                                                                \
    if ((call) != KILN_OK) stop("failed: ", err.message, __FILE__, __LINE__);                      \
  } while (0)

#define assert_refused(call, expected, words)                                                      \
  do {                                                                                             \
    kiln_error err = {0};                                                                          \
    kiln_status returned = (call);                                                                 \
    if (returned != (expected) || err.status != returned || !strstr(err.message, words))           \
      stop("not refused as expected: ", err.message, __FILE__, __LINE__);                          \
  } while (0)

/* cmocka's own failures are not declared to leave, which misleads analysers. */
_Noreturn static inline void stop(const char *what, const char *message, const char *file,
                                  int line) {
  print_error("%s%s\n", what, message);
  _fail(file, line);
  __builtin_unreachable();
}
