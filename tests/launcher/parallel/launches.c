/* Packed tensors, and how a launch on a parallel device starts, fails and ends. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/base/allocations.h"
#include "tests/base/threads.h"
#include "tests/launcher/parallel/replicas.h"

#define SUM_PROGRAM MAIN(T8, T8, "%y = " SUM_OF("%x", T8))
#define VISIT                                                                                      \
  "%v = stablehlo.custom_call @visit(%x) {has_side_effect = true} : (" T8 ") -> " T8 "\n"
#define VISIT_THEN_SUM MAIN(T8, T8, VISIT "%y = " SUM_OF("%v", T8))
#define ENDLESS(before)                                                                            \
  MAIN(T8, T8,                                                                                     \
       before "%y = stablehlo.while(%w = %v) : " T8 "\n"                                           \
              "cond { %c = stablehlo.constant dense<true> : tensor<i1>\n"                          \
              "  stablehlo.return %c : tensor<i1> }\n"                                             \
              "do { %n = stablehlo.negate %w : " T8 "\n stablehlo.return %n : " T8 " }\n")

/* The host function @visit passes its operand on, after showing this the first element. */
static kiln_status (*on_visit)(float value, kiln_error *err);

static kiln_status visit(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state;
  memcpy(call->results[0].data, call->operands[0].data, 8 * sizeof(float));
  return on_visit((float)kiln_element_get(KILN_F32, call->operands[0].data, 0).real, err);
}

static kiln_status run_visits(kiln_status (*function)(float value, kiln_error *err),
                              const char *text, const kiln_cancellation *cancellation,
                              kiln_error *err) {
  on_visit = function;
  TRY(kiln_host_function_register(context, "visit", visit, NULL, err));
  kiln_device_id id = grid_of(3, 1);
  kiln_tensor *x = packed_fills(id, FLOATS(0, 1, 2)), *y = NULL;
  kiln_call call = {sizeof call, &x, 1, &y, 1, cancellation};
  kiln_status status = kiln_run(parse(text), ON_DEVICE(id), &call, err);
  assert_true((status == KILN_OK) == (adopt(y) != NULL));
  /* Whatever happened, the device goes on working. */
  kiln_tensor *sum[] = {NULL};
  kiln_error other;
  assert_int_equal(kiln_run(parse(SUM_PROGRAM), ON_DEVICE(id), CALL(TENSORS(x), sum), &other),
                   KILN_OK);
  assert_fills(adopt(*sum), FLOATS(3, 3, 3));
  return status;
}

TEST(a_parallel_device_is_listed_and_found) {
  kiln_device_id id = grid_of(2, 1), found;
  assert_ok(kiln_device_find(context, "parallel:2", &found, &err));
  assert_int_equal(found, id);
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){0, 1, 9}, 2, 0};
  assert_refused(kiln_parallel_device_create(context, "/cpu:1", &options, &id, &err),
                 KILN_INVALID_ARGUMENT, "already");
  options.num_components = 3;
  assert_refused(kiln_parallel_device_create(context, "P:0", &options, &id, &err), KILN_NOT_FOUND,
                 "id 9");
  options.num_partitions = 2;
  assert_refused(kiln_parallel_device_create(context, "P:0", &options, &id, &err),
                 KILN_INVALID_ARGUMENT, "rows of 2");
  assert_refused(kiln_parallel_device_create(context, "P:0", NULL, &id, &err),
                 KILN_INVALID_ARGUMENT, "not 0");
}

TEST(a_copy_goes_to_every_part_and_only_equal_parts_come_back) {
  kiln_device_id id = grid_of(2, 1);
  kiln_tensor *copy;
  assert_ok(kiln_tensor_copy(filled(f32x8, 7), id, &copy, &err));
  assert_fills(adopt(copy), FLOATS(7, 7));
  assert_true(is_filled(copy, 7));
  assert_refused(kiln_tensor_copy(packed_fills(id, FLOATS(1, 2)), 0, &copy, &err),
                 KILN_FAILED_PRECONDITION, "unpack it");
}

