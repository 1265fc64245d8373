#include "launcher/custom/custom.h"

#include <stdlib.h>
#include <string.h>

kiln_status custom_add(kiln_context *context, const char *name, custom_device *d,
                       tensor_uploader *upload, kiln_device_id *out, kiln_error *err) {
  d->device.info.target = "";
  device_entry entry = {.device = &d->device, .upload = upload, .custom = d};
  kiln_status status = manager_add(&context->manager, name, &entry, out, err);
  if (status == KILN_OK)
    context_add_part(context, &d->part);
  else
    d->part.close(&d->part);
  return status;
}

/* The core does this for its own devices as it forms a signature. */
static kiln_status check_donations(const kiln_program *program, const kiln_compile_options *options,
                                   kiln_error *err) {
  for (size_t i = 0; i < options->num_donated; i++)
    if (options->donated[i] >= program->num_arguments)
      return FAIL(err, KILN_INVALID_ARGUMENT, "there is no argument %zu to donate",
                  options->donated[i]);
  return KILN_OK;
}

kiln_status custom_compile(const kiln_program *program, const kiln_compile_options *options,
                           kiln_executable **out, kiln_error *err) {
  TRY(check_donations(program, options, err));
  return custom_device_of(program->context, options->device)->compile(program, options, out, err);
}

kiln_status custom_run(const kiln_program *program, const kiln_compile_options *options,
                       const invocation *call, kiln_error *err) {
  TRY(check_donations(program, options, err));
  return custom_device_of(program->context, options->device)->run(program, options, call, err);
}

kiln_status custom_executable_make(const executable_class *class, size_t size,
                                   const kiln_program *program, const kiln_compile_options *options,
                                   custom_executable **out, kiln_error *err) {
  size_t list_size = options->num_donated * sizeof *options->donated;
  custom_executable *e = calloc(1, size + list_size);
  if (!e) return FAIL_NO_MEMORY(err);
  e->base = (kiln_executable){.class = class, .program = program_retain(program)};
  e->base.info = (kiln_executable_info){.device = options->device,
                                        .mode = kiln_mode_name(options->mode),
                                        .path = kiln_path_name(KILN_PATH_DIRECT),
                                        .cache = "none"};
  e->options = *options;
  e->options.argument_types = NULL;
  if (list_size) e->options.donated = memcpy((char *)e + size, options->donated, list_size);
  *out = e;
  return KILN_OK;
}
