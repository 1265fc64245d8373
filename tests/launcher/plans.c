/* Artifacts and the executor, on plans written by hand. */
#include "base/memory.h"
#include "launcher/core/compile.h"
#include "launcher/core/executable.h"
#include "tests/launcher/fixture.h"

/* The plans below have its argument and result, and do as they please with them. */
#define STAND_IN "func.func @main(%a: tensor<i32>) -> tensor<i32> {\n  return %a : tensor<i32>\n}"

static const int32_t constants[] = {1, 1, 0, 10, 20, 30};

#define CONSTANT(index) {SPACE_CONSTANT, 0, (index) * sizeof *constants}
#define TEMPORARY(index) {SPACE_TEMPORARY, 0, (index) * sizeof *constants}
#define ARGUMENT {SPACE_ARGUMENT, 0, 0}
#define RESULT {SPACE_RESULT, 0, 0}
#define COPY(slot, count)                                                                          \
  {.kind = STEP_COPY, .first_slot = (slot), .num_slots = 2, .size = (count) * sizeof *constants}
#define BLOCK(steps) {.kind = STEP_BLOCK, .nested = (steps)}

#define PLAN(step_array, slot_array)                                                               \
  ((plan){step_array, slot_array, NULL, constants, COUNT_OF(step_array), COUNT_OF(slot_array), 0,  \
          sizeof constants, sizeof constants, 0})

static artifact pack(plan p) {
  artifact packed;
  artifact_contents contents = {p, 1, 1, (const int32_t[]){NOT_DONATED}};
  assert_ok(artifact_pack(&contents, NULL, &packed, &err));
  return packed;
}

static int32_t run(plan p, int32_t argument) {
  kiln_program *program = parse(STAND_IN);
  artifact packed = pack(p);
  signature s;
  assert_ok(signature_form(program, ON_DEVICE(0), &direct_path, &s, &err));
  struct executable *e;
  assert_ok(direct_path.load(&s, &packed, &e, &err));
  int32_t result = -1;
  kiln_type scalar_i32 = {KILN_I32, 0, NULL};
  kiln_tensor *inputs[] = {wrap(scalar_i32, &argument)}, *outputs[] = {wrap(scalar_i32, &result)};
  invocation call;
  assert_ok(invocation_read(program, CALL(inputs, outputs), &call, &err));
  assert_ok(direct_path.launch(e, program, &call, &err));
  direct_path.unload(e);
  memory_free(packed.data, packed.size);
  return result;
}

static const plan_slot branch_slots[] = {ARGUMENT, RESULT, CONSTANT(3), RESULT, CONSTANT(5)};
static const plan_step branch_steps[] = {
    {.kind = STEP_BRANCH, .nested = 6, .num_slots = 1},
    BLOCK(2),
    BLOCK(1),
    COPY(1, 1),
    BLOCK(0),
    BLOCK(1),
    COPY(3, 1),
};

TEST(a_branch_runs_the_numbered_block_or_else_the_last) {
  static const int32_t cases[][2] = {{0, 10}, {1, -1}, {2, 30}, {3, 30}, {-1, 30}};
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_int_equal(run(PLAN(branch_steps, branch_slots), cases[i][0]), cases[i][1]);
}

/* The temporaries start as the constants, with the argument first. While the first is true, each
 * trip moves the rest down by one. The result is the fourth. */
TEST(a_loop_tests_its_condition_before_every_trip) {
  static const plan_slot slots[] = {TEMPORARY(0), CONSTANT(0),  TEMPORARY(0), ARGUMENT,
                                    RESULT,       TEMPORARY(3), TEMPORARY(0), TEMPORARY(1),
                                    TEMPORARY(1), TEMPORARY(2), TEMPORARY(3), TEMPORARY(4),
                                    TEMPORARY(4), TEMPORARY(5)};
  static const plan_step steps[] = {
      COPY(0, 6),  COPY(2, 1), {.kind = STEP_LOOP, .nested = 4, .num_slots = 1},
      COPY(6, 1),  COPY(8, 1), COPY(10, 1),
      COPY(12, 1), COPY(4, 1),
  };
  assert_int_equal(run(PLAN(steps, slots), 0), 10);
  assert_int_equal(run(PLAN(steps, slots), 1), 30);
}

static void assert_malformed(plan p, const char *where) {
  artifact packed = pack(p);
  artifact_contents contents;
  assert_refused(artifact_unpack(&packed, &contents, &err), KILN_INTERNAL, where);
  memory_free(packed.data, packed.size);
}

TEST(indices_out_of_range_are_refused) {
  static const plan_step bad_steps[][1] = {{BLOCK(1)},
                                           {COPY(4, 1)},
                                           {{.kind = STEP_KERNEL}},
                                           {{.kind = STEP_LOOP}},
                                           {{.kind = STEP_BRANCH, .num_slots = 1}},
                                           {{.kind = STEP_ROUTINE, .num_slots = 2, .size = 1}},
                                           {{.kind = 99}}};
  for (size_t i = 0; i < COUNT_OF(bad_steps); i++)
    assert_malformed(PLAN(bad_steps[i], branch_slots), "step 0");
  static const plan_slot bad_slots[][1] = {
      {{SPACE_ARGUMENT, 1, 0}}, {{SPACE_RESULT, 1, 0}}, {CONSTANT(7)}, {TEMPORARY(7)}, {{9, 0, 0}}};
  for (size_t i = 0; i < COUNT_OF(bad_slots); i++)
    assert_malformed(PLAN(branch_steps, bad_slots[i]), "slot 0");
}

TEST(a_short_artifact_or_another_version_is_refused) {
  artifact packed = pack(PLAN(branch_steps, branch_slots));
  artifact_contents contents;
  for (size_t size = 0; size <= packed.size - PLAN_ALIGNMENT; size++)
    assert_refused(artifact_unpack(&(artifact){packed.data, size}, &contents, &err), KILN_INTERNAL,
                   "malformed");
  ((char *)packed.data)[8]++;
  assert_refused(artifact_unpack(&packed, &contents, &err), KILN_UNSUPPORTED, "version");
  memory_free(packed.data, packed.size);
}

static artifact compile_for(const char *text, kiln_device_id id) {
  signature s;
  artifact compiled;
  assert_ok(signature_form(parse(text), ON_DEVICE(id), &direct_path, &s, &err));
  assert_ok(compile_artifact(&(compile_job){.signature = &s}, &compiled, &err));
  return compiled;
}

TEST(an_artifact_holds_no_name_ordinal_or_address) {
  artifact a = compile_for(SUM_AND_DIFFERENCE(" loc(\"first\")"), 0);
  artifact b = compile_for(SUM_AND_DIFFERENCE(" loc(\"second\")"), 1);
  assert_int_equal(a.size, b.size);
  assert_memory_equal(a.data, b.data, a.size);
  memory_free(a.data, a.size);
  memory_free(b.data, b.size);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_branch_runs_the_numbered_block_or_else_the_last),
      WITH_CONTEXT(a_loop_tests_its_condition_before_every_trip),
      WITH_CONTEXT(indices_out_of_range_are_refused),
      WITH_CONTEXT(a_short_artifact_or_another_version_is_refused),
      WITH_CONTEXT(an_artifact_holds_no_name_ordinal_or_address),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
