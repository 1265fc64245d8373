/* Tensors and their storage. */
#pragma once

#include "kiln/tensor.h"
#include "launcher/core/context.h"

/* A kind of storage. Threads may call all but `release` together. */
typedef struct storage_class {
  void (*release)(kiln_tensor *tensor); /* NULL if the memory is borrowed */
  bool is_read_only;
  /* The rest are for opaque storage, whose tensor has neither `data` nor `remote`. */
  kiln_status (*wait)(const kiln_tensor *tensor, kiln_error *err); /* NULL if it is always ready */
  /* Both follow a wait. `host` gets the elements in row-major order. `locate` may be NULL. */
  kiln_status (*read)(const kiln_tensor *tensor, void *host, kiln_error *err);
  kiln_status (*locate)(const kiln_tensor *tensor, void **out, kiln_error *err);
  bool is_unaligned; /* and otherwise ordinary: `locate` gives row-major elements on a GPU */
} storage_class;

/* From the device's allocator, and from one who outlasts all work on the tensor. */
extern const storage_class owned_storage, borrowed_storage;

struct kiln_tensor {
  kiln_context *context;
  device *device;
  const storage_class *storage; /* NULL if it was donated, or is yet to be given */
  void *data;                   /* the row-major elements, ready and within the host's reach */
  void *remote;                 /* or else in a GPU's memory, aligned as its kernels need */
  uint64_t ticket;              /* the GPU's, after which `remote` is ready */
  void *handle;                 /* the storage class's own */
  size_t size;                  /* of the row-major elements */
  refcount holders;             /* it can be donated only while it has one */
  kiln_type type;
  int64_t dims[];
};

/* In both, `type` is a checked one. This makes a tensor with no storage yet. */
kiln_status tensor_make(kiln_context *context, device *d, kiln_type type, kiln_tensor **out,
                        kiln_error *err);
/* With the device's ordinary storage, whatever its shape functions say. `host` may be NULL. */
kiln_status tensor_upload(kiln_context *context, device *d, kiln_type type, const void *host,
                          kiln_tensor **out, kiln_error *err);

/* The uploader of the devices that kiln drives. */
tensor_uploader upload_by_driver;

/* Of the row-major elements in its device's memory, or NULL if the tensor is opaque. */
static inline void *tensor_address(const kiln_tensor *tensor) {
  return tensor->data ? tensor->data : tensor->remote;
}

/* Whether kiln manages the device's memory itself, so that its ordinary tensors have addresses. */
static inline bool device_is_driven(const device *d) {
  return d->driver || d->gpu;
}

/* Whether kiln_tensor_wait would return at once, as far as can be told without waiting. */
bool tensor_is_ready(const kiln_tensor *tensor);

/* Says that all the work so far on its GPU may have written it. Other tensors are left alone. */
void tensor_stamp(kiln_tensor *tensor);
/* For storage that is about to go back to its lender: waits for launches that may still use it. */
void tensor_outwait_launches(kiln_tensor *tensor);

static inline kiln_tensor *tensor_retain(kiln_tensor *tensor) {
  refcount_retain(&tensor->holders);
  return tensor;
}

/* Both leave `from` without storage. `to` has none before. */
void tensor_drop_storage(kiln_tensor *from);
void tensor_move_storage(kiln_tensor *to, kiln_tensor *from);
/* Leaves `from` its storage, which has an address and must outlast that of `to`. */
void tensor_lend_storage(kiln_tensor *to, const kiln_tensor *from);

/* Overwrites `to`, which has an address, with the elements of a tensor of its type, on any device.
 */
kiln_status tensor_assign(kiln_tensor *to, const kiln_tensor *source, kiln_error *err);

/* A new tensor with the ordinary storage of `d`, and the elements of `source`. */
kiln_status tensor_transfer(const kiln_tensor *source, device *d, kiln_tensor **out,
                            kiln_error *err);
