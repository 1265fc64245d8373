#include "launcher/core/signature.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/types.h"
#include "launcher/core/arguments.h"

/* Digests any number of words in fixed space: when it is full, their digest takes their place. */
typedef struct key_writer {
  size_t count;
  uint64_t words[128];
} key_writer;

static digest finish(const key_writer *w) {
  return digest_of(w->words, w->count * sizeof *w->words);
}

static void put(key_writer *w, uint64_t first, uint64_t second) {
  if (w->count == COUNT_OF(w->words)) {
    digest so_far = finish(w);
    w->words[0] = so_far.low;
    w->words[1] = so_far.high;
    w->count = 2;
  }
  w->words[w->count++] = first;
  w->words[w->count++] = second;
}

/* A sum of digests, because the order of the caller's list means nothing. */
static kiln_status put_donations(key_writer *w, const signature *s, kiln_error *err) {
  digest sum = {0};
  for (size_t i = 0; i < s->num_donated; i++) {
    size_t argument = s->donated[i];
    if (argument >= s->program->num_arguments)
      return FAIL(err, KILN_INVALID_ARGUMENT, "cannot donate argument %zu: @%s has only %zu",
                  argument, s->program->name, s->program->num_arguments);
    int64_t donation[] = {(int64_t)argument, s->program->values[argument].alias};
    digest term = digest_of(donation, sizeof donation);
    sum = (digest){sum.low + term.low, sum.high + term.high};
  }
  put(w, sum.low, sum.high);
  return KILN_OK;
}

/* The program's digest covers the types, so only a shape that departs from its type is added. */
static void put_shapes(key_writer *w, signature *s) {
  for (size_t value = 0; value < program_num_values(s->program); value++) {
    kiln_type type = s->program->values[value].type;
    device_shape shape;
    s->device->determine_shape(s->device, type, &shape);
    if (shape_is_identity(type, &shape)) continue;
    s->has_identity_shapes = false;
    put(w, value, (uint64_t)type.rank);
    for (int i = 0; i < type.rank; i++) put(w, (uint64_t)shape.dims[i], (uint64_t)shape.order[i]);
  }
}

kiln_status signature_form(const kiln_program *program, const kiln_compile_options *options,
                           signature *out, kiln_error *err) {
  REQUIRE(program);
  kiln_compile_options known;
  TRY(options_read(options, &known, sizeof known, err));
  if (known.num_donated) REQUIRE(options->donated);
  *out = (signature){.program = program,
                     .donated = known.donated,
                     .num_donated = known.num_donated,
                     .has_identity_shapes = true};
  const kiln_context *context = program->context;
  TRY(context_device(context, known.device, &out->device, err));
  key_writer w;
  w.count = 0;
  put(&w, program->digest.low, program->digest.high);
  put(&w, context->key_base.low, context->key_base.high);
  TRY(put_donations(&w, out, err));
  put_shapes(&w, out);
  out->key = finish(&w);
  return KILN_OK;
}

typedef struct pairing {
  const kiln_program *program;
  int32_t *fates;
  bool *taken; /* for each result */
} pairing;

static bool try_pair(pairing p, size_t argument, size_t result) {
  const kiln_value_info *wanted = kiln_program_result(p.program, result);
  if (!wanted || p.taken[result] || !type_equal(p.program->values[argument].type, wanted->type))
    return false;
  p.taken[result] = true;
  p.fates[argument] = (int32_t)result;
  return true;
}

/* The program's own wishes come first. Then each argument left takes the first result that fits. */
static void pair_up(pairing p) {
  size_t arguments = p.program->num_arguments, results = p.program->num_results, first_free = 0;
  for (size_t i = 0; i < arguments; i++)
    if (p.fates[i] == DONATED_TO_NONE) try_pair(p, i, (size_t)p.program->values[i].alias);
  for (size_t i = 0; i < arguments; i++) {
    if (p.fates[i] != DONATED_TO_NONE) continue;
    while (first_free < results && p.taken[first_free]) first_free++;
    for (size_t result = first_free; result < results && !try_pair(p, i, result);) result++;
  }
}

kiln_status signature_pair_donations(const signature *s, int32_t *fates, kiln_error *err) {
  for (size_t i = 0; i < s->program->num_arguments; i++) fates[i] = NOT_DONATED;
  for (size_t i = 0; i < s->num_donated; i++) {
    if (fates[s->donated[i]] != NOT_DONATED)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s is listed twice as donated",
                  program_value_name(s->program, s->donated[i]).text);
    fates[s->donated[i]] = DONATED_TO_NONE;
  }
  bool *taken = calloc(s->program->num_results + 1, sizeof *taken);
  if (!taken) return FAIL_NO_MEMORY(err);
  pair_up((pairing){s->program, fates, taken});
  free(taken);
  return KILN_OK;
}
