/* One run of a bound program: compile, lock, launch, commit.
 *
 * A launch that cannot stop half-way is donated its variables, and updates them where they lie. Any
 * other writes to their spares, which change places with the values if it succeeds. */
#include <stdlib.h>

#include "base/types.h"
#include "launcher/core/arguments.h"
#include "launcher/parallel/parallel.h"
#include "launcher/rollout/rollout.h"
#include "launcher/shapes/shapes.h"
#include "launcher/variables/staging.h"

/* What a run needs, kept for the next. Runs that overlap have one each. */
typedef struct bound_run {
  struct bound_run *next;
  kiln_bound_program *bound;
  staging *staging;
  kiln_executable *executable;
  uint64_t circumstances; /* that it was compiled under */
  bool is_in_place;
  invocation call;
  kiln_tensor **tensors; /* the inputs, then the outputs */
  kiln_type *types;      /* of the inputs */
  size_t *donated;
  kept_type *peeked; /* for each claim */
} bound_run;

void bound_runs_free(bound_run *runs) {
  for (bound_run *next; runs; runs = next) {
    next = runs->next;
    kiln_executable_release(runs->executable);
    staging_free(runs->staging);
    free(runs);
  }
}

static kiln_status take_run(kiln_bound_program *bound, bound_run **out, kiln_error *err) {
  pthread_mutex_lock(&bound->lock);
  bound_run *r = *out = bound->idle;
  if (r) bound->idle = r->next;
  pthread_mutex_unlock(&bound->lock);
  if (r) return KILN_OK;

  size_t values = program_num_values(bound->program);
  r = calloc(1, sizeof *r + values * (sizeof *r->tensors + sizeof *r->types + sizeof *r->donated) +
                    bound->count * sizeof *r->peeked);
  if (!r) return FAIL_NO_MEMORY(err);
  r->bound = bound;
  r->tensors = (kiln_tensor **)(r + 1);
  r->types = (kiln_type *)(r->tensors + values);
  r->donated = (size_t *)(r->types + values);
  r->peeked = (kept_type *)(r->donated + values);
  kiln_status status = staging_create(bound, &r->staging, err);
  if (status == KILN_OK)
    *out = r;
  else
    free(r);
  return status;
}

static void return_run(bound_run *r) {
  pthread_mutex_lock(&r->bound->lock);
  r->next = r->bound->idle;
  r->bound->idle = r;
  pthread_mutex_unlock(&r->bound->lock);
}

/* Before the locks */

static void deal_out(kiln_tensor *const *given, size_t count, const bool *is_linked,
                     kiln_tensor **places) {
  for (size_t i = 0; i < count; places++)
    if (!*is_linked++) *places = given[i++];
}

static kiln_status read_call(bound_run *r, const kiln_call *call, kiln_error *err) {
  const kiln_bound_program *bound = r->bound;
  const kiln_program *p = bound->program;
  if (call->num_inputs != bound->num_inputs || call->num_outputs != bound->num_outputs)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "besides its variables @%s has %zu arguments and %zu results, but got %zu inputs "
                "and %zu outputs. A name is bound by default only if the variable has a value, or "
                "if an argument and a result share it",
                p->name, bound->num_inputs, bound->num_outputs, call->num_inputs,
                call->num_outputs);
  if (call->num_inputs) REQUIRE(call->inputs);
  if (call->num_outputs) REQUIRE(call->outputs);
  size_t arguments = p->num_arguments;
  memset(r->tensors, 0, program_num_values(p) * sizeof *r->tensors);
  deal_out(call->inputs, call->num_inputs, bound->is_linked, r->tensors);
  deal_out(call->outputs, call->num_outputs, bound->is_linked + arguments, r->tensors + arguments);
  kiln_call whole = {sizeof whole,           r->tensors,     arguments,
                     r->tensors + arguments, p->num_results, call->cancellation};
  return invocation_read(p, &whole, &r->call, err);
}

/* The types to compile for. A variable may be deleted meanwhile, so they are checked again when the
 * locks are held. */
static kiln_status find_types(bound_run *r, kiln_error *err) {
  const kiln_bound_program *bound = r->bound;
  const kiln_program *p = bound->program;
  for (size_t i = 0; i < p->num_arguments; i++) r->types[i] = kiln_tensor_type(r->tensors[i]);
  for (size_t i = 0; i < bound->count; i++) {
    variable *v = bound->claims[i].variable;
    int32_t argument = bound->uses[i].argument;
    if (argument == NOT_LINKED) continue;
    if (!variable_peek(v, &r->peeked[i])) return variable_refuse_empty(bound->store, v->key, err);
    r->types[argument] = r->peeked[i].type;
    TRY(variable_match_type(v, r->types[argument], p->values[argument].type, err));
  }
  return KILN_OK;
}

