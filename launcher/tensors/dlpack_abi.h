/* DLPack's header, and what version 1.1 has beyond the older ones that distributions ship. */
#pragma once

#include <dlpack/dlpack.h>
#include <stdint.h>

#ifndef DLPACK_MAJOR_VERSION
typedef struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

enum { DL_READ_ONLY = 1, DL_NARROW_TYPES_PADDED = 4 };

enum {
  DL_BOOL = 6,
  DL_F8E3M4,
  DL_F8E4M3,
  DL_F8E4M3B11FNUZ,
  DL_F8E4M3FN,
  DL_F8E4M3FNUZ,
  DL_F8E5M2,
  DL_F8E5M2FNUZ,
  DL_F8E8M0FNU,
  DL_F6E2M3FN,
  DL_F6E3M2FN,
  DL_F4E2M1FN,
};
