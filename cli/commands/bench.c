/* Times one cold compile, then complete launches. The context has no cache. */
#include <stdlib.h>

#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/profile.h"
#include "cli/report.h"
#include "cli/timing.h"

static void report(job *j, double compile_ms, const timings *t) {
  const kiln_executable_info *info = kiln_executable_describe(j->executable);
  const kiln_device_info *device = kiln_device_at(j->context, info->device);
  // clang-format off
  json_t *figures = json_pack("{ss si sf sf sf sf sf sf sf sf sI sI}",
                              "target", device->target,
                              "threads", device->threads,
                              "compile_ms", compile_ms,
                              "parse_ms", j->parse_ms,
                              "run_us", percentile(t, 50),
                              "min_us", percentile(t, 0),
                              "p10_us", percentile(t, 10),
                              "p90_us", percentile(t, 90),
                              "p99_us", percentile(t, 99),
                              "max_us", percentile(t, 100),
                              "samples", (json_int_t)sample_count(t),
                              "batch", (json_int_t)t->batch);
  // clang-format on
  j->report = report_merge(report_executable(j->context, info), figures);
  if (j->options->json) return;

  printf("device   %s (%s, threads: %d)\n", device->name, device->target, device->threads);
  printf("compile  %.2f ms (parse %.2f, load %.2f; kernels: %zu)\n", compile_ms, j->parse_ms,
         info->load_ms, info->kernels);
  printf("run      %.3f us (min %.3f, p10 %.3f, p90 %.3f, p99 %.3f; launches: %zu)\n",
         percentile(t, 50), percentile(t, 0), percentile(t, 10), percentile(t, 90),
         percentile(t, 99), sample_count(t) * t->batch);
}

kiln_status command_bench(job *j, kiln_error *err) {
  TRY(job_read_program(j, j->options->operands.items[0], err));
  TRY(job_prepare_timed_call(j, err));
  TRY(warm_up(j, err));
  int64_t start = now_ns();
  TRY(job_compile(j, err));
  double compile_ms = j->parse_ms + ms_since(start);

  timings t = {0};
  kiln_status status = time_launches(j, &t, err);
  if (status == KILN_OK) report(j, compile_ms, &t);
  free(t.samples.data);
  return status == KILN_OK && j->options->profile ? profile_launches(j, err) : status;
}
