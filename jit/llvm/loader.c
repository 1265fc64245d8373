/* Each load has an ORC library to itself, so one kernel's name can be defined many times. The C API
 * cannot destroy a library, so an unloaded one is emptied and serves a later load.
 *
 * Linking is left to JITLink, ORC's default here: it reports bad objects where RuntimeDyld would
 * abort, and it unmaps what is removed. */
#include "jit/llvm/loader.h"

#include <elf.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/llvm/backend.h"

struct loader {
  pthread_mutex_t lock; /* over everything, so a reported error belongs to the load under way */
  LLVMOrcLLJITRef jit;
  LLVMOrcExecutionSessionRef session;
  loaded_code *empty; /* libraries that await reuse */
  size_t num_libraries;
  kiln_error reported;
};

struct loaded_code {
  loader *owner;
  LLVMOrcJITDylibRef library;
  LLVMOrcResourceTrackerRef objects;
  loaded_code *next_empty;
};

kiln_status loader_create(loader **out, kiln_error *err) {
  *out = calloc(1, sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  pthread_mutex_init(&(*out)->lock, NULL);
  return KILN_OK;
}

void loader_free(loader *l) {
  if (!l) return;
  if (l->jit) llvm_check(LLVMOrcDisposeLLJIT(l->jit), NULL);
  while (l->empty) {
    loaded_code *code = l->empty;
    l->empty = code->next_empty;
    free(code);
  }
  pthread_mutex_destroy(&l->lock);
  free(l);
}

/* A lookup only says that linking failed. The reason comes here, and by default is printed. */
static void keep_first_report(void *state, LLVMErrorRef error) {
  loader *l = state;
  llvm_check(error, l->reported.status == KILN_OK ? &l->reported : NULL);
}

static kiln_status start_orc(loader *l, kiln_error *err) {
  backends_register();
  TRY(llvm_check(LLVMOrcCreateLLJIT(&l->jit, NULL), err));
  l->session = LLVMOrcLLJITGetExecutionSession(l->jit);
  LLVMOrcExecutionSessionSetErrorReporter(l->session, keep_first_report, l);
  return KILN_OK;
}

/* All that a kernel can reach outside itself: LLVM may turn plain loads and stores into the
 * first three, and needs the rest for an exact fma where the processor has none. */
static kiln_status define_imports(loader *l, LLVMOrcJITDylibRef library, kiln_error *err) {
  const struct {
    const char *name;
    uintptr_t address;
  } imports[] = {{"memcpy", (uintptr_t)memcpy},
                 {"memmove", (uintptr_t)memmove},
                 {"memset", (uintptr_t)memset},
                 {"fma", (uintptr_t)fma},
                 {"fmaf", (uintptr_t)fmaf}};
  LLVMOrcCSymbolMapPair symbols[COUNT_OF(imports)];
  LLVMJITSymbolFlags flags = {.GenericFlags = LLVMJITSymbolGenericFlagsExported |
                                              LLVMJITSymbolGenericFlagsCallable};
  for (size_t i = 0; i < COUNT_OF(imports); i++)
    symbols[i] = (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(l->jit, imports[i].name),
                                         {imports[i].address, flags}};
  LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(symbols, COUNT_OF(symbols));
  LLVMErrorRef error = LLVMOrcJITDylibDefine(library, unit);
  if (error) LLVMOrcDisposeMaterializationUnit(unit);
  return llvm_check(error, err);
}

static kiln_status add_empty_library(loader *l, kiln_error *err) {
  char name[32];
  snprintf(name, sizeof name, "kernels%zu", l->num_libraries++);
  LLVMOrcJITDylibRef library = LLVMOrcExecutionSessionCreateBareJITDylib(l->session, name);
  TRY(define_imports(l, library, err));
  loaded_code *code = malloc(sizeof *code);
  if (!code) return FAIL_NO_MEMORY(err);
  *code = (loaded_code){.owner = l, .library = library, .next_empty = l->empty};
  l->empty = code;
  return KILN_OK;
}

/* JITLink would link an object for any processor that it knows. */
static bool is_for_this_processor(const kernel_object *object) {
#ifdef __x86_64__
  const int processor = EM_X86_64;
#else
  const int processor = EM_AARCH64;
#endif
  Elf64_Ehdr header;
  if (object->size < sizeof header) return false;
  memcpy(&header, object->data, sizeof header);
  return !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
         header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_type == ET_REL &&
         header.e_machine == processor;
}

/* Where a section's header lies, or 0 past the last. The linker will say if the table is damaged.
 */
static size_t find_section(const char *object, size_t size, size_t number, Elf64_Shdr *out) {
  Elf64_Ehdr header;
  memcpy(&header, object, sizeof header);
  if (number >= header.e_shnum || header.e_shoff > size ||
      header.e_shnum > (size - header.e_shoff) / sizeof *out)
    return 0;
  size_t place = header.e_shoff + number * sizeof *out;
  memcpy(out, object + place, sizeof *out);
  return place;
}

size_t kernel_code_size(const kernel_object *object) {
  size_t size = 0;
  Elf64_Shdr section;
  for (size_t i = 0; find_section(object->data, object->size, i, &section); i++)
    if (section.sh_flags & SHF_EXECINSTR) size += section.sh_size;
  return size;
}

/* Code and constants on separate pages would cost two of the process's 65,530 mappings a kernel,
 * and JAX keeps more kernels alive than that allows. Marked as code, the constants share its pages,
 * and the system merges one kernel's mapping with the next. */
static void put_constants_with_code(char *object, size_t size) {
  Elf64_Shdr section;
  for (size_t i = 0, place; (place = find_section(object, size, i, &section)); i++) {
    if ((section.sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC)
      section.sh_flags |= SHF_EXECINSTR;
    memcpy(object + place, &section, sizeof section);
  }
}

typedef struct lookup {
  LLVMErrorRef error;
  LLVMOrcExecutorAddress address;
} lookup;

static void finish_lookup(LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, size_t count,
                          void *state) {
  *(lookup *)state = (lookup){error, count ? found[0].Sym.Address : 0};
}

/* Links the object that defines `name`. ORC has no threads here, so it answers before returning. */
static kiln_status look_up(loaded_code *code, const char *name, kernel_function **out,
                           kiln_error *err) {
  loader *l = code->owner;
  LLVMOrcCJITDylibSearchOrderElement where = {code->library,
                                              LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
  /* The lookup takes over this reference to the name. */
  LLVMOrcCLookupSetElement what = {LLVMOrcLLJITMangleAndIntern(l->jit, name),
                                   LLVMOrcSymbolLookupFlagsRequiredSymbol};
  lookup result = {0};
  l->reported.status = KILN_OK;
  LLVMOrcExecutionSessionLookup(l->session, LLVMOrcLookupKindStatic, &where, 1, &what, 1,
                                finish_lookup, &result);
  *out = (kernel_function *)(uintptr_t)result.address;
  kiln_status status = llvm_check(result.error, err);
  if (status != KILN_OK && l->reported.status != KILN_OK && err) *err = l->reported;
  return status;
}

static kiln_status link_object(loaded_code *code, const kernel_object *object,
                               kernel_function **out, kiln_error *err) {
  if (!is_for_this_processor(object))
    return FAIL(err, KILN_INVALID_ARGUMENT, "not an object file for this processor");
  kernel_symbol name = kernel_symbol_of(object->kernel);
  LLVMMemoryBufferRef copy =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object->data, object->size, name.text);
  put_constants_with_code((char *)LLVMGetBufferStart(copy), object->size);
  TRY(llvm_check(LLVMOrcLLJITAddObjectFileWithRT(code->owner->jit, code->objects, copy), err));
  return look_up(code, name.text, out, err);
}

static kiln_status link_objects(loaded_code *code, const kernel_object *objects, size_t count,
                                kernel_function **functions, kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    size_t first = 0;
    while (!digest_equal(objects[first].kernel, objects[i].kernel)) first++;
    if (first < i) {
      functions[i] = functions[first];
      continue;
    }
    kiln_status status = link_object(code, &objects[i], &functions[i], err);
    if (status == KILN_OK) continue;
    error_prefix(err, "cannot load %s", kernel_symbol_of(objects[i].kernel).text);
    return status;
  }
  return KILN_OK;
}

static void unload_locked(loaded_code *code) {
  loader *l = code->owner;
  llvm_check(LLVMOrcResourceTrackerRemove(code->objects), NULL);
  LLVMOrcReleaseResourceTracker(code->objects);
  LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(l->session));
  code->next_empty = l->empty;
  l->empty = code;
}

static kiln_status load_locked(loader *l, const kernel_object *objects, size_t count,
                               kernel_function **functions, loaded_code **out, kiln_error *err) {
  if (!l->jit) TRY(start_orc(l, err));
  if (!l->empty) TRY(add_empty_library(l, err));
  loaded_code *code = l->empty;
  l->empty = code->next_empty;
  code->objects = LLVMOrcJITDylibCreateResourceTracker(code->library);
  kiln_status status = link_objects(code, objects, count, functions, err);
  if (status == KILN_OK)
    *out = code;
  else
    unload_locked(code);
  return status;
}

kiln_status loader_load(loader *l, const kernel_object *objects, size_t count,
                        kernel_function **functions, loaded_code **out, kiln_error *err) {
  *out = NULL;
  pthread_mutex_lock(&l->lock);
  kiln_status status = load_locked(l, objects, count, functions, out, err);
  pthread_mutex_unlock(&l->lock);
  return status;
}

void loader_unload(loaded_code *code) {
  if (!code) return;
  loader *l = code->owner;
  pthread_mutex_lock(&l->lock);
  unload_locked(code);
  pthread_mutex_unlock(&l->lock);
}
