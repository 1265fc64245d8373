/* The launcher's fixture, on the stand-in driver. */
#pragma once

#include "tests/gpu/driver/stand_in.h"
#include "tests/launcher/fixture.h"

/* A test must end with no context held, or current. The stand-in checks the rest as they go. */
int tear_down_gpus(void **state);
#define WITH_GPUS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_gpus)

/* In the present context. */
kiln_device_id gpu_id(int ordinal);
#define ON_GPU(...) OPTIONS(.device = gpu_id(0), __VA_ARGS__)

/* How often a function of the stand-in's was called since the test began, or since this. */
void count_from_here(void);
long calls_of(const char *name); /* NULL stands for them all */

/* Floats that are all `value`. */
kiln_tensor *filled_on(kiln_device_id id, kiln_type type, float value);

/* For programs of one result, which tear_down releases. */
kiln_tensor *launch_with(const kiln_executable *e, kiln_tensor *const *inputs, size_t count);
#define LAUNCH(e, ...) launch_with(e, TENSORS(__VA_ARGS__), COUNT_OF(TENSORS(__VA_ARGS__)))

/* The bodies of reductions, and the lines that use them. */
#define ZERO_LINE "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
#define SUM_LINE(out, in, type)                                                                    \
  "  " out " = stablehlo.reduce(" in " init: %zero) applies stablehlo.add across dimensions = "    \
  "[0, 1] : (" type ", tensor<f32>) -> tensor<f32>\n"

/* Returns a * sum(a) + b, in several kernels with a temporary between them. */
enum { TILE_ELEMENTS = 96 * 96 };
#define TILE "tensor<96x96xf32>"
extern const kiln_type tile;
#define SCALE_PROGRAM                                                                              \
  "func.func @scale(%a: " TILE ", %b: " TILE ") -> " TILE " {\n" ZERO_LINE SUM_LINE(               \
      "%sum", "%a", TILE) "  %0 = stablehlo.broadcast_in_dim %sum, dims = [] : "                   \
                          "(tensor<f32>) -> " TILE "\n"                                            \
                          "  %1 = stablehlo.multiply %a, %0 : " TILE "\n"                          \
                          "  %2 = stablehlo.add %1, %b : " TILE "\n"                               \
                          "  return %2 : " TILE "\n}"
static inline float scaled(float a, float b) {
  return a * (a * TILE_ELEMENTS) + b;
}

/* Returns (a b) b, as two dots. */
#define TILE_DOT(a, b)                                                                             \
  "stablehlo.dot_general " a ", " b ", contracting_dims = [1] x [0] : (" TILE ", " TILE            \
  ") -> " TILE "\n"
#define DOTS_PROGRAM                                                                               \
  "func.func @dots(%a: " TILE ", %b: " TILE ") -> " TILE " {\n"                                    \
  "  %0 = " TILE_DOT("%a", "%b") "  %1 = " TILE_DOT("%0", "%b") "  return %1 : " TILE "\n}"

/* Returns -twice(-a), for the host function that register_twice serves. */
#define HOST_CALL_PROGRAM                                                                          \
  "func.func @main(%a: " T8 ") -> " T8 " {\n"                                                      \
  "  %0 = stablehlo.negate %a : " T8 "\n"                                                          \
  "  %1 = stablehlo.custom_call @twice(%0) : (" T8 ") -> " T8 "\n"                                 \
  "  %2 = stablehlo.negate %1 : " T8 "\n"                                                          \
  "  return %2 : " T8 "\n}"
kiln_host_function twice;
void register_twice(void);
