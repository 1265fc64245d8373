/* Asks the driver what GPUs there are. None of this makes a context. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/topology.h"
#include "devices/cuda/gpu.h"

static kiln_status check(cu_result code, kiln_error *err) {
  if (code == CU_OK) return KILN_OK;
  return FAIL(err, KILN_NOT_FOUND, "the NVIDIA driver cannot describe its GPUs: %s",
              cuda_describe(code).text);
}

kiln_status gpu_count(int *out, kiln_error *err) {
  TRY(cuda_open(err));
  TRY(check(cuda.device_count(out), err));
  return *out > 0 ? KILN_OK : FAIL(err, KILN_NOT_FOUND, "the NVIDIA driver sees none");
}

/* For a MIG instance, the older function gives the UUID of the card that it is part of. */
static kiln_status read_uuid(gpu *g, kiln_error *err) {
  cu_uuid own, card;
  TRY(check(cuda.device_uuid(&own, g->handle), err));
  bool is_instance =
      cuda.device_card_uuid(&card, g->handle) == CU_OK && memcmp(&own, &card, sizeof own) != 0;
  char *at = g->uuid, *end = at + sizeof g->uuid;
  at += snprintf(at, end - at, "%s", is_instance ? "MIG" : "GPU");
  for (int i = 0; i < 16; i++) {
    bool begins_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    at += snprintf(at, end - at, "%s%02x", begins_group ? "-" : "", own.bytes[i]);
  }
  return KILN_OK;
}

static kiln_status describe(gpu *g, int ordinal, kiln_error *err) {
  char name[96] = "", bus[32] = "";
  int major, minor;
  size_t memory;
  TRY(check(cuda.device_get(&g->handle, ordinal), err));
  TRY(check(cuda.device_name(name, sizeof name - 1, g->handle), err));
  TRY(check(cuda.device_attribute(&major, CU_SM_MAJOR, g->handle), err));
  TRY(check(cuda.device_attribute(&minor, CU_SM_MINOR, g->handle), err));
  TRY(check(cuda.device_memory(&memory, g->handle), err));
  TRY(check(cuda.device_bus(bus, sizeof bus - 1, g->handle), err));
  g->sm = 10 * major + minor;
  snprintf(g->description, sizeof g->description, "%s, %.1f GiB", name, (double)memory / (1 << 30));
  g->device.info.uuid = g->uuid;
  g->device.info.cpus = g->cpus;
  TRY(topology_near("/sys/bus/pci/devices", bus, &g->nearby, g->cpus, sizeof g->cpus, err));
  return read_uuid(g, err);
}

kiln_status gpu_open_absent(gpu **out, kiln_error *err) {
  gpu *g = *out = malloc(sizeof *g);
  if (!g) return FAIL_NO_MEMORY(err);
  *g = (gpu){.device = {.gpu = g, .info = {.description = g->description, .threads = 1}},
             .description = "absent",
             .blas_file = "",
             .uses_graphs = true,
             .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
  return KILN_OK;
}

kiln_status gpu_open(int ordinal, gpu **out, kiln_error *err) {
  TRY(gpu_open_absent(out, err));
  (*out)->device.info.ordinal = ordinal;
  kiln_status status = describe(*out, ordinal, err);
  if (status != KILN_OK) gpu_close(*out);
  return status;
}
