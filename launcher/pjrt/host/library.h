/* Plugins' shared objects. */
#pragma once

#include "launcher/pjrt/host/plugin.h"

/* Sets p->api from the library in `file`, which is initialised once in a process and never
 * unloaded. *build stands for its code. */
kiln_status library_load(plugin *p, const char *file, digest *build, kiln_error *err);
