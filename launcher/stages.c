#include "launcher/stages.h"

#include "launcher/core/arguments.h"
#include "launcher/core/interpreted.h"
#include "launcher/custom/custom.h"
#include "launcher/modes/modes.h"
#include "launcher/parallel/parallel.h"
#include "launcher/rollout/route.h"
#include "launcher/shapes/shapes.h"

static const struct {
  stage_compiler *compile;
  stage_runner *run;
} stages[] = {
    [STAGE_SHAPES] = {shapes_compile, shapes_run},    [STAGE_CUSTOM] = {custom_compile, custom_run},
    [STAGE_LAYOUTS] = {layouts_compile, layouts_run}, [STAGE_MODES] = {modes_compile, modes_run},
    [STAGE_ROUTE] = {route_compile, route_run},
};

static inline launch_stage first_with_work(launch_stage from, const kiln_program *program,
                                           const kiln_compile_options *options) {
  const device_entry *entry = &program->context->manager.entries[options->device];
  bool has_shapes = !program->is_static || options->argument_types || options->num_buckets;
  if (from <= STAGE_SHAPES && has_shapes) return STAGE_SHAPES;
  if (from <= STAGE_CUSTOM && entry->custom) return STAGE_CUSTOM;
  if (from <= STAGE_LAYOUTS && (entry->shapes || options->shape_function)) return STAGE_LAYOUTS;
  if (from <= STAGE_MODES && options->mode != KILN_MODE_LAUNCH) return STAGE_MODES;
  return STAGE_ROUTE;
}

kiln_status stage_compile(launch_stage from, const kiln_program *program,
                          const kiln_compile_options *options, kiln_executable **out,
                          kiln_error *err) {
  return stages[first_with_work(from, program, options)].compile(program, options, out, err);
}

kiln_status stage_run(launch_stage from, const kiln_program *program,
                      const kiln_compile_options *options, const invocation *call,
                      kiln_error *err) {
  return stages[first_with_work(from, program, options)].run(program, options, call, err);
}

static kiln_status interpret_static(const kiln_program *program, const invocation *call,
                                    kiln_error *err) {
  kiln_device_id id = invocation_device(program->context, call)->info.id;
  if (parallel_device_of(program->context, id)) return interpret_on(id, program, call, err);
  return interpret_program(program, call, err);
}

kiln_status stage_interpret(const kiln_program *program, const invocation *call, kiln_error *err) {
  if (program->is_static) return interpret_static(program, call, err);
  kiln_program *refined;
  TRY(program_for_inputs(program, call->inputs, &refined, err));
  kiln_status status = interpret_static(refined, call, err);
  kiln_program_release(refined);
  return status;
}

kiln_status compile_options_read(const kiln_program *program, const kiln_compile_options *given,
                                 kiln_compile_options *out, kiln_error *err) {
  REQUIRE(program);
  TRY(options_read(given, out, sizeof *out, err));
  if (out->num_donated) REQUIRE(out->donated);
  if ((unsigned)out->mode > KILN_MODE_AUTO_JIT)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no mode %d", (int)out->mode);
  if ((unsigned)out->path > KILN_PATH_PJRT)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no path %d", (int)out->path);
  device_entry *entry;
  return manager_entry(&program->context->manager, out->device, &entry, err);
}
