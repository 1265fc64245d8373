/* Binding variables to programs, and running those. */
#include <unistd.h>

#include "launcher/pjrt/pjrt.h"
#include "launcher/variables/store.h"
#include "tests/base/allocations.h"
#include "tests/base/threads.h"
#include "tests/launcher/pjrt/spy.h"
#include "tests/launcher/variables/store.h"

/* Returns the old total, and adds `step` to it. The result that is not a variable comes first, so
 * a donation left to itself would go there. */
#define ACCUMULATE_WITH(type, work)                                                                \
  "func.func @main(%step: " type NAMED("step") ", %total: " type NAMED(                            \
      "total") ") -> (" type ", " type CALLED("total") ") {\n" work "return %total, %sum : " type  \
                                                       ", " type "\n}"
#define ACCUMULATE ACCUMULATE_WITH(T8, "%sum = stablehlo.add %total, %step : " T8 "\n")
#define HOOK "stablehlo.custom_call @hook() {has_side_effect = true} : () -> ()\n"
#define NO_RESULTS(body) "func.func @main() {\n" body "return }"
#define ADD_TO(name, other)                                                                        \
  "%a = " READ(name) "%b = " READ(other) "%c = stablehlo.add %a, %b : " T8 "\n" ASSIGN(name, "%c")

static kiln_status accumulate(kiln_bound_program *bound, float step, float old, kiln_error *err) {
  kiln_tensor *y[] = {NULL};
  kiln_status status = kiln_bound_program_run(bound, CALL(TENSORS(filled(f32x8, step)), y), err);
  assert_true(status == KILN_OK ? is_filled(adopt(*y), old) : !*y);
  return status;
}

TEST(device_container_and_name_each_tell_variables_apart) {
  kiln_variable_key keys[] = {{0, NULL, "v"}, {1, NULL, "v"}, {0, "c", "v"}, {0, NULL, "w"}};
  kiln_tensor *value;
  for (int i = 0; i < 4; i++) {
    assert_refused(kiln_variable_read(variables, keys[i], &value, &err), KILN_FAILED_PRECONDITION,
                   "is not initialised on CPU");
    set_variable(keys[i], (float)i);
  }
  for (int i = 0; i < 4; i++) {
    assert_true(is_filled(value_of(keys[i]), i));
    assert_int_equal(kiln_tensor_device(value_of(keys[i])), keys[i].device);
  }
  assert_true(is_filled(value_of((kiln_variable_key){0, "", "w"}), 3));
  assert_refused(kiln_variable_assign(variables, keys[2], filled(matrix, 0), &err),
                 KILN_INVALID_ARGUMENT,
                 "variable 'v' of container 'c' is f32[8], not f32[256,256]");
  assert_refused(kiln_variable_assign(variables, KEY(""), filled(f32x8, 0), &err),
                 KILN_INVALID_ARGUMENT, "needs a shared_name");
}

TEST(equal_names_are_bound_and_so_are_those_of_variables_that_exist) {
  kiln_bound_program *bound = bind_text(ACCUMULATE, NULL);
  assert_refused(accumulate(bound, 1, 0, &err), KILN_FAILED_PRECONDITION,
                 "variable 'total' is not initialised");
  set_variable(KEY("total"), 10);
  kiln_tensor *snapshot = value_of(KEY("total"));
  assert_ok(accumulate(bound, 1, 10, &err));
  assert_true(is_filled(snapshot, 10));

  set_variable(KEY("step"), 5);
  kiln_tensor *y = NULL;
  kiln_call call = {.struct_size = sizeof call, .outputs = &y, .num_outputs = 1};
  assert_ok(kiln_bound_program_run(bind_text(ACCUMULATE, NULL), &call, &err));
  assert_true(is_filled(adopt(y), 11));
  assert_variable("total", 16);
  assert_variable("step", 5);
}

TEST(links_go_by_name_or_position) {
  kiln_variable_key a = {1, "c", "a"}, b = {1, "c", "b"};
  set_variable(a, 5);
  set_variable(b, 2);
  kiln_bound_program *crossed = bind_text(SUM_AND_DIFFERENCE(NAMED("x")),
                                          BINDING(.compile = ON_DEVICE(1), .container = "c",
                                                  LINKS({"a", "x", "#1"}, {"b", "#1", "#0"})));
  assert_ok(kiln_bound_program_run(crossed, NULL, &err));
  assert_true(is_filled(value_of(a), 3) && is_filled(value_of(b), 7));
}

