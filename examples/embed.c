/* Compiles x * x + x and runs it on the caller's own arrays. */
#include <kiln/kiln.h>
#include <stdio.h>

static const char source[] = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
                             "  %square = stablehlo.multiply %x, %x : tensor<4xf32>\n"
                             "  %y = stablehlo.add %square, %x : tensor<4xf32>\n"
                             "  return %y : tensor<4xf32>\n"
                             "}\n";

int main(void) {
  float x[4] = {1, 2, 3, 4}, y[4] = {0};
  kiln_type type = {KILN_F32, 1, (int64_t[]){4}};
  kiln_context *context = NULL;
  kiln_program *program = NULL;
  kiln_tensor *input = NULL, *output = NULL;
  kiln_call call = {sizeof call, &input, 1, &output, 1, NULL};
  kiln_error err;

  bool failed = kiln_context_create(NULL, &context, &err) ||
                kiln_program_create(context, source, sizeof source - 1, NULL, &program, &err) ||
                kiln_tensor_wrap(context, 0, type, x, &input, &err) ||
                kiln_tensor_wrap(context, 0, type, y, &output, &err) ||
                kiln_run(program, NULL, &call, &err) || /* a second call would hit the cache */
                kiln_tensor_wait(output, &err);
  if (failed)
    fprintf(stderr, "%s\n", err.message);
  else
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  kiln_tensor_release(output);
  kiln_tensor_release(input);
  kiln_program_release(program);
  kiln_context_release(context);
  return failed;
}
