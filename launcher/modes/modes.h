/* The stage that cuts programs into clusters, for on_demand and auto_jit. */
#pragma once

#include "base/bytes.h"
#include "launcher/core/signature.h"
#include "launcher/stages.h"

stage_compiler modes_compile;
stage_runner modes_run;

typedef struct signature_visitor {
  kiln_status (*visit)(void *state, const signature *s, kiln_error *err);
  void *state;
} signature_visitor;

/* Visits that of each cluster which the options' mode makes of a static program, until one fails.
 */
kiln_status modes_visit_signatures(const kiln_program *program, const kiln_compile_options *options,
                                   signature_visitor v, kiln_error *err);

/* Appends the cut that the options' mode makes of a static program, as a listing or for Graphviz.
 * For KILN_MODE_LAUNCH it is that of auto_jit. */
kiln_status modes_emit(const kiln_program *program, const kiln_compile_options *options,
                       bool as_dot, bytes *out, kiln_error *err);