static kiln_status try_to_bind(const char *text, const kiln_bind_options *options,
                               kiln_error *err) {
  kiln_bound_program *bound;
  kiln_status status = kiln_variables_bind(variables, parse(text), options, &bound, err);
  kiln_bound_program_release(bound);
  return status;
}

TEST(a_binding_that_makes_no_sense_is_refused) {
  assert_refused(
      try_to_bind(ACCUMULATE, BINDING(LINKS({"v", "#0", NULL}, {"v", "#1", NULL})), &err),
      KILN_INVALID_ARGUMENT, "variable 'v' is linked to two arguments");
  assert_refused(
      try_to_bind(ACCUMULATE, BINDING(LINKS({"v", NULL, "#1"}, {"w", NULL, "total"})), &err),
      KILN_INVALID_ARGUMENT, "is linked twice");
  assert_refused(try_to_bind(ACCUMULATE, BINDING(LINKS({"v", "#2", NULL})), &err), KILN_NOT_FOUND,
                 "no argument '#2'");
  assert_refused(try_to_bind(ACCUMULATE, BINDING(.compile = DONATING(1)), &err), KILN_UNSUPPORTED,
                 "takes no donations");
  assert_refused(
      try_to_bind(ACCUMULATE_WITH(T8, "%sum = " READ("v") ASSIGN("total", "%sum")), NULL, &err),
      KILN_INVALID_ARGUMENT, "written both");
  assert_refused(try_to_bind(NO_RESULTS("%a = " READ("")), NULL, &err), KILN_INVALID_PROGRAM,
                 "line 2: @kiln.read_variable needs the string shared_name");
  assert_refused(
      try_to_bind(NO_RESULTS("%a = stablehlo.custom_call @kiln.read_variable() {shared_name = "
                             "\"v\"} : () -> " T8 "\n" ASSIGN("v", "%a")),
                  NULL, &err),
      KILN_INVALID_PROGRAM, "needs has_side_effect");
}

TEST(every_mode_and_path_updates_and_so_does_the_interpreter) {
  float total = 0, count = 0;
  set_variable(KEY("total"), total);
  set_variable(KEY("count"), count);
  set_variable(KEY("one"), 1);
  for (kiln_mode mode = KILN_MODE_LAUNCH; mode <= KILN_MODE_AUTO_JIT; mode++)
    for (kiln_path path = KILN_PATH_DIRECT; path <= KILN_PATH_PJRT; path++) {
      const kiln_bind_options *way = BINDING(.compile = OPTIONS(.mode = mode, .path = path));
      kiln_bound_program *linked = bind_text(ACCUMULATE, way);
      kiln_bound_program *calls = bind_text(NO_RESULTS(ADD_TO("count", "one")), way);
      for (int i = 0; i < 3; i++) assert_ok(accumulate(linked, 1, total++, &err));
      assert_ok(kiln_bound_program_interpret(
          linked, CALL(TENSORS(filled(f32x8, 2)), TENSORS(filled(f32x8, 0))), &err));
      assert_variable("total", total += 2);
      assert_ok(kiln_bound_program_run(calls, NULL, &err));
      assert_ok(kiln_bound_program_interpret(calls, NULL, &err));
      assert_variable("count", count += 2);
    }
}

TEST(a_variable_keeps_its_value_across_a_change_of_path) {
  set_variable(KEY("total"), 0);
  kiln_bound_program *bound = bind_text(ACCUMULATE, NULL);
  assert_ok(accumulate(bound, 1, 0, &err));
  assert_ok(kiln_rollout_update(context, (const char *[]){"--pjrt-allow=CPU"}, 1, &err));
  assert_ok(accumulate(bound, 1, 1, &err));
  assert_int_equal(COUNT(PJRT_LAUNCH), 1);
  assert_ok(kiln_rollout_update(context, (const char *[]){"--pjrt-deny=CPU"}, 1, &err));
  assert_ok(accumulate(bound, 1, 2, &err));
  assert_int_equal(COUNT(PJRT_LAUNCH), 1);
}

