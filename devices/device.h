/* A device, and the few things that its driver does for the launcher. */
#pragma once

#include "base/plan.h"
#include "base/pool.h"
#include "kiln/context.h"
#include "kiln/types.h"

typedef struct device device;

/* The next step that does not lie inside this one. */
static inline const plan_step *plan_after(const plan_step *step) {
  return step + 1 + step->nested;
}

/* A step of a plan that does work, as opposed to one that only orders others. */
typedef struct device_work {
  const plan_step *step;
  kernel_function *kernel; /* for STEP_KERNEL */
  void *const *buffers;
  char *scratch; /* worker w's begins at w * scratch_stride */
  size_t scratch_stride;
  const atomic_int *cancelled; /* for STEP_KERNEL */
  bool is_alone;               /* keeps it on the caller's thread */
} device_work;

/* Threads may call these together. */
typedef struct driver {
  /* Aligned to PLAN_ALIGNMENT, or NULL if the device lacks the memory. */
  void *(*allocate)(device *d, size_t size);
  void (*deallocate)(device *d, void *buffer, size_t size);
  /* Each side is on the device or the host, and they do not overlap. */
  void (*copy)(device *d, void *to, const void *from, size_t size);
  void (*run)(device *d, const device_work *work);
  void (*destroy)(device *d);
} driver;

struct device {
  const driver *driver;  /* NULL unless its memory is the host's */
  struct gpu *gpu;       /* NULL unless it is a GPU that kiln drives: see cuda/gpu.h */
  pool *pool;            /* the host threads that work for this device */
  kiln_device_info info; /* the driver leaves id, name and target to the context */
};
