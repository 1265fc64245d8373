/* Code and launches. A cubin here is a header, and the PTX that it was made from. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/driver/driver.h"

#define MAGIC "\177ELF-not"

typedef struct cubin_header {
  char magic[sizeof MAGIC - 1];
  int32_t sm, release;
  uint64_t ptx_size;
} cubin_header;

struct cu_linker_s {
  handle handle;
  char *log;
  size_t log_size;
  cubin_header *cubin;
};

struct cu_function_s {
  const sim_kernel *kernel;
  cu_module module;
};

struct cu_module_s {
  handle handle;
  sim_module *code;
  struct cu_function_s function; /* kiln's modules have one */
  int queued;
};

static int32_t release(void) {
  return (int32_t)setting("STAND_IN_RELEASE", 13000);
}

/* Linking */

cu_result cuLinkCreate_v2(unsigned count, unsigned *options, void **values, cu_linker *out) {
  ENTER(NEEDS_CONTEXT);
  cu_linker l = *out = handle_create("linker", sizeof *l);
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_ERROR_LOG) l->log = values[i];
    if (options[i] == CU_ERROR_LOG_SIZE) l->log_size = (uintptr_t)values[i];
  }
  return CU_OK;
}

static void keep_ptx(const char *name, const char *ptx) {
  const char *folder = getenv("STAND_IN_PTX");
  if (!folder) return;
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.ptx", folder, name);
  FILE *file = fopen(path, "wxe"); /* another process may have the same kernel */
  if (!file) return;
  fputs(ptx, file);
  fclose(file);
}

cu_result cuLinkAddData_v2(cu_linker l, unsigned kind, void *data, size_t size, const char *name,
                           unsigned count, unsigned *options, void **values) {
  ENTER(NEEDS_CONTEXT);
  (void)options, (void)values;
  handle_check(l, "linker");
  if (kind != CU_INPUT_PTX || count || l->cubin) return NOT_SUPPORTED;
  if (strnlen(data, size) != size - 1) stand_in_misuse("PTX must end with its only NUL");
  keep_ptx(name, data);
  sim_module *code;
  kiln_error err;
  if (sim_load(data, size - 1, current_context()->sm, &code, &err) != KILN_OK) {
    if (l->log) snprintf(l->log, l->log_size, "%s", err.message);
    return INVALID_PTX;
  }
  sim_unload(code);
  l->cubin = allocate_zeroed(sizeof *l->cubin + size);
  *l->cubin =
      (cubin_header){.sm = current_context()->sm, .release = release(), .ptx_size = size - 1};
  memcpy(l->cubin->magic, MAGIC, sizeof l->cubin->magic);
  memcpy(l->cubin + 1, data, size - 1);
  return CU_OK;
}

cu_result cuLinkComplete(cu_linker l, void **cubin, size_t *size) {
  ENTER(NEEDS_CONTEXT);
  handle_check(l, "linker");
  if (!l->cubin) return INVALID_IMAGE;
  *cubin = l->cubin;
  *size = sizeof *l->cubin + l->cubin->ptx_size;
  return CU_OK;
}

cu_result cuLinkDestroy(cu_linker l) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(l, "linker");
  free(l->cubin);
  return CU_OK;
}

/* Modules */

cu_result cuModuleLoadData(cu_module *out, const void *image) {
  ENTER(NEEDS_CONTEXT);
  const cubin_header *h = image;
  if ((uintptr_t)image % 8) stand_in_misuse("a cubin is not aligned");
  if (memcmp(h->magic, MAGIC, sizeof h->magic) != 0 || h->release > release()) return INVALID_IMAGE;
  if (h->sm != current_context()->sm) return NO_BINARY_FOR_GPU;
  sim_module *code;
  if (sim_load((const char *)(h + 1), h->ptx_size, h->sm, &code, NULL) != KILN_OK)
    return INVALID_IMAGE;
  *out = handle_create("module", sizeof **out);
  (*out)->code = code;
  return CU_OK;
}

