#include "devices/cuda/code.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "devices/cuda/blas.h"
#include "devices/cuda/sequence.h"

/* Assembling */

static cu_result link_ptx(cu_linker linker, const char *name, const char *ptx, size_t size,
                          bytes *out) {
  void *cubin; /* the linker's own */
  size_t cubin_size;
  cu_result code =
      cuda.linker_add(linker, CU_INPUT_PTX, (void *)ptx, size + 1, name, 0, NULL, NULL);
  if (code == CU_OK) code = cuda.linker_finish(linker, &cubin, &cubin_size);
  if (code == CU_OK) bytes_append(out, cubin, cubin_size);
  cuda.linker_destroy(linker);
  return code;
}

kiln_status gpu_assemble(gpu *g, digest kernel, const char *ptx, size_t size, bytes *out,
                         kiln_error *err) {
  session *s;
  TRY(session_enter(g, &s, err));
  kernel_symbol name = kernel_symbol_of(kernel);
  char log[512] = "";
  unsigned options[] = {CU_ERROR_LOG, CU_ERROR_LOG_SIZE};
  void *values[] = {log, cu_pointer_to(sizeof log - 1)}; /* a number stands in place of a pointer */
  cu_linker linker;
  cu_result code = cuda.linker_create(COUNT_OF(options), options, values, &linker);
  if (code == CU_OK) code = link_ptx(linker, name.text, ptx, size, out);
  session_leave();
  kiln_error failure;
  if (gpu_check(g, code, "compile its PTX", &failure) == KILN_OK) return bytes_check(out, err);
  return FAIL(err, failure.status, "%s: %.400s%s%s", name.text, failure.message, *log ? "\n" : "",
              log);
}

/* Loading */

static kiln_status find_blas_for(gpu *g, const plan *p, bool *uses_blas, kiln_error *err) {
  *uses_blas = false;
  for (size_t i = 0; i < p->num_steps; i++)
    if (p->steps[i].kind == STEP_DOT) return blas_find(g, uses_blas, err);
  return KILN_OK;
}

kiln_status gpu_needs_kernel(gpu *g, const plan *p, size_t kernel, bool *out, kiln_error *err) {
  bool uses_blas;
  TRY(find_blas_for(g, p, &uses_blas, err));
  *out = false;
  for (const plan_step *step = p->steps; step < p->steps + p->num_steps && !*out; step++) {
    *out = step->kind == STEP_KERNEL && step->callee == kernel;
    if (step->kind == STEP_DOT && uses_blas) step += step->nested;
  }
  return KILN_OK;
}

kiln_status gpu_code_create(gpu *g, const plan *p, gpu_code **out, kiln_error *err) {
  gpu_code *code = *out = calloc(1, sizeof *code + p->num_kernels * sizeof *code->kernels);
  if (!code) return FAIL_NO_MEMORY(err);
  code->gpu = g;
  code->plan = *p;
  return KILN_OK;
}

kiln_status gpu_code_add(gpu_code *code, size_t kernel, const void *cubin, kiln_error *err) {
  session *s;
  TRY(session_enter(code->gpu, &s, err));
  kernel_symbol name = kernel_symbol_of(code->plan.kernels[kernel]);
  loaded_kernel loaded;
  cu_result outcome = cuda.module_load(&loaded.module, cubin);
  if (outcome == CU_OK) {
    outcome = cuda.module_function(&loaded.function, loaded.module, name.text);
    if (outcome == CU_OK)
      code->kernels[kernel] = loaded;
    else
      cuda.module_unload(loaded.module);
  }
  session_leave();
  kiln_status status = gpu_check(code->gpu, outcome, "load it", err);
  if (status != KILN_OK) error_prefix(err, "%s", name.text);
  return status;
}

/* The idle flag follows the constants. */
static size_t flag_offset(const plan *p) {
  return (size_t)round_up((int64_t)p->constant_bytes, PLAN_ALIGNMENT);
}

static size_t constant_block_bytes(const plan *p) {
  return flag_offset(p) + sizeof(int32_t);
}

const gpu_code_facts *gpu_code_describe(const gpu_code *code) {
  return &code->facts;
}

static kiln_status upload_constants(gpu_code *code, kiln_error *err) {
  const plan *p = &code->plan;
  void *block;
  TRY(gpu_allocate(code->gpu, constant_block_bytes(p), &block, err));
  code->facts.constants = block;
  code->facts.idle_flag = code->facts.constants + flag_offset(p);
  TRY(gpu_upload(code->gpu, block, p->constants, p->constant_bytes, err));
  return gpu_upload(code->gpu, code->facts.idle_flag, &(int32_t){0}, sizeof(int32_t), err);
}

static bool is_long(const plan_step *step) {
  enum { MANY_THREADS = 1 << 20 };
  if (step->kind == STEP_KERNEL) return step->items * step->workers >= MANY_THREADS;
  return step->kind == STEP_DOT || step->kind == STEP_LOOP;
}

/* From the last step to the first, whose kernels are then the ones that are named. */
static void survey(gpu_code *code) {
  enum { MANY_STEPS = 16 };
  const plan *p = &code->plan;
  gpu_code_facts *facts = &code->facts;
  code->is_long = p->num_steps >= MANY_STEPS;
  facts->kernels = "no kernel";
  for (size_t i = p->num_steps; i--;) {
    const plan_step *step = &p->steps[i];
    const sequence *q = code->sequences[i];
    code->is_long |= is_long(step);
    facts->has_predicates |= step->kind == STEP_BRANCH || (step->kind == STEP_LOOP && !step->items);
    facts->reads_flag |= q && q->reads_flag;
    if (q && q->count) facts->kernels = q->kernels;
  }
}

kiln_status gpu_code_finish(gpu_code *code, kiln_error *err) {
  const plan *p = &code->plan;
  int64_t most_slots = 0;
  for (size_t i = 0; i < p->num_steps; i++) most_slots = max64(most_slots, p->steps[i].num_slots);
  code->sequences = calloc(p->num_steps + 1, sizeof *code->sequences);
  code->parameters = calloc((size_t)most_slots + 1, sizeof *code->parameters);
  if (!code->sequences || !code->parameters) return FAIL_NO_MEMORY(err);
  TRY(find_blas_for(code->gpu, p, &code->uses_blas, err));
  TRY(sequences_gather(code, err));
  survey(code);
  return upload_constants(code, err);
}

static void release_handles(gpu_code *code) {
  for (size_t i = 0; code->sequences && i < code->plan.num_steps; i++)
    for (int r = 0; code->sequences[i] && r < NUM_REPLAYS; r++)
      replay_clear(&code->sequences[i]->replays[r]);
  for (size_t i = 0; i < code->plan.num_kernels; i++)
    if (code->kernels[i].module) cuda.module_unload(code->kernels[i].module);
}

void gpu_code_free(gpu_code *code) {
  if (!code) return;
  gpu *g = code->gpu;
  if (g->session && !cuda_is_inherited()) {
    gpu_wait(g, gpu_now(g), NULL);
    session *s;
    /* The lock keeps this from spoiling a capture, since unloading may wait for the whole GPU. */
    bool has_entered = session_lock(g, &s, NULL) == KILN_OK;
    release_handles(code);
    if (has_entered) session_unlock(g);
  }
  if (code->facts.constants)
    gpu_deallocate(g, code->facts.constants, constant_block_bytes(&code->plan));
  for (size_t i = 0; code->sequences && i < code->plan.num_steps; i++) {
    if (code->sequences[i]) free(code->sequences[i]->commands);
    free(code->sequences[i]);
  }
  free(code->sequences);
  free(code->parameters);
  free(code);
}
