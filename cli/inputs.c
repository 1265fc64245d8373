#include "cli/inputs.h"

#include <stdlib.h>

#include "cli/formats/literal.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"

/* An input too few or too many shifts the rest, so a wrong count is the better diagnosis. The first
 * input that does not fit is therefore remembered, and reported only if the count is right. */
typedef struct loader {
  job *job;
  const char *source; /* the file being read */
  size_t count;
  kiln_error mismatch;
} loader;

/* NULL once inputs are only counted. */
static const kiln_value_info *next_argument(const loader *l) {
  return l->mismatch.status == KILN_OK ? kiln_program_argument(l->job->program, l->count) : NULL;
}

static label describe_argument(const kiln_value_info *argument, size_t index) {
  label result;
  if (*argument->name)
    snprintf(result.text, sizeof result.text, "argument %zu (%.100s)", index, argument->name);
  else
    snprintf(result.text, sizeof result.text, "argument %zu", index);
  return result;
}

static bool same_type(kiln_type a, kiln_type b) {
  if (a.dtype != b.dtype || a.rank != b.rank) return false;
  for (int32_t axis = 0; axis < a.rank; axis++)
    if (a.dims[axis] != b.dims[axis]) return false;
  return true;
}

/* An array_consumer. `member` is "" unless the source is an archive. */
static kiln_status bind(void *state, const char *member, array *a, kiln_error *err) {
  loader *l = state;
  job *j = l->job;
  const kiln_value_info *argument = next_argument(l);
  kiln_status status = KILN_OK;
  if (argument && same_type(argument->type, array_type(a)))
    status = kiln_tensor_create(j->context, j->placement.device, argument->type, a->data,
                                &j->inputs[l->count], err);
  else if (argument)
    FAIL_USAGE(&l->mismatch, "%s: expected %s, but %s%s%s holds %s",
               describe_argument(argument, l->count).text, type_label(argument->type).text, member,
               *member ? " in " : "", l->source, type_label(array_type(a)).text);
  free(a->data);
  l->count++;
  return status;
}

static kiln_status load_literal(loader *l, const char *text, kiln_error *err) {
  const kiln_value_info *argument = next_argument(l);
  array a = {0};
  if (argument && literal_parse(text, argument->type, &a, err) != KILN_OK)
    FAIL(&l->mismatch, err->status, "%s: expected %s, but got '%.60s': %s",
         describe_argument(argument, l->count).text, type_label(argument->type).text, text,
         err->message);
  return bind(l, "", &a, err);
}

static kiln_status decode(loader *l, const buffer *file, kiln_error *err) {
  if (is_npz(file)) return npz_decode(file, bind, l, err);
  if (!is_npy(file)) return FAIL_IO(err, "not a .npy or .npz file");
  array a = {0};
  TRY(npy_decode(file, &a, err));
  return bind(l, "", &a, err);
}

static kiln_status load_file(loader *l, const char *path, kiln_error *err) {
  l->source = input_name(path);
  buffer file = {0};
  kiln_status status = read_file(path, &file, err);
  if (status == KILN_OK) status = about(l->source, decode(l, &file, err), err);
  free(file.data);
  return status;
}

static kiln_status make_up_rest(loader *l, kiln_error *err) {
  uint64_t state = l->job->options->seed;
  for (const kiln_value_info *argument; (argument = next_argument(l));) {
    array a;
    TRY(array_create(argument->type, &a, err));
    array_randomize(&a, &state);
    TRY(bind(l, "", &a, err));
  }
  return KILN_OK;
}

static kiln_status wrong_count(const job *j, size_t given, kiln_error *err) {
  size_t wanted = j->call.num_inputs;
  return FAIL_USAGE(err,
                    "@%s takes %zu argument%s, but got %zu.%s\n"
                    "JAX drops the arguments that a function does not use, unless jax.jit is given "
                    "keep_unused=True. 'kiln inspect' lists those that remain.",
                    kiln_program_entry(j->program), wanted, wanted == 1 ? "" : "s", given,
                    given < wanted ? " Give them with -i, or use --random." : "");
}

kiln_status load_inputs(job *j, bool make_up, kiln_error *err) {
  loader l = {.job = j};
  const words *inputs = &j->options->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    const char *word = inputs->items[i];
    TRY(is_literal(word) ? load_literal(&l, word, err) : load_file(&l, word, err));
  }
  if (l.count > j->call.num_inputs || (l.count < j->call.num_inputs && !make_up))
    return wrong_count(j, l.count, err);
  if (l.mismatch.status == KILN_OK) return make_up_rest(&l, err);
  *err = l.mismatch;
  return err->status;
}
