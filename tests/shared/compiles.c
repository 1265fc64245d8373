/* compiles BEFORE AFTER: compiles and launches that many programs, all different, and checks each
 * result. Between the two lots it writes a line and reads one. Its flags are $KILN_FLAGS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kiln/kiln.h"

static kiln_error err;

static void check(bool holds) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", err.message);
  exit(1);
}

static void launch(kiln_context *context, int number) {
  char text[256];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<i32>) -> tensor<i32> {\n"
           "  %%c = stablehlo.constant dense<%d> : tensor<i32>\n"
           "  %%r = stablehlo.add %%x, %%c : tensor<i32>\n  return %%r : tensor<i32>\n}",
           number);
  kiln_program *program;
  kiln_tensor *input, *output = NULL;
  int32_t value = 1000;
  check(!kiln_program_create(context, text, strlen(text), NULL, &program, &err));
  check(!kiln_tensor_create(context, 0, (kiln_type){.dtype = KILN_I32}, &value, &input, &err));
  kiln_call call = {sizeof call, &input, 1, &output, 1, NULL};
  check(!kiln_run(program, NULL, &call, &err));
  check(!kiln_tensor_read(output, &value, sizeof value, &err));
  check(value == 1000 + number);
  kiln_tensor_release(output);
  kiln_tensor_release(input);
  kiln_program_release(program);
}

int main(int argc, char **argv) {
  check(argc == 3);
  long before = strtol(argv[1], NULL, 10), after = strtol(argv[2], NULL, 10);
  kiln_context *context;
  check(!kiln_context_create(NULL, &context, &err));
  int number = 0;
  while (number < before) launch(context, ++number);
  kiln_cache_flush(context);
  puts("paused");
  fflush(stdout);
  check(getchar() == '\n');
  while (number < before + after) launch(context, ++number);
  kiln_context_release(context);
  return 0;
}
