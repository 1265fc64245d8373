#include "tests/gpu/simulator/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/simulator/machine.h"

/* An address is DEVICE_BIT, the number of a slot, and an offset from the middle of that slot. */
enum { SLOT_SHIFT = 38, NUM_SLOTS = 1 << 22, ALIGNMENT = 256 };
#define DEVICE_BIT (UINT64_C(1) << 62)
#define LARGEST_BLOCK (UINT64_C(1) << (SLOT_SHIFT - 2))

static pthread_mutex_t launches = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t tables = PTHREAD_MUTEX_INITIALIZER; /* taken second */
static global_block *_Atomic slots[NUM_SLOTS];
static size_t last_slot;
static global_block *attached;

void global_memory_lock(void) {
  pthread_mutex_lock(&launches);
}

void global_memory_unlock(void) {
  pthread_mutex_unlock(&launches);
}

static global_block *_Atomic *slot_of(sim_address address) {
  return &slots[(address >> SLOT_SHIFT) % NUM_SLOTS];
}

sim_address sim_allocate(int device, size_t size) {
  global_block *block = size <= LARGEST_BLOCK ? malloc(sizeof *block + size) : NULL;
  if (!block) return 0;
  *block = (global_block){0, size, (uint8_t *)(block + 1), device, .shadow.size = size};
  memset(block->bytes, GARBAGE, size);
  pthread_mutex_lock(&tables);
  do last_slot = (last_slot + 1) % NUM_SLOTS;
  while (slots[last_slot]);
  sim_address address = DEVICE_BIT + (last_slot << SLOT_SHIFT) + 2 * LARGEST_BLOCK + ALIGNMENT;
  block->address = address;
  slots[last_slot] = block;
  pthread_mutex_unlock(&tables);
  return address;
}

sim_address sim_attach(void *host, size_t size) {
  global_block *block = malloc(sizeof *block);
  if (!block) return 0;
  pthread_mutex_lock(&tables);
  *block = (global_block){(uintptr_t)host, size, host, ANY_DEVICE, {.size = size}, attached};
  attached = block;
  pthread_mutex_unlock(&tables);
  return (uintptr_t)host;
}

/* The caller holds `tables`. */
static global_block **attached_link(sim_address address) {
  global_block **link = &attached;
  while (*link && address != (*link)->address && address - (*link)->address >= (*link)->size)
    link = &(*link)->next_attached;
  return link;
}

global_block *global_block_near(sim_address address) {
  if (address / ((uint64_t)NUM_SLOTS << SLOT_SHIFT) == DEVICE_BIT / NUM_SLOTS >> SLOT_SHIFT)
    return *slot_of(address);
  pthread_mutex_lock(&tables);
  global_block *block = *attached_link(address);
  pthread_mutex_unlock(&tables);
  return block;
}

bool sim_free(sim_address address) {
  global_memory_lock();
  global_block *block = global_block_near(address);
  bool is_start = block && block->address == address;
  if (is_start) {
    pthread_mutex_lock(&tables);
    if (address & DEVICE_BIT)
      *slot_of(address) = NULL;
    else
      *attached_link(address) = block->next_attached;
    pthread_mutex_unlock(&tables);
    shadow_free(&block->shadow);
    free(block);
  }
  global_memory_unlock();
  return is_start;
}

void *sim_bytes(sim_address address, size_t size) {
  const global_block *block = global_block_near(address);
  if (!block) return NULL;
  uint64_t offset = address - block->address;
  return offset <= block->size && size <= block->size - offset ? block->bytes + offset : NULL;
}

int sim_device_of(sim_address address) {
  return sim_bytes(address, 0) ? global_block_near(address)->device : ANY_DEVICE;
}
