#include "tests/launcher/fixture.h"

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

void use_context(const char *const *settings) {
  kiln_context_options options = {.struct_size = sizeof options, .flags = settings};
  while (settings[options.num_flags]) options.num_flags++;
  kiln_context_release(context);
  assert_ok(kiln_context_create(&options, &context, &err));
}

int set_up(__attribute__((unused)) void **state) {
  unsetenv("KILN_FLAGS");
  USE_CONTEXT("--threads=3", "--cpu-device-count=2");
  return 0;
}

/* Oldest first, so that every test also shows that handles keep alive what they need. */
int tear_down(__attribute__((unused)) void **state) {
  kiln_context_release(context);
  context = NULL;
  for (size_t i = 0; i < num_holdings; i++) {
    kiln_program_release(holdings[i].program);
    kiln_executable_release(holdings[i].executable);
    kiln_tensor_release(holdings[i].tensor);
  }
  num_holdings = 0;
  return 0;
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
