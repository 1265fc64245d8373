/* Joins a running program's externs to the servers of its call. */
#pragma once

#include "jit/ir/outside.h"
#include "launcher/core/program.h"

typedef struct call_outside {
  outside outside;
  const invocation *call;
} call_outside;

/* What the interpreter is given. It borrows `call`, whose `program` is set. */
call_outside outside_of(const invocation *call);

/* Has the first of the call's servers that takes the op do its work. */
kiln_status extern_call(const ir_op *op, void *const *buffers, const invocation *call,
                        kiln_error *err);

/* Refuses a program that has an extern which none of the call's servers takes, and says what to do
 * about it. It parses the program. */
kiln_status externs_check(const kiln_program *program, const invocation *call, kiln_error *err);

/* What comes before any work: a call that is cancelled, or could not finish, is refused. */
static inline kiln_status invocation_admit(const kiln_program *program, const invocation *call,
                                           kiln_error *err) {
  TRY(invocation_check_cancelled(call, err));
  return program->has_externs ? externs_check(program, call, err) : KILN_OK;
}
