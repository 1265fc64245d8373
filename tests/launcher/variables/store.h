/* Shorthand for tests of variables, in the manner of fixture.h. */
#pragma once

#include "kiln/variables.h"
#include "tests/launcher/parallel/replicas.h"

#define NAMED(name) " {jax.arg_info = \"" name "\"}"
#define CALLED(name) " {jax.result_info = \"" name "\"}"
#define READ(name)                                                                                 \
  "stablehlo.custom_call @kiln.read_variable() {shared_name = \"" name                             \
  "\", has_side_effect = true} : () -> " T8 "\n"
#define ASSIGN(name, value)                                                                        \
  "stablehlo.custom_call @kiln.assign_variable(" value ") {shared_name = \"" name                  \
  "\", has_side_effect = true} : (" T8 ") -> ()\n"

/* The one that the rest use. */
extern kiln_variables *variables;

int set_up_store(void **state);
int tear_down_store(void **state);
#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up_store, tear_down_store)

#define KEY(name) ((kiln_variable_key){0, NULL, name})
#define BINDING(...) (&(kiln_bind_options){.struct_size = sizeof(kiln_bind_options), __VA_ARGS__})
#define LINKS(...)                                                                                 \
  .links = (kiln_variable_link[]){__VA_ARGS__},                                                    \
  .num_links = COUNT_OF(((kiln_variable_link[]){__VA_ARGS__}))

/* Of f32x8. */
void set_variable(kiln_variable_key key, float value);
kiln_tensor *value_of(kiln_variable_key key);
#define assert_variable(name, value) assert_true(is_filled(value_of(KEY(name)), value))

kiln_bound_program *bind_text(const char *text, const kiln_bind_options *options);
