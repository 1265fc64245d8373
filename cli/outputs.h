/* Hands the results of a call to the user. */
#pragma once

#include "cli/job.h"

/* Refuses, before any work is done, an -o that cannot hold the results. */
kiln_status check_outputs(const job *j, kiln_error *err);

/* Writes them to the -o file. Without one, prints them, unless --json needs the output. */
kiln_status deliver_outputs(const job *j, kiln_error *err);
