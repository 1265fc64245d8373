#include "cli/buffer.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

static kiln_status emit(const job *j, kiln_error *err) {
  char *text;
  TRY(kiln_emit(j->program, &j->placement, j->options->target, j->options->emit, &text, err));
  fputs(text, stdout);
  kiln_text_release(text);
  return KILN_OK;
}

static kiln_status compile(job *j, const char *name, kiln_error *err) {
  TRY(about(name, job_compile(j, err), err));
  const kiln_executable_info *info = kiln_executable_describe(j->executable);
  const char *target = kiln_device_at(j->context, info->device)->target;
  json_t *entry = json_pack("{so ss}", "program", report_text(name), "target", target);
  j->report = report_append(j->report, report_merge(entry, report_executable(j->context, info)));
  if (!j->options->json)
    printf("%s: %zu kernel%s for %s in %.2f ms (cache %s)\n", name, info->kernels,
           info->kernels == 1 ? "" : "s", target, info->compile_ms + info->load_ms, info->cache);
  return KILN_OK;
}

kiln_status command_compile(job *j, kiln_error *err) {
  const words *paths = &j->options->programs;
  j->report = json_array();
  for (size_t i = 0; i < paths->count; i++) {
    TRY(job_read_program(j, paths->items[i], err));
    TRY(j->options->emit ? emit(j, err) : compile(j, input_name(paths->items[i]), err));
  }
  return KILN_OK;
}
