#include <inttypes.h>
#include <string.h>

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

typedef struct tally {
  uint64_t of[KILN_EVENT_SHARED_HIT + 1];
} tally;

static tally count_events(const kiln_context *context) {
  tally t;
  for (kiln_event_kind kind = 0; kind <= KILN_EVENT_SHARED_HIT; kind++)
    t.of[kind] = kiln_event_count(context, kind);
  return t;
}

/* Only kiln_run follows the policy. It shows no executable, so the counters tell what it did. */
static kiln_status run_by_policy(const job *j, run *out, kiln_error *err) {
  tally before = count_events(j->context);
  int64_t start = now_ns();
  TRY(job_run(j, err));
  *out = (run){.run_us = us_since(start), .is_one_call = true};
  tally after = count_events(j->context);
#define HAPPENED(kind) (after.of[KILN_EVENT_##kind] != before.of[KILN_EVENT_##kind])
  out->info = (kiln_executable_info){.device = j->placement.device,
                                     .mode = kiln_mode_name(j->placement.mode),
                                     .path = "interpreter",
                                     .cache = "none"};
  if (!HAPPENED(DIRECT_LAUNCH) && !HAPPENED(PJRT_LAUNCH)) return KILN_OK;
  out->info.path = kiln_path_name(HAPPENED(PJRT_LAUNCH) ? KILN_PATH_PJRT : KILN_PATH_DIRECT);
  out->info.cache = HAPPENED(MEMORY_HIT)   ? "memory"
                    : HAPPENED(DISK_HIT)   ? "disk"
                    : HAPPENED(SHARED_HIT) ? "shared"
                                           : "compiled";
  return KILN_OK;
}

static kiln_status run_once(job *j, run *out, kiln_error *err) {
  if (j->options->interpret) return run_interpreted(j, out, err);
  bool has_policy = strcmp(job_flag(j, "compile-policy").origin, "default") != 0;
  return has_policy ? run_by_policy(j, out, err) : run_compiled(j, out, err);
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

static kiln_status run_as_asked(job *j, kiln_error *err) {
  const options *o = j->options;
  TRY(check_outputs(j, err));
  TRY(job_prepare_call(j, o->random ? MAKE_UP_MISSING : REFUSE_MISSING, err));
  for (uint64_t number = 1; number <= o->repeat; number++) {
    run r = {0};
    TRY(run_once(j, &r, err));
    if (o->json)
      record(j, number, &r);
    else if (o->repeat > 1)
      print_run(number, &r);
  }
  if (!o->json) return KILN_OK;
  kiln_cache_flush(j->context); /* so that the counts include what is written in the background */
  j->report = report_merge(j->report, json_pack("{so}", "events", report_events(j->context)));
  return KILN_OK;
}

/* Under mpirun or srun, the ranks are the replicas of a program that has collectives. Results are
 * delivered only once all have succeeded. */
kiln_status command_run(job *j, kiln_error *err) {
  TRY(job_read_program(j, job_path(j, j->options->operands.items[0]).text, err));
  kiln_ranks_options grid = {.struct_size = sizeof grid, .program = j->program};
  if (kiln_rank_describe(j->context)->size > 1) TRY(kiln_ranks_join(j->context, &grid, err));
  kiln_status status = run_as_asked(j, err);
  TRY(kiln_ranks_leave(j->context, status == KILN_OK ? NULL : err, err));
  return status == KILN_OK ? deliver_outputs(j, err) : status;
}
