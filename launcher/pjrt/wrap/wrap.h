/* The wrapping mode: the library passes for another PJRT plugin, whose compiles it caches. Every
 * client, buffer and executable is that plugin's own, so nothing but a compile goes through kiln.
 */
#pragma once

#include "launcher/pjrt/abi.h"

/* The table that fronts the plugin in --pjrt-wrap, or `own` if that flag is not set. */
const PJRT_Api *wrap_api(const PJRT_Api *own);

/* Heads that table's extensions, and tells the Python side whose place it is to take. */
enum { WRAP_EXTENSION = 0x77726170 /* "wrap" */ };
typedef struct wrap_mark {
  PJRT_Extension_Base base;
  const PJRT_Api *wrapped; /* NULL if it did not load */
} wrap_mark;