static const device_entry *entry_of(const kiln_bound_program *bound) {
  return &bound->store->context->manager.entries[bound->options.device];
}

static bool has_layouts(const kiln_bound_program *bound, const device_entry *entry) {
  return entry->shapes || bound->options.shape_function;
}

/* Whether a program with no externs would be one run of kernels on the variables' own memory. */
static bool is_plain_launch(const kiln_bound_program *bound, const kiln_call *call) {
  const kiln_compile_options *o = &bound->options;
  return !call->cancellation && o->mode == KILN_MODE_LAUNCH && !o->num_buckets &&
         !has_layouts(bound, entry_of(bound)) && entry_of(bound)->direct &&
         rollout_choose(entry_of(bound), o) == KILN_PATH_DIRECT;
}

/* All that an executable is fixed to and that may change. Components and clusters may be on any
 * device. */
static uint64_t circumstances_of(const bound_run *r, bool is_plain) {
  const kiln_program *p = r->bound->program;
  const device_manager *m = &p->context->manager;
  uint64_t hash = is_plain;
  for (const device_entry *e = m->entries, *end = e + m->count; e < end; e++)
    if (!e->custom)
      hash = hash_mix(hash_mix(hash, rollout_choose(e, &r->bound->options)), (uintptr_t)e->shapes);
  for (size_t i = 0; !p->is_static && i < p->num_arguments; i++)
    for (int d = 0; d < r->types[i].rank; d++) hash = hash_mix(hash, r->types[i].dims[d]);
  return hash;
}

static kiln_status compile_in_place(bound_run *r, const kiln_program *refined, kiln_error *err) {
  const kiln_bound_program *bound = r->bound;
  kiln_compile_options options = bound->options;
  options.donated = r->donated;
  options.path = KILN_PATH_DIRECT;
  for (const variable_use *use = bound->uses; use < bound->uses + bound->count; use++)
    if (use_is_update(use)) r->donated[options.num_donated++] = use->argument;
  kiln_program *aliased;
  TRY(bound_with_aliases(bound, refined, &options, &aliased, err));
  kiln_status status = stage_compile(STAGE_SHAPES, aliased, &options, &r->executable, err);
  kiln_program_release(aliased);
  return status;
}

/* Shape assertions are externs only until the program is refined. */
static kiln_status compile_plain(bound_run *r, kiln_error *err) {
  const kiln_program *p = r->bound->program;
  kiln_program *refined = p->is_static ? program_retain(p) : NULL;
  if (!refined)
    TRY(program_for_options(
        p, &(kiln_compile_options){.device = r->bound->options.device, .argument_types = r->types},
        &refined, err));
  r->is_in_place = !refined->has_externs;
  kiln_status status = r->is_in_place ? compile_in_place(r, refined, err)
                                      : stage_compile(STAGE_SHAPES, refined, &r->bound->options,
                                                      &r->executable, err);
  kiln_program_release(refined);
  return status;
}

static kiln_status compile_if_needed(bound_run *r, bool is_plain, kiln_error *err) {
  uint64_t circumstances = circumstances_of(r, is_plain);
  if (r->executable && r->circumstances == circumstances) return KILN_OK;
  kiln_executable_release(r->executable);
  r->executable = NULL;
  r->circumstances = circumstances;
  r->is_in_place = false;
  if (is_plain) return compile_plain(r, err);
  kiln_compile_options options = r->bound->options;
  if (!r->bound->program->is_static) options.argument_types = r->types;
  return stage_compile(STAGE_SHAPES, r->bound->program, &options, &r->executable, err);
}

/* Under the locks */

/* A spare may have a layout that its device no longer uses, and the interpreter writes none. */
static bool can_be_output(const bound_run *r, const kiln_tensor *t, bool interprets) {
  const parallel_device *p = parallel_device_of(t->context, t->device->info.id);
  for (int i = 0; p && i < p->size; i++)
    if (!can_be_output(r, packed_parts(t)[i], interprets)) return false;
  if (tensor_address(t) || !device_is_driven(t->device)) return true;
  return !interprets && has_layouts(r->bound, context_entry_of(t->context, t->device));
}

