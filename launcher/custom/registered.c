/* The application's devices. A launch always yields new handles, which take the place of those of
 * any outputs that it was given. */
#include <stdlib.h>

#include "kiln/custom.h"
#include "launcher/core/arguments.h"
#include "launcher/core/binding.h"
#include "launcher/core/signature.h"
#include "launcher/core/tensor.h"
#include "launcher/custom/custom.h"

typedef struct registered_device {
  custom_device base;
  kiln_custom_device functions;
} registered_device;

static const registered_device *owner_of(const kiln_tensor *tensor) {
  return (registered_device *)custom_device_of(tensor->context, tensor->device->info.id);
}

/* What one of the application's functions said, which need not have been anything. */
static kiln_status pass_on(const registered_device *d, const char *function, kiln_status status,
                           const kiln_error *cause, kiln_error *err) {
  if (status == KILN_OK) return status;
  return FAIL(err, status, "%s: %s failed%s%.*s", d->base.device.info.name, function,
              *cause->message ? ": " : "", (int)sizeof cause->message, cause->message);
}

static kiln_status no_handle(const registered_device *d, const char *function, kiln_error *err) {
  return FAIL(err, KILN_EXTERNAL, "%s: %s left a handle NULL", d->base.device.info.name, function);
}

/* Tensors */

static void release_handle(kiln_tensor *tensor) {
  const kiln_custom_device *f = &owner_of(tensor)->functions;
  f->delete_handle(f->state, tensor->handle);
}

static kiln_status read_handle(const kiln_tensor *tensor, void *host, kiln_error *err) {
  const registered_device *d = owner_of(tensor);
  kiln_error cause = {0};
  kiln_status status =
      d->functions.copy_from(d->functions.state, tensor->type, tensor->handle, host, &cause);
  return pass_on(d, "copy_from", status, &cause, err);
}

static kiln_status locate_handle(const kiln_tensor *tensor, void **out, kiln_error *err) {
  (void)err;
  *out = tensor->handle;
  return KILN_OK;
}

static const storage_class handle_storage = {
    .release = release_handle, .read = read_handle, .locate = locate_handle};

static kiln_status upload_handle(const device_entry *entry, kiln_tensor *tensor, const void *host,
                                 kiln_error *err) {
  const registered_device *d = (const registered_device *)entry->custom;
  kiln_error cause = {0};
  kiln_status status =
      d->functions.copy_to(d->functions.state, tensor->type, host, &tensor->handle, &cause);
  TRY(pass_on(d, "copy_to", status, &cause, err));
  if (!tensor->handle) return no_handle(d, "copy_to", err);
  tensor->storage = &handle_storage;
  return KILN_OK;
}

/* Launches */

typedef struct handle_launch {
  kiln_custom_launch launch;
  const registered_device *device;
  const kiln_compile_options *options;
  const invocation *call;
} handle_launch;

static kiln_status execute(const handle_launch *h, kiln_error *err) {
  kiln_error cause = {0};
  const kiln_custom_device *f = &h->device->functions;
  TRY(pass_on(h->device, "execute", f->execute(f->state, &h->launch, &cause), &cause, err));
  for (size_t i = 0; i < h->call->num_outputs; i++)
    if (!h->launch.outputs[i]) return no_handle(h->device, "execute", err);
  return KILN_OK;
}

static kiln_status execute_into(const handle_launch *h, kiln_tensor *const *outputs,
                                kiln_error *err) {
  const kiln_custom_device *f = &h->device->functions;
  kiln_status status = execute(h, err);
  for (size_t i = 0; i < h->call->num_outputs; i++) {
    void *handle = h->launch.outputs[i];
    if (status == KILN_OK) {
      tensor_drop_storage(outputs[i]);
      outputs[i]->storage = &handle_storage;
      outputs[i]->handle = handle;
    } else if (handle) {
      f->delete_handle(f->state, handle);
    }
  }
  return status;
}

/* A donated input is simply consumed, unless it is also passed as an output. */
static void list_fates(const kiln_compile_options *options, const invocation *call,
                       int32_t *fates) {
  for (size_t i = 0; i < call->num_inputs; i++) fates[i] = NOT_DONATED;
  for (size_t i = 0; i < options->num_donated; i++) {
    size_t argument = options->donated[i];
    fates[argument] = DONATED_TO_NONE;
    for (size_t result = 0; result < call->num_outputs; result++)
      if (call->outputs[result] == call->inputs[argument]) fates[argument] = (int32_t)result;
  }
}

