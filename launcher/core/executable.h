/* An artifact loaded on one device, and the executor of its plan. */
#pragma once

#include "kiln/launch.h"
#include "launcher/core/artifact.h"
#include "launcher/core/program.h"

/* Where the parts of a launch's frame begin. The binding's workspace comes first. */
typedef struct frame_layout {
  size_t buffers; /* the address of each slot of the plan */
  size_t temporaries, scratch;
  size_t scratch_stride, size;
} frame_layout;

/* It serves every program of its signature, so it knows nothing of any one of them. */
typedef struct direct_executable {
  plan plan;
  const int32_t *fates; /* NULL if nothing is donated */
  device *device;
  frame_stock *frames;
  frame_layout frame;
  loaded_code *code;
  footprint footprint; /* apart from the artifact's */
  kernel_function *kernels[];
} direct_executable;

/* `source` was compiled from `program` or its like, and must outlive the executable. */
kiln_status executable_load(const kiln_program *program, device *d, const artifact *source,
                            direct_executable **out, kiln_error *err);
/* The same without linking, for an executable that is only described. */
kiln_status executable_open(const kiln_program *program, device *d, const artifact *source,
                            direct_executable **out, kiln_error *err);
void executable_unload(direct_executable *e);

/* `program` supplies the types to check, and the names for messages. */
kiln_status executable_launch(const direct_executable *e, const kiln_program *program,
                              const kiln_call *call, kiln_error *err);
