/* The rollout works out every device's path for every mode whenever its flags change, and leaves
 * the answers in the device's entry, where a launch reads one byte. */
#pragma once

#include "launcher/core/context.h"

/* Once plugins have added their devices. */
kiln_status rollout_open(kiln_context *context, kiln_error *err);

/* The path that the options name, or else the rollout's. */
static inline kiln_path rollout_choose(const device_entry *entry,
                                       const kiln_compile_options *options) {
  if (options->path != KILN_PATH_ROLLOUT) return options->path;
  return atomic_load_explicit(&entry->paths[options->mode], memory_order_relaxed);
}

/* Whether a failed PjRt compile may be followed by a direct one. */
bool rollout_allows_fallback(kiln_context *context);
