/* Sharing tensors with other libraries, both ways and with no copy. */
#include <stdlib.h>

#include "base/numbers.h"
#include "base/strides.h"
#include "base/types.h"
#include "devices/cuda/gpu.h"
#include "kiln/shapes.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"
#include "launcher/tensors/dlpack_abi.h"

/* Element types */

static uint8_t code_of(kiln_dtype dtype) {
  static const uint8_t special[] = {[KILN_BOOL] = DL_BOOL,
                                    [KILN_BF16] = kDLBfloat,
                                    [KILN_F8E3M4] = DL_F8E3M4,
                                    [KILN_F8E4M3] = DL_F8E4M3,
                                    [KILN_F8E4M3B11FNUZ] = DL_F8E4M3B11FNUZ,
                                    [KILN_F8E4M3FN] = DL_F8E4M3FN,
                                    [KILN_F8E4M3FNUZ] = DL_F8E4M3FNUZ,
                                    [KILN_F8E5M2] = DL_F8E5M2,
                                    [KILN_F8E5M2FNUZ] = DL_F8E5M2FNUZ,
                                    [KILN_F8E8M0FNU] = DL_F8E8M0FNU,
                                    [KILN_F6E2M3FN] = DL_F6E2M3FN,
                                    [KILN_F6E3M2FN] = DL_F6E3M2FN,
                                    [KILN_F4E2M1FN] = DL_F4E2M1FN};
  if (dtype < COUNT_OF(special) && special[dtype]) return special[dtype];
  if (dtype_is_complex(dtype)) return kDLComplex;
  if (dtype_is_float(dtype)) return kDLFloat;
  return dtype_is_signed(dtype) ? kDLInt : kDLUInt;
}

static DLDataType to_dlpack_type(kiln_dtype dtype) {
  return (DLDataType){code_of(dtype), dtype == KILN_BOOL ? 8 : (uint8_t)dtype_bits(dtype), 1};
}

static kiln_status from_dlpack_type(const DLManagedTensorVersioned *source, kiln_dtype *out,
                                    kiln_error *err) {
  DLDataType given = source->dl_tensor.dtype;
  if (given.bits < 8 && !(source->flags & DL_NARROW_TYPES_PADDED))
    return FAIL(err, KILN_UNSUPPORTED, "kiln takes elements of %d bits only if each has a byte",
                given.bits);
  for (*out = KILN_BOOL; given.lanes == 1 && kiln_dtype_name(*out); ++*out) {
    DLDataType known = to_dlpack_type(*out);
    if (known.code == given.code && known.bits == given.bits) return KILN_OK;
  }
  return FAIL(err, KILN_UNSUPPORTED, "kiln has no type with DLPack's code %d, %d bits and %d lanes",
              given.code, given.bits, given.lanes);
}

/* Importing. The tensor's handle is the producer's struct. */

static const DLTensor *source_of(const kiln_tensor *tensor) {
  return &((const DLManagedTensorVersioned *)tensor->handle)->dl_tensor;
}

static char *first_element(const DLTensor *source) {
  return (char *)source->data + source->byte_offset;
}

static void call_deleter(kiln_tensor *tensor) {
  DLManagedTensorVersioned *source = tensor->handle;
  tensor_outwait_launches(tensor);
  if (source->deleter) source->deleter(source);
}

/* DLPack counts in elements. A wild stride wraps, which is harmless on a dimension of one. */
static void find_byte_strides(const DLTensor *source, kiln_dtype dtype, int64_t *out) {
  for (int d = 0; d < source->ndim; d++)
    out[d] = (int64_t)((uint64_t)source->strides[d] * kiln_dtype_size(dtype));
}

/* Fetches the whole span of memory that the elements lie in, and picks them out on the host. */
static kiln_status read_from_gpu(const kiln_tensor *tensor, const int64_t *strides, void *host,
                                 kiln_error *err) {
  int64_t before = 0, span = (int64_t)kiln_dtype_size(tensor->type.dtype);
  for (int d = 0; d < tensor->type.rank; d++) {
    int64_t reach = tensor->dims[d] > 1 ? strides[d] * (tensor->dims[d] - 1) : 0;
    before -= min64(reach, 0);
    span += llabs(reach);
  }
  char *copy = malloc((size_t)span);
  if (!copy) return FAIL_NO_MEMORY(err);
  kiln_status status =
      gpu_download(tensor->device->gpu, copy, first_element(source_of(tensor)) - before,
                   (size_t)span, tensor->ticket, err);
  if (status == KILN_OK) strides_copy(tensor->type, host, NULL, copy + before, strides);
  free(copy);
  return status;
}

static kiln_status read_unaligned(const kiln_tensor *tensor, void *host, kiln_error *err) {
  return gpu_download(tensor->device->gpu, host, first_element(source_of(tensor)), tensor->size,
                      tensor->ticket, err);
}

static kiln_status read_strided(const kiln_tensor *tensor, void *host, kiln_error *err) {
  int64_t strides[KILN_MAX_RANK];
  find_byte_strides(source_of(tensor), tensor->type.dtype, strides);
  if (tensor->device->gpu) return read_from_gpu(tensor, strides, host, err);
  strides_copy(tensor->type, host, NULL, first_element(source_of(tensor)), strides);
  return KILN_OK;
}

static kiln_status locate_strided(const kiln_tensor *tensor, void **out, kiln_error *err) {
  (void)err;
  *out = first_element(source_of(tensor));
  return KILN_OK;
}

