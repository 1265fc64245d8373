/* What each collective gives, in every way of running it. */
#include "tests/launcher/parallel/replicas.h"

#define INTS(...) ((const int32_t[]){__VA_ARGS__})
#define I "tensor<i32>"
#define I1 "tensor<1xi32>"
#define CHANNEL ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"
#define GROUPS(rows, shape) "replica_groups = dense<" rows "> : tensor<" shape "xi64>"
#define ONE_OP(op, region, attributes, from, to)                                                   \
  MAIN(from, to,                                                                                   \
       "  %y = \"stablehlo." op "\"(%x) " region " {" attributes "} : (" from ") -> " to "\n")

static void assert_gives(kiln_device_id id, const char *text, const void *inputs,
                         const void *expected) {
  kiln_program *program = parse(text);
  kiln_tensor *x = packed_from(id, kiln_program_argument(program, 0)->type, inputs);
  const kiln_compile_options *ways[] = {ON_DEVICE(id),
                                        OPTIONS(.device = id, .path = KILN_PATH_PJRT),
                                        OPTIONS(.device = id, .mode = KILN_MODE_ON_DEMAND),
                                        OPTIONS(.device = id, .mode = KILN_MODE_AUTO_JIT), NULL};
  for (size_t i = 0; i < COUNT_OF(ways); i++) {
    kiln_tensor *y[] = {NULL};
    const kiln_call *call = CALL(TENSORS(x), y);
    assert_ok(ways[i] ? kiln_run(program, ways[i], call, &err)
                      : kiln_interpret(program, call, &err));
    assert_parts(adopt(*y), expected);
  }
}

TEST(ids_follow_the_grid) {
  assert_gives(grid_of(3, 2),
               MAIN(I, "tensor<ui32>",
                    "%r = stablehlo.replica_id : tensor<ui32>\n"
                    "%p = stablehlo.partition_id : tensor<ui32>\n"
                    "%ten = stablehlo.constant dense<10> : tensor<ui32>\n"
                    "%row = stablehlo.multiply %r, %ten : tensor<ui32>\n"
                    "%y = stablehlo.add %row, %p : tensor<ui32>\n"),
               (int32_t[6]){0}, INTS(0, 1, 10, 11, 20, 21));
}

TEST(groups_are_cut_in_each_of_the_four_ways) {
  kiln_device_id id = grid_of(2, 2);
  const int32_t *ids = INTS(0, 1, 2, 3);
#define GATHER(attributes, to) ONE_OP("all_gather", "", "all_gather_dim = 0, " attributes, I1, to)
  assert_gives(id, GATHER(GROUPS("[[1, 0]]", "1x2"), "tensor<2xi32>"), ids,
               INTS(2, 0, 3, 1, 2, 0, 3, 1));
  assert_gives(id, GATHER(GROUPS("[[1, 0]]", "1x2") CHANNEL, "tensor<4xi32>"), ids,
               INTS(2, 0, 3, 1, 2, 0, 3, 1, 2, 0, 3, 1, 2, 0, 3, 1));
  assert_gives(
      id,
      GATHER(GROUPS("[[0, 3], [2, 1]]", "2x2") CHANNEL ", use_global_device_ids", "tensor<2xi32>"),
      ids, INTS(0, 3, 2, 1, 2, 1, 0, 3));
  assert_gives(id, ONE_OP("collective_broadcast", "", GROUPS("[[1, 0]]", "1x2") CHANNEL, I, I), ids,
               INTS(1, 1, 3, 3));
}

TEST(all_reduce_folds_from_the_left_in_the_order_of_the_group) {
  assert_gives(grid_of(4, 1),
               ONE_OP("all_reduce", COMBINER("subtract", "i32"),
                      GROUPS("[[3, 0, 1], [2, -1, -1]]", "2x3"), I, I),
               INTS(1, 20, 300, 4000), INTS(3979, 3979, 300, 3979));
}

TEST(operands_are_promoted_to_the_type_of_the_combiner) {
  assert_gives(grid_of(3, 1),
               ONE_OP("all_reduce", COMBINER("add", "i32"), GROUPS("[[0, 1], [2, -1]]", "2x2"),
                      "tensor<i8>", I),
               (int8_t[]){100, 100, -5}, INTS(200, 200, -5));
}

