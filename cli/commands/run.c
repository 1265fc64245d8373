#include <inttypes.h>

#include "cli/clock.h"
#include "cli/commands/commands.h"
#include "cli/outputs.h"
#include "cli/report.h"

typedef struct run {
  kiln_executable_info info;
  double ready_us; /* from asking for the executable to holding it */
  double run_us;
  bool is_one_call; /* then `info` has only the route, and `run_us` is the whole time */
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

/* Only kiln_run follows the policy. It shows no executable, so the counters tell what it did. */
static kiln_status run_by_policy(const job *j, run *out, kiln_error *err) {
  static const struct route {
    kiln_event_kind sign;
    const char *path, *cache;
  } routes[] = {{KILN_EVENT_FALLBACK, "interpreter", "none"},
                {KILN_EVENT_MEMORY_HIT, "direct", "memory"},
                {KILN_EVENT_DISK_HIT, "direct", "disk"},
                {KILN_EVENT_COMPILE, "direct", "compiled"}};
  enum { LAST = sizeof routes / sizeof *routes - 1 };
  uint64_t before[LAST];
  for (size_t i = 0; i < LAST; i++) before[i] = kiln_event_count(j->context, routes[i].sign);
  int64_t start = now_ns();
  TRY(job_run(j, err));
  *out = (run){.run_us = us_since(start), .is_one_call = true};
  size_t taken = 0;
  while (taken < LAST && kiln_event_count(j->context, routes[taken].sign) == before[taken]) taken++;
  out->info = (kiln_executable_info){.device = j->placement.device,
                                     .mode = "launch",
                                     .path = routes[taken].path,
                                     .cache = routes[taken].cache};
  return KILN_OK;
}

static kiln_status run_once(job *j, run *out, kiln_error *err) {
  if (j->options->interpret) return run_interpreted(j, out, err);
  if (options_mention(j->options, "compile-policy")) return run_by_policy(j, out, err);
  return run_compiled(j, out, err);
}

static json_t *report_run(const kiln_context *context, const run *r) {
  if (r->is_one_call)
    return report_merge(report_route(context, &r->info), json_pack("{sf}", "run_us", r->run_us));
  return report_merge(report_executable(context, &r->info),
                      json_pack("{sf sf}", "ready_us", r->ready_us, "run_us", r->run_us));
}

static void print_run(uint64_t number, const run *r) {
  fprintf(stderr, "run %" PRIu64 ": cache %-8s  ", number, r->info.cache);
  if (r->is_one_call)
    fprintf(stderr, "path %-11s  took %9.1f us\n", r->info.path, r->run_us);
  else
    fprintf(stderr, "ready in %9.1f us  ran in %7.1f us\n", r->ready_us, r->run_us);
}

/* The report describes the first run. With --repeat it also lists them all. */
static void record(job *j, uint64_t number, const run *r) {
  json_t *entry = report_run(j->context, r);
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
  TRY(job_read_program(j, o->operands.items[0], err));
  TRY(check_outputs(j, err));
  TRY(job_prepare_call(j, o->random, err));
  for (uint64_t number = 1; number <= o->repeat; number++) {
    run r = {0};
    TRY(run_once(j, &r, err));
    if (o->json)
      record(j, number, &r);
    else if (o->repeat > 1)
      print_run(number, &r);
  }
  if (o->json)
    j->report = report_merge(j->report, json_pack("{so}", "events", report_events(j->context)));
  return deliver_outputs(j, err);
}
