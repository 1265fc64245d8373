#include "launcher/core/sharing.h"

#include <stdlib.h>

#include "cache/shared.h"
#include "kiln/cache.h"
#include "launcher/core/arguments.h"

typedef struct sharing {
  context_part part;
  store *store;
} sharing;

static void close_sharing(context_part *part) {
  shared_close(((sharing *)part)->store);
  free(part);
}

/* A malformed URL is an error even under --no-cache, like any other bad value. */
kiln_status sharing_open(kiln_context *context, kiln_error *err) {
  if (!*context->flags.shared.url) return KILN_OK;
  sharing *s = malloc(sizeof *s);
  if (!s) return FAIL_NO_MEMORY(err);
  *s = (sharing){.part.close = close_sharing};
  kiln_status status = shared_open(&context->flags.shared, context->events, &s->store, err);
  if (status != KILN_OK) {
    free(s);
    return status;
  }
  context_add_part(context, &s->part);
  if (!context->flags.no_cache) context->shared = s->store;
  return KILN_OK;
}

/* The public calls */

bool kiln_cache_flush(kiln_context *context) {
  return !context || !context->shared || shared_flush(context->shared);
}

kiln_status kiln_cache_survey_shared(kiln_context *context, kiln_shared_cache_info *info,
                                     size_t info_size, kiln_error *err) {
  REQUIRE(context);
  REQUIRE(info);
  if (!context->shared) return FAIL(err, KILN_NOT_FOUND, "there is no shared cache");
  shared_survey found;
  TRY(shared_examine(context->shared, &found, err));
  kiln_shared_cache_info whole = {.keys = found.keys,
                                  .round_trip_ms = found.round_trip_ms,
                                  .used = {found.entries, found.bytes},
                                  .is_counted = found.is_counted,
                                  .can_lease = found.can_lease};
  info_write(info, info_size, &whole, sizeof whole);
  return KILN_OK;
}
