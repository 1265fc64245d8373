/* One execution: on each of its devices, from buffers to tensors, through a launch, and back. */
#include <signal.h>

#include "launcher/core/executable.h"
#include "launcher/pjrt/plugin/callbacks.h"
#include "launcher/pjrt/plugin/executable.h"
#include "launcher/pjrt/plugin/interrupt.h"
#include "launcher/pjrt/workspace.h"

typedef struct execution {
  const PJRT_LoadedExecutable_Execute_Args *args;
  const PJRT_Executable *executable;
  const hosted_launch *host; /* NULL if the caller is not kiln */
  const kiln_program *program;
  PJRT_Error *_Atomic callback_failure;
} execution;

typedef struct argument {
  PJRT_Buffer *buffer; /* in use; NULL until then */
  bool is_given_up;    /* it is marked as deleted, but still has its storage */
} argument;

/* One device's share. */
typedef struct share {
  const execution *execution;
  PJRT_Device *device;
  const int32_t *fates; /* NULL if nothing is donated */
  PJRT_Buffer *const *parameters;
  PJRT_Buffer **results;
  /* In the workspace, and zero until they are set: */
  argument *arguments;
  kiln_tensor **inputs, **outputs;
  kiln_tensor **donors; /* for each result, the input whose storage it takes */
} share;

/* Arguments */

static kiln_status blame(const share *s, int32_t place, kiln_status status, kiln_error *err) {
  if (status != KILN_OK)
    error_prefix(err, "%s", program_value_name(s->execution->program, (size_t)place).text);
  return status;
}

/* Whether the caller wants to keep a parameter that the program would consume. */
static bool is_withheld(const share *s, size_t parameter) {
  const PJRT_ExecuteOptions *options = s->execution->args->options;
  for (size_t i = 0; options && i < options->num_non_donatable_input_indices; i++)
    if (options->non_donatable_input_indices[i] == (int64_t)parameter) return true;
  return false;
}

static kiln_status give_up(argument *a, kiln_error *err) {
  if (atomic_exchange(&a->buffer->is_deleted, true))
    return FAIL(err, KILN_INVALID_ARGUMENT, "the same buffer cannot be donated twice");
  a->is_given_up = true;
  return KILN_OK;
}

/* Its two users are its owner and this execution. */
static bool may_overwrite(const argument *a) {
  const PJRT_Buffer *b = a->buffer;
  return a->is_given_up && b->users == 2 && !b->tensor->storage->is_read_only && !b->lender.address;
}

/* A copy stands in for a buffer that is in the host's memory of a GPU, or that is donated but may
 * not be overwritten. */
static kiln_status bind_input(const share *s, size_t parameter, int32_t place, kiln_error *err) {
  argument *a = &s->arguments[place];
  kiln_tensor *t = a->buffer->tensor, **input = &s->inputs[place];
  int32_t fate = s->fates ? s->fates[place] : NOT_DONATED;
  if (fate != NOT_DONATED && !is_withheld(s, parameter)) TRY(give_up(a, err));
  device *wanted = a->buffer->memory->device->device;
  if (t->device != wanted || (fate != NOT_DONATED && !may_overwrite(a)))
    TRY(tensor_transfer(t, wanted, input, err));
  else
    *input = t;
  if (fate >= 0) s->donors[fate] = *input;
  return KILN_OK;
}

/* All are in use before any is donated, so that one which is also read is copied. */
static kiln_status bind_inputs(const share *s, kiln_error *err) {
  const boundary_side *side = &s->execution->executable->parameters;
  for (size_t i = 0; i < side->count; i++) {
    int32_t place = side->places[i];
    if (place == TOKEN_PLACE) continue;
    TRY(blame(s, place, buffer_use(s->parameters[i], err), err));
    s->arguments[place].buffer = s->parameters[i];
  }
  for (size_t i = 0; i < side->count; i++) {
    int32_t place = side->places[i];
    if (place != TOKEN_PLACE) TRY(blame(s, place, bind_input(s, i, place, err), err));
  }
  return KILN_OK;
}

/* The executor has taken the storage of each input that it consumed. */
static void release_inputs(const share *s) {
  for (size_t i = 0; i < s->execution->program->num_arguments && s->arguments[i].buffer; i++) {
    PJRT_Buffer *buffer = s->arguments[i].buffer;
    kiln_tensor *input = s->inputs[i];
    bool is_consumed = input && !input->storage;
    if (input != buffer->tensor) kiln_tensor_release(input);
    if (s->arguments[i].is_given_up && is_consumed) buffer_stop_using(buffer);
    if (s->arguments[i].is_given_up && !is_consumed) buffer->is_deleted = false;
    buffer_stop_using(buffer);
  }
}

