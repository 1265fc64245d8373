/* Both .npy and .npz. */
#include "kiln/kiln.h"
#include "tests/fuzz/fuzz.h"

static bool is_small(kiln_type type) {
  double elements = 1;
  for (int32_t i = 0; i < type.rank; i++) elements *= (double)type.dims[i];
  return elements < 1e6;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static kiln_context *context;
  kiln_error err;
  if (!context) PROMISE(kiln_context_create(NULL, &context, &err) == KILN_OK);
  kiln_array_file *file;
  if (kiln_array_file_open_memory(data, size, &file, &err) != KILN_OK) return 0;
  const kiln_array_info *info;
  for (size_t i = 0; (info = kiln_array_file_at(file, i)) && is_small(info->type); i++) {
    kiln_tensor *tensor;
    if (kiln_array_file_read(file, i, KILN_I4, context, 0, &tensor, &err) != KILN_OK) continue;
    PROMISE(kiln_tensor_type(tensor).rank == info->type.rank);
    char text[256];
    kiln_tensor_format(tensor, text, sizeof text);
    kiln_tensor_release(tensor);
  }
  kiln_array_file_release(file);
  return 0;
}
