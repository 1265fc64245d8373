#include "tests/jit/shapes/trial.h"

#include <stdlib.h>

#include "base/strides.h"
#include "jit/decompose/decompose.h"
#include "jit/interpret/interpret.h"
#include "jit/shapes/shapes.h"
#include "tests/base/check.h"

enum { MAX_VALUES = 16 };

/* The function at one size, and a buffer for each argument and then each result. */
typedef struct sized {
  ir_module *module;
  const ir_function *function;
  int num_values;
  kiln_type types[MAX_VALUES];
  void *data[MAX_VALUES];
} sized;

static kiln_status refine(trial t, int64_t size, bool keeps_structure, sized *out,
                          kiln_error *err) {
  const ir_region *body = &t.function->body;
  assert_true(body->num_arguments + body->num_yields <= MAX_VALUES);
  kiln_type types[MAX_VALUES];
  int64_t dims[MAX_VALUES][KILN_MAX_RANK];
  const void *constants[MAX_VALUES] = {NULL};
  for (int i = 0; i < body->num_arguments; i++) {
    kiln_type type = body->arguments[i].type;
    for (int d = 0; d < type.rank; d++)
      dims[i][d] = type.dims[d] == KILN_DYNAMIC ? size : type.dims[d];
    types[i] = (kiln_type){type.dtype, type.rank, dims[i]};
    if (i < t.num_sizes) constants[i] = &size; /* of any width, since hosts are little-endian */
  }
  refine_request request = {types, constants, .keeps_structure = keeps_structure};
  return ir_refine(t.function, &request, &out->module, &out->function, err);
}

/* Integers are small, so that indices are mostly in range. */
static void *random_elements(kiln_type type) {
  static uint64_t seed;
  void *data = malloc(type_bytes(type) + 1);
  assert_non_null(data);
  kiln_dtype part = dtype_part(type.dtype);
  for (size_t i = 0; i < type_bytes(type) / kiln_dtype_size(part); i++) {
    uint64_t bits = hash_mix(1, seed++) % 1000;
    scalar_store(part, data, (int64_t)i,
                 dtype_is_float(part) ? scalar_from_double(part, (double)bits / 250 - 1)
                                      : scalar_from_uint(part, bits % 5));
  }
  return data;
}

static void prepare(sized *s) {
  const char *name = s->function->name;
  assert_ok(ir_decompose(&s->module, &err));
  assert_ok(ir_find_entry(s->module, name, &s->function, &err));
  assert_true(s->function->is_static);
  const ir_region *body = &s->function->body;
  for (int i = 0; i < body->num_arguments; i++) s->types[s->num_values++] = body->arguments[i].type;
  for (int i = 0; i < body->num_yields; i++) s->types[s->num_values++] = body->yields[i]->type;
  for (int i = 0; i < s->num_values; i++) s->data[i] = random_elements(s->types[i]);
}

static void run(const sized *s) {
  assert_ok(ir_interpret(s->function, (const void *const *)s->data,
                         s->data + s->function->body.num_arguments, NULL, &err));
}

static void forget(const sized *s) {
  for (int i = 0; i < s->num_values; i++) free(s->data[i]);
  ir_module_free(s->module);
}

kiln_status trial_run(trial t, kiln_error *err) {
  sized s = {0};
  TRY(refine(t, t.size, false, &s, err));
  prepare(&s);
  run(&s);
  forget(&s);
  return KILN_OK;
}

/* Copies the beginning of the padded value, in the exact one's shape. */
static void cut(const sized *exact, const sized *padded, int i, void *to) {
  int64_t strides[KILN_MAX_RANK];
  strides_row_major(padded->types[i], strides);
  strides_copy(exact->types[i], to, NULL, padded->data[i], strides);
}

static void assert_agreement(sized *exact, sized *padded) {
  prepare(exact);
  prepare(padded);
  int arguments = exact->function->body.num_arguments;
  for (int i = 0; i < arguments; i++) cut(exact, padded, i, exact->data[i]);
  run(exact);
  run(padded);
  for (int i = arguments; i < exact->num_values; i++) {
    void *kept = random_elements(exact->types[i]);
    cut(exact, padded, i, kept);
    assert_memory_equal(kept, exact->data[i], type_bytes(exact->types[i]));
    free(kept);
  }
}

kiln_status trial_pad(trial t, kiln_error *err) {
  sized exact = {0}, padded = {0};
  kiln_status status = refine(t, t.size, true, &exact, err);
  if (status == KILN_OK) status = refine(t, t.padded_size, true, &padded, err);
  if (status == KILN_OK) status = ir_check_padding(exact.function, padded.function, err);
  if (status == KILN_OK) assert_agreement(&exact, &padded);
  forget(&exact);
  forget(&padded);
  return status;
}
