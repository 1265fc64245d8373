/* The driver itself, its devices and their contexts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/driver/driver.h"

enum { NUM_CARDS = 2, DEEPEST = 8 };

static const char *const uuids[NUM_CARDS] = {STAND_IN_UUID_0, STAND_IN_UUID_1};
static const char mig_parent[] = "GPU-99999999-9999-9999-9999-999999999999";

static int visible[NUM_CARDS];
static _Atomic int num_visible;
static struct cu_context_s contexts[NUM_CARDS];

static _Thread_local cu_context stack[DEEPEST];
static _Thread_local int depth;

bool is_initialised(void) {
  return num_visible;
}

cu_context current_context(void) {
  return depth ? stack[depth - 1] : NULL;
}

int stand_in_depth(void) {
  return depth;
}

int stand_in_holders(cu_device d) {
  return contexts[d].holders;
}

/* The driver */

cu_result cuDriverGetVersion(int *out) {
  ENTER(NEEDS_NOTHING);
  *out = (int)setting("STAND_IN_RELEASE", 13000);
  return CU_OK;
}

typedef struct error_words {
  cu_result code;
  const char *name, *text;
} error_words;

static error_words words_for(cu_result code) {
  static const error_words known[] = {
      {CU_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "a value is wrong"},
      {CU_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
      {CU_NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "there is no device"},
      {INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "the PTX is wrong"},
      {CU_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "a stray access"},
      {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch asks too much"},
      {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the kernel's module is of another version"}};
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i].code == code) return known[i];
  return (error_words){0};
}

cu_result cuGetErrorName(cu_result code, const char **out) {
  *out = words_for(code).name;
  return *out ? CU_OK : CU_INVALID_VALUE;
}

cu_result cuGetErrorString(cu_result code, const char **out) {
  *out = words_for(code).text;
  return *out ? CU_OK : CU_INVALID_VALUE;
}

/* An index, or the beginning of just one UUID. -1 if it is neither. */
static int card_named(const char *name, size_t length) {
  if (length == 1 && *name >= '0' && *name < '0' + NUM_CARDS) return *name - '0';
  for (int card = 0; card < NUM_CARDS; card++)
    if (length > strlen("GPU-") && !strncmp(name, uuids[card], length)) return card;
  return -1;
}

/* The list ends at its first bad item. */
static void read_visible(const char *list) {
  for (size_t length; *list && num_visible < NUM_CARDS; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    int card = card_named(list, length);
    if (card < 0 || (num_visible && visible[0] == card)) return;
    visible[num_visible++] = card;
  }
}

cu_result cuInit(unsigned flags) {
  ENTER(NEEDS_NOTHING);
  if (flags) return CU_INVALID_VALUE;
  const char *list = getenv("CUDA_VISIBLE_DEVICES");
  if (!num_visible) read_visible(list ? list : "0,1");
  return num_visible ? CU_OK : CU_NO_DEVICE;
}

/* Devices */

#define ENTER_FOR(d)                                                                               \
  ENTER(NEEDS_INIT);                                                                               \
  if ((d) < 0 || (d) >= num_visible) return INVALID_DEVICE

static int sm_of(cu_device d) {
  const char *list = getenv("STAND_IN_SM"), *second = list ? strchr(list, ',') : NULL;
  return list ? (int)strtol(visible[d] && second ? second + 1 : list, NULL, 10) : 90;
}

cu_result cuDeviceGetCount(int *out) {
  ENTER(NEEDS_INIT);
  *out = num_visible;
  return CU_OK;
}

cu_result cuDeviceGet(cu_device *out, int ordinal) {
  ENTER_FOR(ordinal);
  *out = ordinal;
  return CU_OK;
}

cu_result cuDeviceGetName(char *out, int capacity, cu_device d) {
  ENTER_FOR(d);
  snprintf(out, (size_t)capacity, "Simulated GPU%s", visible[d] ? " MIG 1g" : "");
  return CU_OK;
}

cu_result cuDeviceGetPCIBusId(char *out, int capacity, cu_device d) {
  ENTER_FOR(d);
  snprintf(out, (size_t)capacity, "FFFF:%02X:00.0", 0xfe + visible[d]);
  return CU_OK;
}

static void read_uuid(const char *text, cu_uuid *out) {
  text += strlen("GPU");
  for (size_t i = 0; i < sizeof out->bytes; i++, text += 2) {
    text += *text == '-';
    out->bytes[i] = (unsigned char)strtol((char[]){text[0], text[1], 0}, NULL, 16);
  }
}

cu_result cuDeviceGetUuid_v2(cu_uuid *out, cu_device d) {
  ENTER_FOR(d);
  read_uuid(uuids[visible[d]], out);
  return CU_OK;
}

cu_result cuDeviceGetUuid(cu_uuid *out, cu_device d) {
  ENTER_FOR(d);
  read_uuid(visible[d] ? mig_parent : uuids[0], out);
  return CU_OK;
}

cu_result cuDeviceTotalMem_v2(size_t *out, cu_device d) {
  ENTER_FOR(d);
  *out = memory_capacity();
  return CU_OK;
}

cu_result cuDeviceGetAttribute(int *out, unsigned which, cu_device d) {
  ENTER_FOR(d);
  switch (which) {
  case CU_SM_MAJOR: *out = sm_of(d) / 10; break;
  case CU_SM_MINOR: *out = sm_of(d) % 10; break;
  case CU_HAS_POOLS: *out = !getenv("STAND_IN_NO_POOLS"); break;
  default: return CU_INVALID_VALUE;
  }
  return CU_OK;
}

/* Contexts */

cu_result cuDevicePrimaryCtxRetain(cu_context *out, cu_device d) {
  ENTER_FOR(d);
  cu_context c = *out = &contexts[d];
  if (!c->holders) *c = (struct cu_context_s){.device = d, .sm = sm_of(d)};
  c->holders++;
  return CU_OK;
}

cu_result cuDevicePrimaryCtxRelease_v2(cu_device d) {
  ENTER_FOR(d);
  cu_context c = &contexts[d];
  if (!c->holders) stand_in_misuse("a context was released too often");
  if (--c->holders) return CU_OK;
  if (c->legacy) {
    stream_drain(c->legacy);
    c->legacy->handle.is_live = false;
  }
  handles_check_none(c);
  memory_check_none(c);
  return CU_OK;
}

cu_result cuCtxPushCurrent_v2(cu_context c) {
  ENTER(NEEDS_INIT);
  if (!c || !c->holders || depth == DEEPEST) stand_in_misuse("a context cannot be pushed");
  stack[depth++] = c;
  return CU_OK;
}

cu_result cuCtxPopCurrent_v2(cu_context *out) {
  ENTER(NEEDS_INIT);
  if (!depth) stand_in_misuse("there is no context to pop");
  *out = stack[--depth];
  return CU_OK;
}
