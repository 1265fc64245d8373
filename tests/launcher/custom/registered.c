/* A custom device that keeps its tensors on CPU 1, and forwards its launches there. */
#include <stdatomic.h>

#include "kiln/custom.h"
#include "kiln/variables.h"
#include "tests/base/allocations.h"
#include "tests/launcher/parallel/replicas.h"

static struct relay {
  kiln_context *context;
  atomic_int handles, launches, deletions;
  enum { WORKS, FAILS, FORGETS_AN_OUTPUT } mood;
} relay;

static kiln_status copy_to(void *state, kiln_type type, const void *data, void **handle,
                           kiln_error *err) {
  struct relay *r = state;
  TRY(kiln_tensor_create(r->context, 1, type, data, (kiln_tensor **)handle, err));
  r->handles++;
  return KILN_OK;
}

static kiln_status copy_from(void *state, kiln_type type, void *handle, void *data,
                             kiln_error *err) {
  (void)type;
  if (((struct relay *)state)->mood == FAILS) return KILN_EXTERNAL;
  return kiln_tensor_read(handle, data, kiln_tensor_size(handle), err);
}

static void delete_handle(void *state, void *handle) {
  ((struct relay *)state)->handles--;
  kiln_tensor_release(handle);
}

static kiln_status execute(void *state, const kiln_custom_launch *launch, kiln_error *err) {
  struct relay *r = state;
  r->launches++;
  TRY(kiln_custom_forward(launch, 1, (kiln_tensor *const *)launch->inputs,
                          (kiln_tensor **)launch->outputs, err));
  r->handles += (int)kiln_program_num_results(launch->program);
  if (r->mood == FORGETS_AN_OUTPUT) {
    delete_handle(r, launch->outputs[1]);
    launch->outputs[1] = NULL;
  }
  return r->mood == FAILS ? FAIL(err, KILN_EXTERNAL, "the fuse blew") : KILN_OK;
}

static void delete_device(void *state) {
  ((struct relay *)state)->deletions++;
}

static const kiln_custom_device functions = {
    sizeof functions, &relay, copy_to, copy_from, execute, delete_handle, delete_device};

static kiln_device_id add_relay(void) {
  relay = (struct relay){.context = context};
  kiln_device_id id;
  assert_ok(kiln_custom_device_register(context, "/device:RELAY:0", &functions, &id, &err));
  return id;
}

static kiln_tensor *filled_on(kiln_device_id id, float value) {
  kiln_tensor *copy;
  assert_ok(kiln_tensor_copy(filled(f32x8, value), id, &copy, &err));
  return adopt(copy);
}

TEST(a_device_is_listed_and_is_deleted_after_its_tensors) {
  kiln_device_id id = add_relay(), found;
  assert_ok(kiln_device_find(context, "relay:0", &found, &err));
  assert_int_equal(found, id);
  assert_string_equal(kiln_device_at(context, id)->name,
                      "/job:localhost/replica:0/task:0/device:RELAY:0");
  void *handle;
  assert_ok(kiln_tensor_device_pointer(filled_on(id, 3), &handle, &err));
  assert_true(kiln_tensor_device(handle) == 1 && is_filled(handle, 3));
  assert_int_equal(relay.deletions, 0);
  release_everything();
  assert_true(relay.handles == 0 && relay.deletions == 1);
}

