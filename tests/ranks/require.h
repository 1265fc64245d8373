/* Checks for programs that run as ranks, where a failure must end the process. */
#pragma once

#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local kiln_error err;

static inline void require(bool holds, const char *what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; the last error was: %s\n", line, what, err.message);
  exit(1);
}

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define REQUIRE_OK(call) REQUIRE((call) == KILN_OK)
