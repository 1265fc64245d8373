/* training CHECKPOINT: fits a linear model by gradient descent on four replicas, each with its own
 * share of the data. It resumes from the checkpoint if there is one, and saves it at the end. */
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REPLICAS = 4, ROWS = 16, FEATURES = 3, STEPS = 100 };

static const char initializer_text[] =
    "func.func @main() -> (tensor<3xf32> {jax.result_info = \"weights\"},\n"
    "                      tensor<i32> {jax.result_info = \"step\"}) {\n"
    "  %weights = stablehlo.constant dense<0.0> : tensor<3xf32>\n"
    "  %step = stablehlo.constant dense<0> : tensor<i32>\n"
    "  return %weights, %step : tensor<3xf32>, tensor<i32>\n"
    "}\n";

/* An argument and a result of one name are a variable. */
static const char step_text[] =
    "func.func @main(%weights: tensor<3xf32> {jax.arg_info = \"weights\"},\n"
    "                %step: tensor<i32> {jax.arg_info = \"step\"},\n"
    "                %x: tensor<16x3xf32>, %y: tensor<16xf32>)\n"
    "    -> (tensor<3xf32> {jax.result_info = \"weights\"},\n"
    "        tensor<i32> {jax.result_info = \"step\"}, tensor<f32>) {\n"
    "  %guess = stablehlo.dot_general %x, %weights, contracting_dims = [1] x [0]\n"
    "      : (tensor<16x3xf32>, tensor<3xf32>) -> tensor<16xf32>\n"
    "  %error = stablehlo.subtract %guess, %y : tensor<16xf32>\n"
    "  %own_gradient = stablehlo.dot_general %error, %x, contracting_dims = [0] x [0]\n"
    "      : (tensor<16xf32>, tensor<16x3xf32>) -> tensor<3xf32>\n"
    "  %own_loss = stablehlo.dot_general %error, %error, contracting_dims = [0] x [0]\n"
    "      : (tensor<16xf32>, tensor<16xf32>) -> tensor<f32>\n"
    "  %gradient, %loss = \"stablehlo.all_reduce\"(%own_gradient, %own_loss) ({\n"
    "    ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
    "      %sum = stablehlo.add %a, %b : tensor<f32>\n"
    "      stablehlo.return %sum : tensor<f32>\n"
    "  }) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>}\n"
    "      : (tensor<3xf32>, tensor<f32>) -> (tensor<3xf32>, tensor<f32>)\n"
    "  %rate = stablehlo.constant dense<0.004> : tensor<3xf32>\n"
    "  %change = stablehlo.multiply %rate, %gradient : tensor<3xf32>\n"
    "  %better = stablehlo.subtract %weights, %change : tensor<3xf32>\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %next = stablehlo.add %step, %one : tensor<i32>\n"
    "  return %better, %next, %loss : tensor<3xf32>, tensor<i32>, tensor<f32>\n"
    "}\n";

static kiln_context *context;
static kiln_device_id components[REPLICAS], parallel;
static kiln_error err;

static void check(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", err.message);
  exit(1);
}

static kiln_program *parse(const char *text) {
  kiln_program *program;
  check(kiln_program_create(context, text, strlen(text), NULL, &program, &err));
  return program;
}

/* Gives each replica the next `count` floats. */
static kiln_tensor *deal(kiln_type type, const float *data, size_t count) {
  kiln_tensor *parts[REPLICAS], *packed;
  for (size_t i = 0; i < REPLICAS; i++)
    check(kiln_tensor_create(context, components[i], type, data + i * count, &parts[i], &err));
  check(kiln_tensor_pack(parallel, parts, REPLICAS, &packed, &err));
  for (size_t i = 0; i < REPLICAS; i++) kiln_tensor_release(parts[i]);
  return packed;
}

static void make_data(kiln_tensor *batch[2]) {
  static const float truth[FEATURES] = {2, -3, 0.5F};
  float x[REPLICAS * ROWS * FEATURES], y[REPLICAS * ROWS] = {0};
  uint32_t random = 1;
  for (size_t i = 0; i < REPLICAS * ROWS * FEATURES; i++) {
    random = random * 1664525 + 1013904223;
    x[i] = (float)random * 0x1p-31F - 1;
    y[i / FEATURES] += x[i] * truth[i % FEATURES];
  }
  batch[0] = deal((kiln_type){KILN_F32, 2, (int64_t[]){ROWS, FEATURES}}, x, ROWS * FEATURES);
  batch[1] = deal((kiln_type){KILN_F32, 1, (int64_t[]){ROWS}}, y, ROWS);
}

static void train(kiln_variables *variables, const kiln_bind_options *on_replicas) {
  kiln_program *program = parse(step_text);
  kiln_bound_program *step;
  check(kiln_variables_bind(variables, program, on_replicas, &step, &err));
  kiln_tensor *batch[2], *loss = NULL;
  make_data(batch);
  kiln_call call = {.struct_size = sizeof call,
                    .inputs = batch,
                    .num_inputs = 2,
                    .outputs = &loss,
                    .num_outputs = 1};
  for (int i = 0; i < STEPS; i++) {
    check(kiln_bound_program_run(step, &call, &err));
    if (i % 20 != 0) continue;
    float total; /* the same on every replica, so the packed tensor can be read */
    check(kiln_tensor_read(loss, &total, sizeof total, &err));
    printf("loss %g\n", total / (REPLICAS * ROWS));
  }
  kiln_tensor_release(loss);
  kiln_tensor_release(batch[0]);
  kiln_tensor_release(batch[1]);
  kiln_bound_program_release(step);
  kiln_program_release(program);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s CHECKPOINT.npz\n", argv[0]);
    return 2;
  }
  const char *flags[] = {"--cpu-device-count=4"};
  kiln_context_options settings = {.struct_size = sizeof settings, .flags = flags, .num_flags = 1};
  check(kiln_context_create(&settings, &context, &err));
  for (int i = 0; i < REPLICAS; i++) components[i] = i;
  kiln_parallel_options grid = {
      .struct_size = sizeof grid, .components = components, .num_components = REPLICAS};
  check(kiln_parallel_device_create(context, "/device:PARALLEL:0", &grid, &parallel, &err));

  kiln_variables *variables;
  check(kiln_variables_create(context, &variables, &err));
  kiln_compile_options placement = {.struct_size = sizeof placement, .device = parallel};
  kiln_bind_options on_replicas = {.struct_size = sizeof on_replicas, .compile = &placement};
  if (access(argv[1], F_OK) == 0) {
    check(kiln_variables_restore(variables, parallel, argv[1], &err));
  } else {
    kiln_program *initializer = parse(initializer_text);
    check(kiln_variables_initialize(variables, initializer, &on_replicas, NULL, &err));
    kiln_program_release(initializer);
  }
  train(variables, &on_replicas);
  check(kiln_variables_save(variables, parallel, argv[1], &err));

  kiln_variables_release(variables);
  kiln_context_release(context);
  return 0;
}
