/* What stands for the wrapped plugin's code in keys. That may be a hash of hundreds of megabytes,
 * so the disk tier remembers it for as long as the file is unchanged. */
#pragma once

#include "cache/store.h"
#include "launcher/pjrt/host/library.h"

/* Changes whenever the file is written or replaced. Zero if it is not there. */
digest file_stamp(const char *path);

/* `stamp` is the file's from before it was loaded. This fails if the file has to be read, and is no
 * longer what was loaded. `memory` may be NULL. */
kiln_status identify_wrapped(const plugin_library *library, digest stamp, store *memory,
                             digest *build, kiln_error *err);
