/* The pjrt path: the host (host/) drives a table of the PJRT C API, which is either that of kiln's
 * own client (plugin/) or that of a library named by --pjrt-plugin. */
#pragma once

#include "kiln/context.h"
#include "launcher/pjrt/abi.h"

/* Gives each CPU device, and each GPU once it is found, its pjrt path, and adds the devices of
 * plugins. Call it between context_begin and context_finish. */
kiln_status pjrt_open(kiln_context *context, kiln_error *err);

/* The table of kiln's own client. */
const PJRT_Api *own_api(void);

/* What a framework looks for in a plugin. */
KILN_API const PJRT_Api *GetPjrtApi(void);
