/* The options that say how a program is compiled: --constant, --donate, --bucket and --layout. */
#pragma once

#include "cli/job.h"

/* Before any tensor is made on the job's device. */
kiln_status choose_layout(const job *j, kiln_error *err);

/* Once the inputs are loaded. Constant ones leave the call, and the program is replaced by one that
 * has them built in. */
kiln_status settle_signature(job *j, kiln_error *err);
