/* The words for modes and paths. */
#include "base/numbers.h"
#include "kiln/launch.h"

const char *kiln_mode_name(kiln_mode mode) {
  static const char *const names[] = {"launch", "on_demand", "auto_jit"};
  return (size_t)mode < COUNT_OF(names) ? names[mode] : NULL;
}

const char *kiln_path_name(kiln_path path) {
  static const char *const names[] = {"rollout", "direct", "pjrt"};
  return (size_t)path < COUNT_OF(names) ? names[path] : NULL;
}
