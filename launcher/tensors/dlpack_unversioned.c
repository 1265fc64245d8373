/* DLPack's older struct, which is all that JAX speaks. Each kind of struct is wrapped
 * in the other. */
#include <stdlib.h>

#include "kiln/tensor.h"
#include "launcher/core/arguments.h"
#include "launcher/tensors/dlpack_abi.h"

static void end_import(DLManagedTensorVersioned *wrapper) {
  DLManagedTensor *source = wrapper->manager_ctx;
  if (source->deleter) source->deleter(source);
  free(wrapper);
}

kiln_status kiln_tensor_from_dlpack_unversioned(kiln_context *context, kiln_device_id device_id,
                                                DLManagedTensor *source, kiln_tensor **out,
                                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(source);
  DLManagedTensorVersioned *wrapper = malloc(sizeof *wrapper);
  if (!wrapper) return FAIL_NO_MEMORY(err);
  *wrapper = (DLManagedTensorVersioned){{1, 0}, source, end_import, 0, source->dl_tensor};
  kiln_status status = kiln_tensor_from_dlpack(context, device_id, wrapper, out, err);
  if (status != KILN_OK) free(wrapper);
  return status;
}

static void end_export(DLManagedTensor *wrapper) {
  DLManagedTensorVersioned *shared = wrapper->manager_ctx;
  shared->deleter(shared);
  free(wrapper);
}

static kiln_status wrap_export(DLManagedTensorVersioned *shared, DLManagedTensor **out,
                               kiln_error *err) {
  if (shared->flags)
    return FAIL(err, KILN_UNSUPPORTED, "only DLPack's versioned struct can say that %s",
                shared->flags & DL_READ_ONLY ? "a tensor is read-only"
                                             : "narrow elements have a byte each");
  *out = malloc(sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  **out = (DLManagedTensor){shared->dl_tensor, shared, end_export};
  return KILN_OK;
}

kiln_status kiln_tensor_to_dlpack_unversioned(kiln_tensor *tensor, DLManagedTensor **out,
                                              kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  DLManagedTensorVersioned *shared;
  TRY(kiln_tensor_to_dlpack(tensor, &shared, err));
  kiln_status status = wrap_export(shared, out, err);
  if (status != KILN_OK) shared->deleter(shared);
  return status;
}
