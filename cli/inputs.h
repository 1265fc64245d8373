/* Turns the -i options into the tensors of a call. */
#pragma once

#include "cli/job.h"

/* Fills j->inputs. A mismatch is refused here, before any compile, naming the file at fault. */
kiln_status load_inputs(job *j, bool make_up, kiln_error *err);
