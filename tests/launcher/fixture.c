#include "tests/launcher/fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

const kiln_type f32x8 = {KILN_F32, 1, (const int64_t[]){8}};
const kiln_type matrix = {KILN_F32, 2, (const int64_t[]){SIDE, SIDE}};

kiln_context *context;

static struct holding {
  kiln_program *program;
  kiln_executable *executable;
  kiln_tensor *tensor;
} holdings[2048];
static size_t num_holdings;

static struct holding *new_holding(void) {
  assert_true(num_holdings < COUNT_OF(holdings));
  holdings[num_holdings] = (struct holding){0};
  return &holdings[num_holdings++];
}

static char directory[256];

const char *cache_dir_flag(void) {
  static char flag[sizeof directory + 16];
  snprintf(flag, sizeof flag, "--cache-dir=%s", directory);
  return flag;
}

static int remove_inner(const char *path, const struct stat *status, int type, struct FTW *at) {
  (void)status, (void)type;
  return at->level ? remove(path) : 0;
}

void empty_cache_dir(void) {
  assert_int_equal(nftw(directory, remove_inner, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void use_context(const char *const *settings) {
  const char *all[16] = {cache_dir_flag()};
  kiln_context_options options = {.struct_size = sizeof options, .flags = all, .num_flags = 1};
  while (*settings) all[options.num_flags++] = *settings++;
  kiln_context_release(context);
  assert_ok(kiln_context_create(&options, &context, &err));
}

int set_up(__attribute__((unused)) void **state) {
  unsetenv("KILN_FLAGS");
  const char *temporary = getenv("TMPDIR");
  snprintf(directory, sizeof directory, "%s/kiln-XXXXXX", temporary ? temporary : "/tmp");
  assert_non_null(mkdtemp(directory));
  USE_CONTEXT("--threads=3", "--cpu-device-count=2");
  return 0;
}

/* Oldest first, so that every test also shows that handles keep alive what they need. */
void release_everything(void) {
  kiln_context_release(context);
  context = NULL;
  for (size_t i = 0; i < num_holdings; i++) {
    kiln_program_release(holdings[i].program);
    kiln_executable_release(holdings[i].executable);
    kiln_tensor_release(holdings[i].tensor);
  }
  num_holdings = 0;
}

int tear_down(__attribute__((unused)) void **state) {
  release_everything();
  empty_cache_dir();
  return remove(directory);
}

const char *doubling(int length) {
  static _Thread_local char text[256];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<%dxf32>) -> tensor<%dxf32> {\n"
           "  %%0 = stablehlo.add %%x, %%x : tensor<%dxf32>\n  return %%0 : tensor<%dxf32>\n}",
           length, length, length, length);
  return text;
}

kiln_program *parse(const char *text) {
  struct holding *h = new_holding();
  assert_ok(kiln_program_create(context, text, strlen(text), NULL, &h->program, &err));
  return h->program;
}

kiln_executable *compile(const kiln_program *program, const kiln_compile_options *options) {
  struct holding *h = new_holding();
  assert_ok(kiln_compile(program, options, &h->executable, &err));
  return h->executable;
}

const char *tier_of(const char *text, const kiln_compile_options *options) {
  return kiln_executable_describe(compile(parse(text), options))->cache;
}

kiln_tensor *adopt(kiln_tensor *tensor) {
  return new_holding()->tensor = tensor;
}

kiln_tensor *wrap(kiln_type type, void *data) {
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_wrap(context, 0, type, data, &tensor, &err));
  return adopt(tensor);
}

kiln_tensor *filled(kiln_type type, float value) {
  static float elements[SIDE * SIDE];
  for (size_t i = 0; i < COUNT_OF(elements); i++) elements[i] = value;
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_create(context, 0, type, elements, &tensor, &err));
  return adopt(tensor);
}

bool is_filled(const kiln_tensor *tensor, float value) {
  size_t size = kiln_tensor_size(tensor);
  float *elements = malloc(size);
  bool right = elements && kiln_tensor_read(tensor, elements, size, NULL) == KILN_OK;
  for (size_t i = 0; right && i < size / sizeof value; i++) right = elements[i] == value;
  free(elements);
  return right;
}
