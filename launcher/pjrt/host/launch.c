/* One launch on the pjrt path.
 *
 * Tensors on a CPU device belong to neither path. The plugin borrows their memory for the launch,
 * which therefore waits for its end. On any other device they are the plugin's buffers, and the
 * launch returns once it is under way. */
#include "base/float_mode.h"
#include "launcher/core/binding.h"
#include "launcher/core/externs.h"
#include "launcher/pjrt/host/storage.h"
#include "launcher/pjrt/workspace.h"

typedef struct flight {
  binding binding;
  const plugin_executable *executable;
  plugin_device *device;
  const plugin *plugin;
  bool is_on_cpu;
  bool has_begun; /* so that donated inputs are lost even if it fails */
  /* In the workspace, and NULL unless they are set: */
  PJRT_Buffer **arguments, **results;
  PJRT_Event **returns; /* for each argument on a CPU: the plugin has let go of its memory */
} flight;

static bool is_overwritten(const flight *f, size_t argument) {
  return f->executable->fates[argument] >= 0;
}

/* Arguments */

static kiln_status lend(const flight *f, size_t argument, kiln_error *err) {
  const binding *b = &f->binding;
  sent_buffer sent;
  TRY(buffer_send(f->device, b->program->values[argument].type, b->buffers[argument],
                  is_overwritten(f, argument) ? PJRT_HostBufferSemantics_kMutableZeroCopy
                                              : PJRT_HostBufferSemantics_kImmutableZeroCopy,
                  &sent, err));
  f->arguments[argument] = sent.buffer;
  f->returns[argument] = sent.done;
  return KILN_OK;
}

static kiln_status pass(const flight *f, size_t argument, kiln_error *err) {
  f->arguments[argument] = tensor_buffer(f->binding.call.inputs[argument]);
  if (f->arguments[argument]) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor is not a buffer of the %s plugin",
              program_value_name(f->binding.program, argument).text, f->plugin->type);
}

/* The execution */

/* The only sign of a refusal is that the arguments to be overwritten are still there. */
static bool was_refused(const flight *f) {
  bool has_sign = false;
  for (size_t i = 0; i < f->binding.call.num_inputs; i++) {
    if (!is_overwritten(f, i)) continue;
    PJRT_Buffer_IsDeleted_Args *args = ARGS(Buffer_IsDeleted, .buffer = f->arguments[i]);
    if (CALL_PLUGIN(f->plugin, Buffer_IsDeleted, args, NULL) != KILN_OK || args->is_deleted)
      return false;
    has_sign = true;
  }
  return has_sign;
}

static kiln_status execute(flight *f, PJRT_Event **end, kiln_error *err) {
  const binding *b = &f->binding;
  hosted_launch host = {OWN_EXTENSION_BASE(hosted_launch), b->program, &b->call,
                        f->is_on_cpu ? b->buffers + b->call.num_inputs : NULL};
  PJRT_ExecuteOptions *options = PADDED(PJRT_ExecuteOptions, );
  PJRT_LoadedExecutable_Execute_Args *args = ARGS(
      LoadedExecutable_Execute, .extension_start = plugin_extension(f->plugin, &host.base),
      .executable = f->executable->loaded, .options = options,
      .argument_lists = (PJRT_Buffer *const *const *)&f->arguments, .num_devices = 1,
      .num_args = b->call.num_inputs, .output_lists = &f->results, .device_complete_events = end);
  float_mode callers = float_mode_reset(); /* a plugin may compute on this thread */
  kiln_status status = CALL_PLUGIN(f->plugin, LoadedExecutable_Execute, args, err);
  float_mode_restore(callers);
  f->has_begun = status == KILN_OK || !was_refused(f);
  return status;
}

/* Results on a CPU */

static bool is_bound(const binding *b, const void *data) {
  for (size_t i = 0; i < program_num_values(b->program); i++)
    if (b->buffers[i] == data) return true;
  return false;
}

/* A new output takes over the plugin's memory. One that the caller gave, or that inherits a donated
 * input's storage, has its place already, and the result is copied unless it lies there. */
