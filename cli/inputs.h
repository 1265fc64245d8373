/* The arguments of a call, from what the options name. */
#pragma once

#include "cli/job.h"

/* Fills j->inputs and j->types, which have room for every argument. */
kiln_status load_inputs(job *j, missing_inputs missing, kiln_error *err);