TEST(a_variable_keeps_its_value_across_changes_of_layout) {
  kiln_shape_functions kinds[] = {kiln_shapes_padded(), kiln_shapes_identity()};
  kiln_bound_program *linked = bind_text(ACCUMULATE, NULL);
  kiln_bound_program *calls = bind_text(NO_RESULTS(ADD_TO("total", "one")), NULL);
  float total = 0;
  set_variable(KEY("total"), total);
  set_variable(KEY("one"), 1);
  for (int round = 0; round < 4; round++) {
    assert_ok(kiln_device_set_shape_functions(context, 0, &kinds[round % 2], 1, &err));
    for (int i = 0; i < 3; i++) assert_ok(accumulate(linked, 1, total++, &err));
    assert_ok(kiln_bound_program_run(calls, NULL, &err));
    assert_variable("total", ++total);
  }
}

TEST(variables_and_replicas_live_on_a_plugins_devices) {
  kiln_variables_release(variables);
  spy.inner = own_api();
  spy.is_foreign = spy.is_opaque = true;
  spy.devices = 2;
  USE_CONTEXT("--pjrt-plugin=NPU=" PJRT_SPY);
  assert_ok(kiln_variables_create(context, &variables, &err));
  kiln_device_id ids[3];
  assert_ok(kiln_device_find(context, "npu:0", &ids[0], &err));
  assert_ok(kiln_device_find(context, "npu:1", &ids[1], &err));
  kiln_parallel_options both = {sizeof both, ids, 2, 0};
  assert_ok(kiln_parallel_device_create(context, "P:0", &both, &ids[2], &err));
  for (const kiln_device_id *id = ids + 1; id < ids + 3; id++) {
    kiln_variable_key total = {*id, NULL, "total"};
    set_variable(total, 1);
    kiln_bound_program *bound =
        bind_text(doubling(8), BINDING(.compile = ON_DEVICE(*id), LINKS({"total", "#0", "#0"})));
    for (int i = 0; i < 3; i++) assert_ok(kiln_bound_program_run(bound, NULL, &err));
    assert_true(is_filled(value_of(total), 8));
  }
  assert_int_equal(COUNT(PJRT_LAUNCH), 9);

  kiln_bound_program *summing =
      bind_text(MAIN(T8, T8, "%n = stablehlo.negate %x : " T8 "\n%y = " SUM_OF("%n", T8)),
                BINDING(.compile = OPTIONS(.device = ids[2], .mode = KILN_MODE_AUTO_JIT),
                        LINKS({"total", "#0", "#0"})));
  for (int i = 0; i < 3; i++) assert_ok(kiln_bound_program_run(summing, NULL, &err));
  assert_true(is_filled(value_of((kiln_variable_key){ids[2], NULL, "total"}), -64));
  assert_int_equal(COUNT(PJRT_LAUNCH), 15);
}

TEST(the_steady_state_allocates_nothing) {
  set_variable(KEY("total"), 0);
  set_variable(KEY("other"), 1);
  const void *storage = variable_find(variables, KEY("total"))->value->data;
  kiln_bound_program *linked = bind_text(ACCUMULATE, NULL);
  kiln_bound_program *calls = bind_text(NO_RESULTS(ADD_TO("total", "other")), NULL);
  kiln_call call = *CALL(TENSORS(filled(f32x8, 1)), TENSORS(filled(f32x8, 0)));
  assert_ok(kiln_bound_program_run(linked, &call, &err));
  int64_t made = allocations_made();
  assert_ok(kiln_bound_program_run(linked, &call, &err));
  assert_int_equal(allocations_made(), made);
  assert_ptr_equal(variable_find(variables, KEY("total"))->value->data, storage);
  assert_null(variable_find(variables, KEY("total"))->spare);

  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  call.cancellation = cancellation;
  for (int round = 0; round < 2; round++) {
    made = allocations_made();
    assert_ok(kiln_bound_program_run(linked, &call, &err));
    assert_ok(kiln_bound_program_run(calls, NULL, &err));
  }
  assert_int_equal(allocations_made(), made);
  kiln_cancellation_release(cancellation);
  assert_variable("total", 6);
}

