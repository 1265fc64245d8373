#include "launcher/shapes/laid_out.h"

#include <stdlib.h>
#include <string.h>

#include "base/strides.h"
#include "jit/shapes/shapes.h"

kiln_layout layout_plain(kiln_type type) {
  kiln_layout layout = {0};
  for (int d = 0; d < type.rank; d++) {
    layout.dims[d] = type.dims[d];
    layout.order[d] = d;
  }
  return layout;
}

bool layout_equal(int rank, const kiln_layout *a, const kiln_layout *b) {
  return memcmp(a->dims, b->dims, rank * sizeof *a->dims) == 0 &&
         memcmp(a->order, b->order, rank * sizeof *a->order) == 0;
}

static void layout_strides(kiln_type physical, const kiln_layout *layout, int64_t *out) {
  int64_t strides[KILN_MAX_RANK];
  strides_row_major(physical, strides);
  for (int d = 0; d < physical.rank; d++) out[layout->order[d]] = strides[d];
}

/* The CPU device, where the elements of other devices' tensors stay on their way. */
static device *host_device(const kiln_context *context) {
  return context->manager.entries[0].device;
}

/* Sets *data to the row-major elements, and *copy to the tensor that had to be made for that. */
static kiln_status reach_elements(const kiln_tensor *t, const void **data, kiln_tensor **copy,
                                  kiln_error *err) {
  *copy = NULL;
  if (!t->data) TRY(tensor_transfer(t, host_device(t->context), copy, err));
  *data = (*copy ? *copy : t)->data;
  return KILN_OK;
}

/* Storage */

typedef struct laid_out {
  kiln_tensor *physical;
  kiln_layout layout;
} laid_out;

static const laid_out *handle_of(const kiln_tensor *tensor) {
  return tensor->handle;
}

static void release_laid_out(kiln_tensor *tensor) {
  kiln_tensor_release(handle_of(tensor)->physical);
  free(tensor->handle);
}

static kiln_status wait_laid_out(const kiln_tensor *tensor, kiln_error *err) {
  return kiln_tensor_wait(handle_of(tensor)->physical, err);
}

static kiln_status read_laid_out(const kiln_tensor *tensor, void *host, kiln_error *err) {
  const laid_out *h = handle_of(tensor);
  const void *data;
  kiln_tensor *copy;
  TRY(reach_elements(h->physical, &data, &copy, err));
  int64_t strides[KILN_MAX_RANK];
  layout_strides(h->physical->type, &h->layout, strides);
  strides_copy(tensor->type, host, NULL, data, strides);
  kiln_tensor_release(copy);
  return KILN_OK;
}

static kiln_status locate_laid_out(const kiln_tensor *tensor, void **out, kiln_error *err) {
  return kiln_tensor_device_pointer(handle_of(tensor)->physical, out, err);
}

static const storage_class laid_out_storage = {.release = release_laid_out,
                                               .wait = wait_laid_out,
                                               .read = read_laid_out,
                                               .locate = locate_laid_out};

kiln_layout kiln_tensor_layout(const kiln_tensor *tensor) {
  if (tensor && tensor->storage == &laid_out_storage) return handle_of(tensor)->layout;
  return layout_plain(kiln_tensor_type(tensor));
}

kiln_tensor *physical_in(kiln_tensor *t, const kiln_layout *layout) {
  if (t->storage != &laid_out_storage) return layout_is_plain(t->type, layout) ? t : NULL;
  const laid_out *h = handle_of(t);
  return layout_equal(t->type.rank, &h->layout, layout) ? h->physical : NULL;
}

kiln_status tensor_over_physical(kiln_tensor *physical, kiln_type type, const kiln_layout *layout,
                                 kiln_tensor **out, kiln_error *err) {
  if (layout_is_plain(type, layout)) {
    *out = physical;
    return KILN_OK;
  }
  laid_out *h = malloc(sizeof *h);
  kiln_status status =
      h ? tensor_make(physical->context, physical->device, type, out, err) : FAIL_NO_MEMORY(err);
  if (status != KILN_OK) {
    free(h);
    kiln_tensor_release(physical);
    return status;
  }
  *h = (laid_out){physical, *layout};
  (*out)->handle = h;
  (*out)->storage = &laid_out_storage;
  return KILN_OK;
}

/* Filling */

kiln_status physical_create(kiln_context *context, device *d, kiln_type type,
                            const kiln_layout *layout, const void *host, kiln_tensor **out,
                            kiln_error *err) {
  int64_t dims[KILN_MAX_RANK], strides[KILN_MAX_RANK];
  kiln_type physical = layout_physical_type(type, layout, dims);
  if (!host || layout_is_plain(type, layout))
    return tensor_upload(context, d, physical, host, out, err);

  kiln_tensor *filled;
  TRY(tensor_upload(context, d->driver ? d : host_device(context), physical, NULL, &filled, err));
  if (filled->size > type_bytes(type)) memset(filled->data, 0, filled->size);
  layout_strides(physical, layout, strides);
  strides_copy(type, filled->data, strides, host, NULL);
  if (filled->device == d) {
    *out = filled;
    return KILN_OK;
  }
  kiln_status status = tensor_transfer(filled, d, out, err);
  kiln_tensor_release(filled);
  return status;
}

kiln_status physical_copy(const kiln_tensor *source, device *d, const kiln_layout *layout,
                          kiln_tensor **out, kiln_error *err) {
  const void *data;
  kiln_tensor *copy;
  TRY(reach_elements(source, &data, &copy, err));
  kiln_status status = physical_create(source->context, d, source->type, layout, data, out, err);
  kiln_tensor_release(copy);
  return status;
}
