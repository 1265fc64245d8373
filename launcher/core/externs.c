#include "launcher/core/externs.h"

#include <string.h>

#include "base/numbers.h"
#include "jit/shapes/shapes.h"

static const extern_server *server_of(const ir_op *op, const invocation *call) {
  const extern_server *server = call->servers;
  while (server && !server->serves(server, op)) server = server->next;
  return server;
}

/* What the user can do about a custom call, by a part of its target's name. */
static const char *advice_for(const char *target_name) {
  if (is_accelerator_target(target_name))
    return "It belongs to another platform: export again with jax.export.export(f, "
           "platforms=['cpu'])";
  static const char callback[] =
      "It is a Python callback, whose body stays in Python: export again without jax.debug.print, "
      "pure_callback and io_callback, or register a host function for it";
  static const struct {
    const char *part, *advice;
  } known[] = {
      {"python", callback},
      {"kiln.", "It runs only with a store of variables"},
      {"lapack_",
       "kiln has not got this routine, or not in this old form: export again with a newer JAX"},
  };
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (strstr(target_name, known[i].part)) return known[i].advice;
  return "Register one with kiln_host_function_register";
}

/* Collectives always have a server, so this is a custom call. */
static kiln_status refuse_extern(const ir_op *op, kiln_error *err) {
  const char *name = op->custom_call.target;
  return FAIL(err, KILN_UNSUPPORTED, "line %u: no host function serves the custom call @%.200s. %s",
              op->location.line, name, advice_for(name));
}

kiln_status extern_call(const ir_op *op, void *const *buffers, const invocation *call,
                        kiln_error *err) {
  const extern_server *server = server_of(op, call);
  if (!server) return refuse_extern(op, err);
  TRY(server->call(server, op, buffers, call, err));
  return invocation_check_cancelled(call, err);
}

kiln_status externs_check(const kiln_program *program, const invocation *call, kiln_error *err) {
  const ir_op *const *externs;
  size_t count;
  TRY(program_externs(program, &externs, &count, err));
  for (size_t i = 0; i < count; i++)
    if (!server_of(externs[i], call)) return refuse_extern(externs[i], err);
  return KILN_OK;
}

static kiln_status call_from_interpreter(const outside *self, const ir_op *op, void *const *buffers,
                                         kiln_error *err) {
  return extern_call(op, buffers, ((const call_outside *)self)->call, err);
}

call_outside outside_of(const invocation *call) {
  return (call_outside){{call_from_interpreter, &call->cancellation->is_cancelled}, call};
}
