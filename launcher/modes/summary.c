#include "launcher/modes/summary.h"

#include <string.h>

#include "base/numbers.h"
#include "launcher/modes/clusters.h"

/* Of two sources of code, the one that a user would least expect of a warm cache. */
static const char *colder_source(const char *a, const char *b) {
  static const char *const sources[] = {"none", "compiled", "shared", "disk"};
  for (size_t i = 0; a && i < COUNT_OF(sources); i++)
    if (!strcmp(a, sources[i]) || !strcmp(b, sources[i])) return sources[i];
  return b;
}

void summary_add(kiln_executable_info *sum, const kiln_executable_info *part) {
  if (!sum->path || !strcmp(part->path, kiln_path_name(KILN_PATH_PJRT))) sum->path = part->path;
  sum->cache = colder_source(sum->cache, part->cache);
  sum->clusters += part->clusters;
  sum->kernels += part->kernels;
  sum->temporary_bytes += part->temporary_bytes;
  sum->scratch_bytes += part->scratch_bytes;
  sum->compile_ms += part->compile_ms;
  sum->load_ms += part->load_ms;
}

void summary_finish(kiln_executable_info *sum, const kiln_context *context,
                    const kiln_compile_options *options) {
  sum->device = options->device;
  sum->mode = kiln_mode_name(options->mode);
  if (!sum->path) sum->path = kiln_path_name(cluster_path(context, options));
  if (!sum->cache) sum->cache = "none";
}