static kiln_status collect(const flight *f, size_t result, kiln_error *err) {
  const binding *b = &f->binding;
  kiln_tensor *output = b->outputs[result];
  PJRT_Buffer *buffer = f->results[result];
  void **place = &b->buffers[b->call.num_inputs + result];
  void *data = buffer_expose(f->plugin, buffer, output->type);
  if (!data) return buffer_fetch(f->plugin, buffer, output->type, *place, err);
  if (!b->call.outputs[result] && output->storage && !is_bound(b, data)) {
    tensor_take_buffer(output, buffer, data);
    f->results[result] = NULL;
    *place = data;
    return KILN_OK;
  }
  if (data != *place) b->device->driver->copy(b->device, *place, data, output->size);
  buffer_conceal(f->plugin, buffer);
  return KILN_OK;
}

static kiln_status fly_on_cpu(flight *f, kiln_error *err) {
  const invocation *call = &f->binding.call;
  for (size_t i = 0; i < call->num_inputs; i++) TRY(lend(f, i, err));
  PJRT_Event *end = NULL;
  TRY(execute(f, &end, err));
  TRY(plugin_finish(f->plugin, end, err));
  if (f->plugin->is_own) return KILN_OK; /* it was told where the results go */
  for (size_t i = 0; i < call->num_outputs; i++) TRY(collect(f, i, err));
  return KILN_OK;
}

/* Results go first, since one may hold an argument's memory. */
static void take_back(const flight *f) {
  const invocation *call = &f->binding.call;
  for (size_t i = 0; i < call->num_outputs; i++)
    if (f->results[i]) TELL_PLUGIN(f->plugin, Buffer_Destroy, .buffer = f->results[i]);
  for (size_t i = 0; i < call->num_inputs && f->arguments[i]; i++)
    TELL_PLUGIN(f->plugin, Buffer_Destroy, .buffer = f->arguments[i]);
  for (size_t i = 0; i < call->num_inputs; i++) plugin_finish(f->plugin, f->returns[i], NULL);
}

/* A failure that comes later is in the results, for kiln_tensor_wait to report. */
static kiln_status fly_elsewhere(flight *f, kiln_error *err) {
  const binding *b = &f->binding;
  for (size_t i = 0; i < b->call.num_inputs; i++) TRY(pass(f, i, err));
  PJRT_Event *end = NULL;
  TRY(execute(f, &end, err));
  for (size_t i = 0; i < b->call.num_outputs; i++)
    tensor_take_buffer(b->outputs[i], f->results[i], NULL);
  PJRT_Event *earlier = atomic_exchange(&f->device->latest, end);
  if (earlier) TELL_PLUGIN(f->plugin, Event_Destroy, .event = earlier);
  return KILN_OK;
}

static kiln_status fly(flight *f, void **lists, kiln_error *err) {
  binding *b = &f->binding;
  f->arguments = (PJRT_Buffer **)lists;
  f->returns = (PJRT_Event **)lists + b->call.num_inputs;
  f->results = (PJRT_Buffer **)f->returns + b->call.num_inputs;
  TRY(binding_open(b, f->results + b->call.num_outputs, err));
  kiln_status status = f->is_on_cpu ? fly_on_cpu(f, err) : fly_elsewhere(f, err);
  if (f->is_on_cpu) take_back(f);
  if (!f->has_begun) b->fates = NULL;
  binding_close(b, status == KILN_OK);
  return status;
}

kiln_status plugin_launch(const struct executable *e, const kiln_program *program,
                          const invocation *call, kiln_error *err) {
  TRY(invocation_admit(program, call, err));
  const plugin_executable *code = (const plugin_executable *)e;
  plugin_device *d = plugin_device_of(e->path);
  flight f = {{program, code->device, code->donates ? code->fates : NULL, .call = *call},
              code,
              d,
              d->plugin,
              .is_on_cpu = code->device->driver != NULL};
  size_t lists = (2 * call->num_inputs + call->num_outputs) * sizeof(void *);
  workspace w;
  void **room = workspace_open(&w, lists + binding_workspace_bytes(program));
  if (!room) return FAIL_NO_MEMORY(err);
  kiln_status status = fly(&f, room, err);
  workspace_close(&w);
  return status;
}