TEST(a_refused_run_changes_nothing) {
  set_variable(KEY("total"), 4);
  kiln_bound_program *bound = bind_text(ACCUMULATE, NULL);
  assert_refused(
      kiln_bound_program_run(bound, CALL(TENSORS(filled(matrix, 1)), TENSORS(NULL)), &err),
      KILN_INVALID_ARGUMENT, "argument 0 (step): expected f32[8]");
  assert_refused(kiln_bound_program_run(bound, NULL, &err), KILN_INVALID_ARGUMENT,
                 "besides its variables");
  assert_refused(kiln_bound_program_run(
                     bind_text(CUBE_PROGRAM, BINDING(LINKS({"total", "#0", "#0"}))), NULL, &err),
                 KILN_INVALID_ARGUMENT, "variable 'total' is f32[8], not f32[256,256]");
  assert_variable("total", 4);
}

static kiln_status (*on_hook)(kiln_error *err);

static kiln_status hook(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)call;
  return on_hook(err);
}

static void set_hook(kiln_status (*function)(kiln_error *err)) {
  on_hook = function;
  assert_ok(kiln_host_function_register(context, "hook", hook, NULL, &err));
}

static kiln_status give_up(kiln_error *err) {
  return FAIL(err, KILN_EXTERNAL, "half-way");
}

static kiln_cancellation *callers;

static kiln_status cancel_caller(kiln_error *err) {
  (void)err;
  kiln_cancel(callers);
  return KILN_OK;
}

TEST(a_run_that_stops_half_way_changes_nothing) {
  set_variable(KEY("total"), 4);
  set_hook(give_up);
  for (kiln_mode mode = KILN_MODE_LAUNCH; mode <= KILN_MODE_AUTO_JIT; mode++) {
    kiln_bound_program *bound =
        bind_text(ACCUMULATE_WITH(T8, "%sum = stablehlo.add %total, %step : " T8
                                      "\n" ASSIGN("new", "%sum") HOOK),
                  BINDING(.compile = OPTIONS(.mode = mode)));
    on_hook = give_up;
    assert_refused(accumulate(bound, 1, 4, &err), KILN_EXTERNAL, "half-way");
    on_hook = cancel_caller;
    assert_ok(kiln_cancellation_create(&callers, &err));
    kiln_call call = *CALL(TENSORS(filled(f32x8, 1)), TENSORS(NULL));
    call.cancellation = callers;
    assert_refused(kiln_bound_program_run(bound, &call, &err), KILN_CANCELLED, "");
    kiln_cancellation_release(callers);
    assert_variable("total", 4);
    assert_null(variable_find(variables, KEY("new")));
  }
}

TEST(a_read_sees_the_assignments_before_it) {
  assert_refused(kiln_bound_program_run(bind_text(NO_RESULTS("%a = " READ("v")), NULL), NULL, &err),
                 KILN_FAILED_PRECONDITION, "line 2: variable 'v' is not initialised");
  kiln_program *program = parse(NO_RESULTS("%one = stablehlo.constant dense<1.0> : " T8 "\n" ASSIGN(
      "v", "%one") ADD_TO("v", "v") "%d = " READ("v") ASSIGN("w", "%d")));
  assert_ok(kiln_variables_initialize(variables, program, NULL, NULL, &err));
  assert_variable("w", 2);
}

TEST(a_program_with_open_dimensions_takes_them_from_its_variables) {
#define OPEN "tensor<?xf32>"
  set_variable(KEY("total"), 1);
  kiln_bound_program *bound =
      bind_text(ACCUMULATE_WITH(OPEN, "%sum = stablehlo.add %total, %step : " OPEN "\n"), NULL);
  const void *storage = variable_find(variables, KEY("total"))->value->data;
  for (int i = 1; i < 4; i++) assert_ok(accumulate(bound, 1, (float)i, &err));
  assert_ptr_equal(variable_find(variables, KEY("total"))->value->data, storage);
  assert_null(variable_find(variables, KEY("total"))->spare);
}

TEST(an_open_result_that_does_not_fit_its_variable_changes_no_other) {
  static const char text[] =
      "func.func @main(%a: " OPEN ", %b: " OPEN ") -> (" OPEN ", " OPEN ") {\n"
      "%c = stablehlo.add %a, %a : " OPEN "\nreturn %c, %b : " OPEN ", " OPEN "\n}";
  set_variable(KEY("a"), 1);
  set_variable(KEY("last"), 1);
  kiln_bound_program *bound =
      bind_text(text, BINDING(LINKS({"a", "#0", "#0"}, {"last", NULL, "#1"})));
  kiln_tensor *shorter = filled((kiln_type){KILN_F32, 1, (int64_t[]){3}}, 0);
  kiln_call call = {.struct_size = sizeof call, .inputs = &shorter, .num_inputs = 1};
  assert_refused(kiln_bound_program_run(bound, &call, &err), KILN_INVALID_ARGUMENT,
                 "variable 'last' is f32[8], not f32[3]");
  assert_variable("a", 1);
}

