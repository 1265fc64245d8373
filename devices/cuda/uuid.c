#include "devices/cuda/uuid.h"

#include <string.h>
#include <strings.h>

enum { PREFIX_LENGTH = 4 };

static bool is_uuid(const char *text) {
  return !strncasecmp(text, "GPU-", PREFIX_LENGTH) || !strncasecmp(text, "MIG-", PREFIX_LENGTH);
}

/* The vendor may be a subdomain, as the device plugin's "k8s.device-plugin.nvidia.com" is. */
static const char *device_in_cdi_name(const char *name) {
  static const char kind[] = "nvidia.com/gpu=";
  const char *found = strstr(name, kind);
  return found && (found == name || found[-1] == '.') ? found + strlen(kind) : NULL;
}

kiln_status uuid_in_name(const char *name, const char **out, kiln_error *err) {
  const char *device = device_in_cdi_name(name), *text = device ? device : name;
  *out = is_uuid(text) ? text : NULL;
  if (*out || !device) return KILN_OK;
  if (*device && !device[strspn(device, "0123456789:")])
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "'%.200s' is a CDI index, which counts the host's GPUs, while a container numbers "
                "its own from 0: give the GPU's UUID, or gpu:N for its number here",
                name);
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "'%.200s' does not name one GPU: write it like nvidia.com/gpu=GPU-<UUID>", name);
}

/* The digits alone decide, since the driver does not say outright which devices are MIG's. */
bool uuid_matches(const char *given, const char *uuid) {
  given += PREFIX_LENGTH;
  return *given && !strncasecmp(given, uuid + PREFIX_LENGTH, strlen(given));
}
