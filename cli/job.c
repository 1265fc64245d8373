#include "cli/job.h"

#include <stdlib.h>
#include <string.h>

#include "cli/buffer.h"
#include "cli/clock.h"
#include "cli/inputs.h"

static void print_warning(void *state, const kiln_event_info *warning) {
  (void)state;
  fprintf(stderr, "kiln: warning: %s\n", warning->message);
}

kiln_status job_open(const options *o, job *out, kiln_error *err) {
  *out = (job){.options = o, .placement = {.struct_size = sizeof out->placement}};
  kiln_context_options settings = {.struct_size = sizeof settings,
                                   .flags = (const char *const *)o->flags.items,
                                   .num_flags = o->flags.count};
  TRY(kiln_context_create(&settings, &out->context, err));
  TRY(kiln_listen(out->context, KILN_EVENT_BIT(KILN_EVENT_WARNING), print_warning, NULL, err));
  while (o->mode && out->placement.mode < KILN_MODE_AUTO_JIT &&
         strcmp(kiln_mode_name(out->placement.mode), o->mode) != 0)
    out->placement.mode++;
  if (!o->device) return KILN_OK;
  return kiln_device_find(out->context, o->device, &out->placement.device, err);
}

static void release_tensors(kiln_tensor **tensors, size_t count) {
  for (size_t i = 0; i < count; i++) kiln_tensor_release(tensors[i]);
  free(tensors);
}

void job_close(job *j) {
  json_decref(j->report);
  release_tensors(j->outputs, j->call.num_outputs);
  release_tensors(j->inputs, j->call.num_inputs);
  kiln_executable_release(j->executable);
  kiln_program_release(j->program);
  kiln_context_release(j->context);
}

kiln_status job_read_program(job *j, const char *path, kiln_error *err) {
  kiln_program_release(j->program);
  j->program = NULL;
  buffer text = {0};
  kiln_status status = read_file(path, &text, err);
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

kiln_status job_prepare_call(job *j, bool make_up, kiln_error *err) {
  size_t num_inputs = kiln_program_num_arguments(j->program);
  size_t num_outputs = kiln_program_num_results(j->program);
  j->inputs = calloc(num_inputs + 1, sizeof *j->inputs);
  j->outputs = calloc(num_outputs + 1, sizeof *j->outputs);
  if (!j->inputs || !j->outputs) return FAIL_NO_MEMORY(err);
  j->call = (kiln_call){sizeof j->call, j->inputs, num_inputs, j->outputs, num_outputs};

  TRY(load_inputs(j, make_up, err));
  for (size_t i = 0; i < num_outputs; i++) {
    kiln_type type = kiln_program_result(j->program, i)->type;
    TRY(kiln_tensor_create(j->context, j->placement.device, type, NULL, &j->outputs[i], err));
  }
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
