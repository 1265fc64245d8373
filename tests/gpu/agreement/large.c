/* Tensors whose offsets pass 32 bits, which are too large to simulate whole. Only a kernel's last
 * blocks run, and only each tensor's last rows exist, so an offset that overflows is a fault. */
#include <stdio.h>

#include "base/bytes.h"
#include "base/numbers.h"
#include "base/types.h"
#include "jit/jit.h"
#include "jit/llvm/targets.h"
#include "tests/base/check.h"
#include "tests/gpu/simulator/simulator.h"

enum { LAST_BLOCKS = 2, LAST_ROWS = 64, MOST_SLOTS = 4 };

/* A square has just under 2^29 elements, where counters widen, or just over 2^30, 2^31 or 2^32. The
 * last tile of each is ragged, and within the last rows. */
static const int sides[] = {23076, 32804, 46372, 65572};

/* N stands for the side, and M for one less. */
#define SQUARE "tensor<NxNxf32>"
#define LINE "tensor<Nxf32>"
#define PROGRAM(arguments, result, body)                                                           \
  "func.func @main(" arguments ") -> " result " {\n"                                               \
  "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n" body "\n  return %y : " result "\n}"
#define ROW_SUMS(name)                                                                             \
  name " = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : "      \
       "(" SQUARE ", tensor<f32>) -> " LINE "\n"
#define SPREAD(dimension)                                                                          \
  "%all = stablehlo.broadcast_in_dim %v, dims = [" dimension "] : (" LINE ") -> " SQUARE "\n"

static ir_module *parse_with_side(const char *program, int side) {
  bytes text = {0};
  for (const char *c = program; *c; c++) {
    if (*c == 'N' || *c == 'M')
      bytes_printf(&text, "%d", side - (*c == 'M'));
    else
      bytes_append(&text, c, 1);
  }
  ir_module *module;
  assert_ok(ir_parse(text.data, text.size, "large.mlir", &module, &err));
  bytes_free(&text);
  return module;
}

/* The end of a tensor, filled with ones. */
typedef struct tail {
  sim_address first, whole; /* where it begins, and where the tensor would */
  float *last;
} tail;

static tail tail_of(kiln_type type, int side) {
  int64_t all = type_elements(type), kept = min64(all, (int64_t)LAST_ROWS * side);
  sim_address first = sim_allocate(0, kept * sizeof(float));
  float *elements = sim_bytes(first, kept * sizeof(float));
  assert_non_null(elements);
  for (int64_t i = 0; i < kept; i++) elements[i] = 1;
  return (tail){first, first - (all - kept) * sizeof(float), elements + kept - 1};
}

static void run_last_blocks(const jit_lowered *lowered, const plan_step *step,
                            void *const *parameters) {
  bytes ptx = {0};
  sim_module *module;
  assert_ok(jit_emit(lowered, step->callee, JIT_ASSEMBLY, &ptx, &err));
  assert_ok(sim_load(ptx.data, ptx.size, 90, &module, &err));
  kernel_symbol name = kernel_symbol_of(jit_plan(lowered)->kernels[step->callee]);
  sim_launch launch = {.grid = {(uint32_t)step->items, 1, 1},
                       .block = {step->workers, 1, 1},
                       .parameters = parameters,
                       .skipped_blocks = (uint64_t)step->items - LAST_BLOCKS};
  assert_ok(sim_run(sim_find(module, name.text), &launch, &err));
  sim_unload(module);
  bytes_free(&ptx);
}

/* For a plan of one kernel. Its temporaries are taken to be as large as its result. */
static float last_result(const ir_region *body, const jit_lowered *lowered, int side) {
  const plan *p = jit_plan(lowered);
  const plan_step *step = &p->steps[p->num_steps - 1];
  assert_int_equal(p->num_kernels, 1);
  assert_in_range(step->num_slots, 1, MOST_SLOTS);
  tail tails[MOST_SLOTS];
  void *parameters[MOST_SLOTS];
  float *result = NULL;
  for (uint32_t i = 0; i < step->num_slots; i++) {
    plan_slot slot = p->slots[step->first_slot + i];
    bool is_argument = slot.space == SPACE_ARGUMENT;
    tails[i] =
        tail_of(is_argument ? body->arguments[slot.index].type : body->yields[0]->type, side);
    parameters[i] = &tails[i].whole;
    if (slot.space == SPACE_RESULT) result = tails[i].last;
  }
  if (!result) stop("the kernel has no result", "", __FILE__, __LINE__);
  *result = 0;
  run_last_blocks(lowered, step, parameters);
  float last = *result;
  for (uint32_t i = 0; i < step->num_slots; i++) sim_free(tails[i].first);
  return last;
}

/* The result's last element is `constant + per_side * N`. */
static void check(const char *program, int constant, int per_side) {
  target gpu;
  assert_ok(target_resolve("sm_90", &gpu, &err));
  for (size_t i = 0; i < COUNT_OF(sides); i++) {
    ir_module *module = parse_with_side(program, sides[i]);
    jit_request request = {.target = &gpu};
    jit_lowered *lowered;
    assert_ok(ir_find_entry(module, NULL, &request.entry, &err));
    assert_ok(jit_lower(&request, &lowered, &err));
    assert_true(last_result(&request.entry->body, lowered, sides[i]) ==
                (float)(constant + per_side * sides[i]));
    jit_lowered_free(lowered);
    ir_module_free(module);
  }
}

TEST(a_map) {
  check(PROGRAM("%x: " SQUARE ", %v: " LINE, SQUARE,
                SPREAD("1") "%y = stablehlo.add %x, %all : " SQUARE),
        2, 0);
}

TEST(a_transpose) {
  check(PROGRAM("%x: " SQUARE, SQUARE,
                "%y = stablehlo.transpose %x, dims = [1, 0] : (" SQUARE ") -> " SQUARE),
        1, 0);
}

TEST(a_fold) {
  check(PROGRAM("%x: " SQUARE, LINE, ROW_SUMS("%y")), 0, 1);
}

TEST(rows_that_use_their_own_folds) {
  check(PROGRAM("%x: " SQUARE, SQUARE,
                ROW_SUMS("%v") SPREAD("0") "%y = stablehlo.subtract %x, %all : " SQUARE),
        1, -1);
}

TEST(a_scan) {
  check(PROGRAM("%x: " SQUARE, SQUARE,
                "%y = \"stablehlo.reduce_window\"(%x, %zero) ({\n"
                "^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
                "  %c = stablehlo.add %a, %b : tensor<f32>\n"
                "  stablehlo.return %c : tensor<f32>\n"
                "}) {padding = dense<[[0, 0], [M, 0]]> : tensor<2x2xi64>, "
                "window_dimensions = array<i64: 1, N>} : (" SQUARE ", tensor<f32>) -> " SQUARE),
        0, 1);
}

TEST(a_product) {
  check(PROGRAM("%a: tensor<Nx8xf32>, %b: tensor<8xNxf32>", SQUARE,
                "%y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : "
                "(tensor<Nx8xf32>, tensor<8xNxf32>) -> " SQUARE),
        8, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_map),  cmocka_unit_test(a_transpose),
      cmocka_unit_test(a_fold), cmocka_unit_test(rows_that_use_their_own_folds),
      cmocka_unit_test(a_scan), cmocka_unit_test(a_product),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
