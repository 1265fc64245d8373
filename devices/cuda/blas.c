#include "devices/cuda/blas.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/session.h"

/* What NVIDIA recommends for Hopper. With none of kiln's, cuBLAS would allocate inside graphs. */
enum { WORKSPACE_BYTES = 32 << 20 };

typedef struct blas {
#define X(name, symbol, ...) unsigned (*name)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
  CUBLAS_FUNCTIONS(X)
#undef X
  cublas handle; /* NULL if there is no cuBLAS */
  cu_stream stream;
  void *workspace;
} blas;

static kiln_status check(const gpu *g, unsigned code, const char *doing, kiln_error *err) {
  if (code == BLAS_OK) return KILN_OK;
  return FAIL(err, code == BLAS_OUT_OF_MEMORY ? KILN_OUT_OF_MEMORY : KILN_EXTERNAL,
              "cuBLAS failed to %s on GPU:%d, with status %u", doing, g->device.info.ordinal, code);
}

/* The library stays loaded, as its runtime expects. */
static kiln_status open_file(gpu *g, blas *b, const char *file, kiln_error *err) {
  void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  if (!library) return FAIL(err, KILN_INVALID_ARGUMENT, "--cublas: %s", dlerror());
#define X(name, symbol, ...)                                                                       \
  *(void **)&b->name = dlsym(library, #symbol);                                                    \
  if (!b->name) return FAIL(err, KILN_INVALID_ARGUMENT, "--cublas: %.400s has no " #symbol, file);
  CUBLAS_FUNCTIONS(X)
#undef X
  cublas handle;
  TRY(check(g, b->create(&handle), "start", err));
  kiln_status status = gpu_allocate(g, WORKSPACE_BYTES, &b->workspace, err);
  if (status == KILN_OK)
    b->handle = handle;
  else
    b->destroy(handle);
  return status;
}

/* A cuBLAS needs a driver of its own major version, or a later one. Version 13 dropped the GPUs
 * before sm_75. */
static kiln_status search(gpu *g, blas *b, kiln_error *err) {
  if (*g->blas_file)
    return strcmp(g->blas_file, "none") != 0 ? open_file(g, b, g->blas_file, err) : KILN_OK;
  int newest = g->sm < 75 ? 12 : cuda.release / 1000;
  for (int major = newest; major >= CU_OLDEST_VERSION / 1000 && !b->handle; major--) {
    char file[32];
    snprintf(file, sizeof file, "libcublas.so.%d", major);
    kiln_error failure;
    if (open_file(g, b, file, &failure) == KILN_OUT_OF_MEMORY)
      return FAIL(err, KILN_OUT_OF_MEMORY, "%s", failure.message);
  }
  return KILN_OK;
}

static kiln_status start(gpu *g, session *s, kiln_error *err) {
  blas *b = calloc(1, sizeof *b);
  if (!b) return FAIL_NO_MEMORY(err);
  kiln_status status = search(g, b, err);
  if (status == KILN_OK)
    s->blas = b;
  else
    free(b);
  return status;
}

kiln_status blas_find(gpu *g, bool *is_there, kiln_error *err) {
  session *s;
  TRY(session_lock(g, &s, err));
  kiln_status status = s->blas ? KILN_OK : start(g, s, err);
  *is_there = s->blas && s->blas->handle;
  session_unlock(g);
  return status;
}

void blas_close(gpu *g, blas *b) {
  if (b && b->handle) {
    b->destroy(b->handle);
    gpu_deallocate(g, b->workspace, WORKSPACE_BYTES);
  }
  free(b);
}

/* Setting the stream takes the workspace away. */
static kiln_status use_stream(const gpu *g, blas *b, cu_stream stream, kiln_error *err) {
  if (b->stream == stream) return KILN_OK;
  b->stream = NULL;
  TRY(check(g, b->set_stream(b->handle, stream), "take a stream", err));
  TRY(check(g, b->set_workspace(b->handle, b->workspace, WORKSPACE_BYTES), "take memory", err));
  b->stream = stream;
  return KILN_OK;
}

static unsigned form_of(plan_matrix m) {
  return m.is_transposed ? BLAS_TRANSPOSED : BLAS_PLAIN;
}

/* Sums and products have the full precision of the type, unless TF32 holds the factors exactly. */
static unsigned call(const blas *b, const plan_dot *d, void *const *buffers) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  bool is_wide = d->dtype == KILN_F64;
  const void *zero = is_wide ? (const void *)doubles : floats;
  const void *one = is_wide ? (const void *)(doubles + 1) : floats + 1;
  unsigned type = is_wide ? BLAS_F64 : BLAS_F32;
  unsigned sums = is_wide ? BLAS_COMPUTE_F64 : d->fits_tf32 ? BLAS_COMPUTE_TF32 : BLAS_COMPUTE_F32;
  int m = (int)d->m, n = (int)d->n, k = (int)d->k;
  int a_stride = (int)d->a.leading_stride, b_stride = (int)d->b.leading_stride;
  int c_stride = (int)d->c.leading_stride;
  if (d->batch == 1)
    return b->multiply(b->handle, form_of(d->a), form_of(d->b), m, n, k, one, buffers[1], type,
                       a_stride, buffers[2], type, b_stride, zero, buffers[0], type, c_stride, sums,
                       BLAS_ANY_ALGORITHM);
  return b->multiply_batch(b->handle, form_of(d->a), form_of(d->b), m, n, k, one, buffers[1], type,
                           a_stride, d->a.batch_stride, buffers[2], type, b_stride,
                           d->b.batch_stride, zero, buffers[0], type, c_stride, d->c.batch_stride,
                           (int)d->batch, sums, BLAS_ANY_ALGORITHM);
}

/* cuBLAS has no word for a fault that some earlier kernel caused, so the driver is asked. */
kiln_status blas_multiply(gpu *g, const plan_dot *dot, void *const *buffers, cu_stream stream,
                          kiln_error *err) {
  const session *s = g->session;
  TRY(use_stream(g, s->blas, stream, err));
  unsigned code = call(s->blas, dot, buffers);
  if (code != BLAS_OK) TRY(gpu_check(g, cuda.stream_finish(s->reading), "multiply matrices", err));
  return check(g, code, "multiply matrices", err);
}