/* Results */

static kiln_type type_of_output(const execution *x, size_t output) {
  int32_t place = x->executable->outputs.places[output];
  return place == TOKEN_PLACE ? token_type : kiln_program_result(x->program, (size_t)place)->type;
}

static kiln_status make_result(const execution *x, PJRT_Device *d, size_t output, PJRT_Buffer **out,
                               kiln_error *err) {
  const PJRT_Executable *e = x->executable;
  PJRT_Buffer *buffer = *out = buffer_create(d->memories[e->output_kinds[output]]);
  if (!buffer) return FAIL_NO_MEMORY(err);
  buffer->is_token = e->outputs.places[output] == TOKEN_PLACE;
  if (!buffer->is_token) return KILN_OK;
  return tensor_upload(e->client->context, d->device, token_type, NULL, &buffer->tensor, err);
}

static kiln_status bind_output(const share *s, size_t output, kiln_error *err) {
  const execution *x = s->execution;
  TRY(make_result(x, s->device, output, &s->results[output], err));
  if (!x->host || !x->host->results || s->donors[output]) return KILN_OK;
  kiln_tensor **t = &s->outputs[output];
  TRY(tensor_make(x->program->context, s->device->device, type_of_output(x, output), t, err));
  (*t)->data = x->host->results[output];
  (*t)->storage = &borrowed_storage;
  return KILN_OK;
}

static void hand_over_outputs(const share *s) {
  const boundary_side *side = &s->execution->executable->outputs;
  for (size_t i = 0; i < side->count && s->results[i]; i++)
    if (side->places[i] != TOKEN_PLACE) s->results[i]->tensor = s->outputs[side->places[i]];
}

/* For those that belong in the host's memory of a GPU. */
static kiln_status move_results(const share *s, kiln_error *err) {
  for (size_t i = 0; i < s->execution->executable->outputs.count; i++) {
    PJRT_Buffer *buffer = s->results[i];
    kiln_tensor *moved;
    if (buffer->tensor->device == buffer->memory->holder) continue;
    TRY(tensor_transfer(buffer->tensor, buffer->memory->holder, &moved, err));
    kiln_tensor_release(buffer->tensor);
    buffer->tensor = moved;
  }
  return KILN_OK;
}

/* One device */

static kiln_status launch(const share *s, const struct executable *code, invocation call,
                          kiln_error *err) {
  const execution *x = s->execution;
  TRY(bind_inputs(s, err));
  for (size_t i = 0; i < x->executable->outputs.count; i++) TRY(bind_output(s, i, err));
  call.inputs = s->inputs;
  call.num_inputs = x->program->num_arguments;
  call.outputs = s->outputs;
  call.num_outputs = x->program->num_results;
  return code->path->launch(code, x->program, &call, err);
}

static kiln_status run_share(void *state, int position, const invocation *given, kiln_error *err) {
  execution *x = state;
  const struct executable *code = x->executable->loaded[position].code;
  size_t arguments = x->program->num_arguments, results = x->program->num_results;
  share s = {x, x->executable->devices[position], ((const direct_executable *)code)->fates,
             x->args->argument_lists[position], .results = x->args->output_lists[position]};
  workspace w;
  s.arguments = workspace_open(&w, arguments * sizeof(argument) +
                                       (arguments + 2 * results) * sizeof(kiln_tensor *));
  if (!s.arguments) return FAIL_NO_MEMORY(err);
  s.inputs = (kiln_tensor **)(s.arguments + arguments);
  s.outputs = s.inputs + arguments;
  s.donors = s.outputs + results;
  invocation call = *given;
  callback_server callbacks = {callback_server_before(call.servers), x->args->options,
                               (size_t)position, &x->callback_failure};
  if (!x->host) call.servers = &callbacks.server;
  kiln_status status = launch(&s, code, call, err);
  release_inputs(&s);
  hand_over_outputs(&s);
  workspace_close(&w);
  return status == KILN_OK && s.device->client->is_for_gpus ? move_results(&s, err) : status;
}

/* All of them */

