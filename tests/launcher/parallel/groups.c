/* Grids that only ranks can fill. */
#include "launcher/parallel/groups.h"

#include "launcher/parallel/combiner.h"
#include "tests/launcher/parallel/replicas.h"

enum { MANY = MAX_PROCESSES + 44 };

static const ir_op *first_extern(const kiln_program *program) {
  const ir_op *const *externs;
  size_t count;
  assert_ok(program_externs(program, &externs, &count, &err));
  return externs[0];
}

TEST(a_group_may_have_more_members_than_a_parallel_device) {
  const kiln_program *program = parse(MAIN(T8, T8, "%y = " SUM_OF("%x", T8)));
  int room[MANY];
  process_group group;
  assert_ok(group_find((process_grid){MANY, 1}, first_extern(program), 299, room, &group, &err));
  assert_int_equal(group.count, MANY);
  assert_int_equal(group.members[group.own], 299);

  float values[MANY], sum;
  const void *operands[MANY];
  for (int i = 0; i < MANY; i++) {
    values[i] = (float)i;
    operands[i] = &values[i];
  }
  combination all = {program, first_extern(program), KILN_F32, MANY, 1, 1, 0, 1};
  assert_ok(combiner_run(&all, false, operands, &sum, &err));
  assert_int_equal((int)sum, MANY * (MANY - 1) / 2);
}

TEST(a_permute_knows_its_source_and_target) {
  const kiln_program *program = parse(
      MAIN(T8, T8,
           "%y = \"stablehlo.collective_permute\"(%x) {source_target_pairs = dense<[[299, 1], "
           "[1, 280]]> : tensor<2x2xi64>} : (" T8 ") -> " T8 "\n"));
  int room[MANY];
  process_group group;
  assert_ok(group_find((process_grid){MANY, 1}, first_extern(program), 1, room, &group, &err));
  assert_int_equal(group.count, 3);
  assert_int_equal(group.members[group.source], 299);
  assert_int_equal(group.members[group.target], 280);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_group_may_have_more_members_than_a_parallel_device),
      WITH_CONTEXT(a_permute_knows_its_source_and_target),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
