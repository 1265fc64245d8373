#include "tests/launcher/pjrt/spying.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/pjrt/pjrt.h"

int set_up_spy(void **state) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1); /* so that the only GPUs are the spy's */
  memset(&spy, 0, sizeof spy);
  spy.inner = own_api();
  spy.is_foreign = true;
  spy.devices = 2;
  return set_up(state);
}

int tear_down_spy(void **state) {
  int outcome = tear_down(state);
  assert_int_equal(spy.live_buffers, 0);
  return outcome;
}

void forget_calls(void) {
  for (int slot = 0; slot < NUM_SLOTS; slot++) spy.calls[slot] = 0;
}

kiln_device_id device_named(const char *name) {
  kiln_device_id id;
  assert_ok(kiln_device_find(context, name, &id, &err));
  return id;
}

kiln_tensor *filled_on(kiln_device_id id, float value) {
  float elements[8];
  for (size_t i = 0; i < COUNT_OF(elements); i++) elements[i] = value;
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_create(context, id, f32x8, elements, &tensor, &err));
  return adopt(tensor);
}

void *address_of(const kiln_tensor *tensor) {
  void *address;
  assert_ok(kiln_tensor_device_pointer(tensor, &address, &err));
  return address;
}

void check_add(const kiln_program *program, const kiln_compile_options *options) {
  kiln_device_id id = options ? options->device : 0;
  kiln_tensor *inputs[] = {filled_on(id, 2), filled_on(id, 3)}, *sum[1] = {0};
  assert_ok(kiln_run(program, options, CALL(inputs, sum), &err));
  assert_int_equal(kiln_tensor_device(sum[0]), id);
  assert_true(is_filled(sum[0], 5));
  kiln_tensor_release(sum[0]);
}

static kiln_status twice(void *outcome, const kiln_host_call_info *call, kiln_error *err) {
  for (int i = 0; i < 8; i++)
    ((float *)call->results[0].data)[i] = 2 * ((const float *)call->operands[0].data)[i];
  snprintf(err->message, sizeof err->message, "twice says no");
  return *(kiln_status *)outcome;
}

void register_twice(kiln_status *outcome) {
  assert_ok(kiln_host_function_register(context, "twice", twice, outcome, &err));
}
