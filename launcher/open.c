/* Makes a context: the core, and then what the layers above it keep there. */
#include "jit/cluster/cluster.h"
#include "launcher/core/arguments.h"
#include "launcher/host_functions.h"
#include "launcher/parallel/replica.h"
#include "launcher/pjrt/pjrt.h"
#include "launcher/rollout/rollout.h"

static kiln_status furnish(kiln_context *context, kiln_error *err) {
  TRY(cluster_flags_check(&context->flags.clustering, err));
  TRY(lone_replica_open(context, err));
  TRY(host_functions_open(context, err));
  TRY(pjrt_open(context, err));
  TRY(rollout_open(context, err));
  return context_finish(context, err);
}

kiln_status kiln_context_create(const kiln_context_options *options, kiln_context **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  kiln_context *context;
  TRY(context_begin(options, &context, err));
  kiln_status status = furnish(context, err);
  if (status == KILN_OK) {
    *out = context;
    return KILN_OK;
  }
  flags_blame_source(&context->flags, err);
  kiln_context_release(context);
  return status;
}
