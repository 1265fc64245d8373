/* The public calls that compile and run. */
#include "launcher/core/arguments.h"
#include "launcher/parallel/replica.h"
#include "launcher/stages.h"

kiln_status kiln_compile(const kiln_program *program, const kiln_compile_options *options,
                         kiln_executable **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  kiln_compile_options known;
  TRY(compile_options_read(program, options, &known, err));
  return stage_compile(STAGE_SHAPES, program, &known, out, err);
}

void kiln_executable_release(kiln_executable *executable) {
  if (!executable) return;
  kiln_program *program = executable->program;
  executable->class->destroy(executable);
  kiln_program_release(program);
}

const kiln_executable_info *kiln_executable_describe(const kiln_executable *executable) {
  return executable ? &executable->info : NULL;
}

kiln_status kiln_launch(const kiln_executable *executable, const kiln_call *call, kiln_error *err) {
  REQUIRE(executable);
  invocation known;
  TRY(invocation_read(executable->program, call, &known, err));
  return stage_launch(executable, &known, err);
}

kiln_status kiln_profile(const kiln_executable *executable, const kiln_call *call,
                         kiln_profiler *profiler, void *state, kiln_error *err) {
  REQUIRE(executable);
  REQUIRE(profiler);
  invocation known;
  TRY(invocation_read(executable->program, call, &known, err));
  known.profiler = profiler;
  known.profiler_state = state;
  return stage_launch(executable, &known, err);
}

kiln_status kiln_run(const kiln_program *program, const kiln_compile_options *options,
                     const kiln_call *call, kiln_error *err) {
  kiln_compile_options known_options;
  TRY(compile_options_read(program, options, &known_options, err));
  invocation known_call;
  TRY(invocation_read(program, call, &known_call, err));
  return stage_run(STAGE_SHAPES, program, &known_options, &known_call, err);
}

kiln_status kiln_interpret(const kiln_program *program, const kiln_call *call, kiln_error *err) {
  REQUIRE(program);
  invocation known;
  TRY(invocation_read(program, call, &known, err));
  return replica_interpret(program, &known, err);
}