TEST(packing_refuses_what_does_not_fit) {
  kiln_device_id id = grid_of(2, 1), twice;
  kiln_tensor *x = filled(f32x8, 1), *other, *packed;
  assert_ok(kiln_tensor_create(context, 1, matrix, NULL, &other, &err));
  assert_refused(kiln_tensor_pack(id, TENSORS(x, adopt(other)), 2, &packed, &err),
                 KILN_INVALID_ARGUMENT, "part 1 is f32[256,256], but part 0 is f32[8]");
  assert_refused(kiln_tensor_pack(id, TENSORS(x, x), 2, &packed, &err), KILN_INVALID_ARGUMENT,
                 "part 1: expected a tensor on");
  assert_refused(kiln_tensor_pack(id, &x, 1, &packed, &err), KILN_INVALID_ARGUMENT, "2 components");
  assert_refused(kiln_tensor_unpack(x, &packed, 1, &err), KILN_INVALID_ARGUMENT, "not a parallel");
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){0, 0}, 2, 0};
  assert_ok(kiln_parallel_device_create(context, "P:0", &options, &twice, &err));
  assert_refused(kiln_tensor_pack(twice, TENSORS(x, x), 2, &packed, &err), KILN_INVALID_ARGUMENT,
                 "the same tensor");
  assert_refused(kiln_run(parse(SUM_PROGRAM), ON_DEVICE(id), CALL(TENSORS(x), TENSORS(NULL)), &err),
                 KILN_INVALID_ARGUMENT, "expected a tensor on");
}

TEST(replicas_share_one_compile_and_launches_allocate_nothing) {
  kiln_device_id id = grid_of(4, 1);
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_DEVICE(id));
  assert_int_equal(COUNT(COMPILE), 1);
  assert_int_equal(kiln_executable_describe(add)->device, id);
  kiln_executable *sum = compile(parse(SUM_PROGRAM), ON_DEVICE(id));
  kiln_tensor *x = packed_fills(id, FLOATS(1, 2, 3, 4)), *y[] = {NULL}, *z[] = {NULL};
  uint64_t compiles = COUNT(COMPILE);
  int64_t made = 0;
  for (int round = 0; round < 2; round++) {
    made = allocations_made();
    assert_ok(kiln_launch(add, CALL(TENSORS(x, x), y), &err));
    assert_ok(kiln_launch(sum, CALL(y, z), &err));
  }
  assert_int_equal(allocations_made(), made);
  assert_int_equal(COUNT(COMPILE), compiles);
  assert_fills(adopt(*y), FLOATS(2, 4, 6, 8));
  assert_fills(adopt(*z), FLOATS(20, 20, 20, 20));
}

TEST(a_packed_tensor_is_donated_part_by_part) {
  kiln_device_id id = grid_of(2, 1);
  const kiln_compile_options *options =
      OPTIONS(.device = id, .donated = (size_t[]){0}, .num_donated = 1);
  kiln_program *add = parse(ADD_PROGRAM);
  kiln_tensor *x = packed_fills(id, FLOATS(1, 2)), *step = packed_fills(id, FLOATS(10, 20));
  kiln_tensor *y[] = {NULL}, *parts[2];
  assert_ok(kiln_run(add, options, CALL(TENSORS(x, step), TENSORS(x)), &err));
  assert_ok(kiln_tensor_unpack(x, parts, 2, &err));
  kiln_tensor_release(parts[0]);
  assert_refused(kiln_run(add, options, CALL(TENSORS(x, step), y), &err), KILN_FAILED_PRECONDITION,
                 "releases its part 1");
  kiln_tensor_release(parts[1]);
  assert_ok(kiln_run(add, options, CALL(TENSORS(x, step), y), &err));
  assert_fills(adopt(*y), FLOATS(21, 42));
  assert_refused(kiln_tensor_wait(x, &err), KILN_INVALID_ARGUMENT, "donated");
}

static atomic_int arrived;

static kiln_status meet_the_others(float value, kiln_error *err) {
  (void)value, (void)err;
  meet(&arrived, 3);
  return KILN_OK;
}

TEST(each_replica_has_a_thread) {
  arrived = 0;
  assert_ok(run_visits(meet_the_others, VISIT_THEN_SUM, NULL, &err));
}

