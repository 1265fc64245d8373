/* Rolls the pjrt path out in stages to a fleet of jobs while they work, and then back from one
 * device.
 *
 * Each job is a context here. In a real fleet each is a process, whose key defaults to its job's
 * id, and an operator changes the flags. */
#include <kiln/kiln.h>
#include <stdio.h>

enum { NUM_JOBS = 20, NUM_DEVICES = 2 };

static const char source[] = "func.func @main(%x: tensor<i32>) -> tensor<i32> {\n"
                             "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
                             "  %y = stablehlo.add %x, %one : tensor<i32>\n"
                             "  return %y : tensor<i32>\n"
                             "}\n";

typedef struct job {
  kiln_context *context;
  kiln_program *program;
  kiln_tensor *steps[NUM_DEVICES]; /* each device counts its own, whichever path it is on */
} job;

static bool start(job *j, int number, kiln_error *err) {
  char key[32];
  snprintf(key, sizeof key, "--rollout-key=job-%d", number);
  const char *flags[] = {key, "--cpu-device-count=2"};
  kiln_context_options options = {.struct_size = sizeof options, .flags = flags, .num_flags = 2};
  if (kiln_context_create(&options, &j->context, err) ||
      kiln_program_create(j->context, source, sizeof source - 1, NULL, &j->program, err))
    return false;
  kiln_type scalar = {.dtype = KILN_I32};
  for (kiln_device_id id = 0; id < NUM_DEVICES; id++)
    if (kiln_tensor_create(j->context, id, scalar, &(int32_t){0}, &j->steps[id], err)) return false;
  return true;
}

static bool step(job *j, kiln_device_id id, kiln_error *err) {
  kiln_compile_options in_place = {
      .struct_size = sizeof in_place, .device = id, .donated = (size_t[]){0}, .num_donated = 1};
  kiln_call call = {sizeof call, &j->steps[id], 1, &j->steps[id], 1, NULL};
  return kiln_run(j->program, &in_place, &call, err) == KILN_OK;
}

static unsigned long long total(const job *jobs, kiln_event_kind kind) {
  unsigned long long sum = 0;
  for (int i = 0; i < NUM_JOBS; i++) sum += kiln_event_count(jobs[i].context, kind);
  return sum;
}

/* Prints how many of each job's devices are on the pjrt path, and the counters to watch. */
static bool run_stage(job *jobs, const char *flag, kiln_error *err) {
  printf("%-22s", flag);
  for (job *j = jobs; j < jobs + NUM_JOBS; j++) {
    if (kiln_rollout_update(j->context, &flag, 1, err)) return false;
    int on_pjrt = 0;
    for (kiln_device_id id = 0; id < NUM_DEVICES; id++) {
      on_pjrt += kiln_rollout_path(j->context, id, KILN_MODE_LAUNCH) == KILN_PATH_PJRT;
      if (!step(j, id, err)) return false;
    }
    putchar(on_pjrt ? '0' + on_pjrt : '.');
  }
  printf("  direct %llu pjrt %llu errors %llu fallbacks %llu\n",
         total(jobs, KILN_EVENT_DIRECT_LAUNCH), total(jobs, KILN_EVENT_PJRT_LAUNCH),
         total(jobs, KILN_EVENT_PJRT_ERROR), total(jobs, KILN_EVENT_PJRT_FALLBACK));
  return true;
}

static bool roll_out(job *jobs, kiln_error *err) {
  static const char *const stages[] = {"--pjrt-allow=CPU@0", "--pjrt-allow=CPU@10",
                                       "--pjrt-allow=CPU@50", "--pjrt-allow=CPU",
                                       "--pjrt-deny=CPU:1"};
  for (int i = 0; i < NUM_JOBS; i++)
    if (!start(&jobs[i], i, err)) return false;
  for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
    if (!run_stage(jobs, stages[i], err)) return false;
  char text[200];
  kiln_tensor_format(jobs[0].steps[1], text, sizeof text);
  puts(text);
  return true;
}

int main(void) {
  job jobs[NUM_JOBS] = {0};
  kiln_error err;
  bool succeeded = roll_out(jobs, &err);
  if (!succeeded) fprintf(stderr, "%s\n", err.message);
  for (job *j = jobs; j < jobs + NUM_JOBS; j++) {
    for (int id = 0; id < NUM_DEVICES; id++) kiln_tensor_release(j->steps[id]);
    kiln_program_release(j->program);
    kiln_context_release(j->context);
  }
  return !succeeded;
}
