/* One execution: from buffers to tensors, through the direct path's executor, and back. */
#include "launcher/core/executable.h"
#include "launcher/pjrt/plugin/objects.h"
#include "launcher/pjrt/workspace.h"

typedef struct execution {
  const PJRT_LoadedExecutable_Execute_Args *args;
  const PJRT_Executable *executable;
  const hosted_launch *host; /* NULL if the caller is not kiln */
  const kiln_program *program;
  const int32_t *fates; /* NULL if nothing is donated */
  PJRT_Buffer *const *arguments;
  PJRT_Buffer **results;
  /* In the workspace, and NULL until they are set: */
  kiln_tensor **inputs, **outputs;
  kiln_tensor **donors; /* for each result, the input whose storage it takes */
} execution;

static bool is_donated(const execution *x, size_t argument) {
  return x->fates && x->fates[argument] != NOT_DONATED;
}

/* Whether the caller wants to keep an argument that the program would consume. */
static bool is_withheld(const execution *x, size_t argument) {
  const PJRT_ExecuteOptions *options = x->args->options;
  for (size_t i = 0; options && i < options->num_non_donatable_input_indices; i++)
    if (options->non_donatable_input_indices[i] == (int64_t)argument) return true;
  return false;
}

/* Where the buffer's own memory may not be overwritten, a copy is donated. */
static kiln_status bind_input(const execution *x, size_t argument, kiln_error *err) {
  const PJRT_Buffer *buffer = x->arguments[argument];
  if (buffer->is_deleted)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the buffer was deleted or donated",
                program_value_name(x->program, argument).text);
  kiln_tensor *t = buffer->tensor, **input = &x->inputs[argument];
  if (is_donated(x, argument) &&
      (t->storage->is_read_only || buffer->users > 1 || is_withheld(x, argument)))
    TRY(tensor_transfer(t, t->device, input, err));
  else
    *input = t;
  if (x->fates && x->fates[argument] >= 0) x->donors[x->fates[argument]] = *input;
  return KILN_OK;
}

static kiln_status bind_output(const execution *x, size_t result, kiln_error *err) {
  PJRT_Device *d = x->executable->device;
  x->results[result] = buffer_create(d);
  if (!x->results[result]) return FAIL_NO_MEMORY(err);
  if (!x->host || !x->host->results || x->donors[result]) return KILN_OK;
  kiln_type type = x->program->values[x->program->num_arguments + result].type;
  TRY(tensor_make(d->client->context, d->device, type, &x->outputs[result], err));
  x->outputs[result]->data = x->host->results[result];
  x->outputs[result]->storage = &borrowed_storage;
  return KILN_OK;
}

static kiln_status launch(const execution *x, kiln_error *err) {
  const kiln_program *program = x->program;
  for (size_t i = 0; i < program->num_arguments; i++) TRY(bind_input(x, i, err));
  for (size_t i = 0; i < program->num_results; i++) TRY(bind_output(x, i, err));
  invocation call = x->host ? *x->host->call : invocation_plain(program->context);
  call.inputs = x->inputs;
  call.num_inputs = program->num_arguments;
  call.outputs = x->outputs;
  call.num_outputs = program->num_results;
  return direct_path.launch(x->executable->code, program, &call, err);
}

/* The executor has taken the storage of each input that it consumed. */
static void settle(const execution *x, bool has_succeeded) {
  for (size_t i = 0; x->fates && i < x->program->num_arguments && x->inputs[i]; i++) {
    if (!x->inputs[i]->storage && !is_withheld(x, i)) buffer_delete(x->arguments[i]);
    if (x->inputs[i] != x->arguments[i]->tensor) kiln_tensor_release(x->inputs[i]);
  }
  for (size_t i = 0; i < x->program->num_results && x->results[i]; i++) {
    x->results[i]->tensor = x->outputs[i];
    if (has_succeeded) continue;
    buffer_free(x->results[i]);
    x->results[i] = NULL;
  }
}

static kiln_status check_call(const execution *x, kiln_error *err) {
  const PJRT_LoadedExecutable_Execute_Args *args = x->args;
  const kiln_program *program = x->program;
  if (args->num_devices != 1 ||
      (args->execute_device && args->execute_device != x->executable->device))
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%s runs on %s alone", program->name,
                x->executable->device->description.name);
  if (args->num_args != program->num_arguments)
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%s takes %zu arguments, not %zu", program->name,
                program->num_arguments, args->num_args);
  if (!program->context->runs_target)
    return FAIL(err, KILN_INVALID_ARGUMENT, "this CPU cannot run code for --target=%s",
                program->context->flags.target);
  return KILN_OK;
}

static kiln_status execute(execution x, kiln_error *err) {
  TRY(check_call(&x, err));
  size_t arguments = x.program->num_arguments, results = x.program->num_results;
  workspace w;
  x.inputs = workspace_open(&w, (arguments + 2 * results) * sizeof(kiln_tensor *));
  if (!x.inputs) return FAIL_NO_MEMORY(err);
  x.outputs = x.inputs + arguments;
  x.donors = x.outputs + results;
  x.arguments = x.args->argument_lists[0];
  x.results = x.args->output_lists[0];
  for (size_t i = 0; i < results; i++) x.results[i] = NULL;
  kiln_status status = launch(&x, err);
  settle(&x, status == KILN_OK);
  workspace_close(&w);
  return status;
}

PJRT_Error *own_LoadedExecutable_Execute(PJRT_LoadedExecutable_Execute_Args *args) {
  const PJRT_Executable *e = &args->executable->executable;
  const hosted_launch *host = own_extension_in(args->extension_start);
  execution x = {args, e, host, host ? host->program : e->program,
                 .fates = ((const direct_executable *)e->code)->fates};
  kiln_error err;
  kiln_status status = execute(x, &err);
  if (status == KILN_OK && args->device_complete_events)
    args->device_complete_events[0] = &ready_event;
  return own_error(status, &err);
}
