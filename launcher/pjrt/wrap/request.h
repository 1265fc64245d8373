/* One call of the wrapped plugin's Client_Compile, and the keys under which its outcome is kept. */
#pragma once

#include "launcher/pjrt/host/plugin.h"
#include "launcher/pjrt/placement.h"

typedef struct compile_request {
  plugin plugin; /* with the call's client */
  PJRT_Client_Compile_Args *args;
  arena arena;
  bytes options; /* for a compile that one rank does alone, and for a load */
  placement placement;
  digest devices; /* of the assignment */
  /* The devices of the assignment that this process drives, in its order. */
  VEC(PJRT_Device *) local;
  digest placed_key; /* for this assignment */
  digest free_key;   /* for any of as many such devices; only if `is_movable` */
  bool is_movable;
} compile_request;

/* Fails for a call whose outcome must not be cached. `build` stands for the plugin's code. Close
 * the request also after a failure. */
kiln_status request_open(const PJRT_Api *api, digest build, PJRT_Client_Compile_Args *args,
                         compile_request *out, kiln_error *err);
void request_close(compile_request *r);

/* Whether an executable runs on exactly the devices that were asked for. */
bool request_is_met(const compile_request *r, PJRT_LoadedExecutable *loaded);
