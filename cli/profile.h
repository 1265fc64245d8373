/* Where the time of a job's launches goes, kernel by kernel. */
#pragma once

#include "cli/job.h"

/* Launches for as long as --seconds says, timing each step. Adds "profile" to the job's report, and
 * prints it as a table unless that is to be JSON. */
kiln_status profile_launches(job *j, kiln_error *err);
