#include "jit/llvm/loader.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "jit/llvm/targets.h"
#include "tests/jit/llvm/sample.h"

enum { NUM_KERNELS = 3 };

typedef struct fixture {
  loader *loader;
  bytes code[NUM_KERNELS];
  kernel_object objects[NUM_KERNELS];
} fixture;

/* Calls callee(scratch, byte, end), where the byte is the kernel's number. */
static bytes fill_kernel(const char *target_name, int number, const char *callee) {
  llvm_unit unit;
  target t;
  LLVMValueRef kernel = sample_begin(&unit, &t, target_name, (digest){number, 0});
  LLVMTypeRef i32 = LLVMInt32TypeInContext(unit.context);
  LLVMValueRef arguments[] = {LLVMGetParam(kernel, 3), LLVMConstInt(i32, number, false),
                              LLVMGetParam(kernel, 2)};
  LLVMTypeRef types[] = {LLVMTypeOf(arguments[0]), i32, LLVMTypeOf(arguments[2])};
  LLVMTypeRef type = LLVMFunctionType(types[0], types, 3, false);
  LLVMBuildCall2(unit.builder, type, LLVMAddFunction(unit.module, callee, type), arguments, 3, "");
  return sample_end(&unit, NULL, JIT_OBJECT);
}

static int number_of(kernel_function *function) {
  char scratch[100] = {0};
  function(NULL, 0, sizeof scratch, scratch, NULL);
  return scratch[sizeof scratch - 1];
}

static int set_up(void **state) {
  static fixture f;
  for (int i = 0; i < NUM_KERNELS; i++) {
    f.code[i] = fill_kernel("host", i + 1, "memset");
    f.objects[i] = (kernel_object){{i + 1, 0}, f.code[i].data, f.code[i].size};
  }
  *state = &f;
  return loader_create(&f.loader, NULL);
}

static int tear_down(void **state) {
  fixture *f = *state;
  loader_free(f->loader);
  for (int i = 0; i < NUM_KERNELS; i++) bytes_free(&f->code[i]);
  return 0;
}

static bool load_run_unload(const fixture *f) {
  kernel_function *functions[NUM_KERNELS];
  loaded_code *code = NULL;
  bool ok = loader_load(f->loader, f->objects, NUM_KERNELS, functions, &code, NULL) == KILN_OK;
  for (int i = 0; ok && i < NUM_KERNELS; i++) ok = number_of(functions[i]) == i + 1;
  loader_unload(code);
  return ok;
}

static void nothing_can_be_loaded(void **state) {
  const fixture *f = *state;
  loaded_code *code = NULL;
  assert_int_equal(loader_load(f->loader, NULL, 0, NULL, &code, NULL), KILN_OK);
  loader_unload(code);
  loader_unload(NULL);
}

static bool is_mapped(kernel_function *function) {
  uintptr_t page = (uintptr_t)function & -(uintptr_t)sysconf(_SC_PAGESIZE);
  unsigned char resident = 0;
  return mincore((void *)page, 1, &resident) == 0;
}

static void loads_of_one_kernel_are_unmapped_separately(void **state) {
  const fixture *f = *state;
  kernel_object twice[] = {f->objects[1], f->objects[1]};
  kernel_function *first[2], *second = NULL;
  loaded_code *code[2];
  assert_int_equal(loader_load(f->loader, twice, 2, first, &code[0], NULL), KILN_OK);
  assert_int_equal(loader_load(f->loader, twice, 1, &second, &code[1], NULL), KILN_OK);
  assert_int_equal(number_of(first[0]), 2);
  assert_int_equal(number_of(first[1]), 2);
  assert_true(is_mapped(first[0]));
  loader_unload(code[0]);
  assert_false(is_mapped(first[0]));
  assert_int_equal(number_of(second), 2);
  loader_unload(code[1]);
  assert_false(is_mapped(second));
}

/* After a good object, which must be undone. */
static void assert_refused(const fixture *f, const void *data, size_t size, const char *reason) {
  kernel_object objects[] = {f->objects[1], {f->objects[0].kernel, data, size}};
  kernel_function *functions[2] = {NULL};
  loaded_code *code = NULL;
  kiln_error err;
  assert_int_not_equal(loader_load(f->loader, objects, 2, functions, &code, &err), KILN_OK);
  assert_null(code);
  assert_false(is_mapped(functions[0]));
  if (!strstr(err.message, reason)) fail_msg("'%s' lacks '%s'", err.message, reason);
  assert_true(load_run_unload(f));
}

