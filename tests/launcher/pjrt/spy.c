#include "tests/launcher/pjrt/spy.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

/* Its own errors are addresses in this array, one for each code. */
static char errors[PJRT_Error_Code_UNAVAILABLE + 1];

static PJRT_Error *refusal(PJRT_Error_Code code) {
  return (PJRT_Error *)&errors[code];
}

static bool is_refusal(const PJRT_Error *error) {
  return (uintptr_t)error - (uintptr_t)errors < sizeof errors;
}

static void destroy_error(PJRT_Error_Destroy_Args *args) {
  if (!is_refusal(args->error)) spy.inner->PJRT_Error_Destroy(args);
}

static void describe_error(PJRT_Error_Message_Args *args) {
  args->message = "the spy says no, and this is past its length";
  args->message_size = strlen("the spy says no");
  if (!is_refusal(args->error)) spy.inner->PJRT_Error_Message(args);
}

static PJRT_Error *classify_error(PJRT_Error_GetCode_Args *args) {
  if (!is_refusal(args->error)) return spy.inner->PJRT_Error_GetCode(args);
  args->code = (PJRT_Error_Code)((const char *)args->error - errors);
  return NULL;
}

/* As a newer plugin would, it wants the fields that it has added to be there, and unset. */
static bool has_grown(const void *given, size_t known_size) {
  if (*(const size_t *)given < known_size + spy.growth) return false;
  for (size_t i = 0; i < spy.growth; i++)
    if (((const char *)given)[known_size + i]) return false;
  return true;
}

static PJRT_Error *intercept(int slot, const void *args, size_t size) {
  spy.calls[slot]++;
  bool computes = slot == SLOT(Client_Compile) || slot == SLOT(LoadedExecutable_Execute);
  if (computes && fegetround() != FE_TONEAREST) spy.has_met_odd_rounding = true;
  if (!has_grown(args, size)) return refusal(PJRT_Error_Code_INVALID_ARGUMENT);
  return spy.failures[slot] ? refusal(spy.failures[slot]) : NULL;
}

#define DEFINE_PASS(function)                                                                      \
  static PJRT_Error *pass_##function(PJRT_##function##_Args *args) {                               \
    PJRT_Error *error = intercept(SLOT(function), args, sizeof *args);                             \
    return error ? error : spy.inner->PJRT_##function(args);                                       \
  }
PJRT_FUNCTIONS(DEFINE_PASS, PJRT_SKIP)

#define OPTION(text, ...) {.name = (text), .name_size = sizeof(text) - 1, __VA_ARGS__}

static PJRT_Error *create_client(PJRT_Client_Create_Args *args) {
  if (spy.refuses_options && args->num_options) return refusal(PJRT_Error_Code_INVALID_ARGUMENT);
  const PJRT_NamedValue options[] = {
      OPTION("no_disk_cache", .type = PJRT_NamedValue_kBool, .bool_value = true),
      OPTION("cpu_device_count", .type = PJRT_NamedValue_kInt64, .int64_value = spy.devices)};
  args->create_options = options;
  args->num_options = 2;
  PJRT_Error *error = pass_Client_Create(args);
  args->create_options = NULL;
  return error;
}

static PJRT_Error *give_version(PJRT_Client_PlatformVersion_Args *args) {
  args->platform_version = spy.platform_version;
  args->platform_version_size = strlen(spy.platform_version);
  return NULL;
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args) {
  const PJRT_Program *program = args->program;
  if (!has_grown(program, sizeof *program)) return refusal(PJRT_Error_Code_INVALID_ARGUMENT);
  snprintf(spied_program, sizeof spied_program, "%.*s", (int)program->code_size, program->code);
  if (spy.while_compiling) spy.while_compiling();
  return pass_Client_Compile(args);
}

static PJRT_Error *deserialise(PJRT_Executable_DeserializeAndLoad_Args *args) {
  if (spy.ignores_placement) args->overridden_serialized_compile_options_size = 0;
  return pass_Executable_DeserializeAndLoad(args);
}

static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *args) {
  if (!has_grown(args->options, sizeof *args->options))
    return refusal(PJRT_Error_Code_INVALID_ARGUMENT);
  PJRT_Error *error = pass_LoadedExecutable_Execute(args);
  /* To kiln's client, the two kinds of executable are one. */
  PJRT_Executable_NumOutputs_Args count = {.executable = (PJRT_Executable *)args->executable};
  spy.inner->PJRT_Executable_NumOutputs(&count);
  if (!error) spy.live_buffers += (int)count.num_outputs;
  return error;
}

static PJRT_Error *make_buffer(PJRT_Client_BufferFromHostBuffer_Args *args) {
  PJRT_Error *error = pass_Client_BufferFromHostBuffer(args);
  spy.live_buffers += !error;
  return error;
}

static PJRT_Error *destroy_buffer(PJRT_Buffer_Destroy_Args *args) {
  spy.live_buffers--;
  return pass_Buffer_Destroy(args);
}

static PJRT_Error *place_buffer(PJRT_Buffer_IsOnCpu_Args *args) {
  PJRT_Error *error = pass_Buffer_IsOnCpu(args);
  args->is_on_cpu &= !spy.is_opaque;
  return error;
}

#define FILL_SLOT(function) table.PJRT_##function = pass_##function;

__attribute__((visibility("default"))) const PJRT_Api *GetPjrtApi(void);

const PJRT_Api *GetPjrtApi(void) {
  static PJRT_Api table;
  table = *spy.inner;
  if (spy.is_foreign) table.extension_start = NULL;
  if (spy.table_size) table.struct_size = spy.table_size;
  table.pjrt_api_version.major_version = spy.major_version;
  PJRT_FUNCTIONS(FILL_SLOT, PJRT_SKIP)
  table.PJRT_Error_Destroy = destroy_error;
  table.PJRT_Error_Message = describe_error;
  table.PJRT_Error_GetCode = classify_error;
  table.PJRT_Client_Create = create_client;
  if (spy.platform_version) table.PJRT_Client_PlatformVersion = give_version;
  table.PJRT_Client_Compile = compile;
  table.PJRT_Executable_DeserializeAndLoad = deserialise;
  table.PJRT_LoadedExecutable_Execute = execute;
  table.PJRT_Client_BufferFromHostBuffer = make_buffer;
  table.PJRT_Buffer_Destroy = destroy_buffer;
  table.PJRT_Buffer_IsOnCpu = place_buffer;
  return &table;
}
