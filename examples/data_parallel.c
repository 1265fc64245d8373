/* mpirun -n 4 data_parallel: trains a small network on a fixed batch, of which each rank has a
 * share. Up to rounding it learns the same weights on any number of ranks, or with no launcher. */
#include <kiln/kiln.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 256, FEATURES = 3, HIDDEN = 8, STEPS = 300 };

#define W "tensor<3x8xf32>"
#define V "tensor<8x1xf32>"
#define X "tensor<?x3xf32>"
#define H "tensor<?x8xf32>"
#define Y "tensor<?x1xf32>"
#define LOSS "tensor<1x1xf32>"

/* One step of gradient descent for tanh(x w) v. Empty replica_groups stand for all ranks. */
static const char step_text[] =
    "func.func @main(%w: " W ", %v: " V ", %x: " X ", %y: " Y ") -> (" W ", " V ", " LOSS ") {\n"
    "  %z = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (" X ", " W ") -> " H "\n"
    "  %h = stablehlo.tanh %z : " H "\n"
    "  %p = stablehlo.dot_general %h, %v, contracting_dims = [1] x [0] : (" H ", " V ") -> " Y "\n"
    "  %e = stablehlo.subtract %p, %y : " Y "\n"
    "  %dh = stablehlo.dot_general %e, %v, contracting_dims = [1] x [1] : (" Y ", " V ") -> " H "\n"
    "  %hh = stablehlo.multiply %h, %h : " H "\n"
    "  %flat = stablehlo.multiply %dh, %hh : " H "\n"
    "  %dz = stablehlo.subtract %dh, %flat : " H "\n"
    "  %a = stablehlo.dot_general %x, %dz, contracting_dims = [0] x [0] : (" X ", " H ") -> " W "\n"
    "  %b = stablehlo.dot_general %h, %e, contracting_dims = [0] x [0] : (" H ", " Y ") -> " V "\n"
    "  %c = stablehlo.dot_general %e, %e, contracting_dims = [0] x [0]\n"
    "      : (" Y ", " Y ") -> " LOSS "\n"
    "  %dw, %dv, %loss = \"stablehlo.all_reduce\"(%a, %b, %c) ({\n"
    "    ^bb0(%left: tensor<f32>, %right: tensor<f32>):\n"
    "      %both = stablehlo.add %left, %right : tensor<f32>\n"
    "      stablehlo.return %both : tensor<f32>\n"
    "  }) {replica_groups = dense<> : tensor<0x0xi64>}\n"
    "      : (" W ", " V ", " LOSS ") -> (" W ", " V ", " LOSS ")\n"
    "  %w_rate = stablehlo.constant dense<0.001> : " W "\n"
    "  %v_rate = stablehlo.constant dense<0.001> : " V "\n"
    "  %w_change = stablehlo.multiply %w_rate, %dw : " W "\n"
    "  %v_change = stablehlo.multiply %v_rate, %dv : " V "\n"
    "  %new_w = stablehlo.subtract %w, %w_change : " W "\n"
    "  %new_v = stablehlo.subtract %v, %v_change : " V "\n"
    "  return %new_w, %new_v, %loss : " W ", " V ", " LOSS "\n"
    "}\n";

static kiln_context *context;
static kiln_error err;

/* The other ranks get this error too, and do not wait for this one. */
static void check(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", err.message);
  if (context) kiln_ranks_leave(context, &err, NULL);
  exit(1);
}

/* The same on every rank. */
static void draw(float *values, size_t count) {
  static uint32_t state = 1;
  for (size_t i = 0; i < count; i++) {
    state = state * 1664525 + 1013904223;
    values[i] = (float)state * 0x1p-31F - 1;
  }
}

static kiln_tensor *matrix(int64_t rows, int64_t columns, const float *data) {
  kiln_tensor *tensor;
  kiln_type type = {KILN_F32, 2, (int64_t[]){rows, columns}};
  check(kiln_tensor_create(context, 0, type, data, &tensor, &err));
  return tensor;
}

static void print(const char *name, const kiln_tensor *tensor) {
  float values[FEATURES * HIDDEN];
  size_t size = kiln_tensor_size(tensor);
  check(kiln_tensor_read(tensor, values, size, &err));
  printf("%s", name);
  for (size_t i = 0; i < size / sizeof *values; i++) printf(" %.7g", values[i]);
  printf("\n");
}

static void train(const kiln_program *step, const kiln_rank_info *place) {
  float w[FEATURES * HIDDEN], v[HIDDEN], x[BATCH][FEATURES], y[BATCH];
  draw(w, FEATURES * HIDDEN);
  draw(v, HIDDEN);
  for (int i = 0; i < BATCH; i++) {
    draw(x[i], FEATURES);
    y[i] = sinf(2 * x[i][0]) + x[i][1] - x[i][2] / 2;
  }
  int first = BATCH * place->rank / place->size, end = BATCH * (place->rank + 1) / place->size;
  kiln_tensor *inputs[] = {matrix(FEATURES, HIDDEN, w), matrix(HIDDEN, 1, v),
                           matrix(end - first, FEATURES, x[first]),
                           matrix(end - first, 1, y + first)};

  /* The weights are donated and given as outputs, so they are updated in place. */
  kiln_tensor *outputs[] = {inputs[0], inputs[1], NULL};
  kiln_compile_options options = {
      .struct_size = sizeof options, .donated = (size_t[]){0, 1}, .num_donated = 2};
  kiln_call call = {sizeof call, inputs, 4, outputs, 3, NULL};
  for (int i = 0; i <= STEPS; i++) {
    check(kiln_run(step, &options, &call, &err));
    if (place->rank == 0 && i % 100 == 0) print("loss", outputs[2]);
  }
  if (place->rank == 0) {
    print("w", outputs[0]);
    print("v", outputs[1]);
  }
  kiln_tensor_release(outputs[2]);
  for (int i = 0; i < 4; i++) kiln_tensor_release(inputs[i]);
}

int main(void) {
  check(kiln_context_create(NULL, &context, &err));
  check(kiln_ranks_join(context, NULL, &err));
  kiln_program *step;
  check(kiln_program_create(context, step_text, strlen(step_text), NULL, &step, &err));
  train(step, kiln_rank_describe(context));
  kiln_program_release(step);
  check(kiln_ranks_leave(context, NULL, &err));
  kiln_context_release(context);
  return 0;
}
