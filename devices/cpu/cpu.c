#include "devices/cpu/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "devices/cpu/argsort.h"
#include "devices/cpu/cgroup.h"
#include "devices/cpu/fourier/fourier.h"
#include "devices/cpu/topology.h"

_Static_assert(CACHE_LINE % PLAN_ALIGNMENT == 0, "host memory is aligned as plans need");

typedef struct cpu_device {
  device device;
  cpu_part part;
  int64_t memory_bytes;
} cpu_device;

/* Linux grants more memory than it has, and kills whoever touches the excess. So large buffers are
 * counted, across all CPU devices since they draw on the same memory. */
static _Atomic int64_t counted_bytes;

static bool is_counted(size_t size) {
  return size >= 1 << 20;
}

static void deallocate(device *d, void *buffer, size_t size) {
  (void)d;
  memory_free(buffer, size);
  if (is_counted(size)) counted_bytes -= (int64_t)size;
}

static void *allocate(device *d, size_t size) {
  int64_t limit = ((cpu_device *)d)->memory_bytes;
  if (size > (size_t)limit) return NULL;
  bool fits = !is_counted(size) || (counted_bytes += (int64_t)size) <= limit;
  void *buffer = fits ? memory_allocate(size) : NULL;
  if (!buffer) deallocate(d, NULL, size);
  return buffer;
}

static void copy(device *d, void *to, const void *from, size_t size) {
  (void)d;
  if (size) memcpy(to, from, size);
}

static void run_kernel(void *state, int64_t begin, int64_t end, int worker) {
  const device_work *work = state;
  work->kernel(work->buffers, begin, end, work->scratch + worker * work->scratch_stride,
               work->cancelled);
}

static void sort_row(const device_work *work, size_t row, void *scratch) {
  size_t count = work->step->size, kept = work->step->kept;
  char *positions = (char *)work->buffers[0] + row * kept * sizeof(int32_t);
  const char *keys = work->buffers[1];
  if (work->step->callee == ROUTINE_ARGSORT_U32)
    argsort_u32(positions, keys + row * count * sizeof(uint32_t), count, kept, scratch);
  else
    argsort_u64(positions, keys + row * count * sizeof(uint64_t), count, kept, scratch);
}

static void run_routine(void *state, int64_t begin, int64_t end, int worker) {
  const device_work *work = state;
  void *scratch = work->scratch + worker * work->scratch_stride;
  for (int64_t item = begin; item < end; item++) {
    switch ((plan_routine)work->step->callee) {
    case ROUTINE_ARGSORT_U32:
    case ROUTINE_ARGSORT_U64: sort_row(work, (size_t)item, scratch); break;
    case ROUTINE_FOURIER_F32:
    case ROUTINE_FOURIER_F64:
      fastest_fourier(work->step->callee)(work->step, work->buffers, item, scratch);
      break;
    }
  }
}

enum { COPY_ITEM_BYTES = 4096 };

static void run_copy(void *state, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const device_work *work = state;
  int64_t from = begin * COPY_ITEM_BYTES;
  int64_t to = min64(end * COPY_ITEM_BYTES, (int64_t)work->step->size);
  memcpy((char *)work->buffers[0] + from, (char *)work->buffers[1] + from, (size_t)(to - from));
}

static void run(device *d, const device_work *work) {
  const plan_step *step = work->step;
  pool_task *task = step->kind == STEP_KERNEL ? run_kernel : run_routine;
  int64_t items = step->items;
  if (step->kind == STEP_COPY) {
    task = run_copy;
    items = ceil_div((int64_t)step->size, COPY_ITEM_BYTES);
  }
  int workers = work->is_alone ? 1 : (int)min64(step->workers, POOL_MAX_THREADS);
  pool_run(d->pool, workers, items, task, (void *)work);
}

static void destroy(device *d) {
  pool_free(d->pool);
  free(d);
}

static const driver cpu_driver = {allocate, deallocate, copy, run, destroy};

static kiln_status open_device(const cpu_part *part, int ordinal, int threads, int64_t memory_bytes,
                               device **out, kiln_error *err) {
  cpu_device *cpu = malloc(sizeof *cpu);
  if (!cpu) return FAIL_NO_MEMORY(err);
  *cpu = (cpu_device){
      .device = {.driver = &cpu_driver,
                 .info = {.ordinal = ordinal,
                          .type = "CPU",
                          .description = cpu->part.description,
                          .threads = threads ? threads : min64(part->threads, POOL_MAX_THREADS)}},
      .part = *part,
      .memory_bytes = memory_bytes};
  kiln_status status = pool_create(cpu->device.info.threads, &part->cpus, &cpu->device.pool, err);
  if (status == KILN_OK)
    *out = &cpu->device;
  else
    free(cpu);
  return status;
}

static int64_t installed_memory(void) {
  struct sysinfo host;
  if (sysinfo(&host) != 0) return INT64_MAX / 2;
  return (int64_t)((host.totalram + host.totalswap) * host.mem_unit);
}

kiln_status cpu_open(const flags *settings, device **devices, kiln_error *err) {
  int count = settings->cpu_device_count;
  cpu_part *parts = calloc((size_t)count, sizeof *parts);
  if (!parts) return FAIL_NO_MEMORY(err);
  cgroup_limits limits = cgroup_read("/proc/self/cgroup", "/sys/fs/cgroup");
  int64_t memory_bytes = min64(limits.memory_bytes, installed_memory());
  kiln_status status = topology_split(count, limits.cpus, parts, err);
  for (int i = 0; i < count && status == KILN_OK; i++) {
    status = open_device(&parts[i], i, settings->threads, memory_bytes, &devices[i], err);
    for (int opened = 0; status != KILN_OK && opened < i; opened++) destroy(devices[opened]);
  }
  free(parts);
  return status;
}
