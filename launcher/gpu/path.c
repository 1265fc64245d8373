/* How a GPU's code is made and loaded. Each kernel of an artifact is
 *
 *   image = header cubin ptx NUL
 *
 * The PTX serves any GPU of the key's SM version. The cubin is what the driver at hand made of it,
 * if there was one and it had a use for the kernel. A GPU that cannot use the cubin makes its own,
 * and keeps that among the cache's kernels, so that only its first start compiles anything. */
#include "launcher/gpu/path.h"

#include <stdlib.h>
#include <string.h>

#include "devices/cuda/code.h"
#include "jit/jit.h"
#include "launcher/core/compile.h"
#include "launcher/core/executable.h"
#include "launcher/core/kernels.h"

typedef struct image_header {
  _Alignas(PLAN_ALIGNMENT) uint64_t cubin_size;
  uint64_t ptx_size;
  int32_t sm, release; /* of the GPU and the driver that made the cubin */
} image_header;

typedef struct assembly {
  gpu *gpu;
  digest kernel;
  const char *ptx;
  size_t size;
} assembly;

static kiln_status assemble(const void *state, bytes *out, kiln_error *err) {
  const assembly *a = state;
  return gpu_assemble(a->gpu, a->kernel, a->ptx, a->size, out, err);
}

static kernel_request request_cubin(const signature *s, const assembly *a, bool replaces) {
  digest parts[] = {a->kernel, {(uint64_t)a->gpu->sm, (uint64_t)cuda.release}};
  return (kernel_request){.signature = s,
                          .kernel = digest_of(parts, sizeof parts),
                          .make = assemble,
                          .state = a,
                          .is_cubin = true,
                          .replaces = replaces};
}

/* Compiling */

static kiln_status add_cubin(compile_job *job, const plan *p, size_t kernel, const bytes *ptx,
                             bytes *cubin, kiln_error *err) {
  const signature *s = job->signature;
  assembly a = {s->device->gpu, p->kernels[kernel], ptx->data, ptx->size};
  bool is_needed = false;
  if (signature_entry(s)->runs_target) TRY(gpu_needs_kernel(a.gpu, p, kernel, &is_needed, err));
  if (!is_needed) return KILN_OK;
  kernel_request request = request_cubin(s, &a, job->replaces_kernels);
  return kernel_obtain(&request, cubin, err);
}

static kiln_status make_image(compile_job *job, const plan *p, size_t kernel, bytes *code,
                              kiln_error *err) {
  bytes ptx = *code, cubin = {0};
  *code = (bytes){0};
  kiln_status status = add_cubin(job, p, kernel, &ptx, &cubin, err);
  image_header h;
  memset(&h, 0, sizeof h);
  h.cubin_size = cubin.size;
  h.ptx_size = ptx.size;
  if (cubin.size) {
    h.sm = job->signature->device->gpu->sm;
    h.release = cuda.release;
  }
  bytes_append(code, &h, sizeof h);
  if (cubin.size) bytes_append(code, cubin.data, cubin.size);
  bytes_append(code, ptx.data, ptx.size + 1);
  bytes_free(&cubin);
  bytes_free(&ptx);
  return status == KILN_OK ? bytes_check(code, err) : status;
}

static kiln_status compile(compile_job *job, artifact *out, kiln_error *err) {
  return compile_and_finish(job, make_image, out, err);
}

/* Loading */

typedef struct loading {
  const signature *signature;
  const artifact *source;
  const direct_executable *executable;
} loading;

static bool is_image(kernel_object object) {
  const image_header *h = object.data;
  if (object.size <= sizeof *h) return false;
  size_t rest = object.size - sizeof *h - 1;
  return h->cubin_size <= rest && h->ptx_size == rest - h->cubin_size &&
         !((const char *)object.data)[object.size - 1];
}

