/* A context's GPUs. Starting NVIDIA's driver is slow and spoils later forks, so they are looked for
 * only when the manager is asked for one. */
#pragma once

#include "launcher/core/context.h"

/* Gives the manager its finder. */
kiln_status gpus_prepare(kiln_context *context, kiln_error *err);
