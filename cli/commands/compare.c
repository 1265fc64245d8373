/* rollout --compare: one program on both paths, with the same inputs. */
#include <math.h>
#include <stdlib.h>

#include "cli/array.h"
#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/report.h"
#include "cli/timing.h"

/* Runs the program on one path, and copies its results. */
static kiln_status try_path(job *j, kiln_path path, array *results, kiln_error *err) {
  j->placement.path = path;
  TRY(warm_up(j, err));
  int64_t start = now_ns();
  TRY(job_compile(j, err));
  double ready_ms = ms_since(start);
  job_drop_outputs(j);
  timings t = {0};
  kiln_status status = time_launches(j, &t, err);
  double run_us = status == KILN_OK ? percentile(&t, 50) : 0;
  free(t.samples.data);
  TRY(status);
  const kiln_executable_info *info = kiln_executable_describe(j->executable);
  json_t *figures = report_merge(report_executable(j->context, info),
                                 json_pack("{sf sf}", "ready_ms", ready_ms, "run_us", run_us));
  j->report = report_merge(j->report, json_pack("{so}", kiln_path_name(path), figures));
  if (!j->options->json)
    printf("%-6s  ready in %9.2f ms (cache %s), runs in %.3f us\n", kiln_path_name(path), ready_ms,
           info->cache, run_us);
  for (size_t i = 0; i < j->call.num_outputs; i++)
    TRY(array_from_tensor(j->context, j->outputs[i], &results[i], err));
  return KILN_OK;
}

typedef struct difference {
  size_t unequal, too_far;
  double largest; /* among finite elements */
} difference;

/* NaN is no distance from NaN, and endlessly far from any number. */
static double gap(double a, double b) {
  if (a == b || (isnan(a) && isnan(b))) return 0;
  return isnan(a - b) ? INFINITY : fabs(a - b);
}

static double largest_magnitude(const array *a) {
  double largest = 0;
  for (size_t i = 0; i < a->count; i++) {
    kiln_number n = array_get(a, i).number;
    if (isfinite(hypot(n.real, n.imag))) largest = fmax(largest, hypot(n.real, n.imag));
  }
  return largest;
}

/* Sums may be taken in another order, so their errors follow the scale of the whole result. */
static difference compare_arrays(const array *a, const array *b, double tolerance) {
  difference d = {0};
  bool is_exact = is_whole(a->dtype);
  double allowed = tolerance * largest_magnitude(a);
  for (size_t i = 0; i < a->count; i++) {
    element x = array_get(a, i), y = array_get(b, i);
    double apart = hypot(gap(x.number.real, y.number.real), gap(x.number.imag, y.number.imag));
    if (apart == 0 && x.bits == y.bits) continue;
    d.unequal++;
    d.too_far += is_exact || apart > allowed;
    if (isfinite(apart)) d.largest = fmax(d.largest, apart);
  }
  return d;
}

static void print_difference(size_t index, const array *a, difference d) {
  printf("arr_%zu: %s: ", index, type_label(array_type(a)).text);
  if (d.unequal)
    printf("%zu of %zu elements differ, %zu beyond the tolerance; the largest difference is %g\n",
           d.unequal, a->count, d.too_far, d.largest);
  else
    puts("identical");
}

static kiln_status compare_results(job *j, const array *direct, const array *pjrt,
                                   kiln_error *err) {
  json_t *results = json_array();
  size_t wrong = 0;
  for (size_t i = 0; i < j->call.num_outputs; i++) {
    difference d = compare_arrays(&direct[i], &pjrt[i], j->options->tolerance);
    wrong += d.too_far > 0;
    if (!j->options->json) print_difference(i, &direct[i], d);
    results = report_append(results, json_pack("{sI sI sf}", "unequal", (json_int_t)d.unequal,
                                               "beyond_tolerance", (json_int_t)d.too_far,
                                               "largest_difference", d.largest));
  }
  j->report = report_merge(j->report, json_pack("{so sb}", "results", results, "agree", !wrong));
  j->reports_failure = true;
  if (!wrong) return KILN_OK;
  return FAIL(err, KILN_EXTERNAL, "the paths disagree in %zu result%s", wrong, plural(wrong));
}

kiln_status compare_paths(job *j, kiln_error *err) {
  TRY(job_read_program(j, j->options->compare, err));
  TRY(job_prepare_timed_call(j, err));
  size_t count = j->call.num_outputs;
  array *results = calloc(2 * count + 1, sizeof *results);
  if (!results) return FAIL_NO_MEMORY(err);
  j->report = json_object();
  kiln_status status = about("direct", try_path(j, KILN_PATH_DIRECT, results, err), err);
  if (status == KILN_OK)
    status = about("pjrt", try_path(j, KILN_PATH_PJRT, results + count, err), err);
  if (status == KILN_OK) status = compare_results(j, results, results + count, err);
  for (size_t i = 0; i < 2 * count; i++) array_free(&results[i]);
  free(results);
  return status;
}
