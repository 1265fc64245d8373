/* Drives the compiler. */
#pragma once

#include "launcher/core/signature.h"

/* Compiles for the device's target, on the device's threads if they are free. */
kiln_status compile_artifact(const signature *s, artifact *out, kiln_error *err);