static kiln_status run_registered(const kiln_program *program, const kiln_compile_options *options,
                                  const invocation *call, kiln_error *err) {
  TRY(invocation_check_cancelled(call, err));
  size_t values = program_num_values(program), workspace_size = binding_workspace_bytes(program);
  char *workspace = calloc(1, workspace_size + values * (sizeof(void *) + sizeof(int32_t)) + 1);
  if (!workspace) return FAIL_NO_MEMORY(err);
  void **handles = (void **)(workspace + workspace_size);
  int32_t *fates = (int32_t *)(handles + values);
  list_fates(options, call, fates);

  custom_device *d = custom_device_of(program->context, options->device);
  binding b = {.program = program, .device = &d->device, .fates = fates, .call = *call};
  kiln_status status = binding_open(&b, workspace, err);
  if (status == KILN_OK) {
    for (size_t i = 0; i < call->num_inputs; i++) handles[i] = call->inputs[i]->handle;
    kiln_custom_launch launch = {program, handles, handles + call->num_inputs, call->cancellation};
    status = execute_into(&(handle_launch){launch, (registered_device *)d, options, call},
                          b.outputs, err);
    binding_close(&b, status == KILN_OK);
  }
  free(workspace);
  return status;
}

kiln_status kiln_custom_forward(const kiln_custom_launch *launch, kiln_device_id device_id,
                                kiln_tensor *const *inputs, kiln_tensor **outputs,
                                kiln_error *err) {
  REQUIRE(launch);
  const handle_launch *h = (const handle_launch *)launch;
  if (h->call->num_inputs) REQUIRE(inputs);
  if (h->call->num_outputs) REQUIRE(outputs);
  if (device_id == h->options->device)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a device cannot forward a launch to itself");
  kiln_compile_options wanted = {.struct_size = sizeof wanted,
                                 .device = device_id,
                                 .mode = h->options->mode,
                                 .path = h->options->path},
                       options;
  TRY(compile_options_read(launch->program, &wanted, &options, err));
  invocation call = *h->call;
  call.inputs = inputs;
  call.outputs = outputs;
  return stage_run(STAGE_CUSTOM, launch->program, &options, &call, err);
}

static kiln_status launch_registered(const kiln_executable *e, const invocation *call,
                                     kiln_error *err) {
  return run_registered(e->program, &((const custom_executable *)e)->options, call, err);
}

static void destroy_registered(kiln_executable *e) {
  free(e);
}

static kiln_status compile_registered(const kiln_program *program,
                                      const kiln_compile_options *options, kiln_executable **out,
                                      kiln_error *err) {
  static const executable_class class = {launch_registered, destroy_registered};
  custom_executable *e;
  TRY(custom_executable_make(&class, sizeof *e, program, options, &e, err));
  *out = &e->base;
  return KILN_OK;
}

/* Registration */

static void delete_state(const kiln_custom_device *custom) {
  if (custom->delete_device) custom->delete_device(custom->state);
}

static void close_registered(context_part *part) {
  delete_state(&((registered_device *)part)->functions);
  free(part);
}

static kiln_status make_registered(const kiln_context *context, const char *name,
                                   const kiln_custom_device *custom, const kiln_device_id *out,
                                   registered_device **made, kiln_error *err) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(out);
  registered_device d = {.base = {.part.close = close_registered,
                                  .device.info = {.description = "a custom device", .threads = 1},
                                  .compile = compile_registered,
                                  .run = run_registered}};
  TRY(options_read(custom, &d.functions, sizeof d.functions, err));
  REQUIRE(custom->copy_to);
  REQUIRE(custom->copy_from);
  REQUIRE(custom->execute);
  REQUIRE(custom->delete_handle);
  *made = malloc(sizeof d);
  if (!*made) return FAIL_NO_MEMORY(err);
  **made = d;
  return KILN_OK;
}

kiln_status kiln_custom_device_register(kiln_context *context, const char *name,
                                        const kiln_custom_device *custom, kiln_device_id *out,
                                        kiln_error *err) {
  REQUIRE(custom);
  /* No release had a smaller one, so there is no telling where its `delete_device` is. */
  if (custom->struct_size < offsetof(kiln_custom_device, delete_device) + sizeof(void *))
    return FAIL(err, KILN_INVALID_ARGUMENT, "struct_size is not set");
  registered_device *d;
  kiln_status status = make_registered(context, name, custom, out, &d, err);
  if (status == KILN_OK) return custom_add(context, name, &d->base, upload_handle, out, err);
  delete_state(custom);
  return status;
}
