#include "cache/shared/service.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cache/waiting.h"

#ifdef KILN_HAS_HIREDIS
#define WITH_HIREDIS(maker) maker
#else
#define WITH_HIREDIS(maker) NULL
#endif
#ifdef KILN_HAS_CURL
#define WITH_CURL(maker) maker
#else
#define WITH_CURL(maker) NULL
#endif

static const struct scheme {
  const char *name, *needs;
  service_maker *make;
} schemes[] = {
    {"file", "", file_service_create},
    {"redis", "hiredis", WITH_HIREDIS(redis_service_create)},
    {"rediss", "hiredis and libcurl", WITH_CURL(WITH_HIREDIS(redis_service_create))},
    {"http", "libcurl", WITH_CURL(http_service_create)},
    {"https", "libcurl", WITH_CURL(http_service_create)},
    {"s3", "libcurl", WITH_CURL(s3_service_create)},
};

static kiln_status make(const service_options *options, service **out, kiln_error *err) {
  for (const struct scheme *s = schemes; s < schemes + COUNT_OF(schemes); s++) {
    if (strcmp(s->name, options->url->scheme) != 0) continue;
    if (s->make) return s->make(options, out, err);
    return FAIL(err, KILN_UNSUPPORTED, "kiln was built without %s", s->needs);
  }
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "the URL must start with file://, redis://, rediss://, http://, https:// or s3://");
}

kiln_status service_create(const service_options *options, service **out, kiln_error *err) {
  service *made = NULL;
  kiln_status status = make(options, &made, err);
  if (status != KILN_OK) service_free(made);
  *out = status == KILN_OK ? made : NULL;
  return status;
}

void service_free(service *s) {
  if (s && s->clear) s->clear(s);
  free(s);
}

/* A deadline that has passed stays passed, since the request may have been abandoned. */
static void put_off(service_request *r, int64_t ns) {
  int64_t now_ns = clock_ns(), old_ns = r->deadline_ns;
  int64_t new_ns = min64(old_ns + ns, now_ns + r->patience_ns);
  if (old_ns > now_ns && new_ns > old_ns)
    atomic_compare_exchange_strong(&r->deadline_ns, &old_ns, new_ns);
}

void request_advance(service_request *r, size_t size) {
  put_off(r, (int64_t)size * TRANSFER_NS_PER_BYTE);
}

void request_restart(service_request *r) {
  put_off(r, r->patience_ns);
}

int64_t request_ms_left(const service_request *r) {
  return max64(r->deadline_ns - clock_ns() + NS_PER_MS - 1, 0) / NS_PER_MS;
}
