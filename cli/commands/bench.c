/* Times one cold compile, then complete launches. The context has no cache. */
#include <stdlib.h>

#include "cli/buffer.h"
#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

enum {
  MIN_SAMPLES = 5,
  MIN_SAMPLE_US = 10, /* shorter launches are timed in batches, so that the clock's cost vanishes */
};

typedef struct timings {
  size_t batch;   /* launches in each sample */
  buffer samples; /* doubles: microseconds per launch */
} timings;

/* Keeps LLVM's start-up, which a process pays once, out of the compile time. */
static kiln_status warm_up(const job *j, kiln_error *err) {
  static const char text[] = "func.func @main(%x: tensor<3xi16>) -> tensor<3xi16> {\n"
                             "  %y = stablehlo.not %x : tensor<3xi16>\n"
                             "  return %y : tensor<3xi16>\n"
                             "}\n";
  kiln_program *program;
  TRY(kiln_program_create(j->context, text, sizeof text - 1, NULL, &program, err));
  kiln_executable *executable;
  kiln_status status = kiln_compile(program, &j->placement, &executable, err);
  kiln_executable_release(executable);
  kiln_program_release(program);
  return status;
}

static kiln_status time_batch(const job *j, size_t batch, double *us, kiln_error *err) {
  int64_t start = now_ns();
  for (size_t i = 0; i < batch; i++) TRY(job_launch(j, err));
  *us = us_since(start);
  return KILN_OK;
}

/* A batch must be long enough twice running, since a cold or interrupted one misleads. */
static kiln_status choose_batch(const job *j, size_t *batch, kiln_error *err) {
  *batch = 1;
  for (int long_enough = 0; long_enough < 2;) {
    double us;
    TRY(time_batch(j, *batch, &us, err));
    long_enough = us >= MIN_SAMPLE_US ? long_enough + 1 : 0;
    if (!long_enough) *batch *= 2;
  }
  return KILN_OK;
}

static size_t sample_count(const timings *t) {
  return t->samples.size / sizeof(double);
}

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* Leaves the samples sorted. */
static kiln_status measure(const job *j, timings *t, kiln_error *err) {
  TRY(job_launch(j, err)); /* the first launch allocates the temporaries and touches the results */
  TRY(choose_batch(j, &t->batch, err));
  int64_t start = now_ns();
  do {
    double us;
    TRY(time_batch(j, t->batch, &us, err));
    us /= (double)t->batch;
    TRY(buffer_append(&t->samples, &us, sizeof us, err));
  } while (sample_count(t) < MIN_SAMPLES || ms_since(start) < 1e3 * j->options->seconds);
  qsort(t->samples.data, sample_count(t), sizeof(double), compare_doubles);
  return KILN_OK;
}

/* Interpolates between neighbouring samples. */
static double percentile(const timings *t, double percent) {
  const double *sorted = (const double *)t->samples.data;
  double position = percent / 100 * (double)(sample_count(t) - 1);
  size_t below = (size_t)position, above = below + (below + 1 < sample_count(t));
  return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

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
  const options *o = j->options;
  TRY(job_read_program(j, o->operands.items[0], err));
  TRY(job_prepare_call(j, o->random || o->inputs.count == 0, err));
  if (!o->random && o->inputs.count == 0 && j->call.num_inputs > 0)
    fputs("kiln: no -i was given, so the inputs are random\n", stderr);

  TRY(warm_up(j, err));
  int64_t start = now_ns();
  TRY(job_compile(j, err));
  double compile_ms = j->parse_ms + ms_since(start);

  timings t = {0};
  kiln_status status = measure(j, &t, err);
  if (status == KILN_OK) report(j, compile_ms, &t);
  free(t.samples.data);
  return status;
}