TEST(a_deleted_variable_has_no_value_and_may_take_another_type) {
  const kiln_bind_options *options = BINDING(LINKS({"v", "#0", "#0"}));
  kiln_bound_program *fixed = bind_text(doubling(8), options);
  kiln_bound_program *open =
      bind_text(MAIN(OPEN, OPEN, "%y = stablehlo.add %x, %x : " OPEN "\n"), options);
  assert_ok(kiln_variable_delete(variables, KEY("v"), &err));
  set_variable(KEY("v"), 1);
  assert_ok(kiln_bound_program_run(fixed, NULL, &err));
  assert_ok(kiln_bound_program_run(open, NULL, &err));
  assert_ok(kiln_variable_delete(variables, KEY("v"), &err));
  kiln_tensor *value;
  assert_refused(kiln_variable_read(variables, KEY("v"), &value, &err), KILN_FAILED_PRECONDITION,
                 "not initialised");
  assert_refused(kiln_bound_program_run(fixed, NULL, &err), KILN_FAILED_PRECONDITION,
                 "not initialised");
  assert_ok(kiln_variable_assign(variables, KEY("v"),
                                 filled((kiln_type){KILN_F32, 1, (int64_t[]){3}}, 5), &err));
  assert_refused(kiln_bound_program_run(fixed, NULL, &err), KILN_INVALID_ARGUMENT,
                 "variable 'v' is f32[3], not f32[8]");
  assert_ok(kiln_bound_program_run(open, NULL, &err));
  assert_variable("v", 10);
}

TEST(open_dimensions_work_with_every_mode_path_layout_and_device) {
  kiln_device_id devices[] = {1, grid_of(2, 1)};
  kiln_shape_functions padded = kiln_shapes_padded();
  for (int way = 0; way < 24; way++) {
    if (way == 12) assert_ok(kiln_device_set_shape_functions(context, 1, &padded, 1, &err));
    kiln_variable_key v = {devices[way % 2], NULL, "v"};
    set_variable(v, 1);
    kiln_bound_program *bound =
        bind_text(MAIN(OPEN, OPEN, "%y = stablehlo.add %x, %x : " OPEN "\n"),
                  BINDING(LINKS({"v", "#0", "#0"}),
                          .compile = OPTIONS(.device = v.device, .mode = way / 4 % 3,
                                             .path = way & 2 ? KILN_PATH_PJRT : KILN_PATH_DIRECT)));
    for (int i = 0; i < 3; i++) assert_ok(kiln_bound_program_run(bound, NULL, &err));
    assert_ok(kiln_bound_program_interpret(bound, NULL, &err));
    assert_true(is_filled(value_of(v), 16));
  }
}

TEST(each_replica_has_its_own_part_of_a_packed_variable) {
  kiln_device_id id = grid_of(2, 1);
  kiln_variable_key total = {id, NULL, "total"}, seen = {id, NULL, "seen"};
  assert_ok(kiln_variable_assign(variables, total, packed_fills(id, FLOATS(100, 200)), &err));
  kiln_bound_program *bound = bind_text(
      ACCUMULATE_WITH(T8, "%all = " SUM_OF("%step", T8) "%sum = stablehlo.add %total, %all : " T8
                                                        "\n" ASSIGN("seen", "%step")),
      BINDING(.compile = ON_DEVICE(id)));
  const kiln_call *call =
      CALL(TENSORS(packed_fills(id, FLOATS(1, 2))), TENSORS(packed_fills(id, FLOATS(0, 0))));
  assert_ok(kiln_bound_program_interpret(bound, call, &err));
  int64_t made = 0;
  for (int round = 0; round < 3; round++) {
    made = allocations_made();
    assert_ok(kiln_bound_program_run(bound, call, &err));
  }
  assert_int_equal(allocations_made(), made);
  assert_fills(value_of(total), FLOATS(112, 212));
  assert_fills(value_of(seen), FLOATS(1, 2));
}

