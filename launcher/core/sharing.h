/* A context's shared tier. It has one entry for each signature, which holds the artifact: spellings
 * and kernels stay on the host, so that a program costs the service one request. */
#pragma once

#include "launcher/core/context.h"

/* Sets context->shared if the flags ask for it. The context closes it. */
kiln_status sharing_open(kiln_context *context, kiln_error *err);
