#include "cli/timing.h"

#include <stdlib.h>
#include <string.h>

#include "cli/clock.h"

enum {
  MIN_SAMPLES = 5,
  MIN_SAMPLE_US = 10, /* shorter launches are timed in batches, so that the clock's cost vanishes */
};

/* A GPU's is a product that is large enough to start cuBLAS. */
static const char *unrelated_program(const job *j) {
  const kiln_device_info *device = kiln_device_at(j->context, j->placement.device);
  if (device && !strcmp(device->type, "GPU"))
    return "func.func @main(%x: tensor<67x67xf32>) -> tensor<67x67xf32> {\n"
           "  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]\n"
           "    : (tensor<67x67xf32>, tensor<67x67xf32>) -> tensor<67x67xf32>\n"
           "  %z = stablehlo.negate %y : tensor<67x67xf32>\n"
           "  return %z : tensor<67x67xf32>\n"
           "}\n";
  return "func.func @main(%x: tensor<3xi16>) -> tensor<3xi16> {\n"
         "  %y = stablehlo.not %x : tensor<3xi16>\n"
         "  return %y : tensor<3xi16>\n"
         "}\n";
}

kiln_status warm_up(const job *j, kiln_error *err) {
  const char *text = unrelated_program(j);
  kiln_program *program;
  TRY(kiln_program_create(j->context, text, strlen(text), NULL, &program, err));
  kiln_executable *executable;
  kiln_compile_options where = {.struct_size = sizeof where,
                                .device = j->placement.device,
                                .mode = j->placement.mode,
                                .path = j->placement.path};
  kiln_status status = kiln_compile(program, &where, &executable, err);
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

size_t sample_count(const timings *t) {
  return t->samples.size / sizeof(double);
}

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

kiln_status time_launches(const job *j, timings *t, kiln_error *err) {
  TRY(job_launch(j, err)); /* the first launch makes the temporaries and the results */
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

double percentile(const timings *t, double percent) {
  const double *sorted = (const double *)t->samples.data;
  double position = percent / 100 * (double)(sample_count(t) - 1);
  size_t below = (size_t)position, above = below + (below + 1 < sample_count(t));
  return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}
