/* One launch on the pjrt path.
 *
 * Tensors on a device that kiln drives belong to neither path. The plugin borrows their memory for
 * the launch, which therefore waits for its end; only kiln's own client, which shares a GPU's
 * stream, need not. On any other device they are the plugin's buffers, and the launch returns once
 * it is under way. */
#include "base/float_mode.h"
#include "devices/cuda/gpu.h"
#include "launcher/core/binding.h"
#include "launcher/core/externs.h"
#include "launcher/pjrt/host/storage.h"
#include "launcher/pjrt/workspace.h"

typedef struct flight {
  binding binding;
  const plugin_executable *executable;
  plugin_device *device;
  const plugin *plugin;
  bool lends;     /* kiln drives the device */
  bool has_begun; /* so that donated inputs are lost even if it fails */
  /* In the workspace, and NULL unless they are set: */
  PJRT_Buffer **arguments, **results;
  PJRT_Event **returns; /* for each argument that is lent: the plugin has let go of its memory */
  int64_t *withheld;    /* the arguments that it may not consume, though the program says so */
  size_t num_withheld;
} flight;

static bool is_overwritten(const flight *f, size_t argument) {
  return f->executable->fates[argument] >= 0 && !f->binding.device->gpu;
}

/* Arguments */

/* A view of a GPU's memory is never donated, since the plugin would take it for its own to free. */
static kiln_status lend(flight *f, size_t argument, kiln_error *err) {
  const binding *b = &f->binding;
  sent_buffer sent;
  PJRT_HostBufferSemantics semantics = is_overwritten(f, argument)
                                           ? PJRT_HostBufferSemantics_kMutableZeroCopy
                                           : PJRT_HostBufferSemantics_kImmutableZeroCopy;
  const kiln_tensor *input = b->call.inputs[argument];
  TRY(b->device->gpu
          ? buffer_view(f->device, input, &sent, err)
          : buffer_send(f->device, input->type, b->buffers[argument], semantics, &sent, err));
  if (b->device->gpu && f->executable->fates[argument] != NOT_DONATED)
    f->withheld[f->num_withheld++] = (int64_t)argument;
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
                        b->device->driver ? b->buffers + b->call.num_inputs : NULL};
  PJRT_ExecuteOptions *options =
      PADDED(PJRT_ExecuteOptions, .non_donatable_input_indices = f->withheld,
             .num_non_donatable_input_indices = f->num_withheld);
  PJRT_LoadedExecutable_Execute_Args *args = ARGS(
      LoadedExecutable_Execute, .extension_start = plugin_extension(f->plugin, &host.base),
      .executable = f->executable->loaded, .options = options,
      .argument_lists = (PJRT_Buffer *const *const *)&f->arguments, .num_devices = 1,
      .num_args = b->call.num_inputs, .output_lists = &f->results, .device_complete_events = end);
  float_mode callers = float_mode_reset(); /* a plugin may compute on this thread */
  kiln_status status = CALL_PLUGIN(f->plugin, LoadedExecutable_Execute, args, err);
  float_mode_restore(callers);
  f->has_begun = status == KILN_OK || (!b->device->gpu && !was_refused(f));
  return status;
}

/* Results on a device that kiln drives */

static bool is_bound(const binding *b, const void *data) {
  for (size_t i = 0; i < program_num_values(b->program); i++)
    if (b->buffers[i] == data) return true;
  return false;
}

static kiln_status fetch_result(const flight *f, PJRT_Buffer *buffer, const kiln_tensor *output,
                                void *place, kiln_error *err) {
  gpu *g = output->device->gpu;
  if (!g) return buffer_fetch(f->plugin, buffer, output->type, place, err);
  kiln_tensor *staged;
  kiln_context *context = output->context;
  TRY(tensor_upload(context, context->manager.entries[0].device, output->type, NULL, &staged, err));
  kiln_status status = buffer_fetch(f->plugin, buffer, output->type, staged->data, err);
  if (status == KILN_OK) status = gpu_upload(g, place, staged->data, staged->size, err);
  kiln_tensor_release(staged);
  return status;
}

static kiln_status copy_result(device *d, void *place, const void *data, size_t size,
                               kiln_error *err) {
  if (!d->gpu) {
    d->driver->copy(d, place, data, size);
    return KILN_OK;
  }
  TRY(gpu_copy(d->gpu, place, data, size, err));
  return gpu_wait(d->gpu, gpu_now(d->gpu), err);
}

/* A new output takes over the plugin's memory. One that the caller gave, or that inherits a donated
 * input's storage, has its place already, and the result is copied unless it lies there. */
static kiln_status collect(const flight *f, size_t result, kiln_error *err) {
  const binding *b = &f->binding;
  kiln_tensor *output = b->outputs[result];
  PJRT_Buffer *buffer = f->results[result];
  void **place = &b->buffers[b->call.num_inputs + result];
  void *data = buffer_expose(f->plugin, buffer, output);
  if (!data) return fetch_result(f, buffer, output, *place, err);
  if (!b->call.outputs[result] && output->storage && !is_bound(b, data)) {
    tensor_take_buffer(output, buffer, data);
    f->results[result] = NULL;
    *place = data;
    return KILN_OK;
  }
  kiln_status status =
      data != *place ? copy_result(b->device, *place, data, output->size, err) : KILN_OK;
  buffer_conceal(f->plugin, buffer);
  return status;
}

static kiln_status fly_lending(flight *f, kiln_error *err) {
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
  f->withheld = (int64_t *)(f->results + b->call.num_outputs);
  TRY(binding_open(b, f->withheld + b->call.num_inputs, err));
  kiln_status status = f->lends ? fly_lending(f, err) : fly_elsewhere(f, err);
  if (f->lends) take_back(f);
  if (!f->has_begun) b->fates = NULL;
  binding_close(b, status == KILN_OK);
  for (size_t i = 0; status == KILN_OK && i < b->call.num_outputs; i++)
    tensor_stamp(b->call.outputs[i]);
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
              .lends = device_is_driven(code->device)};
  if (code->device->gpu && d->plugin->is_own) { /* it binds the call's tensors itself */
    PJRT_Event *end = NULL;
    TRY(execute(&f, &end, err));
    return plugin_finish(f.plugin, end, err);
  }
  size_t lists = (3 * call->num_inputs + call->num_outputs) * sizeof(void *);
  workspace w;
  void **room = workspace_open(&w, lists + binding_workspace_bytes(program));
  if (!room) return FAIL_NO_MEMORY(err);
  kiln_status status = fly(&f, room, err);
  workspace_close(&w);
  return status;
}
