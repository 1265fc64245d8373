/* Runs a schedule of several pieces. */
#pragma once

#include "launcher/modes/clusters.h"
#include "launcher/modes/schedule.h"

/* `ready` is by the number of the piece, or NULL. */
kiln_status walk_schedule(const schedule *s, const kiln_program *program,
                          const kiln_compile_options *options, const ready_cluster *ready,
                          const invocation *call, kiln_error *err);
