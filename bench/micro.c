/* What kiln itself costs around the smallest of programs, an add of eight floats. */
#include <stdio.h>

#include "bench/shim.h"
#include "kiln/kiln.h"

static const char add_text[] =
    "func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {\n"
    "  %sum = stablehlo.add %x, %y : tensor<8xf32>\n"
    "  return %sum : tensor<8xf32>\n"
    "}\n";

typedef struct fixture {
  kiln_context *context, *uncached;
  kiln_program *program;
  kiln_executable *executable;
  kiln_tensor *tensors[3]; /* two inputs and the output */
  kiln_call call;
} fixture;

static kiln_status read_add(kiln_context *context, kiln_program **out, kiln_error *err) {
  return kiln_program_create(context, add_text, sizeof add_text - 1, NULL, out, err);
}

static kiln_status compile_and_release(const kiln_program *program, kiln_error *err) {
  kiln_executable *executable;
  kiln_status status = kiln_compile(program, NULL, &executable, err);
  kiln_executable_release(executable);
  return status;
}

static kiln_status device_id_lookup(void *state, kiln_error *err) {
  const fixture *f = state;
  kiln_device_id id;
  return kiln_device_find(f->context, "/job:localhost/replica:0/task:0/device:CPU:0", &id, err);
}

static kiln_status rollout_decision(void *state, kiln_error *err) {
  const fixture *f = state;
  if (kiln_rollout_path(f->context, 0, KILN_MODE_LAUNCH) != KILN_PATH_ROLLOUT) return KILN_OK;
  *err = (kiln_error){KILN_INTERNAL, "the device has no path"};
  return err->status;
}

static kiln_status cache_hit(void *state, kiln_error *err) {
  const fixture *f = state;
  return compile_and_release(f->program, err);
}

static kiln_status launch(void *state, kiln_error *err) {
  const fixture *f = state;
  return kiln_launch(f->executable, &f->call, err);
}

static kiln_status launch_new_output(void *state, kiln_error *err) {
  const fixture *f = state;
  kiln_tensor *output = NULL;
  kiln_call call = f->call;
  call.outputs = &output;
  kiln_status status = kiln_launch(f->executable, &call, err);
  kiln_tensor_release(output);
  return status;
}

static kiln_status lookup_and_launch(void *state, kiln_error *err) {
  const fixture *f = state;
  return kiln_run(f->program, NULL, &f->call, err);
}

/* From text to loaded code, and unloading it again. */
static kiln_status compile(void *state, kiln_error *err) {
  const fixture *f = state;
  kiln_program *program;
  kiln_status status = read_add(f->uncached, &program, err);
  if (status == KILN_OK) status = compile_and_release(program, err);
  kiln_program_release(program);
  return status;
}

static const micro_benchmark benchmarks[] = {
    {"device_id_lookup", device_id_lookup},
    {"rollout_decision", rollout_decision},
    {"cache_hit", cache_hit},
    {"launch", launch},
    {"launch_new_output", launch_new_output},
    {"lookup_and_launch", lookup_and_launch},
    {"compile", compile},
};

static kiln_status open_context(const char *flag, kiln_context **out, kiln_error *err) {
  kiln_context_options options = {.struct_size = sizeof options, .flags = &flag, .num_flags = 1};
  return kiln_context_create(&options, out, err);
}

static bool set_up(fixture *f, kiln_error *err) {
  if (open_context("--no-disk-cache", &f->context, err) ||
      open_context("--no-cache", &f->uncached, err) || read_add(f->context, &f->program, err) ||
      kiln_compile(f->program, NULL, &f->executable, err))
    return false;

  static const float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  kiln_type type = kiln_program_result(f->program, 0)->type;
  for (size_t i = 0; i < 3; i++)
    if (kiln_tensor_create(f->context, 0, type, values, &f->tensors[i], err)) return false;
  f->call = (kiln_call){sizeof f->call, f->tensors, 2, f->tensors + 2, 1, NULL};
  return true;
}

static void tear_down(fixture *f) {
  for (size_t i = 0; i < 3; i++) kiln_tensor_release(f->tensors[i]);
  kiln_executable_release(f->executable);
  kiln_program_release(f->program);
  kiln_context_release(f->uncached);
  kiln_context_release(f->context);
}

int main(int argc, char **argv) {
  fixture f = {0};
  kiln_error err;
  int code = 1;
  if (set_up(&f, &err))
    code = run_benchmarks(benchmarks, sizeof benchmarks / sizeof *benchmarks, &f, argc, argv);
  else
    fprintf(stderr, "kiln_bench: %s\n", err.message);
  tear_down(&f);
  return code;
}