static void bad_objects_are_refused(void **state) {
  const fixture *f = *state;
  char garbage[500];
  memset(garbage, 'x', sizeof garbage);
  assert_refused(f, NULL, 0, "not an object");
  assert_refused(f, garbage, sizeof garbage, "not an object");
  memcpy(garbage, f->code[0].data, 64);
  assert_refused(f, garbage, sizeof garbage, "cannot load");
  for (size_t size = 0; size < f->code[0].size; size += 7)
    assert_refused(f, f->code[0].data, size, "cannot load");
  assert_refused(f, f->code[2].data, f->code[2].size, "not found");

  target host;
  assert_int_equal(target_resolve("host", &host, NULL), KILN_OK);
  bytes foreign = fill_kernel(target_is_x86(&host) ? "aarch64" : "x86-64", 1, "memset");
  assert_refused(f, foreign.data, foreign.size, "this processor");
  bytes_free(&foreign);
}

static void the_rest_of_libc_is_out_of_reach(void **state) {
  bytes object = fill_kernel("host", 1, "memchr");
  assert_refused(*state, object.data, object.size, "memchr");
  bytes_free(&object);
}

static int count_executable_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  if (!maps) return -1;
  int count = 0;
  char line[4352];
  while (fgets(line, sizeof line, maps)) count += strstr(line, " r-xp ") != NULL;
  fclose(maps);
  return count;
}

/* Stores the address of a constant in scratch. */
static bytes constant_kernel(digest id) {
  llvm_unit unit;
  target t;
  LLVMValueRef kernel = sample_begin(&unit, &t, "host", id);
  LLVMTypeRef i32 = LLVMInt32TypeInContext(unit.context);
  LLVMValueRef constant = LLVMAddGlobal(unit.module, i32, "constant");
  LLVMSetInitializer(constant, LLVMConstInt(i32, 42, false));
  LLVMSetGlobalConstant(constant, true);
  LLVMSetLinkage(constant, LLVMPrivateLinkage);
  LLVMBuildStore(unit.builder, constant, LLVMGetParam(kernel, 3));
  return sample_end(&unit, NULL, JIT_OBJECT);
}

static void constants_take_no_mapping_of_their_own(void **state) {
  const fixture *f = *state;
  digest id = {7, 7};
  bytes object = constant_kernel(id);
  kernel_function *function = NULL;
  loaded_code *code = NULL;
  kernel_object wanted = {id, object.data, object.size};
  assert_int_equal(loader_load(f->loader, &wanted, 1, &function, &code, NULL), KILN_OK);
  const int32_t *constant = NULL;
  function(NULL, 0, 1, (void *)&constant, NULL);
  assert_int_equal(*constant, 42);
  uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
  assert_int_equal((uintptr_t)constant / page, (uintptr_t)function / page);
  loader_unload(code);
  bytes_free(&object);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define HEAP_IN_USE() __sanitizer_get_current_allocated_bytes()
#else
#define HEAP_IN_USE() mallinfo2().uordblks
#endif

/* Under a new name each time, since ORC keeps a pool of names. */
static void cycle_renamed(const fixture *f, uint64_t round) {
  kernel_object object = f->objects[0];
  char *name = memmem(object.data, object.size, "kernel_", strlen("kernel_"));
  object.kernel.high = round;
  memcpy(name, kernel_symbol_of(object.kernel).text, strlen(name));
  kernel_function *function = NULL;
  loaded_code *code = NULL;
  assert_int_equal(loader_load(f->loader, &object, 1, &function, &code, NULL), KILN_OK);
  assert_int_equal(number_of(function), 1);
  loader_unload(code);
}

static void memory_stays_flat(void **state) {
  enum { WARM_UP = 200, ROUNDS = 5000 };
  for (int i = 0; i < WARM_UP; i++) cycle_renamed(*state, i);
  int mappings = count_executable_mappings();
  size_t heap = HEAP_IN_USE();
  for (int i = 0; i < ROUNDS; i++) cycle_renamed(*state, WARM_UP + i);
  assert_true(mappings > 0);
  assert_int_equal(count_executable_mappings(), mappings);
  assert_in_range(HEAP_IN_USE(), 1, heap + 4 * ROUNDS); /* less than any one allocation a round */
}

static void *cycle_many_times(void *f) {
  for (int i = 0; i < 100; i++)
    if (!load_run_unload(f)) return NULL;
  return f;
}

static void threads_share_a_loader(void **state) {
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, cycle_many_times, *state), 0);
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    void *result = NULL;
    pthread_join(threads[i], &result);
    assert_ptr_equal(result, *state);
  }
}

#define WITH_LOADER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_LOADER(nothing_can_be_loaded),
      WITH_LOADER(loads_of_one_kernel_are_unmapped_separately),
      WITH_LOADER(bad_objects_are_refused),
      WITH_LOADER(the_rest_of_libc_is_out_of_reach),
      WITH_LOADER(constants_take_no_mapping_of_their_own),
      WITH_LOADER(memory_stays_flat),
      WITH_LOADER(threads_share_a_loader),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