static const storage_class writable_import = {.release = call_deleter};
static const storage_class read_only_import = {.release = call_deleter, .is_read_only = true};
static const storage_class strided_import = {
    .release = call_deleter, .is_read_only = true, .read = read_strided, .locate = locate_strided};

static const storage_class unaligned_import = {.release = call_deleter,
                                               .is_read_only = true,
                                               .read = read_unaligned,
                                               .locate = locate_strided,
                                               .is_unaligned = true};

static bool is_row_major(const DLTensor *source, kiln_type type) {
  if (!source->strides || !type_elements(type)) return true;
  int64_t strides[KILN_MAX_RANK];
  find_byte_strides(source, type.dtype, strides);
  return strides_are_row_major(type, strides);
}

static kiln_status check_source(const DLManagedTensorVersioned *source, const device *d,
                                kiln_type *type, kiln_error *err) {
  if (source->version.major != 1)
    return FAIL(err, KILN_UNSUPPORTED, "the tensor is of DLPack %u.%u, and kiln reads 1.x",
                source->version.major, source->version.minor);
  const DLTensor *t = &source->dl_tensor;
  bool is_on_host = t->device.device_type == kDLCPU || t->device.device_type == kDLCUDAHost;
  if (d->gpu ? t->device.device_type != kDLCUDA : !is_on_host || !d->driver)
    return FAIL(err, KILN_UNSUPPORTED, "%s cannot take memory of DLPack's device type %d",
                d->info.name, (int)t->device.device_type);
  if (d->gpu && t->device.device_id != d->info.ordinal)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s cannot take memory of GPU %d", d->info.name,
                (int)t->device.device_id);
  *type = (kiln_type){.rank = t->ndim, .dims = t->shape};
  TRY(from_dlpack_type(source, &type->dtype, err));
  TRY(type_check(*type, err));
  if (!type_elements(*type)) return KILN_OK;
  REQUIRE(source->dl_tensor.data);
  return d->gpu ? gpu_accept(d->gpu, first_element(t), err) : KILN_OK;
}

kiln_status kiln_tensor_from_dlpack(kiln_context *context, kiln_device_id device_id,
                                    DLManagedTensorVersioned *source, kiln_tensor **out,
                                    kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  REQUIRE(source);
  device_entry *entry;
  TRY(manager_entry(&context->manager, device_id, &entry, err));
  kiln_type type;
  TRY(check_source(source, entry->device, &type, err));
  TRY(tensor_make(context, entry->device, type, out, err));
  kiln_tensor *tensor = *out;
  tensor->handle = source;
  gpu *g = entry->device->gpu;
  if (g) tensor->ticket = gpu_now(g);
  void *elements = tensor->size ? first_element(&source->dl_tensor) : (void *)tensor->dims;
  tensor->storage = &strided_import;
  if (!is_row_major(&source->dl_tensor, type)) return KILN_OK;
  tensor->storage = &unaligned_import;
  if (g && tensor->size && (uintptr_t)elements % PLAN_GPU_ALIGNMENT) return KILN_OK;
  tensor->storage = source->flags & DL_READ_ONLY ? &read_only_import : &writable_import;
  *(g ? &tensor->remote : &tensor->data) = elements;
  return KILN_OK;
}

/* Exporting */

typedef struct shared_tensor {
  DLManagedTensorVersioned managed;
  int64_t strides[];
} shared_tensor;

static void end_sharing(DLManagedTensorVersioned *managed) {
  kiln_tensor_release(managed->manager_ctx);
  free(managed);
}

static void find_strides(const kiln_tensor *tensor, int64_t *strides) {
  int rank = tensor->type.rank;
  if (tensor->storage == &strided_import) {
    memcpy(strides, source_of(tensor)->strides, (size_t)rank * sizeof *strides);
    return;
  }
  kiln_layout layout = kiln_tensor_layout(tensor);
  int64_t stride = 1;
  for (int i = rank - 1; i >= 0; stride *= layout.dims[layout.order[i--]])
    strides[layout.order[i]] = stride;
}

static kiln_status find_device(const device *d, DLDevice *out, kiln_error *err) {
  *out = d->gpu ? (DLDevice){kDLCUDA, d->info.ordinal} : (DLDevice){kDLCPU, 0};
  if (device_is_driven(d)) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED,
              "only a CPU's or an NVIDIA GPU's tensors can be shared, and this one is on %s",
              d->info.name);
}

kiln_status kiln_tensor_to_dlpack(kiln_tensor *tensor, DLManagedTensorVersioned **out,
                                  kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(tensor);
  kiln_type type = tensor->type;
  DLTensor view = {.ndim = type.rank, .dtype = to_dlpack_type(type.dtype), .shape = tensor->dims};
  TRY(find_device(tensor->device, &view.device, err));
  TRY(kiln_tensor_device_pointer(tensor, &view.data, err));
  shared_tensor *shared = malloc(sizeof *shared + (size_t)type.rank * sizeof *shared->strides);
  if (!shared) return FAIL_NO_MEMORY(err);
  view.strides = shared->strides;
  find_strides(tensor, view.strides);
  shared->managed =
      (DLManagedTensorVersioned){.version = {1, 1},
                                 .manager_ctx = tensor_retain(tensor),
                                 .deleter = end_sharing,
                                 .flags = (tensor->storage->is_read_only ? DL_READ_ONLY : 0) |
                                          (view.dtype.bits < 8 ? DL_NARROW_TYPES_PADDED : 0),
                                 .dl_tensor = view};
  *out = &shared->managed;
  return KILN_OK;
}
