#include "launcher/shapes/buckets.h"

#include <stdlib.h>

#include "jit/shapes/shapes.h"
#include "launcher/core/arguments.h"

typedef struct bucket_order {
  given_types given;
  const kiln_compile_options *options;
  bool is_custom; /* the device */
} bucket_order;

/* Refines for both lists of types, with the assertions left out: those of the true sizes have been
 * checked, and a bucket may well lie past a bound that they state. */
static kiln_status prove_harmless(const ir_function *entry, const kiln_type *const types[2],
                                  kiln_error *err) {
  ir_module *modules[2] = {NULL, NULL};
  const ir_function *refined[2];
  kiln_status status = KILN_OK;
  for (int i = 0; i < 2 && status == KILN_OK; i++) {
    refine_request request = {types[i], .skips_assertions = true, .keeps_structure = true};
    status = ir_refine(entry, &request, &modules[i], &refined[i], err);
    if (status != KILN_OK) error_prefix(err, "the bucket's size does not suit the program");
  }
  if (status == KILN_OK) status = ir_check_padding(refined[0], refined[1], err);
  for (int i = 0; i < 2; i++) ir_module_free(modules[i]);
  return status;
}

static kiln_status copy_text(const char *text, char **out, kiln_error *err) {
  size_t size = strlen(text) + 1;
  *out = malloc(size);
  if (!*out) return FAIL_NO_MEMORY(err);
  memcpy(*out, text, size);
  return KILN_OK;
}

/* The arrays have room for each argument. */
static kiln_status pad_if_harmless(const bucket_order *order, boundary *b, kiln_type *exact,
                                   kiln_type *padded, int64_t **dims, kiln_error *err) {
  const kiln_program *program = order->given.program;
  const ir_function *entry;
  TRY(program_function(program, &entry, err));
  for (size_t i = 0; i < program->num_arguments; i++) {
    exact[i] = padded[i] = b->outer->values[i].type;
    padded[i].dims = dims[i] = b->layouts[i].dims;
  }
  TRY(ir_round_to_buckets(entry, order->options->buckets, order->options->num_buckets, dims, err));
  bool has_grown = false;
  for (size_t i = 0; i < program->num_arguments; i++) has_grown |= !type_equal(exact[i], padded[i]);
  if (!has_grown) return KILN_OK;
  if (order->is_custom)
    return copy_text("the tensors of a custom device are not padded", &b->remark, err);

  kiln_error why;
  kiln_status status = prove_harmless(entry, (const kiln_type *[]){exact, padded}, &why);
  if (status == KILN_OUT_OF_MEMORY) return FAIL_NO_MEMORY(err);
  if (status != KILN_OK) return copy_text(why.message, &b->remark, err);
  kiln_program *inner;
  TRY(program_refine_unasserted((given_types){program, .types = padded}, &inner, err));
  boundary_set_inner(b, inner);
  for (size_t i = program->num_arguments; i < program_num_values(program); i++) {
    kiln_type result = b->inner->values[i].type;
    for (int d = 0; d < result.rank; d++) b->layouts[i].dims[d] = result.dims[d];
  }
  return KILN_OK;
}

static kiln_status make_buckets(const void *state, boundary *b, kiln_error *err) {
  const bucket_order *order = state;
  b->next = STAGE_CUSTOM;
  b->is_hidden = true;
  kiln_program *exact;
  TRY(program_refine(order->given, &exact, err));
  TRY(boundary_set_outer(b, exact, err));
  size_t count = b->outer->num_arguments;
  kiln_type *types = calloc(2 * count + 1, sizeof *types);
  int64_t **dims = calloc(count + 1, sizeof *dims);
  kiln_status status = types && dims ? pad_if_harmless(order, b, types, types + count, dims, err)
                                     : FAIL_NO_MEMORY(err);
  free(types);
  free(dims);
  return status;
}

kiln_status buckets_acquire(given_types given, const kiln_compile_options *options, bool is_brief,
                            cache_hold *out, kiln_error *err) {
  if (options->num_buckets) REQUIRE(options->buckets);
  kiln_context *context = given.program->context;
  bucket_order order = {given, options, context->manager.entries[options->device].custom};
  shape_key key;
  shape_key_begin(&key, KEY_BUCKETS, given.program);
  TRY(given_types_check(given, &key, err));
  shape_key_add(&key, order.is_custom);
  for (size_t i = 0; i < options->num_buckets; i++) {
    const kiln_bucket *bucket = &options->buckets[i];
    shape_key_add(&key, !bucket->name);
    if (bucket->name) {
      shape_key_add_bytes(&key, bucket->name, strlen(bucket->name));
    } else {
      shape_key_add(&key, bucket->argument);
      shape_key_add(&key, (uint64_t)bucket->dimension);
    }
  }
  return boundary_acquire(context, shape_key_end(&key), is_brief, make_buckets, &order, out, err);
}

kiln_status kiln_bucket_explain(const kiln_program *program, const kiln_compile_options *options,
                                char **reason, kiln_error *err) {
  REQUIRE(reason);
  *reason = NULL;
  kiln_compile_options known;
  TRY(compile_options_read(program, options, &known, err));
  cache_hold hold;
  TRY(buckets_acquire((given_types){program, .types = known.argument_types}, &known, true, &hold,
                      err));
  const boundary *b = hold.executable;
  kiln_status status = b->remark ? copy_text(b->remark, reason, err) : KILN_OK;
  cache_release(&hold);
  return status;
}
