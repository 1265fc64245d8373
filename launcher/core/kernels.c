#include "launcher/core/kernels.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/core/keys.h"

static store_key key_of(const kernel_request *r) {
  digest kernel = jit_plan(r->lowered)->kernels[r->kernel];
  return (store_key){ENTRY_KERNEL, key_of_kernel(r->context->key_base, kernel)};
}

static kiln_status compile_and_keep(kernel_request *r, bytes *out, kiln_error *err) {
  int64_t start = clock_ns();
  TRY(jit_emit(r->lowered, r->kernel, JIT_OBJECT, out, err));
  TRY(bytes_check(out, err));
  store_key key = key_of(r);
  r->was_compiled = true;
  REPORT(r->context->events, KILN_EVENT_KERNEL_COMPILE, .key = &key.digest, .start_ns = start);
  store_put(r->context->store, key,
            &(store_entry){.payload = out->data, .payload_size = out->size});
  return KILN_OK;
}

static kiln_status copy_to_artifact(const bytes *object, artifact *out, kiln_error *err) {
  *out = (artifact){memory_allocate(object->size), object->size};
  if (!out->data) return FAIL_NO_MEMORY(err);
  memcpy(out->data, object->data, object->size);
  return KILN_OK;
}

static kiln_status read_or_compile(void *state, artifact *out, void **executable, kiln_error *err) {
  kernel_request *r = state;
  *executable = NULL;
  store_entry entry;
  if (store_get(r->context->store, key_of(r), &entry)) {
    *out = (artifact){entry.payload, entry.payload_size};
    entry.payload = NULL;
    store_entry_free(&entry);
    return KILN_OK;
  }
  bytes object = {0};
  kiln_status status = compile_and_keep(r, &object, err);
  if (status == KILN_OK) status = copy_to_artifact(&object, out, err);
  bytes_free(&object);
  return status;
}

kiln_status kernel_obtain(kernel_request *request, bytes *out, kiln_error *err) {
  if (request->replaces) return compile_and_keep(request, out, err);
  static const cache_recipe recipe = {.obtain = read_or_compile};
  const kiln_context *context = request->context;
  digest key = key_of(request).digest;
  cache_hold hold;
  TRY(cache_acquire(context->cache, &(cache_request){key, 0, &recipe, request}, &hold, err));
  if (hold.artifact->size) bytes_append(out, hold.artifact->data, hold.artifact->size);
  cache_release(&hold);
  if (!request->was_compiled) REPORT(context->events, KILN_EVENT_KERNEL_HIT, .key = &key);
  return bytes_check(out, err);
}
