/* The names that NVIDIA's tools and Kubernetes have for a GPU. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* Finds the UUID in "GPU-...", "MIG-..." or a CDI name such as "nvidia.com/gpu=GPU-...", and gives
 * NULL for a name of another kind. Refuses a CDI name that has no UUID. */
kiln_status uuid_in_name(const char *name, const char **out, kiln_error *err);

/* Whether `given` is the UUID, or its beginning. */
bool uuid_matches(const char *given, const char *uuid);
