#include "jit/llvm/identity.h"

#include <link.h>
#include <llvm-c/Core.h>

#include "base/hash.h"

static bool holds_llvm(const struct dl_phdr_info *object) {
  uintptr_t offset = (uintptr_t)LLVMGetVersion - object->dlpi_addr;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) return true;
  }
  return false;
}

/* The build id is one of the notes. */
static int mix_in_notes(struct dl_phdr_info *object, size_t size, void *state) {
  (void)size;
  uint64_t *hash = state;
  if (!holds_llvm(object)) return 0;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    const void *start = (const void *)(object->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_NOTE) *hash = hash_mix(*hash, hash_bytes(start, segment->p_memsz));
  }
  return 1;
}

uint64_t llvm_identity(void) {
  unsigned major, minor, patch;
  LLVMGetVersion(&major, &minor, &patch);
  uint64_t hash = hash_mix(hash_mix(major, minor), patch);
  dl_iterate_phdr(mix_in_notes, &hash);
  return hash;
}