static kiln_status fail_after_the_first(float value, kiln_error *err) {
  meet(&arrived, 3);
  if (value == 1) usleep(20 * 1000); /* so that it is not the first in time */
  return value ? FAIL(err, KILN_EXTERNAL, "part %g is bad", value) : KILN_OK;
}

TEST(a_failure_frees_those_who_wait_and_the_first_real_error_is_reported) {
  arrived = 0;
  assert_refused(run_visits(fail_after_the_first, VISIT_THEN_SUM, NULL, &err), KILN_EXTERNAL,
                 "part 1 is bad");
}

TEST(a_failure_stops_those_who_loop) {
  arrived = 0;
  assert_refused(run_visits(fail_after_the_first, ENDLESS(VISIT), NULL, &err), KILN_EXTERNAL,
                 "component 1 (CPU:1)");
}

static kiln_cancellation *callers;

static kiln_status cancel_the_caller(float value, kiln_error *err) {
  meet_the_others(value, err);
  kiln_cancel(callers);
  return KILN_OK;
}

TEST(the_callers_cancellation_reaches_every_replica) {
  arrived = 0;
  assert_ok(kiln_cancellation_create(&callers, &err));
  assert_refused(run_visits(cancel_the_caller, ENDLESS(VISIT), callers, &err), KILN_CANCELLED,
                 "cancelled");
  kiln_cancellation_release(callers);
}

static kiln_status launch_again(float value, kiln_error *err) {
  if (value) return KILN_OK;
  static const char text[] = "func.func @main() { return }";
  kiln_program *program;
  TRY(kiln_program_create(context, text, strlen(text), NULL, &program, err));
  kiln_status status =
      kiln_run(program, ON_DEVICE(2), &(kiln_call){.struct_size = sizeof(kiln_call)}, err);
  kiln_program_release(program);
  return status;
}

TEST(a_replica_cannot_wait_for_its_own_device) {
  assert_refused(run_visits(launch_again, VISIT_THEN_SUM, NULL, &err), KILN_FAILED_PRECONDITION,
                 "that it is a part of");
}