TEST(a_large_all_reduce_is_shared_out_and_gives_everyone_the_same_bits) {
  enum { LENGTH = 10007, PARTS = 3 };
  static float inputs[PARTS][LENGTH], sums[PARTS][LENGTH];
  for (int i = 0; i < LENGTH; i++) {
    for (int part = 0; part < PARTS; part++) inputs[part][i] = 1.0F / (float)(i * 7 + part + 1);
    for (int part = 0; part < PARTS; part++)
      sums[part][i] = inputs[0][i] + inputs[1][i] + inputs[2][i];
  }
#define LONG "tensor<10007xf32>"
  assert_gives(grid_of(PARTS, 1), MAIN(LONG, LONG, "%y = " SUM_OF("%x", LONG)), inputs, sums);
}

TEST(inner_dimensions_are_gathered_scattered_and_exchanged) {
  kiln_device_id id = grid_of(2, 1);
  const int32_t *inputs = INTS(1, 2, 3, 4, 10, 20, 30, 40);
#define SQUARE "tensor<2x2xi32>"
#define PAIR GROUPS("[[0, 1]]", "1x2")
#define EXCHANGE(split, concat, to)                                                                \
  ONE_OP("all_to_all", "",                                                                         \
         PAIR ", split_count = 2, split_dimension = " split ", concat_dimension = " concat,        \
         SQUARE, to)
#define SCATTER(dim, to)                                                                           \
  ONE_OP("reduce_scatter", COMBINER("add", "i32"), PAIR ", scatter_dimension = " dim, SQUARE, to)
  assert_gives(id, ONE_OP("all_gather", "", PAIR ", all_gather_dim = 1", SQUARE, "tensor<2x4xi32>"),
               inputs, INTS(1, 2, 10, 20, 3, 4, 30, 40, 1, 2, 10, 20, 3, 4, 30, 40));
  assert_gives(id, SCATTER("0", "tensor<1x2xi32>"), inputs, INTS(11, 22, 33, 44));
  assert_gives(id, SCATTER("1", "tensor<2x1xi32>"), inputs, INTS(11, 33, 22, 44));
  assert_gives(id, EXCHANGE("1", "0", "tensor<4x1xi32>"), inputs, INTS(1, 3, 10, 30, 2, 4, 20, 40));
  assert_gives(id, EXCHANGE("0", "1", "tensor<1x4xi32>"), inputs, INTS(1, 2, 10, 20, 3, 4, 30, 40));
  assert_gives(id, EXCHANGE("1", "1", SQUARE), inputs, INTS(1, 10, 3, 30, 2, 20, 4, 40));
}

TEST(those_left_out_get_zeros) {
  kiln_device_id id = grid_of(4, 1);
  const int32_t *inputs = INTS(1, 2, 3, 4);
  assert_gives(id,
               ONE_OP("collective_permute", "",
                      "source_target_pairs = dense<[[3, 1], [1, 0]]> : tensor<2x2xi64>", I, I),
               inputs, INTS(2, 4, 0, 0));
  assert_gives(id, ONE_OP("collective_broadcast", "", GROUPS("[[2, 1]]", "1x2"), I, I), inputs,
               INTS(0, 3, 3, 0));
  assert_gives(
      id, ONE_OP("collective_reduce", COMBINER("add", "i32"), GROUPS("[[2, 1, 0]]", "1x3"), I, I),
      inputs, INTS(0, 0, 6, 0));
}

#define ROOTED(roots)                                                                              \
  MAIN(I, I,                                                                                       \
       "%roots = stablehlo.constant dense<" roots "> : tensor<2xi32>\n"                            \
       "%minus = stablehlo.negate %x : " I "\n"                                                    \
       "%r:2 = \"stablehlo.collective_reduce\"(%x, %minus, %roots) " COMBINER(                     \
           "add", "i32") " {" PAIR ", has_dynamic_root} : (" I ", " I ", tensor<2xi32>) -> (" I    \
                         ", " I ")\n"                                                              \
                         "%y = stablehlo.add %r#0, %r#1 : " I "\n")

