/* A tensor's debug string. */
#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/types.h"
#include "launcher/core/tensor.h"

enum { MOST_CHARACTERS = 100 };

static void put_element(const kiln_tensor *t, int64_t index, bytes *out) {
  kiln_dtype dtype = t->type.dtype;
  if (dtype_is_complex(dtype) || dtype_is_float(dtype)) {
    kiln_number number = kiln_element_get(dtype, t->data, (size_t)index);
    bytes_printf(out, "%g", number.real);
    if (dtype_is_complex(dtype)) bytes_printf(out, "%+gj", number.imag);
    return;
  }
  scalar bits = scalar_load(dtype, t->data, index);
  if (dtype == KILN_BOOL)
    bytes_printf(out, "%s", bits ? "true" : "false");
  else if (dtype_is_signed(dtype))
    bytes_printf(out, "%" PRId64, scalar_to_int(dtype, bits));
  else
    bytes_printf(out, "%" PRIu64, bits);
}

/* `index` counts the items of this depth in row-major order. */
static void put_item(const kiln_tensor *t, int dim, int64_t index, bytes *out) {
  if (dim == t->type.rank) {
    put_element(t, index, out);
    return;
  }
  bytes_printf(out, "[");
  for (int64_t i = 0; i < t->dims[dim] && out->size <= MOST_CHARACTERS && !out->failed; i++) {
    if (i) bytes_printf(out, ", ");
    put_item(t, dim + 1, index * t->dims[dim] + i, out);
  }
  bytes_printf(out, "]");
}

static kiln_status put_value(const kiln_tensor *t, bytes *out, kiln_error *err) {
  kiln_tensor *copy = NULL;
  if (!t->data) TRY(tensor_transfer(t, t->context->manager.entries[0].device, &copy, err));
  put_item(copy ? copy : t, 0, 0, out);
  kiln_tensor_release(copy);
  return bytes_check(out, err);
}

size_t kiln_tensor_format(const kiln_tensor *tensor, char *text, size_t capacity) {
  if (!tensor) return (size_t)snprintf(text, capacity, "Tensor(<error: it is NULL>)");
  bytes value = {0};
  kiln_error failure;
  char shown[MOST_CHARACTERS + 16];
  if (put_value(tensor, &value, &failure) != KILN_OK)
    snprintf(shown, sizeof shown, "<error: %.*s>", MOST_CHARACTERS, failure.message);
  else
    snprintf(shown, sizeof shown, "%.*s%s", MOST_CHARACTERS, value.data,
             value.size > MOST_CHARACTERS ? " [...]" : "");
  bytes_free(&value);
  return (size_t)snprintf(text, capacity, "Tensor(%s, %s, device=\"%s\")", shown,
                          type_name(tensor->type).text, tensor->device->info.name);
}