TEST(a_failed_registration_still_deletes) {
  kiln_device_id id = add_relay();
  const char *names[] = {"relay:0", "/cpu:0", "/device:RELAY", "/job:a", "no name"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_refused(kiln_custom_device_register(context, names[i], &functions, &id, &err),
                   KILN_INVALID_ARGUMENT, "");
  kiln_custom_device lacking = functions;
  lacking.execute = NULL;
  assert_refused(kiln_custom_device_register(context, "RELAY:1", &lacking, &id, &err),
                 KILN_INVALID_ARGUMENT, "execute is NULL");
  struct {
    kiln_custom_device known;
    const char *later;
  } newer = {functions, "set"};
  newer.known.struct_size = sizeof newer;
  assert_refused(kiln_custom_device_register(context, "RELAY:1", &newer.known, &id, &err),
                 KILN_UNSUPPORTED, "");
  assert_int_equal(relay.deletions, COUNT_OF(names) + 2);
  assert_int_equal(kiln_device_count(context), 3);
}

TEST(launches_make_overwrite_and_consume_tensors) {
  kiln_device_id id = add_relay();
  kiln_program *program = parse(SUM_AND_DIFFERENCE(""));
  kiln_tensor *x[] = {filled_on(id, 5), filled_on(id, 2)}, *y[] = {NULL, filled_on(id, 0)};
  assert_ok(kiln_run(program, ON_DEVICE(id), CALL(x, y), &err));
  assert_true(is_filled(adopt(y[0]), 7) && is_filled(y[1], 3) && relay.handles == 4);

  kiln_executable *e =
      compile(program, OPTIONS(.device = id, .donated = (size_t[]){0, 1}, .num_donated = 2));
  assert_ok(kiln_launch(e, CALL(y, TENSORS(y[0], x[1])), &err));
  assert_true(is_filled(y[0], 10) && is_filled(x[1], 4) && relay.handles == 3);
  assert_refused(kiln_tensor_wait(y[1], &err), KILN_INVALID_ARGUMENT, "donated");
  assert_refused(kiln_run(program, ON_DEVICE(id), CALL(x, x), &err), KILN_INVALID_ARGUMENT,
                 "share");
  assert_refused(kiln_run(program, ON_DEVICE(id),
                          CALL(TENSORS(x[0], filled(f32x8, 1)), TENSORS(NULL, NULL)), &err),
                 KILN_INVALID_ARGUMENT, "expected a tensor on");
  assert_int_equal(relay.launches, 2);
}

TEST(a_failure_names_the_device_and_leaks_no_handle) {
  kiln_device_id id = add_relay();
  kiln_program *program = parse(SUM_AND_DIFFERENCE(""));
  kiln_tensor *x[] = {filled_on(id, 5), filled_on(id, 2)}, *y[] = {NULL, NULL};
  relay.mood = FAILS;
  assert_refused(kiln_run(program, ON_DEVICE(id), CALL(x, y), &err), KILN_EXTERNAL,
                 "RELAY:0: execute failed: the fuse blew");
  assert_refused(kiln_tensor_copy(x[0], 0, y, &err), KILN_EXTERNAL, "copy_from failed");
  relay.mood = FORGETS_AN_OUTPUT;
  assert_refused(kiln_run(program, ON_DEVICE(id), CALL(x, y), &err), KILN_EXTERNAL,
                 "left a handle NULL");
  assert_true(!y[0] && !y[1] && relay.handles == 2);
}

TEST(a_forwarded_launch_keeps_its_place_among_replicas_and_its_variables) {
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){0, add_relay()}, 2, 0};
  kiln_device_id id;
  assert_ok(kiln_parallel_device_create(context, "P:0", &options, &id, &err));
  kiln_program *program =
      parse("func.func @main() {\n"
            "%x = stablehlo.custom_call @kiln.read_variable() {shared_name = \"v\", "
            "has_side_effect = true} : () -> " T8 "\n"
            "%y = " SUM_OF("%x", T8) "stablehlo.custom_call @kiln.assign_variable(%y) {shared_name "
                                     "= \"v\", has_side_effect = true} : (" T8 ") -> ()\n"
                                     "return }");
  kiln_variables *variables;
  kiln_variable_key key = {id, NULL, "v"};
  kiln_bind_options on_replicas = {.struct_size = sizeof on_replicas, .compile = ON_DEVICE(id)};
  kiln_tensor *value;
  assert_ok(kiln_variables_create(context, &variables, &err));
  assert_ok(kiln_variable_assign(variables, key, filled(f32x8, 3), &err));
  assert_ok(kiln_variables_initialize(variables, program, &on_replicas, NULL, &err));
  assert_ok(kiln_variable_read(variables, key, &value, &err));
  assert_true(is_filled(adopt(value), 6) && relay.launches == 1);
  kiln_variables_release(variables);
}

static kiln_program *warm_program;

static kiln_status launch_on_relay(kiln_error *err) {
  kiln_tensor *x[] = {NULL, NULL}, *y[] = {NULL};
  bool failed = kiln_tensor_create(context, 2, f32x8, (float[8]){0}, &x[0], err) ||
                kiln_tensor_copy(x[0], 2, &x[1], err) ||
                kiln_run(warm_program, ON_DEVICE(2), CALL(x, y), err);
  for (int i = 0; i < 2; i++) kiln_tensor_release(x[i]);
  kiln_tensor_release(*y);
  return failed ? err->status : KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  add_relay();
  warm_program = parse(ADD_PROGRAM);
  assert_ok(launch_on_relay(&err));
  fail_each_allocation(launch_on_relay);
  assert_int_equal(relay.handles, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_device_is_listed_and_is_deleted_after_its_tensors),
      WITH_CONTEXT(a_failed_registration_still_deletes),
      WITH_CONTEXT(launches_make_overwrite_and_consume_tensors),
      WITH_CONTEXT(a_failure_names_the_device_and_leaks_no_handle),
      WITH_CONTEXT(a_forwarded_launch_keeps_its_place_among_replicas_and_its_variables),
      WITH_CONTEXT(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