static kiln_status add_assembled(const loading *l, size_t kernel, const assembly *a, bool replaces,
                                 kiln_error *err) {
  kernel_request request = request_cubin(l->signature, a, replaces);
  bytes cubin = {0};
  kiln_status status = kernel_obtain(&request, &cubin, err);
  bool was_cached = status == KILN_OK && !request.was_compiled;
  if (status == KILN_OK) status = gpu_code_add(l->executable->gpu_code, kernel, cubin.data, err);
  bytes_free(&cubin);
  return status == KILN_EXTERNAL && was_cached ? add_assembled(l, kernel, a, true, err) : status;
}

static kiln_status load_kernel(void *state, size_t kernel, kiln_error *err) {
  const loading *l = state;
  gpu *g = l->signature->device->gpu;
  kernel_object object = artifact_object(l->source, kernel);
  if (!is_image(object))
    return FAIL(err, KILN_INTERNAL, "the artifact is malformed at kernel %zu", kernel);
  bool is_needed;
  TRY(gpu_needs_kernel(g, &l->executable->plan, kernel, &is_needed, err));
  if (!is_needed) return KILN_OK;
  const image_header *h = object.data;
  const char *cubin = (const char *)(h + 1);
  if (h->cubin_size && h->sm == g->sm && h->release <= cuda.release &&
      gpu_code_add(l->executable->gpu_code, kernel, cubin, NULL) == KILN_OK)
    return KILN_OK;
  assembly a = {g, object.kernel, cubin + h->cubin_size, h->ptx_size};
  return add_assembled(l, kernel, &a, false, err);
}

static kiln_status load_code(const signature *s, const artifact *source, direct_executable *e,
                             kiln_error *err) {
  TRY(gpu_code_create(s->device->gpu, &e->plan, &e->gpu_code, err));
  TRY(kernels_visit(s->device->pool, e->plan.num_kernels, load_kernel, &(loading){s, source, e},
                    err));
  e->base.footprint.bytes = (int64_t)source->size; /* the GPU has its own copy of about as much */
  return gpu_code_finish(e->gpu_code, err);
}

static void unload(struct executable *e) {
  gpu_code_free(((direct_executable *)e)->gpu_code);
  free(e);
}

void gpu_report_host_ops(const kiln_program *program) {
  const ir_op *const *ops;
  size_t count, found = 0;
  if (!program->has_externs || program_externs(program, &ops, &count, NULL) != KILN_OK) return;
  enum { MOST_NAMED = 4 };
  bytes text = {0};
  bytes_printf(&text, "@%.100s has ops with no GPU form, which run on the CPU:", program->name);
  for (size_t i = 0; i < count; i++) {
    if (jit_has_gpu_form(ops[i]) || !ops[i]->num_results || found++ >= MOST_NAMED) continue;
    bytes_printf(&text, "%s %s", found > 1 ? "," : "", op_name(ops[i]->code));
    if (ops[i]->code == OP_CUSTOM_CALL) bytes_printf(&text, " @%.100s", ops[i]->custom_call.target);
    bytes_printf(&text, " on line %u", ops[i]->location.line);
  }
  if (found > MOST_NAMED) bytes_printf(&text, " and %zu more", found - MOST_NAMED);
  if (found && !text.failed)
    REPORT(program->context->events, KILN_EVENT_WARNING, .message = text.data);
  bytes_free(&text);
}

static kiln_status load(const signature *s, const artifact *source, struct executable **out,
                        kiln_error *err) {
  struct executable *e;
  TRY(executable_open(s, source, &e, err));
  kiln_status status = load_code(s, source, (direct_executable *)e, err);
  if (status != KILN_OK) {
    unload(e);
    return status;
  }
  gpu_report_host_ops(s->program);
  *out = e;
  return KILN_OK;
}

const launch_path gpu_path = {.kind = KILN_PATH_DIRECT,
                              .compile = compile,
                              .load = load,
                              .open = executable_open,
                              .unload = unload,
                              .launch = gpu_execute};
