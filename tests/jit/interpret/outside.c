/* What passes between the interpreter and its caller: buffers, externs and cancellation. */
#include <pthread.h>
#include <unistd.h>

#include "jit/interpret/interpret.h"
#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

typedef struct recorder {
  outside base;
  atomic_int cancelled;
  int32_t seen[8];
  int count, fails_at;
} recorder;

/* Notes its operand, and gives a bool that is true without being 1. */
static kiln_status record(const outside *self, const ir_op *op, void *const *buffers,
                          kiln_error *err) {
  recorder *r = (recorder *)self;
  memcpy(&r->seen[r->count++], buffers[0], sizeof *r->seen);
  if (op->num_results) *(uint8_t *)buffers[1] = 2;
  return r->count == r->fails_at ? FAIL(err, KILN_EXTERNAL, "the host says no") : KILN_OK;
}

static kiln_status run(const char *text, recorder *r, const void *const *arguments,
                       void *const *results, kiln_error *err) {
  ir_module *module = parse(text);
  if (r) r->base = (outside){record, &r->cancelled};
  kiln_status status = ir_interpret(entry_of(module), arguments, results, r ? &r->base : NULL, err);
  ir_module_free(module);
  return status;
}

static const char counting[] =
    "func.func @main() -> tensor<i1> {\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %four = stablehlo.constant dense<4> : tensor<i32>\n"
    "  %end = stablehlo.while(%i = %one) : tensor<i32> cond {\n"
    "    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %more : tensor<i1>\n"
    "  } do {\n"
    "    stablehlo.custom_call @note(%i) {has_side_effect = true} : (tensor<i32>) -> ()\n"
    "    %next = stablehlo.add %i, %one : tensor<i32>\n"
    "    stablehlo.return %next : tensor<i32>\n"
    "  }\n"
    "  %answer = stablehlo.custom_call @ask(%end) : (tensor<i32>) -> tensor<i1>\n"
    "  return %answer : tensor<i1>\n"
    "}";

TEST(externs_run_once_each_and_in_order) {
  recorder r = {0};
  uint8_t answer = 0;
  assert_ok(run(counting, &r, NULL, (void *[]){&answer}, &err));
  assert_memory_equal(r.seen, ((int32_t[]){1, 2, 3, 4, 0}), 5 * sizeof *r.seen);
  assert_int_equal(answer, 1);
}

TEST(a_failed_extern_ends_the_run_and_leaks_nothing) {
  recorder r = {.fails_at = 2};
  uint8_t answer = 7;
  int64_t live = allocations_live();
  assert_refused(run(counting, &r, NULL, (void *[]){&answer}, &err), KILN_EXTERNAL, "says no");
  assert_true(r.count == 2 && answer == 7 && allocations_live() == live);
  assert_refused(run(counting, NULL, NULL, (void *[]){&answer}, &err), KILN_UNSUPPORTED,
                 "custom_call");
}

static void *cancel_soon(void *r) {
  usleep(20000);
  ((recorder *)r)->cancelled = 1;
  return NULL;
}

static void assert_can_be_cancelled(const char *text) {
  recorder r = {0};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, cancel_soon, &r), 0);
  assert_refused(run(text, &r, NULL, NULL, &err), KILN_CANCELLED, "cancelled");
  pthread_join(thread, NULL);
}

TEST(endless_loops_and_ops_can_be_cancelled) {
  assert_can_be_cancelled("func.func @main() {\n"
                          "  %true = stablehlo.constant dense<true> : tensor<i1>\n"
                          "  %0 = stablehlo.while(%go = %true) : tensor<i1>\n"
                          "    cond { stablehlo.return %go : tensor<i1> }\n"
                          "    do { stablehlo.return %go : tensor<i1> }\n"
                          "  return\n"
                          "}");
  assert_can_be_cancelled("func.func @main() {\n"
                          "  %x = stablehlo.constant dense<1> : tensor<1xi32>\n"
                          "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
                          "  %0 = \"stablehlo.reduce_window\"(%x, %one) ({\n"
                          "  ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n"
                          "    %sum = stablehlo.add %a, %b : tensor<i32>\n"
                          "    stablehlo.return %sum : tensor<i32>\n"
                          "  }) {window_dimensions = array<i64: 1000000000001>,\n"
                          "      padding = dense<[[1000000000000, 0]]> : tensor<1x2xi64>}\n"
                          "    : (tensor<1xi32>, tensor<i32>) -> tensor<1xi32>\n"
                          "  return\n"
                          "}");
}

TEST(results_may_overwrite_arguments) {
  int32_t a[] = {1, 2}, b[] = {3, 4};
  assert_ok(run("func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>)\n"
                "    -> (tensor<2xi32>, tensor<2xi32>) {\n"
                "  return %b, %a : tensor<2xi32>, tensor<2xi32>\n"
                "}",
                NULL, (const void *[]){a, b}, (void *[]){a, b}, &err));
  assert_true(a[0] == 3 && a[1] == 4 && b[0] == 1 && b[1] == 2);
}

TEST(an_update_changes_neither_an_argument_nor_a_value_that_shares_its_operand) {
  int32_t x[] = {1, 2}, results[3][2];
  assert_ok(run("func.func @main(%x: tensor<2xi32>)\n"
                "    -> (tensor<2xi32>, tensor<2xi32>, tensor<1x2xi32>) {\n"
                "  %at = stablehlo.constant dense<0> : tensor<i32>\n"
                "  %nine = stablehlo.constant dense<9> : tensor<1xi32>\n"
                "  %y = stablehlo.negate %x : tensor<2xi32>\n"
                "  %row = stablehlo.reshape %y : (tensor<2xi32>) -> tensor<1x2xi32>\n"
                "  %0 = stablehlo.dynamic_update_slice %x, %nine, %at\n"
                "    : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>\n"
                "  %1 = stablehlo.dynamic_update_slice %y, %nine, %at\n"
                "    : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>\n"
                "  return %0, %1, %row : tensor<2xi32>, tensor<2xi32>, tensor<1x2xi32>\n"
                "}",
                NULL, (const void *[]){x}, (void *[]){results[0], results[1], results[2]}, &err));
  assert_int_equal(x[0], 1);
  assert_memory_equal(results, ((int32_t[]){9, 2, 9, -2, -1, -2}), sizeof results);
}

TEST(spare_bits_are_ignored_and_written_as_zero) {
  uint8_t x[] = {0xf1, 0x7f};
  assert_ok(run("func.func @main(%x: tensor<2xi4>) -> tensor<2xi4> { return %x : tensor<2xi4> }",
                NULL, (const void *[]){x}, (void *[]){x}, &err));
  assert_true(x[0] == 1 && x[1] == 15);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(externs_run_once_each_and_in_order),
      cmocka_unit_test(a_failed_extern_ends_the_run_and_leaks_nothing),
      cmocka_unit_test(endless_loops_and_ops_can_be_cancelled),
      cmocka_unit_test(results_may_overwrite_arguments),
      cmocka_unit_test(an_update_changes_neither_an_argument_nor_a_value_that_shares_its_operand),
      cmocka_unit_test(spare_bits_are_ignored_and_written_as_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
