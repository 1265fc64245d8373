/* The launcher's fixture, for tests that use the spy. */
#pragma once

#include "tests/launcher/fixture.h"
#include "tests/launcher/pjrt/spy.h"

#define SPY_FOR(type) ("--pjrt-plugin=" type "=" PJRT_SPY)
#define ALLOW_CPU "--pjrt-allow=CPU"

/* The spy starts as another maker's plugin with two devices, and must end with no buffer alive. */
int set_up_spy(void **state);
int tear_down_spy(void **state);
#define WITH_SPY(test) cmocka_unit_test_setup_teardown(test, set_up_spy, tear_down_spy)

void forget_calls(void);

kiln_device_id device_named(const char *name);
/* Eight floats, all `value`. */
kiln_tensor *filled_on(kiln_device_id id, float value);
void *address_of(const kiln_tensor *tensor);

/* Runs ADD_PROGRAM, or one like it, and checks the sum. */
void check_add(const kiln_program *program, const kiln_compile_options *options);

/* Passes its argument through the host function `twice`. */
#define HOST_CALL_PROGRAM                                                                          \
  "func.func @main(%a: " T8 ") -> " T8 " {\n"                                                      \
  "  %0 = stablehlo.negate %a : " T8 "\n"                                                          \
  "  %1 = stablehlo.custom_call @twice(%0) : (" T8 ") -> " T8 "\n"                                 \
  "  %2 = stablehlo.negate %1 : " T8 "\n"                                                          \
  "  return %2 : " T8 "\n}"
/* It fails with *outcome, unless that is KILN_OK. */
void register_twice(kiln_status *outcome);
