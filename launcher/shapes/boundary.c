#include "launcher/shapes/boundary.h"

#include <stdlib.h>

#include "launcher/shapes/crossing.h"
#include "launcher/shapes/laid_out.h"

/* Making and keeping */

static const kiln_program *keep(kiln_program *retained) {
  program_keep(retained);
  kiln_program_release(retained);
  return retained;
}

kiln_status boundary_set_outer(boundary *b, kiln_program *outer, kiln_error *err) {
  b->outer = keep(outer);
  size_t count = program_num_values(b->outer);
  b->layouts = malloc((count + 1) * sizeof *b->layouts);
  if (!b->layouts) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < count; i++) b->layouts[i] = layout_plain(b->outer->values[i].type);
  return KILN_OK;
}

void boundary_set_inner(boundary *b, kiln_program *inner) {
  b->inner = keep(inner);
}

static void free_boundary(void *held) {
  boundary *b = held;
  if (b->outer) program_let_go(b->outer);
  if (b->inner) program_let_go(b->inner);
  free(b->layouts);
  free(b->remark);
  free(b);
}

static footprint measure_boundary(const void *held) {
  const boundary *b = held;
  size_t size = sizeof *b + program_num_values(b->outer) * sizeof *b->layouts;
  return (footprint){.bytes = (int64_t)size};
}

typedef struct boundary_order {
  boundary_maker *make;
  const void *state;
} boundary_order;

static kiln_status obtain_boundary(void *state, artifact *nothing, void **out, kiln_error *err) {
  const boundary_order *order = state;
  boundary *b = calloc(1, sizeof *b);
  if (!b) return FAIL_NO_MEMORY(err);
  kiln_status status = order->make(order->state, b, err);
  if (status != KILN_OK) {
    free_boundary(b);
    return status;
  }
  *nothing = (artifact){0};
  *out = b;
  return KILN_OK;
}

kiln_status boundary_acquire(kiln_context *context, digest key, bool is_brief, boundary_maker *make,
                             const void *state, cache_hold *out, kiln_error *err) {
  static const cache_recipe recipe = {
      .obtain = obtain_boundary, .unload = free_boundary, .measure = measure_boundary};
  if (is_brief && cache_borrow(context->derived, key, 0, out)) return KILN_OK;
  cache_request request = {key, 0, &recipe, &(boundary_order){make, state}};
  return cache_acquire(context->derived, &request, out, err);
}

kiln_program *boundary_take_program(const cache_hold *hold) {
  kiln_program *program = program_retain(boundary_program(hold->executable));
  cache_release(hold);
  return program;
}

/* Compiling */

typedef struct bounded_executable {
  kiln_executable base;
  cache_hold hold;
  crossing crossing;
  kiln_executable *inner;
} bounded_executable;

static kiln_status launch_inner(const void *inner, const invocation *call, kiln_error *err) {
  return stage_launch(inner, call, err);
}

static kiln_status launch_bounded(const kiln_executable *base, const invocation *call,
                                  kiln_error *err) {
  const bounded_executable *e = (const bounded_executable *)base;
  return crossing_launch(&e->crossing, call, launch_inner, e->inner, err);
}

static void destroy_bounded(kiln_executable *base) {
  bounded_executable *e = (bounded_executable *)base;
  kiln_executable_release(e->inner);
  free(e->crossing.fates);
  cache_release(&e->hold);
  free(e);
}

kiln_status boundary_compile(const cache_hold *hold, const kiln_compile_options *options,
                             kiln_executable **out, kiln_error *err) {
  static const executable_class bounded = {launch_bounded, destroy_bounded};
  const boundary *b = hold->executable;
  bounded_executable *e = b->inner ? calloc(1, sizeof *e) : NULL;
  if (!e) {
    kiln_status status =
        b->inner ? FAIL_NO_MEMORY(err) : stage_compile(b->next, b->outer, options, out, err);
    cache_release(hold);
    return status;
  }
  e->hold = *hold;
  kiln_status status = crossing_prepare(b, options, &e->crossing, err);
  if (status == KILN_OK) status = stage_compile(b->next, b->inner, options, &e->inner, err);
  if (status != KILN_OK) {
    destroy_bounded(&e->base);
    return status;
  }
  e->base = (kiln_executable){&bounded, program_retain(b->outer), e->inner->info};
  *out = &e->base;
  return KILN_OK;
}

/* Running */

typedef struct inner_run {
  const boundary *boundary;
  const kiln_compile_options *options;
} inner_run;

static kiln_status run_inner(const void *state, const invocation *call, kiln_error *err) {
  const inner_run *run = state;
  return stage_run(run->boundary->next, boundary_program(run->boundary), run->options, call, err);
}

static kiln_status run_across(const inner_run *run, const invocation *call, kiln_error *err) {
  crossing c;
  kiln_status status = crossing_prepare(run->boundary, run->options, &c, err);
  if (status == KILN_OK) status = crossing_launch(&c, call, run_inner, run, err);
  free(c.fates);
  return status;
}

kiln_status boundary_run(const cache_hold *hold, const kiln_compile_options *options,
                         const invocation *call, kiln_error *err) {
  inner_run run = {hold->executable, options};
  kiln_status status =
      run.boundary->inner ? run_across(&run, call, err) : run_inner(&run, call, err);
  cache_release(hold);
  return status;
}