/* ThreadSanitizer lets no thread start after a fork. */
TEST(a_forked_child_gets_threads_of_its_own) {
#ifndef __SANITIZE_THREAD__
  kiln_device_id id = grid_of(2, 1);
  kiln_program *program = parse(SUM_PROGRAM);
  kiln_tensor *x = packed_fills(id, FLOATS(1, 2)), *y[] = {NULL};
  assert_ok(kiln_run(program, ON_DEVICE(id), CALL(TENSORS(x), y), &err));
  adopt(*y);
  for (int runs = 0; runs < 2; runs++) {
    pid_t child = fork();
    if (!child) {
      bool has_failed = runs && kiln_run(program, ON_DEVICE(id), CALL(TENSORS(x), y), NULL);
      release_everything();
      _exit(has_failed);
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
  }
#endif
}

/* Runs a program on each of the two CPUs, with the inputs 1 and 2. */
static kiln_status run_pair(const char *first, const char *second, float expected,
                            kiln_error *err) {
  kiln_device_id id = grid_of(2, 1);
  kiln_tensor *x[2], *y[2] = {NULL};
  TRY(kiln_tensor_unpack(packed_fills(id, FLOATS(1, 2)), x, 2, err));
  const kiln_program *programs[] = {parse(first), parse(second)};
  kiln_call each[] = {{sizeof *each, x, 1, y, 1, NULL}, {sizeof *each, x + 1, 1, y + 1, 1, NULL}};
  kiln_status status =
      kiln_parallel_run(programs, ON_DEVICE(id), (const kiln_call *[]){each, each + 1}, 2, err);
  for (int i = 0; i < 2; i++) {
    adopt(x[i]);
    assert_true(status == KILN_OK ? is_filled(adopt(y[i]), expected) : !y[i]);
  }
  return status;
}

TEST(replicas_may_run_different_programs) {
  assert_ok(run_pair(SUM_PROGRAM,
                     MAIN(T8, T8, "%n = stablehlo.negate %x : " T8 "\n%y = " SUM_OF("%n", T8)), -1,
                     &err));
}

TEST(waiting_for_one_who_will_never_come_is_an_error) {
  assert_refused(run_pair(SUM_PROGRAM, doubling(8), 0, &err), KILN_FAILED_PRECONDITION,
                 "it waits for component 1, which has ended");
#define OTHER(op, region)                                                                          \
  MAIN(T8, T8, "%y = \"stablehlo." op "\"(%x) " region " {" EVERYONE "} : (" T8 ") -> " T8 "\n")
  assert_refused(run_pair(SUM_PROGRAM, OTHER("collective_broadcast", ""), 0, &err),
                 KILN_FAILED_PRECONDITION, "waits at another collective");
  assert_refused(run_pair(SUM_PROGRAM, OTHER("all_reduce", COMBINER("maximum", "f32")), 0, &err),
                 KILN_FAILED_PRECONDITION, "waits at another collective");
}

TEST(a_module_that_states_its_grid_meets_only_on_that_grid) {
  kiln_program *sum = parse("module attributes {mhlo.num_replicas = 3 : i32} {\n" SUM_PROGRAM "}");
  kiln_device_id three = grid_of(3, 1), two = grid_of(2, 1);
  for (int way = 0; way < 6; way++) {
    kiln_compile_options options = *OPTIONS(.device = three, .mode = way / 2,
                                            .path = way % 2 ? KILN_PATH_PJRT : KILN_PATH_DIRECT);
    kiln_tensor *y[] = {NULL};
    assert_ok(
        kiln_run(sum, &options, CALL(TENSORS(packed_fills(three, FLOATS(1, 2, 3))), y), &err));
    assert_fills(adopt(*y), FLOATS(6, 6, 6));
    options.device = two;
    assert_refused(kiln_run(sum, &options,
                            CALL(TENSORS(packed_fills(two, FLOATS(1, 2))), TENSORS(NULL)), &err),
                   KILN_INVALID_ARGUMENT,
                   "num_replicas = 3 and num_partitions = 1, but the launch has 2 and 1");
    options.device = 0;
    assert_refused(kiln_run(sum, &options, CALL(TENSORS(filled(f32x8, 1)), TENSORS(NULL)), &err),
                   KILN_INVALID_ARGUMENT, "the launch has 1 and 1");
  }
}

TEST(single_ops_follow_a_packed_input_and_may_be_collectives) {
  kiln_device_id id = grid_of(2, 1);
  kiln_op add = {sizeof add, .name = "add"};
  kiln_op sum = {sizeof sum, .name = "all_reduce", .attributes = EVERYONE, .combiner = "add"};
  kiln_tensor *y[] = {NULL}, *z[] = {NULL};
  assert_ok(kiln_run_op(context, &add, NULL,
                        CALL(TENSORS(filled(f32x8, 10), packed_fills(id, FLOATS(1, 2))), y), &err));
  assert_fills(adopt(*y), FLOATS(11, 12));
  assert_ok(kiln_run_op(context, &sum, NULL, CALL(y, z), &err));
  assert_fills(adopt(*z), FLOATS(23, 23));
  assert_ok(kiln_run_op(context, &sum, DONATING(0), CALL(z, z), &err));
  assert_fills(*z, FLOATS(46, 46));
}

TEST(a_component_may_be_a_parallel_device) {
  kiln_device_id inner[] = {grid_of(2, 1), grid_of(3, 1)}, outer;
  kiln_parallel_options options = {sizeof options, inner, 2, 0};
  assert_ok(kiln_parallel_device_create(context, "OUTER:0", &options, &outer, &err));
  kiln_tensor *parts[] = {packed_fills(inner[0], FLOATS(1, 2)),
                          packed_fills(inner[1], FLOATS(1, 2, 3))};
  kiln_tensor *x, *y[] = {NULL};
  assert_ok(kiln_tensor_pack(outer, parts, 2, &x, &err));
  assert_ok(kiln_run(parse(SUM_PROGRAM), ON_DEVICE(outer), CALL(TENSORS(adopt(x)), y), &err));
  assert_ok(kiln_tensor_unpack(adopt(*y), parts, 2, &err));
  assert_fills(adopt(parts[0]), FLOATS(3, 3));
  assert_fills(adopt(parts[1]), FLOATS(6, 6, 6));
}

typedef struct caller {
  const kiln_executable *executable;
  kiln_tensor *x, *y;
  kiln_status status;
} caller;

static void *launch_often(void *item) {
  caller *c = item;
  for (int i = 0; i < 100 && c->status == KILN_OK; i++)
    c->status =
        kiln_launch(c->executable, &(kiln_call){sizeof(kiln_call), &c->x, 1, &c->y, 1, NULL}, NULL);
  return NULL;
}

TEST(launches_from_several_threads_take_turns) {
  kiln_device_id id = grid_of(2, 1);
  kiln_executable *e = compile(parse(SUM_PROGRAM), ON_DEVICE(id));
  caller each[3];
  for (int i = 0; i < 3; i++)
    each[i] = (caller){.executable = e, .x = packed_fills(id, FLOATS(i, 10))};
  RUN_TOGETHER(launch_often, each);
  for (int i = 0; i < 3; i++) {
    assert_int_equal(each[i].status, KILN_OK);
    assert_fills(adopt(each[i].y), FLOATS(10 + i, 10 + i));
  }
}

/* One component, so that the allocations come in the same order each time. */
static kiln_status launch_from_nothing(kiln_error *err) {
  static const char text[] = MAIN(T8, T8, "%y = stablehlo.negate %x : " T8 "\n");
  const char *settings[] = {"--threads=1", cache_dir_flag()};
  kiln_parallel_options options = {sizeof options, &(kiln_device_id){0}, 1, 0};
  kiln_context *own = NULL;
  kiln_program *program = NULL;
  kiln_executable *e = NULL;
  kiln_tensor *x[] = {NULL}, *y[] = {NULL};
  kiln_device_id id;
  bool failed =
      kiln_context_create(&(kiln_context_options){sizeof(kiln_context_options), settings, 2, NULL},
                          &own, err) ||
      kiln_parallel_device_create(own, "P:0", &options, &id, err) ||
      kiln_program_create(own, text, strlen(text), NULL, &program, err) ||
      kiln_compile(program, ON_DEVICE(id), &e, err) ||
      kiln_tensor_create(own, id, f32x8, (float[8]){0}, x, err) || kiln_launch(e, CALL(x, y), err);
  kiln_tensor_release(*x);
  kiln_tensor_release(*y);
  kiln_executable_release(e);
  kiln_program_release(program);
  kiln_context_release(own);
  return failed ? err->status : KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  assert_ok(launch_from_nothing(&err));
  fail_each_allocation(launch_from_nothing);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_parallel_device_is_listed_and_found),
      WITH_CONTEXT(a_copy_goes_to_every_part_and_only_equal_parts_come_back),
      WITH_CONTEXT(packing_refuses_what_does_not_fit),
      WITH_CONTEXT(replicas_share_one_compile_and_launches_allocate_nothing),
      WITH_CONTEXT(a_packed_tensor_is_donated_part_by_part),
      WITH_CONTEXT(each_replica_has_a_thread),
      WITH_CONTEXT(a_failure_frees_those_who_wait_and_the_first_real_error_is_reported),
      WITH_CONTEXT(a_failure_stops_those_who_loop),
      WITH_CONTEXT(the_callers_cancellation_reaches_every_replica),
      WITH_CONTEXT(a_replica_cannot_wait_for_its_own_device),
      WITH_CONTEXT(a_forked_child_gets_threads_of_its_own),
      WITH_CONTEXT(replicas_may_run_different_programs),
      WITH_CONTEXT(waiting_for_one_who_will_never_come_is_an_error),
      WITH_CONTEXT(a_module_that_states_its_grid_meets_only_on_that_grid),
      WITH_CONTEXT(single_ops_follow_a_packed_input_and_may_be_collectives),
      WITH_CONTEXT(a_component_may_be_a_parallel_device),
      WITH_CONTEXT(launches_from_several_threads_take_turns),
      WITH_CONTEXT(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
