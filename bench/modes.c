/* What on_demand and auto_jit add to a launch, and how long it takes to cut 100,000 ops. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/shim.h"
#include "kiln/kiln.h"

#define T "tensor<8xf32>"

enum { LARGE = 100000 };

typedef enum graph { CHAIN, WIDE, HOST_CALLS, CALLS, NUM_GRAPHS } graph;

typedef struct fixture {
  kiln_context *context;
  /* Of the large programs. It keeps only its latest cut, and compiles nothing before a launch. */
  kiln_context *forgetful;
  kiln_program *add, *split, *evictor, *large[NUM_GRAPHS];
  kiln_tensor *tensors[3]; /* two inputs and the output */
  kiln_call call;
} fixture;

static const kiln_compile_options auto_jit = {sizeof auto_jit, .mode = KILN_MODE_AUTO_JIT};

static kiln_status on_demand_hit(void *state, kiln_error *err) {
  const fixture *f = state;
  static const kiln_op add = {sizeof add, .name = "add"};
  return kiln_run_op(f->context, &add, NULL, &f->call, err);
}

static kiln_status on_demand_new_output(void *state, kiln_error *err) {
  fixture f = *(const fixture *)state;
  kiln_tensor *output = NULL;
  f.call.outputs = &output;
  kiln_status status = on_demand_hit(&f, err);
  kiln_tensor_release(output);
  return status;
}

static kiln_status auto_jit_one_cluster(void *state, kiln_error *err) {
  const fixture *f = state;
  return kiln_run(f->add, &auto_jit, &f->call, err);
}

static kiln_status auto_jit_around_host_call(void *state, kiln_error *err) {
  const fixture *f = state;
  return kiln_run(f->split, &auto_jit, &f->call, err);
}

static kiln_status compile_and_release(const kiln_program *program, kiln_error *err) {
  kiln_executable *e;
  kiln_status status = kiln_compile(program, &auto_jit, &e, err);
  kiln_executable_release(e);
  return status;
}

/* Cuts the program, makes each cluster a program with its digest, and frees it all again. */
static kiln_status cut(const fixture *f, graph shape, kiln_error *err) {
  kiln_status status = compile_and_release(f->large[shape], err);
  return status ? status : compile_and_release(f->evictor, err);
}

static kiln_status cluster_chain(void *state, kiln_error *err) {
  return cut(state, CHAIN, err);
}

static kiln_status cluster_wide(void *state, kiln_error *err) {
  return cut(state, WIDE, err);
}

static kiln_status cluster_host_calls(void *state, kiln_error *err) {
  return cut(state, HOST_CALLS, err);
}

static kiln_status cluster_calls(void *state, kiln_error *err) {
  return cut(state, CALLS, err);
}

static const micro_benchmark benchmarks[] = {
    {"on_demand_hit", on_demand_hit},
    {"on_demand_new_output", on_demand_new_output},
    {"auto_jit_one_cluster", auto_jit_one_cluster},
    {"auto_jit_around_host_call", auto_jit_around_host_call},
    {"cluster_100k_chain", cluster_chain},
    {"cluster_100k_wide", cluster_wide},
    {"cluster_100k_host_calls", cluster_host_calls},
    {"cluster_100k_calls", cluster_calls},
};

/* Value i + 2, from earlier ones. A wide graph reads far back, and is on two devices. */
static void write_op(FILE *out, graph shape, int i) {
  int x = shape == WIDE ? i / 2 : i + 1, y = shape == WIDE ? i / 3 : i;
  fprintf(out, "%%%d = ", i + 2);
  if (shape == HOST_CALLS && i % 2)
    fprintf(out, "stablehlo.custom_call @copy(%%%d) {has_side_effect = true} : (" T ") -> " T "\n",
            x);
  else if (shape == CALLS)
    fprintf(out, "call @add(%%%d, %%%d) : (" T ", " T ") -> " T "\n", x, y);
  else if (shape == WIDE && i % 10 == 0)
    fprintf(out, "stablehlo.add %%%d, %%%d {device = \"cpu:%d\"} : " T "\n", x, y, i / 10 % 2);
  else
    fprintf(out, "stablehlo.add %%%d, %%%d : " T "\n", x, y);
}

static kiln_status make_program(kiln_context *context, graph shape, int ops, kiln_program **out,
                                kiln_error *err) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  if (!stream) abort();
  fprintf(stream, "func.func @main(%%0: " T ", %%1: " T ") -> " T " {\n");
  for (int i = 0; i < ops; i++) write_op(stream, shape, i);
  fprintf(stream,
          "return %%%d : " T "\n}\nfunc.func private @add(%%x: " T ", %%y: " T ") -> " T " {\n"
          "%%sum = stablehlo.add %%x, %%y : " T "\nreturn %%sum : " T "\n}",
          ops + 1);
  if (fclose(stream)) abort();
  kiln_status status = kiln_program_create(context, text, size, NULL, out, err);
  free(text);
  return status;
}

static kiln_status copy(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  memcpy(call->results->data, call->operands->data, 8 * sizeof(float));
  return KILN_OK;
}

static bool set_up(fixture *f, kiln_error *err) {
  static const char *const settings[] = {"--no-disk-cache", "--cpu-device-count=2",
                                         "--compile-policy=lazy", "--memory-cache-max-bytes=1"};
  kiln_context_options usual = {sizeof usual, settings, .num_flags = 2};
  kiln_context_options forgetful = {sizeof forgetful, settings, .num_flags = 4};
  if (kiln_context_create(&usual, &f->context, err) ||
      kiln_context_create(&forgetful, &f->forgetful, err) ||
      kiln_host_function_register(f->context, "copy", copy, NULL, err) ||
      make_program(f->forgetful, CHAIN, 1, &f->evictor, err) ||
      make_program(f->context, CHAIN, 1, &f->add, err) ||
      make_program(f->context, HOST_CALLS, 3, &f->split, err))
    return false;
  for (graph shape = 0; shape < NUM_GRAPHS; shape++)
    if (make_program(f->forgetful, shape, LARGE, &f->large[shape], err)) return false;

  static const float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  kiln_type type = kiln_program_result(f->add, 0)->type;
  for (size_t i = 0; i < 3; i++)
    if (kiln_tensor_create(f->context, 0, type, values, &f->tensors[i], err)) return false;
  f->call = (kiln_call){sizeof f->call, f->tensors, 2, f->tensors + 2, .num_outputs = 1};
  return !on_demand_hit(f, err) && !auto_jit_one_cluster(f, err) &&
         !auto_jit_around_host_call(f, err);
}

int main(int argc, char **argv) {
  fixture f = {0};
  kiln_error err;
  bool is_ready = set_up(&f, &err);
  if (!is_ready) fprintf(stderr, "kiln_modes_bench: %s\n", err.message);
  size_t count = sizeof benchmarks / sizeof *benchmarks;
  int code = is_ready ? run_benchmarks(benchmarks, count, &f, argc, argv) : 1;

  for (size_t i = 0; i < 3; i++) kiln_tensor_release(f.tensors[i]);
  for (graph shape = 0; shape < NUM_GRAPHS; shape++) kiln_program_release(f.large[shape]);
  kiln_program_release(f.evictor);
  kiln_program_release(f.split);
  kiln_program_release(f.add);
  kiln_context_release(f.forgetful);
  kiln_context_release(f.context);
  return code;
}
