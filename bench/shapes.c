/* What open dimensions, buckets and layouts cost, around an add of a few floats. */
#include <stdio.h>

#include "bench/shim.h"
#include "kiln/kiln.h"

enum { LONGEST = 100 };

static const char add_text[] =
    "func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %sum = stablehlo.add %x, %y : tensor<?xf32>\n"
    "  return %sum : tensor<?xf32>\n"
    "}\n";

static const kiln_bucket lengths[] = {{.argument = 0}, {.argument = 1}};
static const kiln_compile_options bucketed = {
    .struct_size = sizeof bucketed, .buckets = lengths, .num_buckets = 2};

/* A context, the program, and two inputs and an output of one length. */
typedef struct workbench {
  kiln_context *context;
  kiln_program *program;
  kiln_tensor *tensors[3];
} workbench;

static void release_tensors(workbench *w) {
  for (size_t i = 0; i < 3; i++) {
    kiln_tensor_release(w->tensors[i]);
    w->tensors[i] = NULL;
  }
}

static kiln_status set_length(workbench *w, int64_t length, kiln_error *err) {
  static const float zeros[LONGEST];
  release_tensors(w);
  kiln_status status = KILN_OK;
  for (size_t i = 0; i < 3 && status == KILN_OK; i++)
    status = kiln_tensor_create(w->context, 0, (kiln_type){KILN_F32, 1, &length}, zeros,
                                &w->tensors[i], err);
  return status;
}

/* `shapes` may be NULL. */
static kiln_status open_workbench(workbench *w, const kiln_shape_functions *shapes,
                                  kiln_error *err) {
  kiln_context_options options = {sizeof options, (const char *[]){"--no-disk-cache"}, 1, NULL};
  kiln_status status = kiln_context_create(&options, &w->context, err);
  if (status == KILN_OK && shapes)
    status = kiln_device_set_shape_functions(w->context, 0, shapes, 1, err);
  if (status == KILN_OK)
    status = kiln_program_create(w->context, add_text, sizeof add_text - 1, NULL, &w->program, err);
  return status == KILN_OK ? set_length(w, 7, err) : status;
}

static void close_workbench(workbench *w) {
  release_tensors(w);
  kiln_program_release(w->program);
  kiln_context_release(w->context);
}

static kiln_status run(workbench *w, const kiln_compile_options *options, kiln_error *err) {
  kiln_call call = {sizeof call, w->tensors, 2, w->tensors + 2, 1, NULL};
  return kiln_run(w->program, options, &call, err);
}

typedef struct fixture {
  workbench plain, padded;
} fixture;

static kiln_status refined_hit(void *state, kiln_error *err) {
  return run(&((fixture *)state)->plain, NULL, err);
}

static kiln_status bucket_hit(void *state, kiln_error *err) {
  return run(&((fixture *)state)->plain, &bucketed, err);
}

static kiln_status layout_hit(void *state, kiln_error *err) {
  return run(&((fixture *)state)->padded, NULL, err);
}

/* In a new context, so that every compile counts. */
static kiln_status run_each_length(const kiln_compile_options *options, kiln_error *err) {
  workbench w = {0};
  kiln_status status = open_workbench(&w, NULL, err);
  for (int64_t length = 1; length <= LONGEST && status == KILN_OK; length++) {
    status = set_length(&w, length, err);
    if (status == KILN_OK) status = run(&w, options, err);
  }
  close_workbench(&w);
  return status;
}

static kiln_status lengths_exact(void *state, kiln_error *err) {
  (void)state;
  return run_each_length(NULL, err);
}

static kiln_status lengths_bucketed(void *state, kiln_error *err) {
  (void)state;
  return run_each_length(&bucketed, err);
}

static const micro_benchmark benchmarks[] = {
    {"refined_hit", refined_hit},
    {"bucket_hit", bucket_hit},
    {"layout_hit", layout_hit},
    {"lengths_1_to_100_exact", lengths_exact},
    {"lengths_1_to_100_bucketed", lengths_bucketed},
};

int main(int argc, char **argv) {
  fixture f = {0};
  kiln_shape_functions padded = kiln_shapes_padded();
  kiln_error err;
  int code = 1;
  if (open_workbench(&f.plain, NULL, &err) || open_workbench(&f.padded, &padded, &err))
    fprintf(stderr, "kiln_shapes_bench: %s\n", err.message);
  else
    code = run_benchmarks(benchmarks, sizeof benchmarks / sizeof *benchmarks, &f, argc, argv);
  close_workbench(&f.padded);
  close_workbench(&f.plain);
  return code;
}
