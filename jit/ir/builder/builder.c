/* A builder's life, and how its failures get out. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "jit/ir/builder/state.h"

void ir_builder_borrow(ir_builder *b, const ir_module *other) {
  VEC_PUSH(&b->module->arena, &b->module->lenders, (ir_module *)other);
  ir_module_retain(other);
}

static kiln_status inherit(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const ir_module *parent = state;
  ir_builder_borrow(b, parent);
  b->module->file_name = parent->file_name;
  b->module->num_replicas = parent->num_replicas;
  b->module->num_partitions = parent->num_partitions;
  return KILN_OK;
}

kiln_status ir_builder_create(const ir_module *parent, ir_builder **out, kiln_error *err) {
  *out = NULL;
  ir_builder *b = calloc(1, sizeof *b);
  if (!b) return FAIL_NO_MEMORY(err);
  b->module = ir_module_create();
  kiln_status status = b->module ? KILN_OK : FAIL_NO_MEMORY(err);
  if (status == KILN_OK) b->module->file_name = "<built program>";
  if (status == KILN_OK && parent) status = ir_build(b, inherit, (void *)parent, err);
  if (status == KILN_OK)
    *out = b;
  else
    ir_builder_free(b);
  return status;
}

void ir_builder_free(ir_builder *b) {
  if (!b) return;
  ir_module_free(b->module);
  arena_free(&b->scratch);
  free(b);
}

typedef struct build_job {
  ir_builder *builder;
  kiln_status (*body)(ir_builder *b, void *state, kiln_error *err);
  void *state;
} build_job;

static kiln_status run_body(void *state, kiln_error *err) {
  build_job *job = state;
  jmp_buf here;
  job->builder->on_failure = &here;
  if (setjmp(here)) return job->builder->status;
  return job->body(job->builder, job->state, err);
}

static kiln_status run_with_scratch(void *state, kiln_error *err) {
  build_job *job = state;
  return arena_run(&job->builder->scratch, run_body, job, err);
}

kiln_status ir_build(ir_builder *b,
                     kiln_status (*body)(ir_builder *b, void *state, kiln_error *err), void *state,
                     kiln_error *err) {
  kiln_error *outer_err = b->err;
  jmp_buf *outer_failure = b->on_failure, *outer_exhaustion = b->scratch.on_exhaustion;
  size_t depth = b->blocks.count;
  b->err = err;
  kiln_status status =
      arena_run(&b->module->arena, run_with_scratch, &(build_job){b, body, state}, err);
  /* When the module's arena runs out, control jumps past the scratch arena's own clean-up. */
  b->scratch.on_exhaustion = outer_exhaustion;
  b->on_failure = outer_failure;
  b->err = outer_err;
  if (status != KILN_OK && b->blocks.count > depth) b->blocks.count = depth;
  return status;
}

static void add_location(const ir_module *module, ir_location where, kiln_error *err) {
  if (where.line)
    error_prefix(err, "%s:%" PRIu32 ":%" PRIu32, module->file_name, where.line, where.column);
}

void ir_build_fail(ir_builder *b, kiln_status status, const char *format, ...) {
  char message[sizeof b->err->message];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  b->status = FAIL(b->err, status, "%s", message);
  add_location(b->module, b->location, b->err);
  longjmp(*b->on_failure, 1);
}

static kiln_status verify_built(ir_builder *b, kiln_error *err) {
  if (b->blocks.count)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a function or region was begun and never ended");
  ir_location where = {0};
  kiln_status status = ir_verify(b->module, &where, err);
  if (status != KILN_OK && status != KILN_OUT_OF_MEMORY) add_location(b->module, where, err);
  return status;
}

kiln_status ir_builder_finish(ir_builder *b, ir_module **out, kiln_error *err) {
  kiln_status status = verify_built(b, err);
  *out = status == KILN_OK ? ir_module_retain(b->module) : NULL;
  ir_builder_free(b);
  return status;
}

kiln_status ir_build_module(const ir_module *parent,
                            kiln_status (*body)(ir_builder *b, void *state, kiln_error *err),
                            void *state, ir_module **out, kiln_error *err) {
  ir_builder *b;
  *out = NULL;
  TRY(ir_builder_create(parent, &b, err));
  kiln_status status = ir_build(b, body, state, err);
  if (status == KILN_OK) return ir_builder_finish(b, out, err);
  ir_builder_free(b);
  return status;
}

ir_module *ir_builder_module(ir_builder *b) {
  return b->module;
}

arena *ir_builder_scratch(ir_builder *b) {
  return &b->scratch;
}

void ir_set_origin(ir_builder *b, const ir_op *origin) {
  b->location = origin ? origin->location : (ir_location){0};
  b->device = origin ? origin->device : NULL;
}
