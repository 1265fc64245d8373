/* Compiles one element-wise op into a kernel over arrays, and runs it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/numbers.h"
#include "base/target.h"
#include "jit/ir/scalar_op.h"

enum { MAX_OPERANDS = 3, MAX_LANES = 64, MAX_TARGETS = 5 };

typedef struct op_case {
  scalar_op op;
  const target *target;
  int lanes;
  bool is_constant[MAX_OPERANDS]; /* which operands the emitter sees as constants */
  scalar constant;
} op_case;

/* KILN_TEST_FULL=1 asks for far more cases and samples. */
bool is_full_test(void);

/* The portable targets that this processor runs, and the host. */
int runnable_targets(target out[MAX_TARGETS]);

kiln_dtype operand_dtype(const scalar_op *op, int operand);
/* For messages. Valid until the next call. */
const char *case_name(const op_case *c);

bytes case_compile(const op_case *c);
/* `count` is a multiple of MAX_LANES. */
void case_run(const op_case *c, scalar *const operands[MAX_OPERANDS], scalar *results,
              size_t count);

/* A fixed sequence. */
uint64_t random_bits(void);
/* Between 0 and 1. */
double random_fraction(void);

bool is_nan(kiln_dtype t, scalar value);
