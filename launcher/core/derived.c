/* Programs made from others live in a memory tier of their own, which bounds them and has one
 * thread make each. */
#include "base/float_mode.h"
#include "launcher/core/program.h"

typedef struct derivation {
  kiln_context *context;
  module_maker *make;
  void *state;
} derivation;

static kiln_status make_program(void *state, artifact *nothing, void **out, kiln_error *err) {
  const derivation *d = state;
  ir_module *module;
  const ir_function *entry;
  float_mode callers = float_mode_reset();
  kiln_status status = d->make(d->state, &module, &entry, err);
  float_mode_restore(callers);
  TRY(status);
  kiln_program *made;
  TRY(program_adopt(d->context, module, entry, &made, err));
  kiln_context_release(d->context); /* it is the context that keeps this one */
  *nothing = (artifact){0};
  *out = made;
  return KILN_OK;
}

static void drop_program(void *program) {
  program_let_go(program);
}

/* Its own bytes, and its share of the modules that it borrows from and so keeps alive. */
static size_t share_of_module(const ir_module *module) {
  size_t size = module->arena.taken;
  for (size_t i = 0; i < module->lenders.count; i++)
    size += share_of_module(module->lenders.items[i]);
  return size / module->references;
}

static footprint measure_program(const void *held) {
  const kiln_program *program = held;
  size_t size =
      sizeof *program + program->interface.capacity + share_of_module(program->body.module);
  return (footprint){.bytes = (int64_t)size};
}

kiln_status program_derive(kiln_context *context, digest key, module_maker *make, void *state,
                           kiln_program **out, kiln_error *err) {
  static const cache_recipe recipe = {
      .obtain = make_program, .unload = drop_program, .measure = measure_program};
  cache_hold hold;
  cache_request request = {key, 0, &recipe, &(derivation){context, make, state}};
  *out = NULL;
  TRY(cache_acquire(context->derived, &request, &hold, err));
  *out = program_retain(hold.executable);
  cache_release(&hold);
  return KILN_OK;
}
