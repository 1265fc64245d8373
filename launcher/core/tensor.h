/* Tensors and their storage. */
#pragma once

#include "kiln/tensor.h"
#include "launcher/core/context.h"

typedef enum storage_kind {
  STORAGE_NONE, /* donated, or yet to be given */
  STORAGE_OWNED,
  STORAGE_BORROWED,
} storage_kind;

struct kiln_tensor {
  kiln_context *context;
  device *device;
  void *data;
  size_t size;
  storage_kind storage;
  kiln_type type;
  int64_t dims[];
};

/* `type` is a checked one. `storage` is STORAGE_OWNED to allocate it, or else STORAGE_NONE. */
kiln_status tensor_make(kiln_context *context, device *d, kiln_type type, storage_kind storage,
                        kiln_tensor **out, kiln_error *err);

/* Both leave `from` without storage. `to` has none before. */
void tensor_drop_storage(kiln_tensor *from);
void tensor_move_storage(kiln_tensor *to, kiln_tensor *from);
