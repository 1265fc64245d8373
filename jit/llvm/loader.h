/* Loads kernels' object files into this process, through ORC. */
#pragma once

#include "base/plan.h"
#include "base/status.h"

/* Threads may share a loader. */
typedef struct loader loader;
/* Objects that are loaded and unloaded together. It must not outlive its loader. */
typedef struct loaded_code loaded_code;

typedef struct kernel_object {
  digest kernel;
  const void *data;
  size_t size;
} kernel_object;

/* The bytes of its function, if it has been loaded. */
size_t kernel_code_size(const kernel_object *object);

/* Cheap: ORC itself starts at the first load. */
kiln_status loader_create(loader **out, kiln_error *err);
void loader_free(loader *l);

/* Copies and links `count` objects, which may be none, and fills functions[0 .. count). The same
 * kernel may be loaded any number of times. */
kiln_status loader_load(loader *l, const kernel_object *objects, size_t count,
                        kernel_function **functions, loaded_code **out, kiln_error *err);

/* Gives the code's memory back to the system. Accepts NULL. */
void loader_unload(loaded_code *code);
