/* The functions that serve custom calls: the application's, and then kiln's own. */
#pragma once

#include "launcher/core/context.h"

/* Puts their server at the front of the context's. */
kiln_status host_functions_open(kiln_context *context, kiln_error *err);
