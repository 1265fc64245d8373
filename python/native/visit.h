/* A visit is a call into kiln without the GIL. The process neither forks nor ends during one, since
 * the visitor may hold locks or be inside LLVM. */
#pragma once

#include "python/native/python.h"

typedef struct visit {
  PyThreadState *thread;
  const kiln_cancellation *cancellation; /* by Ctrl-C, or at exit */
  kiln_error err;
} visit;

bool visits_prepare(void);

bool visit_begin(visit *v);
bool visit_end(visit *v, kiln_status status);

/* Evaluates `call`, which may use the fields of *v, without the GIL. False if it raises, which a
 * warning may do even though the call has made what it was asked for. */
#define VISIT(v, call) (visit_begin(v) && visit_end(v, (call)))
