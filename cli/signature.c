#include "cli/signature.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/array.h"

kiln_status choose_layout(const job *j, kiln_error *err) {
  const char *name = j->options->layout;
  if (!name || option_is(name, "identity")) return KILN_OK;
  if (!option_is(name, "column-major") && !option_is(name, "padded"))
    return FAIL_USAGE(err, "--layout takes identity, column_major or padded, not '%s'", name);
  kiln_shape_functions chosen = *name == 'p' ? kiln_shapes_padded() : kiln_shapes_column_major();
  return kiln_device_set_shape_functions(j->context, j->placement.device, &chosen, 1, err);
}

/* By its name or its position. `text` has `length` characters. */
static kiln_status find_argument(const kiln_program *program, const char *option, const char *text,
                                 size_t length, size_t *out, kiln_error *err) {
  const kiln_value_info *argument;
  for (*out = 0; length && (argument = kiln_program_argument(program, *out)); ++*out)
    if (strlen(argument->name) == length && !memcmp(argument->name, text, length)) return KILN_OK;
  char *end;
  *out = strtoull(text, &end, 10);
  if (isdigit((unsigned char)*text) && end == text + length && kiln_program_argument(program, *out))
    return KILN_OK;
  return FAIL_USAGE(err, "--%s: @%s has no argument '%.*s'; 'kiln inspect' lists them", option,
                    kiln_program_entry(program), (int)length, text);
}

/* Constants */

static kiln_status take_constants(job *j, kiln_tensor **constants, kiln_error *err) {
  const words *names = &j->options->constants;
  for (size_t i = 0, index; i < names->count; i++) {
    TRY(find_argument(j->program, "constant", names->items[i], strlen(names->items[i]), &index,
                      err));
    if (!j->inputs[index])
      return FAIL_USAGE(err, "--constant %s needs that argument's input", names->items[i]);
    constants[index] = j->inputs[index];
  }
  return KILN_OK;
}

/* Where an argument stands once the constants have left. */
static size_t place_after(kiln_tensor *const *constants, size_t index) {
  size_t place = 0;
  for (size_t i = 0; i < index; i++) place += !constants[i];
  return place;
}

static kiln_status build_in_constants(job *j, kiln_tensor *const *constants, kiln_error *err) {
  kiln_specialization request = {.struct_size = sizeof request, .constants = constants};
  kiln_program *specialized;
  TRY(kiln_program_specialize(j->program, &request, &specialized, err));
  kiln_program_release(j->program);
  j->program = specialized;
  size_t kept = 0;
  for (size_t i = 0; i < j->call.num_inputs; i++) {
    kiln_tensor_release(constants[i]);
    if (constants[i]) continue;
    j->inputs[kept] = j->inputs[i];
    j->types[kept++] = j->types[i];
  }
  j->call.num_inputs = kept;
  return KILN_OK;
}

/* Donations and buckets, which the user counts among all the arguments */

static kiln_status find_remaining(const job *j, kiln_tensor *const *constants, const char *option,
                                  const char *text, size_t length, size_t *out, kiln_error *err) {
  TRY(find_argument(j->program, option, text, length, out, err));
  if (constants[*out]) return FAIL_USAGE(err, "--%s %s: that argument is a constant", option, text);
  *out = place_after(constants, *out);
  return KILN_OK;
}

static kiln_status list_donations(job *j, kiln_tensor *const *constants, kiln_error *err) {
  const words *names = &j->options->donations;
  j->donated = calloc(names->count + 1, sizeof *j->donated);
  if (!j->donated) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < names->count; i++)
    TRY(find_remaining(j, constants, "donate", names->items[i], strlen(names->items[i]),
                       &j->donated[i], err));
  j->placement.donated = j->donated;
  j->placement.num_donated = names->count;
  return KILN_OK;
}

/* bucket = dimension variable | argument ":" dimension */
static kiln_status read_bucket(const job *j, kiln_tensor *const *constants, const char *text,
                               kiln_bucket *out, kiln_error *err) {
  const char *colon = strrchr(text, ':');
  *out = (kiln_bucket){.name = colon ? NULL : text};
  if (!colon) return KILN_OK;
  char *end;
  long dimension = strtol(colon + 1, &end, 10);
  if (*end || !isdigit((unsigned char)colon[1]) || dimension >= KILN_MAX_RANK)
    return FAIL_USAGE(err, "--bucket takes NAME or ARGUMENT:DIMENSION, not '%s'", text);
  out->dimension = (int32_t)dimension;
  return find_remaining(j, constants, "bucket", text, (size_t)(colon - text), &out->argument, err);
}

static kiln_status list_buckets(job *j, kiln_tensor *const *constants, kiln_error *err) {
  const words *texts = &j->options->buckets;
  j->buckets = calloc(texts->count + 1, sizeof *j->buckets);
  if (!j->buckets) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < texts->count; i++)
    TRY(read_bucket(j, constants, texts->items[i], &j->buckets[i], err));
  j->placement.buckets = j->buckets;
  j->placement.num_buckets = texts->count;
  return KILN_OK;
}

static kiln_status explain_buckets(const job *j, kiln_error *err) {
  char *reason;
  TRY(kiln_bucket_explain(j->program, &j->placement, &reason, err));
  if (reason) fprintf(stderr, "kiln: compiling the exact shape, with no bucket: %s\n", reason);
  kiln_text_release(reason);
  return KILN_OK;
}

static bool has_open_argument(const kiln_program *program) {
  const kiln_value_info *argument;
  for (size_t i = 0; (argument = kiln_program_argument(program, i)); i++)
    if (type_is_open(argument->type)) return true;
  return false;
}

static kiln_status settle_with(kiln_tensor **constants, job *j, kiln_error *err) {
  TRY(take_constants(j, constants, err));
  TRY(list_donations(j, constants, err));
  TRY(list_buckets(j, constants, err));
  if (j->options->constants.count) TRY(build_in_constants(j, constants, err));
  j->placement.argument_types = has_open_argument(j->program) ? j->types : NULL;
  return j->placement.num_buckets ? explain_buckets(j, err) : KILN_OK;
}

kiln_status settle_signature(job *j, kiln_error *err) {
  kiln_tensor **constants = calloc(j->call.num_inputs + 1, sizeof *constants);
  if (!constants) return FAIL_NO_MEMORY(err);
  kiln_status status = settle_with(constants, j, err);
  free(constants);
  return status;
}
