/* STAGE_SHAPES: from a program with `?` dimensions to the static one that runs. */
#include "launcher/shapes/buckets.h"
#include "launcher/shapes/layouts.h"

kiln_status shapes_compile(const kiln_program *program, const kiln_compile_options *options,
                           kiln_executable **out, kiln_error *err) {
  given_types given = {program, .types = options->argument_types};
  if (options->num_buckets) {
    cache_hold hold;
    TRY(buckets_acquire(given, options, false, &hold, err));
    return boundary_compile(&hold, options, out, err);
  }
  kiln_program *refined;
  TRY(program_refine(given, &refined, err));
  kiln_status status = stage_compile(STAGE_CUSTOM, refined, options, out, err);
  kiln_program_release(refined);
  return status;
}

static kiln_status refine_and_run(given_types given, const kiln_compile_options *options,
                                  const invocation *call, kiln_error *err) {
  kiln_program *refined;
  TRY(program_refine(given, &refined, err));
  kiln_status status = stage_run(STAGE_CUSTOM, refined, options, call, err);
  kiln_program_release(refined);
  return status;
}

kiln_status shapes_run(const kiln_program *program, const kiln_compile_options *options,
                       const invocation *call, kiln_error *err) {
  given_types given = {program, .inputs = call->inputs};
  cache_hold hold;
  if (options->num_buckets) {
    TRY(buckets_acquire(given, options, true, &hold, err));
    return boundary_run(&hold, options, call, err);
  }
  bool is_at_hand;
  TRY(program_borrow_refined(given, &hold, &is_at_hand, err));
  if (!is_at_hand) return refine_and_run(given, options, call, err);
  kiln_status status = stage_run(STAGE_CUSTOM, hold.executable, options, call, err);
  cache_release(&hold);
  return status;
}

static kiln_status program_for_shapes(const kiln_program *program,
                                      const kiln_compile_options *options, kiln_program **out,
                                      kiln_error *err) {
  given_types given = {program, .types = options->argument_types};
  if (!options->num_buckets) return program_refine(given, out, err);
  cache_hold hold;
  TRY(buckets_acquire(given, options, true, &hold, err));
  *out = boundary_take_program(&hold);
  return KILN_OK;
}

kiln_status program_for_options(const kiln_program *program, const kiln_compile_options *options,
                                kiln_program **out, kiln_error *err) {
  const device_entry *entry = &program->context->manager.entries[options->device];
  if (!entry->shapes && !options->shape_function)
    return program_for_shapes(program, options, out, err);
  kiln_program *logical;
  TRY(program_for_shapes(program, options, &logical, err));
  cache_hold hold;
  kiln_status status = layouts_acquire(logical, options, true, &hold, err);
  kiln_program_release(logical);
  if (status == KILN_OK) *out = boundary_take_program(&hold);
  return status;
}