cu_result cuModuleUnload(cu_module m) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(m, "module");
  if (m->queued && !current_context()->fault)
    stand_in_misuse("a module was unloaded while its kernel was still to run");
  sim_unload(m->code);
  return CU_OK;
}

cu_result cuModuleGetFunction(cu_function *out, cu_module m, const char *name) {
  ENTER(NEEDS_CONTEXT);
  handle_check(m, "module");
  m->function = (struct cu_function_s){sim_find(m->code, name), m};
  *out = &m->function;
  return m->function.kernel ? CU_OK : NOT_FOUND;
}

/* Launches */

static sim_launch launch_of(const work *w, cu_context c, void *const *parameters) {
  sim_launch launch = {.device = c->device, .parameters = parameters};
  memcpy(launch.grid, w->grid, sizeof launch.grid);
  memcpy(launch.block, w->block, sizeof launch.block);
  return launch;
}

cu_result kernel_describe(const cu_kernel_node *launch, work *out) {
  if (!launch->function) stand_in_misuse("a kernel was launched that is not loaded");
  handle_check(launch->function->module, "module");
  const sim_kernel *kernel = launch->function->kernel;
  if (launch->shared_bytes || launch->extra) return NOT_SUPPORTED;
  *out = (work){.kind = WORK_KERNEL, .function = launch->function};
  memcpy(out->grid, launch->grid, sizeof out->grid);
  memcpy(out->block, launch->block, sizeof out->block);
  sim_launch sizes = launch_of(out, current_context(), launch->parameters);
  kiln_error err;
  if (sim_check_launch(kernel, &sizes, &err) != KILN_OK) {
    fprintf(stderr, "stand-in driver: %s\n", err.message);
    return CU_INVALID_VALUE;
  }
  out->size = kernel->num_parameters * sizeof(uint64_t);
  uint64_t *values = out->data = allocate_zeroed(out->size);
  for (size_t i = 0; i < kernel->num_parameters; i++) {
    if (kernel->parameter_sizes[i] > sizeof *values) stand_in_misuse("a parameter is too large");
    memcpy(&values[i], launch->parameters[i], kernel->parameter_sizes[i]);
  }
  return CU_OK;
}

void kernel_check_loaded(const work *w) {
  handle_check(w->function->module, "module");
}

void kernel_note_queued(const work *w, int change) {
  if (w->kind == WORK_KERNEL) w->function->module->queued += change;
}

cu_result kernel_run(const work *w, cu_context c) {
  cu_result injected = call_count("kernel");
  if (injected) return injected;
  const sim_kernel *kernel = w->function->kernel;
  void **parameters = allocate_zeroed(kernel->num_parameters * sizeof *parameters);
  for (size_t i = 0; i < kernel->num_parameters; i++) parameters[i] = (uint64_t *)w->data + i;
  sim_launch launch = launch_of(w, c, parameters);
  kiln_error err;
  pthread_mutex_unlock(&driver_lock);
  kiln_status status = sim_run(kernel, &launch, &err);
  pthread_mutex_lock(&driver_lock);
  free(parameters);
  if (status == KILN_OK) return CU_OK;
  fprintf(stderr, "stand-in driver: %s\n", err.message);
  return CU_ILLEGAL_ADDRESS;
}

cu_result cuLaunchKernel(cu_function f, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z,
                         unsigned shared_bytes, cu_stream s, void **parameters, void **extra) {
  ENTER(NEEDS_CONTEXT);
  cu_kernel_node launch = {.function = f,
                           .grid = {grid_x, grid_y, grid_z},
                           .block = {block_x, block_y, block_z},
                           .shared_bytes = shared_bytes,
                           .parameters = parameters,
                           .extra = extra};
  work w;
  cu_result code = kernel_describe(&launch, &w);
  return code ? code : stream_submit(stream_of(s), w);
}
