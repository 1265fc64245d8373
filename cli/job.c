#include "cli/job.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/buffer.h"
#include "cli/clock.h"
#include "cli/inputs.h"
#include "cli/interrupt.h"
#include "cli/signature.h"

static void print_warning(void *state, const kiln_event_info *warning) {
  (void)state;
  fprintf(stderr, "kiln: warning: %s\n", warning->message);
}

/* Once, since every launch of a program that the plugin refused falls back. */
static void print_fallback(void *state, const kiln_event_info *fallback) {
  (void)state;
  static atomic_flag was_told = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&was_told))
    fprintf(stderr, "kiln: warning: falling back from the pjrt path: %s\n", fallback->message);
}

flag_state job_flag(const job *j, const char *name) {
  size_t index = 0;
  while (strcmp(kiln_flag_at(index)->name, name) != 0) index++;
  flag_state state;
  kiln_flag_value(j->context, index, &state.origin, state.value, sizeof state.value);
  return state;
}

static kiln_mode mode_of(const job *j) {
  flag_state flag = job_flag(j, "mode");
  kiln_mode mode = 0;
  while (strcmp(kiln_mode_name(mode), flag.value) != 0) mode++;
  return mode;
}

/* A type alone, such as "gpu", leaves the ordinal to the rank. */
static kiln_status find_device(job *j, const char *name, kiln_error *err) {
  bool is_type = *name && !strpbrk(name, ":/");
  return (is_type ? kiln_rank_device : kiln_device_find)(j->context, name, &j->placement.device,
                                                         err);
}

kiln_status job_open(const options *o, job *out, kiln_error *err) {
  *out = (job){.options = o, .placement = {.struct_size = sizeof out->placement}};
  kiln_context_options settings = {.struct_size = sizeof settings,
                                   .flags = (const char *const *)o->flags.items,
                                   .num_flags = o->flags.count};
  TRY(kiln_context_create(&settings, &out->context, err));
  TRY(kiln_listen(out->context, KILN_EVENT_BIT(KILN_EVENT_WARNING), print_warning, NULL, err));
  TRY(kiln_listen(out->context, KILN_EVENT_BIT(KILN_EVENT_PJRT_FALLBACK), print_fallback, NULL,
                  err));
  out->placement.mode = mode_of(out);
  bool targets_gpu = !strncmp(job_flag(out, "target").value, "sm_", strlen("sm_"));
  if (o->device || targets_gpu) TRY(find_device(out, o->device ? o->device : "gpu", err));
  return choose_layout(out, err);
}

void job_drop_outputs(const job *j) {
  for (size_t i = 0; i < j->call.num_outputs; i++) {
    kiln_tensor_release(j->outputs[i]);
    j->outputs[i] = NULL;
  }
}

static void forget_call(job *j) {
  job_drop_outputs(j);
  for (size_t i = 0; i < j->call.num_inputs; i++) kiln_tensor_release(j->inputs[i]);
  void *lists[] = {j->inputs, j->outputs, j->types, j->shapes, j->donated, j->buckets};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) free(lists[i]);
  j->call = (kiln_call){0};
  j->donated = NULL;
  j->buckets = NULL;
}

void job_close(job *j) {
  json_decref(j->report);
  forget_call(j);
  kiln_executable_release(j->executable);
  kiln_program_release(j->program);
  kiln_context_release(j->context);
}

own_path job_path(const job *j, const char *pattern) {
  static const char mark[] = "{rank}";
  own_path path;
  size_t length = 0;
  for (const char *at; length < sizeof path.text && (at = strstr(pattern, mark));
       pattern = at + strlen(mark))
    length += snprintf(path.text + length, sizeof path.text - length, "%.*s%d", (int)(at - pattern),
                       pattern, kiln_rank_describe(j->context)->rank);
  if (length < sizeof path.text)
    snprintf(path.text + length, sizeof path.text - length, "%s", pattern);
  return path;
}

/* A SavedModel is a folder. The library knows its main file, and says how to export from it. */
static kiln_status read_source(const char *path, buffer *out, kiln_error *err) {
  char inside[PATH_MAX];
  snprintf(inside, sizeof inside, "%s/saved_model.pb", path);
  return read_file(access(inside, F_OK) == 0 ? inside : path, out, err);
}

kiln_status job_read_program(job *j, const char *path, kiln_error *err) {
  kiln_program_release(j->program);
  j->program = NULL;
  buffer text = {0};
  kiln_status status = read_source(path, &text, err);
  if (status == KILN_OK) {
    kiln_program_options settings = {
        .struct_size = sizeof settings, .file_name = input_name(path), .entry = j->options->entry};
    int64_t start = now_ns();
    status = kiln_program_create(j->context, text.data, text.size, &settings, &j->program, err);
    j->parse_ms = ms_since(start);
  }
  free(text.data);
  return status;
}

/* The device is known to exist, so what is not found is code. That is no wrong call. */
static kiln_status blame_cache(kiln_status status, kiln_error *err) {
  if (status == KILN_NOT_FOUND) status = err->status = KILN_IO_ERROR;
  return status;
}

kiln_status job_fill_cache(const job *j, kiln_executable_info *out, kiln_error *err) {
  return blame_cache(kiln_cache_fill(j->program, &j->placement, out, sizeof *out, err), err);
}

kiln_status job_compile(job *j, kiln_error *err) {
  kiln_executable_release(j->executable);
  return blame_cache(kiln_compile(j->program, &j->placement, &j->executable, err), err);
}

kiln_status job_prepare_call(job *j, missing_inputs missing, kiln_error *err) {
  forget_call(j);
  size_t num_inputs = kiln_program_num_arguments(j->program);
  size_t num_outputs = kiln_program_num_results(j->program);
  j->inputs = calloc(num_inputs + 1, sizeof *j->inputs);
  j->outputs = calloc(num_outputs + 1, sizeof *j->outputs);
  j->types = calloc(num_inputs + 1, sizeof *j->types);
  j->shapes = calloc(j->options->shapes.count + 1, sizeof *j->shapes);
  if (!j->inputs || !j->outputs || !j->types || !j->shapes) return FAIL_NO_MEMORY(err);
  j->call =
      (kiln_call){sizeof j->call, j->inputs, num_inputs, j->outputs, num_outputs, interruption()};
  /* What is only compiled needs no inputs on its device, which may be absent. */
  kiln_device_id device = j->placement.device;
  if (missing == ONLY_TYPES_OF_MISSING) j->placement.device = 0;
  kiln_status status = load_inputs(j, missing, err);
  j->placement.device = device;
  TRY(status);
  return settle_signature(j, err);
}

kiln_status job_prepare_timed_call(job *j, kiln_error *err) {
  const options *o = j->options;
  TRY(job_prepare_call(j, o->random || !o->inputs.count ? MAKE_UP_MISSING : REFUSE_MISSING, err));
  if (!o->random && !o->inputs.count && j->call.num_inputs > 0)
    fputs("kiln: no -i was given, so the inputs are random\n", stderr);
  return KILN_OK;
}

static kiln_status wait_for_results(const job *j, kiln_error *err) {
  for (size_t i = 0; i < j->call.num_outputs; i++) TRY(kiln_tensor_wait(j->outputs[i], err));
  return KILN_OK;
}

kiln_status job_launch(const job *j, kiln_error *err) {
  TRY(kiln_launch(j->executable, &j->call, err));
  return wait_for_results(j, err);
}

kiln_status job_run(const job *j, kiln_error *err) {
  TRY(blame_cache(kiln_run(j->program, &j->placement, &j->call, err), err));
  return wait_for_results(j, err);
}
