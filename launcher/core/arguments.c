#include "launcher/core/arguments.h"

kiln_status options_convert(const void *given, void *out, size_t size, kiln_error *err) {
  enum { LARGEST = 4096 };
  size_t claimed = *(const size_t *)given;
  if (!claimed || claimed % sizeof(size_t) || claimed > LARGEST)
    return FAIL(err, KILN_INVALID_ARGUMENT, "struct_size is %zu; set it to the struct's size, %zu",
                claimed, size);
  for (size_t i = size; i < claimed; i++)
    if (((const char *)given)[i])
      return FAIL(err, KILN_UNSUPPORTED, "an option is set that is newer than kiln %s",
                  kiln_version());
  memset(out, 0, size);
  memcpy(out, given, claimed < size ? claimed : size);
  return KILN_OK;
}