static void free_results(const execution *x) {
  for (size_t d = 0; d < x->executable->num_devices; d++)
    for (size_t i = 0; i < x->executable->outputs.count; i++) {
      buffer_free(x->args->output_lists[d][i]);
      x->args->output_lists[d][i] = NULL;
    }
}

/* Python raises KeyboardInterrupt only after a call that succeeds. So an interrupted execution
 * does, and it is its results that fail. */
static kiln_status make_interrupted_results(const execution *x, kiln_error *err) {
  const PJRT_Executable *e = x->executable;
  for (size_t d = 0; d < e->num_devices; d++)
    for (size_t i = 0; i < e->outputs.count; i++) {
      PJRT_Buffer **result = &x->args->output_lists[d][i];
      TRY(make_result(x, e->devices[d], i, result, err));
      if ((*result)->is_token) continue;
      (*result)->was_interrupted = true;
      TRY(tensor_make(e->client->context, (*result)->memory->holder, type_of_output(x, i),
                      &(*result)->tensor, err));
    }
  return KILN_OK;
}

static kiln_status run_shares(execution *x, const invocation *call, kiln_error *err) {
  const PJRT_Executable *e = x->executable;
  if (e->num_devices == 1) return run_share(x, 0, call, err);
  process_grid grid = {(int)e->placement.replicas, (int)e->placement.partitions};
  return crew_run(&e->client->crews, grid, call, run_share, x, err);
}

static kiln_status run_interruptibly(execution *x, kiln_error *err) {
  const PJRT_Client *client = x->executable->client;
  invocation call = invocation_plain(client->context);
  if (!client->is_interruptible) return run_shares(x, &call, err);
  const kiln_cancellation *interruption = interruptible_begin();
  if (interruption) call.cancellation = interruption;
  kiln_status status = run_shares(x, &call, err);
  interruptible_end();
  if (status == KILN_OK || !kiln_is_cancelled(interruption)) return status;
  if (status != KILN_CANCELLED && !x->callback_failure) return status;
  if (x->callback_failure) raise(SIGINT); /* Python spent the first on the callback */
  free_results(x);
  return make_interrupted_results(x, err);
}

static kiln_status check_call(const execution *x, kiln_error *err) {
  const PJRT_LoadedExecutable_Execute_Args *args = x->args;
  const PJRT_Executable *e = x->executable;
  if (e->is_deleted) return FAIL(err, KILN_INVALID_ARGUMENT, "@%s was deleted", e->name);
  if (args->num_devices != e->num_devices)
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%s was given %zu devices, and needs %zu", e->name,
                args->num_devices, e->num_devices);
  if (args->execute_device && args->execute_device != e->devices[0])
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%s runs on %s alone", e->name,
                e->devices[0]->description.name);
  if (args->num_args != e->parameters.count)
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%s takes %zu arguments, not %zu", e->name,
                e->parameters.count, args->num_args);
  return KILN_OK;
}

static kiln_status execute(execution *x, kiln_error *err) {
  const PJRT_Executable *e = x->executable;
  const struct executable *code = e->loaded[0].code;
  if (x->host && !context_entry_of(e->client->context, e->devices[0]->device)->runs_target)
    return FAIL(err, KILN_INVALID_ARGUMENT, "this CPU cannot run code for --target=%s",
                e->client->context->flags.target);
  if (x->host && e->client->is_for_gpus)
    return code->path->launch(code, x->program, x->host->call, err);
  TRY(check_call(x, err));
  for (size_t d = 0; d < e->num_devices; d++)
    for (size_t i = 0; i < e->outputs.count; i++) x->args->output_lists[d][i] = NULL;
  kiln_status status = x->host ? run_shares(x, x->host->call, err) : run_interruptibly(x, err);
  if (status != KILN_OK) free_results(x);
  return status;
}

PJRT_Error *own_LoadedExecutable_Execute(PJRT_LoadedExecutable_Execute_Args *args) {
  const PJRT_Executable *e = &args->executable->executable;
  const hosted_launch *host = own_extension_in(args->extension_start);
  execution x = {args, e, host, host ? host->program : e->program, NULL};
  kiln_error err;
  kiln_status status = execute(&x, &err);
  if (status != KILN_OK) return x.callback_failure ? x.callback_failure : own_error(status, &err);
  own_error_free(x.callback_failure); /* an interruption came first */
  for (size_t d = 0; args->device_complete_events && d < e->num_devices; d++)
    args->device_complete_events[d] = &ready_event;
  return NULL;
}
