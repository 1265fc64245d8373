/* The parallel device, and its packed tensors. */
#pragma once

#include "launcher/core/tensor.h"
#include "launcher/custom/custom.h"
#include "launcher/parallel/team.h"
#include "launcher/parallel/venue.h"

typedef struct component {
  device *device;
  kiln_tensor **tensors; /* room for those of its part of a launch */
  size_t capacity;
} component;

typedef struct parallel_device {
  custom_device base;
  char description[64];
  process_grid grid;
  team *team;
  venue venue;
  int size;
  component components[];
} parallel_device;

/* NULL unless the id is that of a parallel device. */
parallel_device *parallel_device_of(const kiln_context *context, kiln_device_id id);
/* The same, or a refusal unless it has `count` components. */
kiln_status parallel_device_find(const kiln_context *context, kiln_device_id id, size_t count,
                                 parallel_device **out, kiln_error *err);

stage_compiler parallel_compile;
stage_runner parallel_run;

/* stage_interpret, for a caller who knows the device. That may be a parallel one. */
kiln_status interpret_on(kiln_device_id id, const kiln_program *program, const invocation *call,
                         kiln_error *err);

/* The `handle` of a tensor on a parallel device. */
typedef struct packing {
  int count;
  bool is_pending;      /* it was made for an output of a launch that has yet to succeed */
  kiln_tensor *parts[]; /* held */
} packing;

/* A packed tensor whose parts are still NULL. */
kiln_status packed_make(kiln_context *context, parallel_device *p, kiln_type type,
                        kiln_tensor **out, kiln_error *err);
tensor_uploader packed_upload;

static inline kiln_tensor **packed_parts(const kiln_tensor *packed) {
  return ((packing *)packed->handle)->parts;
}

/* kiln_tensor_copy, but a packed tensor that stays on its device is copied part by part. */
kiln_status tensor_duplicate(const kiln_tensor *tensor, kiln_device_id id, kiln_tensor **out,
                             kiln_error *err);

/* Whether all the parts have the same bytes. */
kiln_status packed_is_uniform(const kiln_tensor *packed, bool *out, kiln_error *err);
