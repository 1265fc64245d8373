#include "tests/launcher/variables/store.h"

kiln_variables *variables;

static kiln_bound_program *bound_programs[64];
static size_t num_bound;

int set_up_store(void **state) {
  set_up(state);
  assert_ok(kiln_variables_create(context, &variables, &err));
  return 0;
}

/* The store goes first, to show that bound programs keep it. */
int tear_down_store(void **state) {
  kiln_variables_release(variables);
  while (num_bound) kiln_bound_program_release(bound_programs[--num_bound]);
  return tear_down(state);
}

void set_variable(kiln_variable_key key, float value) {
  assert_ok(kiln_variable_assign(variables, key, filled(f32x8, value), &err));
}

kiln_tensor *value_of(kiln_variable_key key) {
  kiln_tensor *value;
  assert_ok(kiln_variable_read(variables, key, &value, &err));
  return adopt(value);
}

kiln_bound_program *bind_text(const char *text, const kiln_bind_options *options) {
  assert_true(num_bound < COUNT_OF(bound_programs));
  assert_ok(kiln_variables_bind(variables, parse(text), options, &bound_programs[num_bound], &err));
  return bound_programs[num_bound++];
}
