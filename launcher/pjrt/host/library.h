/* Plugins' shared objects, which are never unloaded. */
#pragma once

#include <limits.h>

#include "launcher/pjrt/host/plugin.h"

typedef struct plugin_library {
  const PJRT_Api *api;
  void *handle;
  char path[PATH_MAX];
} plugin_library;

/* Loads the library in `file`, and checks its table. It calls nothing in the table. */
kiln_status library_open(const char *file, plugin_library *out, kiln_error *err);

/* *build stands for its code. */
kiln_status library_identify(const plugin_library *library, digest *build, kiln_error *err);
/* The same without reading the file. False if its linker gave it no id. */
bool library_build_id(const plugin_library *library, digest *build);

/* Does both, and sets p->api. The library is initialised once in a process. */
kiln_status library_load(plugin *p, const char *file, digest *build, kiln_error *err);
