#include "tests/launcher/gpu/gpu_fixture.h"

#include <stdio.h>
#include <stdlib.h>

const kiln_type tile = {KILN_F32, 2, (const int64_t[]){96, 96}};

/* The driver reads this only once. */
__attribute__((constructor)) static void see_both_gpus(void) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  unsetenv("CUDA_LAUNCH_BLOCKING");
}

#define X(name, theirs, suffix, ...) #theirs #suffix,
static const char *const counted[] = {CU_FUNCTIONS(X) "kernel", "product"};
#undef X
static long earlier_calls[COUNT_OF(counted)];

void count_from_here(void) {
  for (size_t i = 0; i < COUNT_OF(counted); i++) earlier_calls[i] = stand_in_calls(counted[i]);
}

long calls_of(const char *name) {
  long sum = 0;
  bool is_known = false;
  for (size_t i = 0; i < COUNT_OF(counted); i++) {
    if (name && strcmp(name, counted[i]) != 0) continue;
    sum += stand_in_calls(counted[i]) - earlier_calls[i];
    is_known = true;
  }
  assert_true(is_known);
  return sum;
}

int tear_down_gpus(void **state) {
  stand_in_fail(NULL, 0, 0);
  int outcome = tear_down(state);
  static const char *const variables[] = {"STAND_IN_SM", "STAND_IN_MEMORY", "STAND_IN_NO_POOLS"};
  for (size_t i = 0; i < COUNT_OF(variables); i++) unsetenv(variables[i]);
  count_from_here();
  return outcome || stand_in_holders(0) || stand_in_holders(1) || stand_in_depth();
}

kiln_device_id gpu_id(int ordinal) {
  char name[16];
  snprintf(name, sizeof name, "gpu:%d", ordinal);
  kiln_device_id id;
  assert_ok(kiln_device_find(context, name, &id, &err));
  return id;
}

kiln_tensor *filled_on(kiln_device_id id, kiln_type type, float value) {
  kiln_tensor *copy;
  assert_ok(kiln_tensor_copy(filled(type, value), id, &copy, &err));
  return adopt(copy);
}

kiln_tensor *launch_with(const kiln_executable *e, kiln_tensor *const *inputs, size_t count) {
  kiln_tensor *output = NULL;
  assert_ok(kiln_launch(e, &(kiln_call){sizeof(kiln_call), inputs, count, &output, 1, NULL}, &err));
  return adopt(output);
}

kiln_status twice(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  for (int i = 0; i < 8; i++)
    ((float *)call->results[0].data)[i] = 2 * ((const float *)call->operands[0].data)[i];
  return KILN_OK;
}

void register_twice(void) {
  assert_ok(kiln_host_function_register(context, "twice", twice, NULL, &err));
}
