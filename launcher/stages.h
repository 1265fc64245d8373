/* A call passes down through stages, each of which takes away one concern and hands the rest on:
 *
 *   shapes     `?` dimensions and buckets
 *   custom     custom and parallel devices
 *   layouts    the device's shape functions
 *   modes      on_demand and auto_jit, which cut the program into clusters
 *   route      the rollout picks a path for one static cluster, and the core gets its code
 *
 * A stage has two functions of the types below, and goes on by calling stage_compile or stage_run
 * with the stage after it. Those skip the stages that have nothing to do. */
#pragma once

#include "launcher/core/invocation.h"

typedef enum launch_stage {
  STAGE_SHAPES,
  STAGE_CUSTOM,
  STAGE_LAYOUTS,
  STAGE_MODES,
  STAGE_ROUTE,
} launch_stage;

/* A stage's own struct begins with this. */
struct kiln_executable {
  const struct executable_class *class;
  kiln_program *program; /* retained; calls have its numbers of arguments and results */
  kiln_executable_info info;
};

typedef struct executable_class {
  kiln_status (*launch)(const kiln_executable *e, const invocation *call, kiln_error *err);
  void (*destroy)(kiln_executable *e); /* all but `program` */
} executable_class;

/* The options have been through compile_options_read, and the call's counts are right. */
typedef kiln_status stage_compiler(const kiln_program *program, const kiln_compile_options *options,
                                   kiln_executable **out, kiln_error *err);
typedef kiln_status stage_runner(const kiln_program *program, const kiln_compile_options *options,
                                 const invocation *call, kiln_error *err);

kiln_status stage_compile(launch_stage from, const kiln_program *program,
                          const kiln_compile_options *options, kiln_executable **out,
                          kiln_error *err);
kiln_status stage_run(launch_stage from, const kiln_program *program,
                      const kiln_compile_options *options, const invocation *call, kiln_error *err);

/* kiln_interpret. */
kiln_status stage_interpret(const kiln_program *program, const invocation *call, kiln_error *err);

static inline kiln_status stage_launch(const kiln_executable *e, const invocation *call,
                                       kiln_error *err) {
  return e->class->launch(e, call, err);
}

/* This release's form of the caller's options, whose device, mode and path it checks. */
kiln_status compile_options_read(const kiln_program *program, const kiln_compile_options *given,
                                 kiln_compile_options *out, kiln_error *err);
