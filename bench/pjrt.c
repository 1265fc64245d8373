/* What the PJRT C API adds to a launch of the smallest of programs. kiln's own client serves it,
 * unless $KILN_FLAGS has --pjrt-plugin CPU=FILE. */
#include <stdio.h>

#include "bench/shim.h"
#include "kiln/kiln.h"

static const char sum_text[] = "func.func @main(%total: tensor<8xf32>, %x: tensor<8xf32>)\n"
                               "    -> tensor<8xf32> {\n"
                               "  %0 = stablehlo.add %total, %x : tensor<8xf32>\n"
                               "  return %0 : tensor<8xf32>\n"
                               "}\n";

typedef struct fixture {
  kiln_context *context;
  kiln_program *program;
  kiln_executable *plain, *donating;
  kiln_tensor *inputs[2], *output;
} fixture;

static kiln_call call_into(const fixture *f, kiln_tensor **output) {
  return (kiln_call){sizeof(kiln_call), f->inputs, 2, output, .num_outputs = 1};
}

static kiln_status launch(void *state, kiln_error *err) {
  fixture *f = state;
  kiln_call call = call_into(f, &f->output);
  return kiln_launch(f->plain, &call, err);
}

static kiln_status launch_new_output(void *state, kiln_error *err) {
  const fixture *f = state;
  kiln_tensor *sum = NULL;
  kiln_call call = call_into(f, &sum);
  kiln_status status = kiln_launch(f->plain, &call, err);
  kiln_tensor_release(sum);
  return status;
}

static kiln_status launch_in_place(void *state, kiln_error *err) {
  fixture *f = state;
  kiln_call call = call_into(f, &f->inputs[0]);
  return kiln_launch(f->donating, &call, err);
}

static kiln_status lookup_and_launch(void *state, kiln_error *err) {
  fixture *f = state;
  kiln_call call = call_into(f, &f->output);
  return kiln_run(f->program, NULL, &call, err);
}

static const micro_benchmark benchmarks[] = {
    {"pjrt_launch", launch},
    {"pjrt_launch_new_output", launch_new_output},
    {"pjrt_launch_in_place", launch_in_place},
    {"pjrt_lookup_and_launch", lookup_and_launch},
};

static bool set_up(fixture *f, kiln_error *err) {
  static const char *const flags[] = {"--no-disk-cache", "--pjrt-allow=CPU", "--no-pjrt-fallback"};
  kiln_context_options options = {sizeof options, flags, .num_flags = sizeof flags / sizeof *flags};
  kiln_compile_options donation = {sizeof donation, .donated = &(size_t){0}, .num_donated = 1};
  if (kiln_context_create(&options, &f->context, err) ||
      kiln_program_create(f->context, sum_text, sizeof sum_text - 1, NULL, &f->program, err) ||
      kiln_compile(f->program, NULL, &f->plain, err) ||
      kiln_compile(f->program, &donation, &f->donating, err))
    return false;
  kiln_type type = kiln_program_result(f->program, 0)->type;
  static const float ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  return !kiln_tensor_create(f->context, 0, type, ones, &f->inputs[0], err) &&
         !kiln_tensor_create(f->context, 0, type, ones, &f->inputs[1], err) &&
         !kiln_tensor_create(f->context, 0, type, NULL, &f->output, err);
}

int main(int argc, char **argv) {
  fixture f = {0};
  kiln_error err;
  bool is_ready = set_up(&f, &err);
  if (!is_ready) fprintf(stderr, "kiln_pjrt_bench: %s\n", err.message);
  size_t count = sizeof benchmarks / sizeof *benchmarks;
  int code = is_ready ? run_benchmarks(benchmarks, count, &f, argc, argv) : 1;
  kiln_tensor_release(f.output);
  kiln_tensor_release(f.inputs[1]);
  kiln_tensor_release(f.inputs[0]);
  kiln_executable_release(f.donating);
  kiln_executable_release(f.plain);
  kiln_program_release(f.program);
  kiln_context_release(f.context);
  return code;
}
