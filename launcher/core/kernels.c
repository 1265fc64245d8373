#include "launcher/core/kernels.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/core/keys.h"

static store_key key_of(const kernel_request *r) {
  return (store_key){ENTRY_KERNEL,
                     key_of_kernel(signature_entry(r->signature)->key_base, r->kernel)};
}

static store *store_of(const kernel_request *r) {
  return context_store(r->signature->program->context, r->signature->device);
}

static kiln_status compile_and_keep(kernel_request *r, bytes *out, kiln_error *err) {
  int64_t start = clock_ns();
  TRY(r->make(r->state, out, err));
  TRY(bytes_check(out, err));
  store_key key = key_of(r);
  r->was_compiled = true;
  REPORT(r->signature->program->context->events, KILN_EVENT_KERNEL_COMPILE, .key = &key.digest,
         .message = r->is_cubin ? "cubin" : NULL, .start_ns = start);
  store_put(store_of(r), key, &(store_entry){.payload = out->data, .payload_size = out->size});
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
  if (store_get(store_of(r), key_of(r), &entry)) {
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
  const kiln_context *context = request->signature->program->context;
  digest key = key_of(request).digest;
  cache_hold hold;
  TRY(cache_acquire(context->cache, &(cache_request){key, 0, &recipe, request}, &hold, err));
  if (hold.artifact->size) bytes_append(out, hold.artifact->data, hold.artifact->size);
  cache_release(&hold);
  if (!request->was_compiled && !request->is_cubin)
    REPORT(context->events, KILN_EVENT_KERNEL_HIT, .key = &key);
  return bytes_check(out, err);
}

typedef struct kernel_tour {
  kernel_task *task;
  void *state;
  atomic_bool failed; /* whichever thread sets this reports to `failure` */
  kiln_error failure;
} kernel_tour;

static void visit_kernel(void *state, int64_t kernel) {
  kernel_tour *tour = state;
  kiln_error failure;
  if (tour->failed || tour->task(tour->state, (size_t)kernel, &failure) == KILN_OK) return;
  if (!atomic_exchange(&tour->failed, true)) tour->failure = failure;
}

kiln_status kernels_visit(pool *threads, size_t count, kernel_task *task, void *state,
                          kiln_error *err) {
  kernel_tour tour = {.task = task, .state = state};
  if (threads)
    pool_run_in_order(threads, (int64_t)count, visit_kernel, &tour);
  else
    for (size_t i = 0; i < count; i++) visit_kernel(&tour, (int64_t)i);
  return tour.failed ? FAIL(err, tour.failure.status, "%s", tour.failure.message) : KILN_OK;
}
