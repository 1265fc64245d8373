/* Another plugin's Client_Compile, behind kiln's tiers and leases. */
#pragma once

#include "launcher/core/context.h"
#include "launcher/pjrt/abi.h"

typedef struct wrapper {
  const PJRT_Api *api; /* the other plugin's */
  digest build;        /* stands for its code */
  const kiln_context *context;
} wrapper;

/* Any trouble of kiln's means a plain compile, so an error is always the plugin's own. */
PJRT_Error *cached_compile(const wrapper *w, PJRT_Client_Compile_Args *args);
