/* What an executable says of itself. Lists are made on demand, and live as long as it does. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/types.h"
#include "jit/ir/print/print.h"
#include "launcher/core/estimate.h"
#include "launcher/pjrt/plugin/executable.h"

static kiln_status check_program(const PJRT_Executable *e, kiln_error *err) {
  return e->program ? KILN_OK : FAIL(err, KILN_UNSUPPORTED, "its host has the program");
}

/* Outputs */

/* A token's has no dtype. */
static kiln_type output_type(const PJRT_Executable *e, size_t output) {
  int32_t place = e->outputs.places[output];
  return place == TOKEN_PLACE ? (kiln_type){0}
                              : kiln_program_result(e->program, (size_t)place)->type;
}

static kiln_status list_element_types(void *state, kiln_error *err) {
  PJRT_Executable_OutputElementTypes_Args *args = state;
  PJRT_Executable *e = args->executable;
  TRY(check_program(e, err));
  args->num_output_types = e->outputs.count;
  args->output_types = NEW_ARRAY(&e->arena, PJRT_Buffer_Type, e->outputs.count);
  for (size_t i = 0; i < e->outputs.count; i++) {
    kiln_dtype dtype = output_type(e, i).dtype;
    args->output_types[i] = dtype ? buffer_type_of(dtype) : PJRT_Buffer_Type_TOKEN;
  }
  return KILN_OK;
}

static kiln_status list_dimensions(void *state, kiln_error *err) {
  PJRT_Executable_OutputDimensions_Args *args = state;
  PJRT_Executable *e = args->executable;
  TRY(check_program(e, err));
  size_t *ranks = NEW_ARRAY(&e->arena, size_t, e->outputs.count);
  VEC(int64_t) dims = {0};
  for (size_t i = 0; i < e->outputs.count; i++) {
    kiln_type type = output_type(e, i);
    ranks[i] = (size_t)type.rank;
    for (int d = 0; d < type.rank; d++) VEC_PUSH(&e->arena, &dims, type.dims[d]);
  }
  args->num_outputs = e->outputs.count;
  args->dims = dims.items;
  args->dim_sizes = ranks;
  return KILN_OK;
}

static kiln_status list_memory_kinds(void *state, kiln_error *err) {
  (void)err;
  PJRT_Executable_OutputMemoryKinds_Args *args = state;
  PJRT_Executable *e = args->executable;
  const char **names = NEW_ARRAY(&e->arena, const char *, e->outputs.count);
  size_t *sizes = NEW_ARRAY(&e->arena, size_t, e->outputs.count);
  for (size_t i = 0; i < e->outputs.count; i++) {
    names[i] = memory_kind_names[e->output_kinds[i]];
    sizes[i] = strlen(names[i]);
  }
  args->num_outputs = e->outputs.count;
  args->memory_kinds = names;
  args->memory_kind_sizes = sizes;
  return KILN_OK;
}

/* Its devices and its program */

static void free_assignment(PJRT_DeviceAssignmentSerialized *assignment) {
  free(assignment);
}

static kiln_status write_assignment(PJRT_LoadedExecutable_GetDeviceAssignment_Args *args,
                                    kiln_error *err) {
  bytes out = {0};
  placement_write_assignment(&args->executable->executable.placement, &out);
  kiln_status status = bytes_check(&out, err);
  if (status != KILN_OK) bytes_free(&out);
  args->serialized_bytes = out.data;
  args->serialized_bytes_size = out.size;
  args->serialized_device_assignment = (PJRT_DeviceAssignmentSerialized *)out.data;
  args->serialized_device_assignment_deleter = free_assignment;
  return status;
}

/* A module has no name in the IR. One that would need quotes is left out. */
static void name_module(const char *name, const bytes *unnamed, bytes *out) {
  size_t keyword = strlen("module ");
  bool is_plain = !isdigit((unsigned char)*name);
  for (const char *c = name; *c; c++) is_plain &= isalnum((unsigned char)*c) || *c == '_';
  bytes_append(out, unnamed->data, keyword);
  if (is_plain) bytes_printf(out, "@%s ", name);
  bytes_append(out, unnamed->data + keyword, unnamed->size - keyword);
}

static kiln_status print_program(const PJRT_Executable *e, bytes *out, kiln_error *err) {
  TRY(check_program(e, err));
  const ir_function *entry;
  TRY(program_function(e->program, &entry, err));
  bytes unnamed = {0};
  kiln_status status = ir_print_without_chlo(entry->module, &unnamed, err);
  if (status == KILN_OK) name_module(e->name, &unnamed, out);
  bytes_free(&unnamed);
  return status == KILN_OK ? bytes_check(out, err) : status;
}

