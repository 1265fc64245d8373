/* A tensor is a typed array on one device. */
#ifndef KILN_TENSOR_H
#define KILN_TENSOR_H

#include "kiln/context.h"
#include "kiln/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may read one tensor together. A write (its use as an output, or its donation) must not
 * overlap any other use. */
typedef struct kiln_tensor kiln_tensor;

/* Makes a tensor with storage of its own, copied from the row-major array `data`. With NULL for
 * `data` its contents are unspecified, which suits an output. */
KILN_API kiln_status kiln_tensor_create(kiln_context *context, kiln_device_id device_id,
                                        kiln_type type, const void *data, kiln_tensor **out,
                                        kiln_error *err);

/* Makes a tensor over the caller's row-major memory on that device, with no copy. The memory must
 * outlive the tensor and any output that it is donated to. On a CPU it may have any alignment. On a
 * GPU it starts at a multiple of 16 bytes, and kiln follows CUDA's legacy default stream. */
KILN_API kiln_status kiln_tensor_wrap(kiln_context *context, kiln_device_id device_id,
                                      kiln_type type, void *data, kiln_tensor **out,
                                      kiln_error *err);

KILN_API void kiln_tensor_release(kiln_tensor *tensor);

/* The dimensions are valid as long as the tensor. */
KILN_API kiln_type kiln_tensor_type(const kiln_tensor *tensor);
KILN_API kiln_device_id kiln_tensor_device(const kiln_tensor *tensor);

/* The bytes of its elements as a row-major array. */
KILN_API size_t kiln_tensor_size(const kiln_tensor *tensor);

/* Waits for the launch that writes the tensor, and reports that launch's failure, if any. */
KILN_API kiln_status kiln_tensor_wait(const kiln_tensor *tensor, kiln_error *err);

/* Waits, then copies the elements to the host in row-major order. `size` must be the tensor's. */
KILN_API kiln_status kiln_tensor_read(const kiln_tensor *tensor, void *data, size_t size,
                                      kiln_error *err);

/* A new tensor with the same elements, on any device of the same context. */
KILN_API kiln_status kiln_tensor_copy(const kiln_tensor *tensor, kiln_device_id device_id,
                                      kiln_tensor **out, kiln_error *err);

/* Waits, on a GPU for all its launches so far, then gives the address of the tensor's storage in
 * its device's memory and layout. It is valid until the tensor is released or donated. */
KILN_API kiln_status kiln_tensor_device_pointer(const kiln_tensor *tensor, void **out,
                                                kiln_error *err);

/* Writes `Tensor([1, 2], f32[2], device="...")`, with the value cut after 100 characters and an
 * `<error ...>` in its place if it cannot be read. Truncates and returns the length as snprintf. */
KILN_API size_t kiln_tensor_format(const kiln_tensor *tensor, char *text, size_t capacity);

/* From <dlpack/dlpack.h>: the struct of DLPack 1.x, and the older one. */
struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Shares the tensor's memory until the consumer calls the deleter. Until then the tensor cannot be
 * donated, unless to itself. */
KILN_API kiln_status kiln_tensor_to_dlpack(kiln_tensor *tensor,
                                           struct DLManagedTensorVersioned **out, kiln_error *err);

/* Makes a tensor over the producer's memory, which may have any strides. Its deleter is called when
 * the storage is released; on failure it is still the caller's. A launch packs a tensor that is not
 * row-major as it reads it, and never writes to that or to a read-only one. On a
 * GPU the same goes for one that does not start at a multiple of 16 bytes; the producer's work must
 * be done, or be on CUDA's legacy default stream; and a release waits for the launches so far. */
KILN_API kiln_status kiln_tensor_from_dlpack(kiln_context *context, kiln_device_id device_id,
                                             struct DLManagedTensorVersioned *source,
                                             kiln_tensor **out, kiln_error *err);

/* The same two for the older struct, which JAX uses. It has no flags, so it cannot carry elements
 * of fewer than 8 bits, a read-only or strided import cannot be exported, and no import is marked
 * read-only. */
KILN_API kiln_status kiln_tensor_to_dlpack_unversioned(kiln_tensor *tensor,
                                                       struct DLManagedTensor **out,
                                                       kiln_error *err);
KILN_API kiln_status kiln_tensor_from_dlpack_unversioned(kiln_context *context,
                                                         kiln_device_id device_id,
                                                         struct DLManagedTensor *source,
                                                         kiln_tensor **out, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