/* Threads */

typedef struct runner {
  kiln_bound_program *bound;
  int times;
  kiln_status status;
} runner;

static void *run_often(void *item) {
  runner *r = item;
  for (int i = 0; i < r->times && r->status == KILN_OK; i++)
    r->status = kiln_bound_program_run(r->bound, NULL, NULL);
  return NULL;
}

TEST(writers_in_opposite_orders_neither_deadlock_nor_lose_updates) {
  static const char both[] =
      "func.func @main(%a: " T8 ", %b: " T8 ") -> (" T8 ", " T8 ") {\n"
      "%one = stablehlo.constant dense<1.0> : " T8 "\n"
      "%c = stablehlo.add %a, %one : " T8 "\n%d = stablehlo.add %b, %one : " T8 "\n"
      "return %c, %d : " T8 ", " T8 "\n}";
  set_variable(KEY("a"), 0);
  set_variable(KEY("b"), 0);
  set_variable(KEY("one"), 1);
  kiln_bound_program *forward =
      bind_text(both, BINDING(LINKS({"a", "#0", "#0"}, {"b", "#1", "#1"})));
  kiln_bound_program *backward =
      bind_text(both, BINDING(LINKS({"b", "#0", "#0"}, {"a", "#1", "#1"})));
  runner runners[] = {{forward, 500, 0},
                      {forward, 500, 0},
                      {backward, 500, 0},
                      {bind_text(NO_RESULTS(ADD_TO("b", "one")), NULL), 500, 0}};
  RUN_TOGETHER(run_often, runners);
  for (int i = 0; i < 4; i++) assert_int_equal(runners[i].status, KILN_OK);
  assert_variable("a", 1500);
  assert_variable("b", 2000);
}

static kiln_status meet_another(kiln_error *err) {
  (void)err;
  static atomic_int arrived;
  meet(&arrived, 2);
  return KILN_OK;
}

TEST(readers_run_together) {
  set_variable(KEY("v"), 0);
  set_hook(meet_another);
  kiln_bound_program *bound = bind_text(NO_RESULTS("%a = " READ("v") HOOK), NULL);
  runner runners[] = {{bound, 1, 0}, {bound, 1, 0}};
  RUN_TOGETHER(run_often, runners);
  assert_true(runners[0].status == KILN_OK && runners[1].status == KILN_OK);
}

static void *run_cancelled(void *bound) {
  kiln_call call = {.struct_size = sizeof call, .cancellation = callers};
  return (void *)(intptr_t)kiln_bound_program_run(bound, &call, NULL);
}

TEST(compiling_needs_no_lock_and_a_wait_for_one_can_be_cancelled) {
  set_variable(KEY("v"), 1);
  kiln_bound_program *bound = bind_text(NO_RESULTS(ADD_TO("v", "v")), NULL);
  claim held = {.variable = variable_find(variables, KEY("v")), .writes = true};
  assert_ok(claims_lock(&held, 1, NULL, &err));
  assert_ok(kiln_cancellation_create(&callers, &err));
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_cancelled, bound), 0);
  while (!COUNT(COMPILE)) sched_yield();
  kiln_cancel(callers);
  void *status;
  pthread_join(thread, &status);
  assert_int_equal((intptr_t)status, KILN_CANCELLED);
  kiln_cancellation_release(callers);
  claims_unlock(&held, 1);
  assert_variable("v", 1);
}

static bool has_waiter(variable *v) {
  pthread_mutex_lock(&v->monitor.lock);
  bool has = v->queue;
  pthread_mutex_unlock(&v->monitor.lock);
  return has;
}

static void *read_v(void *out) {
  return (void *)(intptr_t)kiln_variable_read(variables, KEY("v"), out, NULL);
}

