/* The rollout decides from flags which path each device takes in each mode. */
#ifndef KILN_ROLLOUT_H
#define KILN_ROLLOUT_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* KILN_PATH_DIRECT or KILN_PATH_PJRT; or KILN_PATH_ROLLOUT for a wrong argument, or a custom
 * device, which has no path. It takes no lock. */
KILN_API kiln_path kiln_rollout_path(const kiln_context *context, kiln_device_id device_id,
                                     kiln_mode mode);

/* Writes why, for people. Truncates and returns the full length as snprintf does. */
KILN_API size_t kiln_rollout_reason(kiln_context *context, kiln_device_id device_id, kiln_mode mode,
                                    char *text, size_t capacity);

/* Sets flags of the rollout, written as for kiln_context_options: all of them, or on failure none.
 * Launches may be running, and each takes wholly the old path or the new. */
KILN_API kiln_status kiln_rollout_update(kiln_context *context, const char *const *settings,
                                         size_t num_settings, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
