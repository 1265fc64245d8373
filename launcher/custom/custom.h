/* The stage of devices that kiln does not drive: the application's, and parallel ones. */
#pragma once

#include "launcher/core/program.h"
#include "launcher/stages.h"

/* Each kind's own struct begins with this. */
typedef struct custom_device {
  context_part part;
  device device;
  stage_compiler *compile;
  stage_runner *run;
} custom_device;

/* The context takes the device, whose part is closed at once if this fails. */
kiln_status custom_add(kiln_context *context, const char *name, custom_device *d,
                       tensor_uploader *upload, kiln_device_id *out, kiln_error *err);

/* For options whose device is a custom one. */
stage_compiler custom_compile;
stage_runner custom_run;

static inline custom_device *custom_device_of(const kiln_context *context, kiln_device_id id) {
  return (custom_device *)context->manager.entries[id].custom;
}

/* An executable's struct begins with this, to keep the options that it was compiled with. */
typedef struct custom_executable {
  kiln_executable base;
  kiln_compile_options options;
} custom_executable;

/* Zeroed past the common part. It is one block of `size` bytes and more, to be given to free. */
kiln_status custom_executable_make(const executable_class *class, size_t size,
                                   const kiln_program *program, const kiln_compile_options *options,
                                   custom_executable **out, kiln_error *err);
