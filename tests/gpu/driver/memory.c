/* Device memory, pinned memory and copies. */
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/driver/driver.h"

struct cu_pool_s {
  handle handle;
};

typedef struct block {
  struct block *next;
  cu_address address;
  size_t size;
  cu_context context;
  void *pinned; /* NULL on a device */
  bool is_pooled;
  bool is_born, is_freed; /* its stream has reached the allocation; a free has been queued */
} block;

static block *blocks;

size_t memory_capacity(void) {
  return (size_t)setting("STAND_IN_MEMORY", 8L << 30);
}

static block *block_at(cu_address address) {
  block *b = blocks;
  while (b && (address < b->address || address - b->address >= b->size)) b = b->next;
  return b;
}

static block *add_block(cu_address address, size_t size) {
  block *b = allocate_zeroed(sizeof *b);
  *b = (block){.next = blocks, .address = address, .size = size, .context = current_context()};
  return blocks = b;
}

static void remove_block(block *b) {
  block **link = &blocks;
  while (*link != b) link = &(*link)->next;
  *link = b->next;
  sim_free(b->address);
  free(b->pinned);
  free(b);
}

void memory_check_none(cu_context c) {
  for (block *b = blocks, *next; b; b = next) {
    next = b->next;
    if (b->context != c) continue;
    if (!c->fault) stand_in_misuse("a block of %zu bytes has leaked", b->size);
    remove_block(b);
  }
}

void *stand_in_bytes(const void *address, size_t size) {
  return sim_bytes((uintptr_t)address, size);
}

/* Allocating */

static cu_result allocate(cu_address *out, size_t size, bool is_pooled) {
  cu_context c = current_context();
  if (!size) return CU_INVALID_VALUE;
  if (c->used_bytes + size > memory_capacity()) return CU_OUT_OF_MEMORY;
  *out = sim_allocate(c->device, size);
  if (!*out) return CU_OUT_OF_MEMORY;
  c->used_bytes += size;
  block *b = add_block(*out, size);
  b->is_pooled = is_pooled;
  b->is_born = !is_pooled;
  return CU_OK;
}

static block *mark_freed(cu_address address, bool is_pinned, bool is_pooled) {
  block *b = block_at(address);
  if (!b || b->address != address || b->is_freed || !b->pinned == is_pinned ||
      b->is_pooled != is_pooled || b->context != current_context())
    stand_in_misuse("%#llx cannot be freed in this way", address);
  b->is_freed = true;
  if (!is_pinned) b->context->used_bytes -= b->size;
  return b;
}

cu_result cuMemAlloc_v2(cu_address *out, size_t size) {
  ENTER(NEEDS_CONTEXT);
  return allocate(out, size, false);
}

/* It waits for nothing, which the driver need not. */
cu_result cuMemFree_v2(cu_address address) {
  ENTER(NEEDS_CONTEXT);
  remove_block(mark_freed(address, false, false));
  return CU_OK;
}

cu_result cuMemPoolCreate(cu_pool *out, const cu_pool_properties *properties) {
  ENTER(NEEDS_CONTEXT);
  if (getenv("STAND_IN_NO_POOLS")) return NOT_SUPPORTED;
  cu_pool_properties plain = {CU_PINNED, 0, CU_ON_DEVICE, current_context()->device, {0}};
  if (memcmp(properties, &plain, sizeof plain) != 0) return CU_INVALID_VALUE;
  *out = handle_create("pool", sizeof **out);
  return CU_OK;
}

cu_result cuMemPoolDestroy(cu_pool p) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(p, "pool");
  return CU_OK;
}

cu_result cuMemPoolSetAttribute(cu_pool p, unsigned which, void *value) {
  ENTER(NEEDS_CONTEXT);
  handle_check(p, "pool");
  return which == CU_RELEASE_THRESHOLD && value ? CU_OK : CU_INVALID_VALUE;
}

cu_result cuMemPoolTrimTo(cu_pool p, size_t kept) {
  ENTER(NEEDS_CONTEXT);
  (void)kept;
  handle_check(p, "pool");
  return CU_OK;
}