TEST(each_operand_has_its_own_root) {
  assert_gives(grid_of(2, 1), ROOTED("[1, 0]"), INTS(1, 2), INTS(-3, 3));
}

TEST(collectives_run_in_loops_and_branches) {
#define PASS_ON                                                                                    \
  "\"stablehlo.collective_permute\"(%v) {source_target_pairs = dense<[[0, 1], [1, 2], [2, 0]]> : " \
  "tensor<3x2xi64>} : (" I ") -> " I "\n"
  assert_gives(grid_of(3, 1),
               MAIN(I, I,
                    "%zero = stablehlo.constant dense<0> : " I "\n"
                    "%one = stablehlo.constant dense<1> : " I "\n"
                    "%end = stablehlo.constant dense<100> : " I "\n"
                    "%n, %y = stablehlo.while(%i = %zero, %v = %x) : " I ", " I "\n"
                    "cond { %c = stablehlo.compare LT, %i, %end : (" I ", " I ") -> tensor<i1>\n"
                    "  stablehlo.return %c : tensor<i1> }\n"
                    "do { %next = stablehlo.add %i, %one : " I "\n"
                    "  %w = \"stablehlo.case\"(%v) ({ %a = " PASS_ON " stablehlo.return %a : " I
                    "},\n"
                    "    { %b = " PASS_ON " stablehlo.return %b : " I "}) : (" I ") -> " I "\n"
                    "  stablehlo.return %next, %w : " I ", " I "}\n"),
               INTS(0, 1, 2), INTS(2, 0, 1));
}

TEST(any_other_device_is_a_grid_of_one) {
  kiln_tensor *y[] = {NULL};
  assert_ok(kiln_run(parse(MAIN(T8, T8, "%y = " SUM_OF("%x", T8))), NULL,
                     CALL(TENSORS(filled(f32x8, 3)), y), &err));
  assert_true(is_filled(adopt(*y), 3));
  assert_refused(kiln_run(parse(ONE_OP("all_reduce", COMBINER("add", "f32"), PAIR, T8, T8)), NULL,
                          CALL(TENSORS(filled(f32x8, 3)), y), &err),
                 KILN_INVALID_ARGUMENT, "it names replica 1, but the launch has only 1");
}

static kiln_status run_on_zeros(size_t replicas, const char *text, kiln_error *err) {
  kiln_device_id id = grid_of(replicas, 1);
  kiln_program *program = parse(text);
  kiln_tensor *x = packed_from(id, kiln_program_argument(program, 0)->type, (int32_t[8]){0});
  return kiln_run(program, ON_DEVICE(id), CALL(TENSORS(x), TENSORS(NULL)), err);
}

TEST(an_op_that_does_not_fit_the_grid_is_refused) {
  assert_refused(run_on_zeros(3, ONE_OP("all_reduce", COMBINER("add", "i32"), PAIR, I, I), &err),
                 KILN_INVALID_ARGUMENT, "replica 2 is in none of its replica_groups");
  assert_refused(run_on_zeros(3, GATHER(EVERYONE, "tensor<2xi32>"), &err), KILN_INVALID_ARGUMENT,
                 "not those of a group of 3");
  assert_refused(run_on_zeros(2, ROOTED("[0, 2]"), &err), KILN_INVALID_ARGUMENT, "its root is 2");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(ids_follow_the_grid),
      WITH_CONTEXT(groups_are_cut_in_each_of_the_four_ways),
      WITH_CONTEXT(all_reduce_folds_from_the_left_in_the_order_of_the_group),
      WITH_CONTEXT(operands_are_promoted_to_the_type_of_the_combiner),
      WITH_CONTEXT(a_large_all_reduce_is_shared_out_and_gives_everyone_the_same_bits),
      WITH_CONTEXT(inner_dimensions_are_gathered_scattered_and_exchanged),
      WITH_CONTEXT(those_left_out_get_zeros),
      WITH_CONTEXT(each_operand_has_its_own_root),
      WITH_CONTEXT(collectives_run_in_loops_and_branches),
      WITH_CONTEXT(any_other_device_is_a_grid_of_one),
      WITH_CONTEXT(an_op_that_does_not_fit_the_grid_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
