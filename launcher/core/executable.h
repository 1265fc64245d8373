/* The direct path's executables, for CPUs and GPUs. */
#pragma once

#include "base/pace.h"
#include "kiln/launch.h"
#include "launcher/core/artifact.h"
#include "launcher/core/program.h"

/* Where the parts of a launch's frame begin. The binding's workspace comes first. */
typedef struct frame_layout {
  size_t buffers; /* the address of each slot of the plan */
  size_t temporaries, scratch;
  size_t scratch_stride, size;
} frame_layout;

typedef struct direct_executable {
  struct executable base;
  plan plan;
  const int32_t *fates; /* NULL if nothing is donated */
  device *device;
  frame_stock *frames;
  frame_layout frame; /* a GPU's ends where the temporaries would begin */
  struct gpu_code *gpu_code;
  pace *pace; /* points to the next, unless no step can use another thread */
  pace own_pace;
  loaded_code *code;
  kernel_function *kernels[];
} direct_executable;

/* The `open` of every device's direct path. It leaves an executable with no code, for `free`. */
executable_loader executable_open;

/* As launch_path's `launch`, for a CPU. */
kiln_status executable_launch(const struct executable *loaded, const kiln_program *program,
                              const invocation *call, kiln_error *err);
