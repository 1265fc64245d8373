/* The last stage: one static cluster takes the path that the rollout gives its device and mode. */
#pragma once

#include "launcher/core/signature.h"
#include "launcher/stages.h"

stage_compiler route_compile;
stage_runner route_run;

/* The signature that those two would look for first. */
kiln_status route_signature(const kiln_program *program, const kiln_compile_options *options,
                            signature *out, kiln_error *err);
