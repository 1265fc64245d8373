/* The direct path of a GPU. Its artifacts and executables are those of a CPU's, with other code. */
#pragma once

#include "launcher/core/program.h"

extern const launch_path gpu_path;

/* Its `launch`. */
kiln_status gpu_execute(const struct executable *loaded, const kiln_program *program,
                        const invocation *call, kiln_error *err);

/* Warns of the program's ops that have no GPU form, if it has any. One with no results, such as a
 * print, computes nothing and is left out. */
void gpu_report_host_ops(const kiln_program *program);
