/* kiln: compiles StableHLO programs just in time, caches them and launches them on devices.
 *
 * Rules for the whole API:
 *  - A function that can fail returns a status and, if `err` is not NULL, describes the failure
 *    there. On failure, handles that it would have returned are NULL and nothing has changed.
 *  - Arguments are borrowed for the call unless the declaration says otherwise.
 *  - A returned handle belongs to the caller, who gives it to the matching `_release` function.
 *    Those accept NULL. Handles keep alive what they need, so any order of release is fine.
 *  - Any thread may use any handle at any time, unless the declaration says otherwise.
 *  - An options struct starts with `struct_size`; set it to the struct's size and zero the rest for
 *    the defaults. A NULL pointer also means the defaults. Later releases only append fields,
 *    and a release accepts the struct of a later one if the fields that it lacks are zero.
 */
#ifndef KILN_KILN_H
#define KILN_KILN_H

#include "kiln/builder.h"
#include "kiln/cache.h"
#include "kiln/context.h"
#include "kiln/custom.h"
#include "kiln/events.h"
#include "kiln/files.h"
#include "kiln/host.h"
#include "kiln/launch.h"
#include "kiln/program.h"
#include "kiln/ranks.h"
#include "kiln/rollout.h"
#include "kiln/shapes.h"
#include "kiln/status.h"
#include "kiln/tensor.h"
#include "kiln/types.h"
#include "kiln/variables.h"

#endif
