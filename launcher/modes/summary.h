/* What is said of a cut program's code: sums over its clusters. */
#pragma once

#include "kiln/launch.h"

/* Start with zero, add each cluster that has code, and finish. */
void summary_add(kiln_executable_info *sum, const kiln_executable_info *part);
void summary_finish(kiln_executable_info *sum, const kiln_context *context,
                    const kiln_compile_options *options);
