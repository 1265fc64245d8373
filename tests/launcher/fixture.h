/* Shorthand for tests of the API. Each function fails the test unless its call succeeds, and what
 * it makes is released by tear_down. */
#pragma once

#include "kiln/kiln.h"
#include "tests/base/check.h"

#define T8 "tensor<8xf32>"
#define ADD_PROGRAM                                                                                \
  "func.func @main(%a: " T8 ", %b: " T8 ") -> " T8 " {\n"                                          \
  "  %0 = stablehlo.add %a, %b : " T8 "\n"                                                         \
  "  return %0 : " T8 "\n}"

/* Returns a + b and a - b. */
#define SUM_AND_DIFFERENCE(attributes)                                                             \
  "func.func @main(%a: " T8 attributes ", %b: " T8 ") -> (" T8 ", " T8 ") {\n"                     \
  "  %0 = stablehlo.add %a, %b : " T8 "\n"                                                         \
  "  %1 = stablehlo.subtract %a, %b : " T8 "\n"                                                    \
  "  return %0, %1 : " T8 ", " T8 "\n}"

/* Returns x * x * x for a matrix x: threaded work, with temporaries too large for the stack. */
enum { SIDE = 256 };
#define MATRIX "tensor<256x256xf32>"
#define PRODUCT(a, b)                                                                              \
  "stablehlo.dot_general " a ", " b ", contracting_dims = [1] x [0] : (" MATRIX ", " MATRIX        \
  ") -> " MATRIX "\n"
#define SQUARE_LINE "  %0 = " PRODUCT("%x", "%x")
#define CUBE_LINE "  %1 = " PRODUCT("%0", "%x")
#define CUBE_PROGRAM                                                                               \
  "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n" SQUARE_LINE CUBE_LINE                        \
  "  return %1 : " MATRIX "\n}"

extern const kiln_type f32x8, matrix;

/* The one that the rest use. */
extern kiln_context *context;

/* Each test has a disk cache of its own, which starts empty. */
const char *cache_dir_flag(void);
void empty_cache_dir(void);

/* `settings` is flags, up to a NULL. A new context on the same disk is like a new process. */
void use_context(const char *const *settings);
#define USE_CONTEXT(...) use_context((const char *[]){__VA_ARGS__, NULL})

void release_everything(void);
int set_up(void **state);
int tear_down(void **state);
#define WITH_CONTEXT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

#define COUNT(kind) kiln_event_count(context, KILN_EVENT_##kind)

/* Returns x + x for `length` floats. The text is valid until the thread's next call. */
const char *doubling(int length);

kiln_program *parse(const char *text);
kiln_executable *compile(const kiln_program *program, const kiln_compile_options *options);
/* Parses and compiles, and says which tier answered. */
const char *tier_of(const char *text, const kiln_compile_options *options);
kiln_tensor *wrap(kiln_type type, void *data);
kiln_tensor *adopt(kiln_tensor *tensor);

/* An f32 tensor with every element `value`. */
kiln_tensor *filled(kiln_type type, float value);
bool is_filled(const kiln_tensor *tensor, float value);

#define TENSORS(...) ((kiln_tensor *[]){__VA_ARGS__})
/* Both are arrays. */
#define CALL(in, out)                                                                              \
  (&(kiln_call){sizeof(kiln_call), in, COUNT_OF(in), out, .num_outputs = COUNT_OF(out)})
#define OPTIONS(...)                                                                               \
  (&(kiln_compile_options){.struct_size = sizeof(kiln_compile_options), __VA_ARGS__})
#define ON_DEVICE(id) OPTIONS(.device = (id))
#define DONATING(...)                                                                              \
  OPTIONS(.donated = (size_t[]){__VA_ARGS__}, .num_donated = COUNT_OF(((size_t[]){__VA_ARGS__})))
