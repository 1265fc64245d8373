/* Counted blocks of memory, all on one list. */
#include <stdlib.h>

#include "jit/interpret/machine.h"

typedef struct block_header {
  struct block_header *next, **link; /* `link` is what points here */
  size_t references;
  max_align_t data[];
} block_header;

static block_header *header_of(void *block) {
  return (block_header *)((char *)block - offsetof(block_header, data));
}

void *machine_allocate(machine *m, size_t count, size_t size) {
  size_t total;
  bool fits = !__builtin_mul_overflow(count, size, &total) && total <= MAX_TENSOR_BYTES;
  block_header *header = fits ? calloc(1, sizeof *header + total) : NULL;
  if (!header) machine_stop(m, FAIL_NO_MEMORY(m->err));
  header->references = 1;
  header->next = m->blocks;
  header->link = &m->blocks;
  if (header->next) header->next->link = &header->next;
  m->blocks = header;
  return header->data;
}

void machine_retain(void *block) {
  if (block) header_of(block)->references++;
}

void machine_release(void *block) {
  if (!block) return;
  block_header *header = header_of(block);
  if (--header->references) return;
  *header->link = header->next;
  if (header->next) header->next->link = header->link;
  free(header);
}

bool machine_owns_alone(void *block) {
  return block && header_of(block)->references == 1;
}

void machine_free_blocks(machine *m) {
  while (m->blocks) {
    block_header *header = m->blocks;
    m->blocks = header->next;
    free(header);
  }
}
