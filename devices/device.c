#include "devices/device.h"

void shape_identity(const device *d, kiln_type type, device_shape *out) {
  (void)d;
  for (int i = 0; i < type.rank; i++) {
    out->dims[i] = type.dims[i];
    out->order[i] = i;
  }
}

bool shape_is_identity(kiln_type type, const device_shape *shape) {
  for (int i = 0; i < type.rank; i++)
    if (shape->dims[i] != type.dims[i] || shape->order[i] != i) return false;
  return true;
}