static kiln_status lend_variable(bound_run *r, variable *v, const variable_use *use,
                                 bool interprets, kiln_error *err) {
  bool is_in_place = !interprets && r->is_in_place;
  /* In place, a result that does not fit must be found out before the launch. */
  const kiln_program *p = is_in_place ? r->executable->program : r->bound->program;
  if (use->argument != NOT_LINKED) {
    if (!v->value) return variable_refuse_empty(r->bound->store, v->key, err);
    TRY(variable_check_type(v, p->values[use->argument].type, err));
  }
  if (is_in_place && use_is_update(use) && !tensor_address(v->value)) {
    kiln_tensor *plain;
    TRY(tensor_transfer(v->value, v->value->device, &plain, err));
    kiln_tensor_release(variable_exchange(v, plain));
  }
  if (use->argument != NOT_LINKED) r->tensors[use->argument] = v->value;
  if (use->result == NOT_LINKED) return KILN_OK;
  kiln_tensor **output = &r->call.outputs[use->result];
  TRY(variable_check_type(v, kiln_program_result(p, use->result)->type, err));
  if (is_in_place && use_is_update(use))
    *output = v->value;
  else if (v->spare && can_be_output(r, v->spare, interprets))
    *output = v->spare;
  return KILN_OK;
}

static kiln_status launch_and_check(bound_run *r, bool interprets, kiln_error *err) {
  const kiln_bound_program *bound = r->bound;
  for (size_t i = 0; i < bound->count; i++)
    TRY(lend_variable(r, bound->claims[i].variable, &bound->uses[i], interprets, err));
  staging_begin(r->staging, &r->call);
  TRY(interprets ? interpret_on(bound->options.device, bound->program, &r->call, err)
                 : stage_launch(r->executable, &r->call, err));
  for (size_t i = 0; i < r->call.num_outputs; i++) TRY(kiln_tensor_wait(r->call.outputs[i], err));
  for (size_t i = 0; i < bound->count; i++) {
    if (bound->uses[i].result == NOT_LINKED) continue;
    const kiln_tensor *next = r->call.outputs[bound->uses[i].result];
    if (next->device != entry_of(bound)->device)
      return FAIL(err, KILN_UNSUPPORTED, "%s cannot take a result from %s",
                  variable_name(bound->claims[i].variable->key).text, next->device->info.name);
    TRY(variable_check_type(bound->claims[i].variable, next->type, err));
  }
  return staging_prepare(r->staging, err);
}

static void settle_variable(variable *v, kiln_tensor *output, bool has_succeeded) {
  /* Only a GPU can fail half-way through an update in place, and the value is then lost. */
  if (output && output == v->value && !output->storage) {
    kiln_tensor_release(variable_exchange(v, NULL));
    return;
  }
  if (!output || output == v->value) return;
  if (output != v->spare) kiln_tensor_release(v->spare);
  /* What a failed launch wrote to may go on reporting that failure. */
  v->spare = has_succeeded ? variable_exchange(v, output) : NULL;
  if (!has_succeeded) kiln_tensor_release(output);
}

static void settle_outputs(const bound_run *r, const kiln_call *call, bool has_succeeded) {
  const kiln_bound_program *bound = r->bound;
  for (size_t i = 0; i < bound->count; i++)
    if (bound->uses[i].result != NOT_LINKED)
      settle_variable(bound->claims[i].variable, r->call.outputs[bound->uses[i].result],
                      has_succeeded);
  kiln_tensor **given = call->outputs;
  for (size_t i = 0; i < r->call.num_outputs; i++) {
    if (bound->is_linked[r->call.num_inputs + i]) continue;
    if (has_succeeded)
      *given = r->call.outputs[i];
    else if (!*given)
      kiln_tensor_release(r->call.outputs[i]);
    given++;
  }
}

static kiln_status run_with(bound_run *r, const kiln_call *call, bool interprets, kiln_error *err) {
  const kiln_bound_program *bound = r->bound;
  TRY(read_call(r, call, err));
  if (!r->executable || !bound->program->is_static) TRY(find_types(r, err));
  if (!interprets) TRY(compile_if_needed(r, is_plain_launch(bound, call), err));
  TRY(claims_lock(bound->claims, bound->count, call->cancellation, err));
  held_claims held = {claims_around, bound->claims, bound->count};
  claims_around = &held;
  kiln_status status = launch_and_check(r, interprets, err);
  claims_around = held.outer;
  if (status == KILN_OK) staging_commit(r->staging);
  settle_outputs(r, call, status == KILN_OK);
  claims_unlock(bound->claims, bound->count);
  return status;
}

static kiln_status run_bound(kiln_bound_program *bound, const kiln_call *call, bool interprets,
                             kiln_error *err) {
  REQUIRE(bound);
  kiln_call known;
  TRY(options_read(call, &known, sizeof known, err));
  bound_run *r;
  TRY(take_run(bound, &r, err));
  kiln_status status = run_with(r, &known, interprets, err);
  return_run(r);
  return status;
}

kiln_status kiln_bound_program_run(kiln_bound_program *bound, const kiln_call *call,
                                   kiln_error *err) {
  return run_bound(bound, call, false, err);
}

kiln_status kiln_bound_program_interpret(kiln_bound_program *bound, const kiln_call *call,
                                         kiln_error *err) {
  return run_bound(bound, call, true, err);
}
