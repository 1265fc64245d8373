/* From an artifact, fresh or cached, to an executable. */
#include "launcher/core/executable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/types.h"
#include "launcher/core/binding.h"
#include "launcher/core/compile.h"
#include "launcher/core/perf_map.h"

static size_t aligned(size_t size) {
  return (size_t)round_up((int64_t)size, PLAN_ALIGNMENT);
}

static int64_t most_threads(const plan *p, const device *d) {
  int64_t workers = 1;
  for (size_t i = 0; i < p->num_steps; i++)
    workers = max64(workers, p->steps[i].items ? min64(p->steps[i].workers, p->steps[i].items)
                                               : p->steps[i].workers);
  return min64(workers, d->info.threads);
}

static frame_layout lay_out_frame(const kiln_program *program, const plan *p, int64_t threads) {
  frame_layout frame = {.buffers = binding_workspace_bytes(program),
                        .scratch_stride = aligned(p->scratch_bytes)};
  frame.temporaries = aligned(frame.buffers + p->num_slots * sizeof(void *));
  frame.scratch = frame.temporaries + aligned(p->temporary_bytes);
  frame.size = frame.scratch + (size_t)threads * frame.scratch_stride;
  return frame;
}

static const int32_t *fates_if_any(const artifact_contents *contents) {
  for (size_t i = 0; i < contents->num_arguments; i++)
    if (contents->fates[i] != NOT_DONATED) return contents->fates;
  return NULL;
}

static kiln_status check_externs(const kiln_program *program, const plan *p, kiln_error *err) {
  const ir_op *const *externs = NULL;
  size_t count = 0;
  if (program->has_externs) TRY(program_externs(program, &externs, &count, err));
  for (const plan_step *step = p->steps; step < p->steps + p->num_steps; step++) {
    if (step->kind != STEP_EXTERN) continue;
    const ir_op *op = step->callee < count ? externs[step->callee] : NULL;
    if (!op || step->num_slots != (uint32_t)(op->num_operands + op->num_results))
      return FAIL(err, KILN_INTERNAL, "the artifact's externs are not those of @%s", program->name);
  }
  return KILN_OK;
}

static bool suits_device(const plan *p, const device *d) {
  for (const plan_step *step = p->steps; step < p->steps + p->num_steps; step++)
    if (d->gpu ? step->kind == STEP_ROUTINE || step->kind == STEP_SLICES : step->kind == STEP_DOT)
      return false;
  return true;
}

kiln_status executable_open(const signature *s, const artifact *source, struct executable **out,
                            kiln_error *err) {
  const kiln_program *program = s->program;
  device *d = s->device;
  artifact_contents contents;
  TRY(artifact_unpack(source, &contents, err));
  const plan *p = &contents.plan;
  if (contents.num_arguments != program->num_arguments ||
      contents.num_results != program->num_results || !suits_device(p, d))
    return FAIL(err, KILN_INTERNAL, "the artifact is not that of @%s", program->name);
  if (p->temporary_bytes > MAX_TENSOR_BYTES || p->scratch_bytes > MAX_TENSOR_BYTES)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: @%s needs over 64 TiB of temporaries",
                program->name);
  TRY(check_externs(program, p, err));
  direct_executable *e = malloc(sizeof *e + p->num_kernels * sizeof *e->kernels);
  if (!e) return FAIL_NO_MEMORY(err);
  const device *host = d->gpu ? program->context->manager.entries[0].device : d;
  *e = (direct_executable){.plan = *p,
                           .fates = fates_if_any(&contents),
                           .device = d,
                           .frames = &context_entry_of(program->context, host)->frames,
                           .frame = lay_out_frame(program, p, most_threads(p, d))};
  if (most_threads(p, d) > 1) e->pace = &e->own_pace;
  e->base = (struct executable){.path = signature_entry(s)->direct,
                                .kernels = p->num_kernels,
                                .temporary_bytes = e->frame.size - e->frame.temporaries,
                                .scratch_bytes = e->frame.size - e->frame.scratch};
  if (d->gpu) e->frame.size = e->frame.temporaries;
  *out = &e->base;
  return KILN_OK;
}

/* The linker gives each object whole pages: at most a mapping for itself and one for its imports.
 */
static void add_footprint(footprint *total, kernel_object object) {
  int64_t page = sysconf(_SC_PAGESIZE);
  total->bytes += round_up((int64_t)object.size, page) + page;
  total->mappings += 2;
}

static kiln_status link_kernels(direct_executable *e, loader *l, const artifact *source,
                                kiln_error *err) {
  size_t count = e->plan.num_kernels;
  kernel_object *objects = calloc(count + 1, sizeof *objects);
  if (!objects) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < count; i++) {
    objects[i] = artifact_object(source, i);
    add_footprint(&e->base.footprint, objects[i]);
  }
  kiln_error failure;
  kiln_status status = loader_load(l, objects, count, e->kernels, &e->code, &failure);
  free(objects);
  if (status == KILN_OK) return KILN_OK;
  /* Only LLVM's words tell a lack of memory, which may pass, from a bad object. */
  if (strstr(failure.message, strerror(ENOMEM))) status = KILN_OUT_OF_MEMORY;
  return FAIL(err, status, "%s", failure.message);
}

static void name_kernels(const direct_executable *e, const artifact *source, events *hub) {
  kiln_error failure;
  for (size_t i = 0; i < e->plan.num_kernels; i++) {
    kernel_object object = artifact_object(source, i);
    if (perf_map_add(object.kernel, e->kernels[i], kernel_code_size(&object), &failure) == KILN_OK)
      continue;
    REPORT(hub, KILN_EVENT_WARNING, .message = failure.message);
    return;
  }
}

static kiln_status load_artifact(const signature *s, const artifact *source,
                                 struct executable **out, kiln_error *err) {
  struct executable *e;
  TRY(executable_open(s, source, &e, err));
  const kiln_context *context = s->program->context;
  kiln_status status = link_kernels((direct_executable *)e, context->loader, source, err);
  if (status != KILN_OK) {
    free(e);
    return status;
  }
  if (context->flags.perf_map) name_kernels((direct_executable *)e, source, context->events);
  *out = e;
  return KILN_OK;
}

static void unload(struct executable *e) {
  loader_unload(((direct_executable *)e)->code);
  free(e);
}

const launch_path direct_path = {.kind = KILN_PATH_DIRECT,
                                 .compile = compile_artifact,
                                 .load = load_artifact,
                                 .open = executable_open,
                                 .unload = unload,
                                 .launch = executable_launch};
