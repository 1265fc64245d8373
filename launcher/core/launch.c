/* The calls that compile and run: signature, then cache, then executable. */
#include <stdlib.h>

#include "launcher/core/arguments.h"
#include "launcher/core/fallback.h"
#include "launcher/core/lookup.h"

/* One caller's view of an executable that others may share. */
struct kiln_executable {
  kiln_program *program;
  cache_hold hold;
  kiln_executable_info info;
};

kiln_status kiln_compile(const kiln_program *program, const kiln_compile_options *options,
                         kiln_executable **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  signature s;
  TRY(signature_form(program, options, &s, err));
  lookup l = {.signature = &s};
  cache_hold hold;
  TRY(lookup_acquire(&l, &hold, err));
  *out = malloc(sizeof **out);
  if (!*out) {
    cache_release(&hold);
    return FAIL_NO_MEMORY(err);
  }
  **out = (kiln_executable){program_retain(program), hold, lookup_describe(&l, hold.executable)};
  return KILN_OK;
}

void kiln_executable_release(kiln_executable *executable) {
  if (!executable) return;
  cache_release(&executable->hold);
  kiln_program_release(executable->program);
  free(executable);
}

const kiln_executable_info *kiln_executable_describe(const kiln_executable *executable) {
  return executable ? &executable->info : NULL;
}

kiln_status kiln_launch(const kiln_executable *executable, const kiln_call *call, kiln_error *err) {
  REQUIRE(executable);
  return executable_launch(executable->hold.executable, executable->program, call, err);
}

kiln_status kiln_run(const kiln_program *program, const kiln_compile_options *options,
                     const kiln_call *call, kiln_error *err) {
  signature s;
  TRY(signature_form(program, options, &s, err));
  const kiln_context *context = program->context;
  cache_hold hold;
  if (!cache_borrow(context->cache, s.key, s.device->info.ordinal, &hold))
    return run_by_policy(&s, call, err);
  REPORT(context->events, KILN_EVENT_MEMORY_HIT, .key = &s.key);
  kiln_status status = executable_launch(hold.executable, program, call, err);
  cache_release(&hold);
  return status;
}
