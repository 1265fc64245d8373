/* A signature, as the text that a plugin compiles. */
#pragma once

#include "launcher/pjrt/host/plugin.h"

/* Prints the entry function as @main, with what it calls and nothing else. An argument has a
 * tf.aliasing_output if and only if its fate is a result. Refuses what the plugin cannot run. */
kiln_status source_write(const plugin *p, const kiln_program *program, const int32_t *fates,
                         bytes *out, kiln_error *err);
