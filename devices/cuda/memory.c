/* Device memory: lists of idle blocks, in front of a stream-ordered pool of the driver's.
 *
 * The lists make most allocations free of any call to the driver, and hand a repeated launch the
 * same addresses again, which lets it replay its graph unchanged. The pool splits and joins blocks,
 * so the lists are emptied into it whenever they hold much and still miss. */
#include <stdlib.h>

#include "devices/cuda/session.h"

enum {
  GRAIN = 256,
  STEP_BITS = 5, /* sizes are rounded up to one of 32 steps between powers of two */
  STEPS = 1 << STEP_BITS,
  LARGEST_BITS = 48,
  NUM_BINS = STEPS * LARGEST_BITS,
  MOST_IDLE_BYTES = 64 << 20,
};

typedef struct bin {
  cu_address *blocks; /* a stack */
  uint32_t count, capacity;
} bin;

typedef struct allocator {
  cu_pool pool; /* NULL where the driver has none, as on some virtual GPUs */
  size_t idle_bytes;
  bin bins[NUM_BINS];
} allocator;

typedef struct size_class {
  size_t number, size;
} size_class;

static size_class class_of(size_t size) {
  size_t grains = size ? (size - 1) / GRAIN : 0; /* less one */
  int shift = grains < STEPS ? 0 : 63 - __builtin_clzll(grains) - STEP_BITS;
  size_t leading = grains >> shift;
  return (size_class){(size_t)shift * STEPS + leading, ((leading + 1) << shift) * GRAIN};
}

kiln_status allocator_open(gpu *g, allocator **out, kiln_error *err) {
  allocator *a = *out = calloc(1, sizeof *a);
  if (!a) return FAIL_NO_MEMORY(err);
  int has_pools = 0;
  cuda.device_attribute(&has_pools, CU_HAS_POOLS, g->handle);
  if (!has_pools) return KILN_OK;
  cu_pool_properties properties = {
      .allocation_type = CU_PINNED, .location_type = CU_ON_DEVICE, .location = g->handle};
  TRY(gpu_check(g, cuda.pool_create(&a->pool, &properties), "make a pool of memory", err));
  uint64_t kept = UINT64_MAX; /* by default, each wait would give the idle memory back */
  return gpu_check(g, cuda.pool_set(a->pool, CU_RELEASE_THRESHOLD, &kept), "set up its pool", err);
}

static void give_back(const allocator *a, cu_address block, cu_stream stream) {
  if (a->pool) {
    cuda.pool_deallocate(block, stream);
  } else {
    cuda.stream_finish(stream);
    cuda.deallocate(block);
  }
}

static void empty_bins(allocator *a, cu_stream stream) {
  for (bin *b = a->bins; b < a->bins + NUM_BINS; b++)
    while (b->count) give_back(a, b->blocks[--b->count], stream);
  a->idle_bytes = 0;
}

void allocator_close(allocator *a, cu_stream stream) {
  if (!a) return;
  empty_bins(a, stream);
  cuda.stream_finish(stream);
  if (a->pool) cuda.pool_destroy(a->pool);
  for (bin *b = a->bins; b < a->bins + NUM_BINS; b++) free(b->blocks);
  free(a);
}

static cu_result ask_driver(const allocator *a, size_t size, cu_stream stream, cu_address *out) {
  return a->pool ? cuda.pool_allocate(out, size, a->pool, stream) : cuda.allocate(out, size);
}

static cu_result allocate_anew(allocator *a, size_t size, cu_stream stream, cu_address *out) {
  if (a->pool && a->idle_bytes > MOST_IDLE_BYTES) empty_bins(a, stream);
  cu_result code = ask_driver(a, size, stream, out);
  if (code != CU_OUT_OF_MEMORY) return code;
  empty_bins(a, stream);
  cuda.stream_finish(stream);
  if (a->pool) cuda.pool_trim(a->pool, 0);
  return ask_driver(a, size, stream, out);
}

static kiln_status refuse_size(const gpu *g, size_t size, kiln_error *err) {
  return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: GPU:%d has no room for %zu more bytes",
              g->device.info.ordinal, size);
}

static kiln_status meet_miss(gpu *g, size_t size, cu_address *out, kiln_error *err) {
  session *s;
  TRY(session_enter(g, &s, err));
  ticket_issue(g); /* the block is not there until the stream comes this far */
  cu_result code = allocate_anew(s->allocator, class_of(size).size, s->stream, out);
  session_leave();
  if (code == CU_OUT_OF_MEMORY) return refuse_size(g, size, err);
  return gpu_check(g, code, "allocate memory", err);
}

kiln_status gpu_allocate(gpu *g, size_t size, void **out, kiln_error *err) {
  session *s;
  TRY(session_of(g, &s, err));
  if (size >> LARGEST_BITS) return refuse_size(g, size, err);
  size_class wanted = class_of(size);
  bin *b = &s->allocator->bins[wanted.number];
  cu_address block = 0;
  kiln_status status = KILN_OK;
  pthread_mutex_lock(&g->lock);
  if (b->count) {
    block = b->blocks[--b->count];
    s->allocator->idle_bytes -= wanted.size;
  } else {
    status = meet_miss(g, size, &block, err);
  }
  pthread_mutex_unlock(&g->lock);
  *out = status == KILN_OK ? cu_pointer_to(block) : NULL;
  return status;
}

static bool make_room(bin *b) {
  if (b->count < b->capacity) return true;
  uint32_t capacity = 2 * b->capacity + 4;
  cu_address *blocks = realloc(b->blocks, capacity * sizeof *blocks);
  if (blocks) *b = (bin){blocks, b->count, capacity};
  return blocks;
}

void gpu_deallocate(gpu *g, void *block, size_t size) {
  if (cuda_is_inherited()) return;
  session *s = g->session;
  size_class freed = class_of(size);
  bin *b = &s->allocator->bins[freed.number];
  pthread_mutex_lock(&g->lock);
  if (make_room(b)) {
    b->blocks[b->count++] = cu_address_of(block);
    s->allocator->idle_bytes += freed.size;
  } else if (session_enter(g, &s, NULL) == KILN_OK) {
    give_back(s->allocator, cu_address_of(block), s->stream);
    session_leave();
  }
  pthread_mutex_unlock(&g->lock);
}

/* Other libraries' memory */

static bool holds(const gpu *g, const void *block) {
  unsigned kind;
  int ordinal;
  return cuda.pointer_attribute(&kind, CU_POINTER_MEMORY, cu_address_of(block)) == CU_OK &&
         kind == CU_DEVICE_MEMORY &&
         cuda.pointer_attribute(&ordinal, CU_POINTER_ORDINAL, cu_address_of(block)) == CU_OK &&
         ordinal == g->device.info.ordinal;
}

kiln_status gpu_accept(gpu *g, const void *block, kiln_error *err) {
  session *s;
  TRY(session_lock(g, &s, err));
  ticket_issue(g); /* for its producer's work */
  bool is_held = holds(g, block);
  session_unlock(g);
  if (is_held) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the address %p is not in the memory of GPU:%d", block,
              g->device.info.ordinal);
}