TEST(a_writer_keeps_its_place_in_front_of_later_readers) {
  set_variable(KEY("v"), 1);
  claim held = {.variable = variable_find(variables, KEY("v"))};
  assert_ok(claims_lock(&held, 1, NULL, &err));
  assert_ok(kiln_cancellation_create(&callers, &err));
  pthread_t writer, reader;
  kiln_bound_program *bound = bind_text(NO_RESULTS(ADD_TO("v", "v")), NULL);
  assert_int_equal(pthread_create(&writer, NULL, run_cancelled, bound), 0);
  while (!has_waiter(held.variable)) sched_yield();
  kiln_tensor *seen;
  assert_int_equal(pthread_create(&reader, NULL, read_v, &seen), 0);
  usleep(30 * 1000); /* the writer looks for a cancellation several times */
  claims_unlock(&held, 1);
  pthread_join(writer, NULL);
  pthread_join(reader, NULL);
  kiln_cancellation_release(callers);
  assert_true(is_filled(adopt(seen), 2));
}

/* Host functions that use the store. They may be on a replica's thread, so they assert nothing. */

static kiln_variable_key touched;

static kiln_status copy_touched(kiln_variable_key to, kiln_error *err) {
  kiln_tensor *value;
  TRY(kiln_variable_read(variables, touched, &value, err));
  kiln_status status = kiln_variable_assign(variables, to, value, err);
  kiln_tensor_release(value);
  return status;
}

static kiln_status back_up(kiln_error *err) {
  return copy_touched(KEY("backup"), err);
}

static kiln_status overwrite(kiln_error *err) {
  return copy_touched(touched, err);
}

TEST(a_host_function_reads_the_variables_of_its_run_and_cannot_change_them) {
  set_hook(back_up);
  kiln_device_id devices[] = {0, grid_of(2, 1)};
  for (int way = 0; way < 12; way++) {
    touched = (kiln_variable_key){devices[way % 2], NULL, "v"};
    const kiln_bind_options *options =
        BINDING(.compile = OPTIONS(.device = touched.device, .mode = way / 4,
                                   .path = way & 2 ? KILN_PATH_PJRT : KILN_PATH_DIRECT));
    kiln_bound_program *writes = bind_text(NO_RESULTS(ADD_TO("v", "v") HOOK), options);
    kiln_bound_program *reads = bind_text(NO_RESULTS("%a = " READ("v") HOOK), options);
    set_variable(touched, (float)way);
    on_hook = back_up;
    assert_ok(kiln_bound_program_run(writes, NULL, &err));
    assert_variable("backup", way);
    on_hook = overwrite;
    assert_refused(kiln_bound_program_run(writes, NULL, &err), KILN_FAILED_PRECONDITION,
                   "variable 'v' cannot be changed from within a run that uses it");
    assert_refused(kiln_bound_program_run(reads, NULL, &err), KILN_FAILED_PRECONDITION,
                   "cannot be changed");
    assert_true(is_filled(value_of(touched), 2 * way));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_STORE(device_container_and_name_each_tell_variables_apart),
      WITH_STORE(equal_names_are_bound_and_so_are_those_of_variables_that_exist),
      WITH_STORE(links_go_by_name_or_position),
      WITH_STORE(a_binding_that_makes_no_sense_is_refused),
      WITH_STORE(every_mode_and_path_updates_and_so_does_the_interpreter),
      WITH_STORE(a_variable_keeps_its_value_across_a_change_of_path),
      WITH_STORE(a_variable_keeps_its_value_across_changes_of_layout),
      WITH_STORE(variables_and_replicas_live_on_a_plugins_devices),
      WITH_STORE(the_steady_state_allocates_nothing),
      WITH_STORE(a_refused_run_changes_nothing),
      WITH_STORE(a_run_that_stops_half_way_changes_nothing),
      WITH_STORE(a_read_sees_the_assignments_before_it),
      WITH_STORE(a_program_with_open_dimensions_takes_them_from_its_variables),
      WITH_STORE(an_open_result_that_does_not_fit_its_variable_changes_no_other),
      WITH_STORE(a_deleted_variable_has_no_value_and_may_take_another_type),
      WITH_STORE(open_dimensions_work_with_every_mode_path_layout_and_device),
      WITH_STORE(each_replica_has_its_own_part_of_a_packed_variable),
      WITH_STORE(writers_in_opposite_orders_neither_deadlock_nor_lose_updates),
      WITH_STORE(readers_run_together),
      WITH_STORE(compiling_needs_no_lock_and_a_wait_for_one_can_be_cancelled),
      WITH_STORE(a_writer_keeps_its_place_in_front_of_later_readers),
      WITH_STORE(a_host_function_reads_the_variables_of_its_run_and_cannot_change_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
