/* Fills the cache with each program in turn, or prints a stage of their compilation. */
#include <inttypes.h>
#include <string.h>

#include "cli/buffer.h"
#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

static kiln_status emit(job *j, const char *path, kiln_error *err) {
  TRY(job_read_program(j, path, err));
  /* A program's text can be shown with the `?` left in. */
  const options *o = j->options;
  bool needs_types = strcmp(o->emit, "ir") != 0 || o->inputs.count || o->shapes.count;
  if (needs_types) TRY(job_prepare_call(j, ONLY_TYPES_OF_MISSING, err));
  char *text;
  TRY(kiln_emit(j->program, &j->placement, NULL, j->options->emit, &text, err));
  fputs(text, stdout);
  kiln_text_release(text);
  return KILN_OK;
}

typedef struct outcome {
  const char *name, *target;
  kiln_executable_info info;
  uint64_t kernels_reused;
  double ms;
} outcome;

static void print_progress(const options *o, size_t index, const outcome *done) {
  size_t count = o->operands.count;
  if (o->json && count == 1) return;
  FILE *stream = o->json ? stderr : stdout;
  if (count > 1) fprintf(stream, "[%zu/%zu] ", index + 1, count);
  fprintf(stream, "%s: %zu kernel%s for %s in %.2f ms (cache %s", done->name, done->info.kernels,
          plural(done->info.kernels), done->target, done->ms, done->info.cache);
  if (done->kernels_reused) fprintf(stream, ", %" PRIu64 " reused", done->kernels_reused);
  fputs(")\n", stream);
  fflush(stream);
}

static kiln_status fill(job *j, size_t index, kiln_error *err) {
  const char *path = j->options->operands.items[index];
  outcome done = {.name = input_name(path),
                  .target = kiln_device_at(j->context, j->placement.device)->target};
  int64_t start = now_ns();
  uint64_t reused_before = kiln_event_count(j->context, KILN_EVENT_KERNEL_HIT);
  TRY(job_read_program(j, path, err));
  TRY(about(done.name, job_prepare_call(j, ONLY_TYPES_OF_MISSING, err), err));
  TRY(about(done.name, job_fill_cache(j, &done.info, err), err));
  done.ms = ms_since(start);
  done.kernels_reused = kiln_event_count(j->context, KILN_EVENT_KERNEL_HIT) - reused_before;
  print_progress(j->options, index, &done);
  json_t *entry = json_pack("{so ss sI}", "program", report_text(done.name), "target", done.target,
                            "kernels_reused", (json_int_t)done.kernels_reused);
  entry = report_merge(entry, report_executable(j->context, &done.info));
  j->report = report_append(j->report, entry);
  return KILN_OK;
}

/* One bad program does not keep the others out of the cache. */
static kiln_status fill_all(job *j, kiln_error *err) {
  size_t count = j->options->operands.count, failures = 0;
  for (size_t i = 0; i < count; i++) {
    if (fill(j, i, err) == KILN_OK) continue;
    if (count == 1) return err->status;
    print_failure(err);
    failures++;
  }
  if (!failures) return KILN_OK;
  return FAIL(err, KILN_INVALID_PROGRAM, "%zu of %zu programs failed", failures, count);
}

kiln_status command_compile(job *j, kiln_error *err) {
  const words *paths = &j->options->operands;
  j->report = json_array();
  if (!j->options->emit) return fill_all(j, err);
  for (size_t i = 0; i < paths->count; i++) TRY(emit(j, paths->items[i], err));
  return KILN_OK;
}