cu_result cuMemAllocFromPoolAsync(cu_address *out, size_t size, cu_pool p, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  handle_check(p, "pool");
  cu_result code = allocate(out, size, true);
  return code ? code : stream_submit(stream_of(s), (work){.kind = WORK_BIRTH, .to = *out});
}

cu_result cuMemFreeAsync(cu_address address, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  mark_freed(address, false, true);
  return stream_submit(stream_of(s), (work){.kind = WORK_DEATH, .to = address});
}

cu_result cuMemHostAlloc(void **out, size_t size, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags != CU_MAPPED || !size) return CU_INVALID_VALUE;
  *out = memset(allocate_zeroed(size), 0xa5, size);
  block *b = add_block(sim_attach(*out, size), size);
  b->pinned = *out;
  b->is_born = true;
  return CU_OK;
}

cu_result cuMemFreeHost(void *pinned) {
  ENTER(NEEDS_CONTEXT);
  remove_block(mark_freed((uintptr_t)pinned, true, false));
  return CU_OK;
}

cu_result cuPointerGetAttribute(void *out, unsigned which, cu_address address) {
  ENTER(NEEDS_CONTEXT);
  const block *b = block_at(address);
  if (!b || b->is_freed || (which != CU_POINTER_MEMORY && which != CU_POINTER_ORDINAL))
    return CU_INVALID_VALUE;
  *(int *)out = which == CU_POINTER_ORDINAL ? b->context->device : b->pinned ? 1 : CU_DEVICE_MEMORY;
  return CU_OK;
}

/* Copying */

static bool is_range(cu_address address, size_t size) {
  const block *b = block_at(address);
  return b && !b->is_freed && size <= b->size - (address - b->address);
}

bool copy_is_valid(const work *w) {
  return is_range(w->to, w->size) && is_range(w->from, w->size);
}

static void *reach(cu_address address, size_t size) {
  const block *b = block_at(address);
  if (!b || !b->is_born)
    stand_in_misuse("a copy ran %s", b ? "before its memory was allocated" : "after a free");
  return sim_bytes(address, size);
}

cu_result memory_work_run(const work *w) {
  if (w->kind == WORK_BIRTH) block_at(w->to)->is_born = true;
  if (w->kind == WORK_DEATH) remove_block(block_at(w->to));
  if (w->kind == WORK_COPY) memcpy(reach(w->to, w->size), reach(w->from, w->size), w->size);
  return CU_OK;
}

/* NULL stands for the host. */
static void check_side(cu_address address, cu_context owner) {
  const block *b = block_at(address);
  if (!b || (owner ? b->pinned || b->context != owner : !b->pinned))
    stand_in_misuse("%#llx is not %s", address, owner ? "that device's memory" : "pinned");
}

static cu_result copy(cu_address to, cu_context to_owner, cu_address from, cu_context from_owner,
                      size_t size, cu_stream s) {
  check_side(to, to_owner);
  check_side(from, from_owner);
  if (to < from + size && from < to + size) stand_in_misuse("the sides of a copy overlap");
  work w = {.kind = WORK_COPY, .to = to, .from = from, .size = size};
  return copy_is_valid(&w) ? stream_submit(stream_of(s), w) : CU_INVALID_VALUE;
}

cu_result cuMemcpyHtoDAsync_v2(cu_address to, const void *from, size_t size, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  return copy(to, current_context(), (uintptr_t)from, NULL, size, s);
}

cu_result cuMemcpyDtoHAsync_v2(void *to, cu_address from, size_t size, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  return copy((uintptr_t)to, NULL, from, current_context(), size, s);
}

cu_result cuMemcpyDtoDAsync_v2(cu_address to, cu_address from, size_t size, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  return copy(to, current_context(), from, current_context(), size, s);
}

cu_result cuMemcpyPeerAsync(cu_address to, cu_context to_context, cu_address from,
                            cu_context from_context, size_t size, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  return copy(to, to_context, from, from_context, size, s);
}