/* What one device runs, before the compiler's passes: those leave nothing that HLO could hold. */
static kiln_status write_program(const PJRT_Executable *e, PJRT_Program *out, kiln_error *err) {
  bytes text = {0};
  kiln_status status = print_program(e, &text, err);
  if (status == KILN_OK && out->code && out->code_size < text.size)
    status = FAIL(err, KILN_INVALID_ARGUMENT, "the program needs %zu bytes", text.size);
  if (status == KILN_OK && out->code) memcpy(out->code, text.data, text.size);
  out->code_size = text.size;
  out->format = "mlir";
  out->format_size = strlen(out->format);
  bytes_free(&text);
  return status;
}

/* Costs, for one device */

static int64_t bytes_of(const kiln_value_info *values, size_t count) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += type_bytes(values[i].type);
  return (int64_t)total;
}

static kiln_status analyse_memory(PJRT_Executable_GetCompiledMemoryStats_Args *args,
                                  kiln_error *err) {
  const PJRT_Executable *e = args->executable;
  const kiln_program *p = e->program;
  TRY(check_program(e, err));
  PJRT_Executable_GetCompiledMemoryStats_Args found = {
      args->struct_size,
      args->extension_start,
      args->executable,
      .generated_code_size_in_bytes = (int64_t)e->artifact->size,
      .argument_size_in_bytes = bytes_of(p->values, p->num_arguments),
      .output_size_in_bytes = bytes_of(p->values + p->num_arguments, p->num_results),
      .temp_size_in_bytes = (int64_t)e->loaded[0].code->temporary_bytes};
  for (size_t i = 0; i < e->num_donated; i++)
    found.alias_size_in_bytes += bytes_of(&p->values[e->donated[i]], 1);
  found.peak_memory_in_bytes = found.argument_size_in_bytes + found.output_size_in_bytes +
                               found.temp_size_in_bytes - found.alias_size_in_bytes;
  memset(args, 0, found.struct_size); /* a newer caller's has more figures */
  memcpy(args, &found, found.struct_size < sizeof found ? found.struct_size : sizeof found);
  return KILN_OK;
}

#define FIGURE(name, value)                                                                        \
  {NAMED(name), PJRT_NamedValue_kFloat, {.float_value = (float)(value)}, 1}

static kiln_status analyse_cost(void *state, kiln_error *err) {
  PJRT_Executable_GetCostAnalysis_Args *args = state;
  PJRT_Executable *e = args->executable;
  TRY(check_program(e, err));
  const ir_function *entry;
  TRY(program_function(e->program, &entry, err));
  arithmetic found;
  TRY(estimate_arithmetic(entry, &found, err));
  const PJRT_NamedValue figures[] = {
      FIGURE("flops", found.flops), FIGURE("transcendentals", found.transcendentals),
      FIGURE("bytes accessed", bytes_of(e->program->values, program_num_values(e->program))),
      FIGURE("kernels", e->loaded[0].code->kernels)};
  args->num_properties = COUNT_OF(figures);
  args->properties = COPY_ARRAY(&e->arena, PJRT_NamedValue, figures, COUNT_OF(figures));
  return KILN_OK;
}

// clang-format off
ATTEMPT(Executable_OutputElementTypes, executable_extend(args->executable, list_element_types, args, err))
ATTEMPT(Executable_OutputDimensions, executable_extend(args->executable, list_dimensions, args, err))
ATTEMPT(Executable_OutputMemoryKinds, executable_extend(args->executable, list_memory_kinds, args, err))
ATTEMPT(Executable_GetCostAnalysis, executable_extend(args->executable, analyse_cost, args, err))
ATTEMPT(Executable_GetCompiledMemoryStats, analyse_memory(args, err))
ATTEMPT(Executable_OptimizedProgram, write_program(args->executable, args->program, err))
ATTEMPT(LoadedExecutable_GetDeviceAssignment, write_assignment(args, err))

ANSWER(Executable_Name, GIVE_TEXT(executable_name, args->executable->name))
ANSWER(Executable_NumReplicas, args->num_replicas = (size_t)args->executable->placement.replicas)
ANSWER(Executable_NumPartitions,
       args->num_partitions = (size_t)args->executable->placement.partitions)
ANSWER(Executable_NumOutputs, args->num_outputs = args->executable->outputs.count)
ANSWER(Executable_SizeOfGeneratedCodeInBytes,
       args->size_in_bytes = (int64_t)args->executable->artifact->size)
ANSWER(Executable_Fingerprint, GIVE_TEXT(executable_fingerprint, args->executable->fingerprint.text))
ANSWER(LoadedExecutable_Fingerprint,
       GIVE_TEXT(executable_fingerprint, args->executable->executable.fingerprint.text))
ANSWER(LoadedExecutable_AddressableDevices,
       args->addressable_devices = args->executable->executable.devices,
       args->num_addressable_devices = args->executable->executable.num_devices)
// clang-format on
