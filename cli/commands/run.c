#include <inttypes.h>

#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/outputs.h"
#include "cli/report.h"

typedef struct run {
  kiln_executable_info info;
  double ready_us; /* from asking for the executable to holding it */
  double run_us;
} run;

static kiln_status run_compiled(job *j, run *out, kiln_error *err) {
  int64_t start = now_ns();
  TRY(job_compile(j, err));
  out->ready_us = us_since(start);
  out->info = *kiln_executable_describe(j->executable);
  start = now_ns();
  TRY(job_launch(j, err));
  out->run_us = us_since(start);
  return KILN_OK;
}

static kiln_status run_interpreted(const job *j, run *out, kiln_error *err) {
  out->info = (kiln_executable_info){
      .device = j->placement.device, .mode = "launch", .path = "interpreter", .cache = "none"};
  int64_t start = now_ns();
  TRY(kiln_interpret(j->program, &j->call, err));
  out->run_us = us_since(start);
  return KILN_OK;
}

/* The report describes the first run. With --repeat it also lists them all. */
static void record(job *j, uint64_t number, const run *r) {
  json_t *entry = report_merge(report_executable(j->context, &r->info),
                               json_pack("{sf sf}", "ready_us", r->ready_us, "run_us", r->run_us));
  if (number == 1) j->report = json_copy(entry);
  if (j->options->repeat == 1) {
    json_decref(entry);
    return;
  }
  json_t *runs = number == 1 ? json_array() : json_incref(json_object_get(j->report, "runs"));
  j->report = report_merge(j->report, json_pack("{so}", "runs", report_append(runs, entry)));
}

kiln_status command_run(job *j, kiln_error *err) {
  const options *o = j->options;
  TRY(job_read_program(j, o->programs.items[0], err));
  TRY(check_outputs(j, err));
  TRY(job_prepare_call(j, o->random, err));
  for (uint64_t number = 1; number <= o->repeat; number++) {
    run r = {0};
    TRY(o->interpret ? run_interpreted(j, &r, err) : run_compiled(j, &r, err));
    if (o->json)
      record(j, number, &r);
    else if (o->repeat > 1)
      fprintf(stderr, "run %" PRIu64 ": cache %-8s  ready in %9.1f us  ran in %7.1f us\n", number,
              r.info.cache, r.ready_us, r.run_us);
  }
  return deliver_outputs(j, err);
}
