#include "tests/launcher/shapes/programs.h"

const char scaled_rows[] =
    "func.func public @main(%x: tensor<?x3xf32> loc(\"x\"), %y: tensor<?xf32>) -> tensor<?x3xf32> "
    "{\n"
    "  %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>\n"
    "  %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>\n"
    "  %same = stablehlo.compare EQ, %n, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "  stablehlo.custom_call @shape_assertion(%same, %b, %n) {has_side_effect = true,\n"
    "    error_message = \"y has {1} rows, but 'b' = {0} {2} {x}\"}\n"
    "    : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()\n"
    "  %most = stablehlo.constant dense<100> : tensor<i32>\n"
    "  %fits = stablehlo.compare LE, %b, %most : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "  stablehlo.custom_call @shape_assertion(%fits, %b) {has_side_effect = true,\n"
    "    error_message = \"{0} is over 100\"} : (tensor<i1>, tensor<i32>) -> ()\n"
    "  %0 = call @wrapped(%b, %x, %y)\n"
    "    : (tensor<i32>, tensor<?x3xf32>, tensor<?xf32>) -> tensor<?x3xf32>\n"
    "  return %0 : tensor<?x3xf32>\n}\n"
    "func.func private @wrapped(%b: tensor<i32> {jax.global_constant = \"b\"},\n"
    "    %x: tensor<?x3xf32>, %y: tensor<?xf32>) -> tensor<?x3xf32> {\n"
    "  %three = stablehlo.constant dense<3> : tensor<1xi32>\n"
    "  %0 = stablehlo.reshape %b : (tensor<i32>) -> tensor<1xi32>\n"
    "  %1 = stablehlo.concatenate %0, %three, dim = 0\n"
    "    : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>\n"
    "  %2 = stablehlo.dynamic_broadcast_in_dim %y, %1, dims = [0]\n"
    "    : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x3xf32>\n"
    "  %3 = stablehlo.multiply %x, %2 : tensor<?x3xf32>\n"
    "  return %3 : tensor<?x3xf32>\n}";

enum { MAX_ELEMENTS = 512 };

kiln_tensor *counting(kiln_type type, float first) {
  float data[MAX_ELEMENTS];
  for (int i = 0; i < MAX_ELEMENTS; i++) data[i] = first + (float)i;
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_create(context, 0, type, data, &tensor, &err));
  return adopt(tensor);
}

float element(const kiln_tensor *tensor, size_t i) {
  float data[MAX_ELEMENTS];
  assert_in_range(kiln_tensor_size(tensor), (i + 1) * sizeof *data, sizeof data);
  assert_ok(kiln_tensor_read(tensor, data, kiln_tensor_size(tensor), &err));
  return data[i];
}

bool is_consumed(const kiln_tensor *tensor) {
  return kiln_tensor_wait(tensor, NULL) == KILN_INVALID_ARGUMENT;
}

void assert_scaled(const kiln_tensor *product, int64_t rows) {
  kiln_type type = kiln_tensor_type(product);
  assert_true(type.rank == 2 && type.dims[0] == rows && type.dims[1] == 3);
  for (int row = 0; row < rows; row++)
    for (int i = 3 * row; i < 3 * row + 3; i++)
      assert_true(element(product, i) == (float)((1 + i) * (2 + row)));
}

kiln_status run_scaled_rows_afresh(kiln_status (*prepare)(kiln_context *c, kiln_error *err),
                                   const kiln_compile_options *options, kiln_error *err) {
  const char *flags[] = {"--no-disk-cache", "--threads=1", "--compile-policy=lazy"};
  kiln_context_options settings = {sizeof settings, flags, COUNT_OF(flags), NULL};
  kiln_context *c;
  TRY(kiln_context_create(&settings, &c, err));
  kiln_program *program = NULL;
  kiln_tensor *in[2] = {NULL}, *out[1] = {NULL};
  float data[9] = {0};
  kiln_status status = kiln_tensor_wrap(c, 0, F32(3, 3), data, &in[0], err);
  if (status == KILN_OK && prepare) status = prepare(c, err);
  if (status == KILN_OK) status = kiln_tensor_create(c, 0, F32(3), data, &in[1], err);
  if (status == KILN_OK)
    status = kiln_program_create(c, scaled_rows, sizeof scaled_rows - 1, NULL, &program, err);
  if (status == KILN_OK) status = kiln_run(program, options, CALL(in, out), err);
  kiln_tensor_release(in[0]);
  kiln_tensor_release(in[1]);
  kiln_tensor_release(out[0]);
  kiln_program_release(program);
  kiln_context_release(c);
  return status;
}
