#include "launcher/core/signature.h"

#include <stdlib.h>

#include "base/types.h"

/* A sum of digests, because the order of the caller's list means nothing. */
static kiln_status digest_donations(const signature *s, digest *sum, kiln_error *err) {
  *sum = (digest){0};
  for (size_t i = 0; i < s->num_donated; i++) {
    size_t argument = s->donated[i];
    if (argument >= s->program->num_arguments)
      return FAIL(err, KILN_INVALID_ARGUMENT, "cannot donate argument %zu: @%s has only %zu",
                  argument, s->program->name, s->program->num_arguments);
    int64_t donation[] = {(int64_t)argument, s->program->values[argument].alias};
    digest term = digest_of(donation, sizeof donation);
    *sum = (digest){sum->low + term.low, sum->high + term.high};
  }
  return KILN_OK;
}

kiln_status signature_form(const kiln_program *program, const kiln_compile_options *options,
                           const launch_path *path, signature *out, kiln_error *err) {
  const device_entry *entry = &program->context->manager.entries[options->device];
  *out = (signature){.program = program,
                     .device = entry->device,
                     .path = path,
                     .donated = options->donated,
                     .num_donated = options->num_donated};
  digest parts[4] = {program->digest, entry->key_base, path->identity};
  TRY(digest_donations(out, &parts[3], err));
  out->key = digest_of(parts, sizeof parts);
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
