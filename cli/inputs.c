#include "cli/inputs.h"

#include <stdlib.h>

#include "cli/buffer.h"
#include "cli/literal.h"
#include "cli/members.h"

/* An input too few or too many shifts the rest, so a wrong count is the better diagnosis. The first
 * input that does not fit is therefore remembered, and reported only if the count is right. */
typedef struct loader {
  job *job;
  const char *source; /* the file being read */
  kiln_array_file *file;
  size_t count, next; /* how many came, and the first argument that may still want one */
  kiln_error mismatch;
} loader;

static const kiln_value_info *argument_at(const loader *l, size_t index) {
  return kiln_program_argument(l->job->program, index);
}

/* The argument for an input that goes by position. NULL once inputs are only counted. */
static const kiln_value_info *next_argument(loader *l) {
  while (argument_at(l, l->next) && l->job->inputs[l->next]) l->next++;
  return l->mismatch.status == KILN_OK ? argument_at(l, l->next) : NULL;
}

static label describe_argument(const loader *l, size_t index) {
  const kiln_value_info *argument = argument_at(l, index);
  label result;
  if (*argument->name)
    snprintf(result.text, sizeof result.text, "argument %zu (%.100s)", index, argument->name);
  else
    snprintf(result.text, sizeof result.text, "argument %zu", index);
  return result;
}

/* Frees the array, and binds it unless `status` is a failure. */
static kiln_status bind_array(job *j, size_t index, array *a, kiln_status status, kiln_error *err) {
  if (status == KILN_OK)
    status = kiln_tensor_create(j->context, j->placement.device, array_type(a), a->data,
                                &j->inputs[index], err);
  array_free(a);
  return status;
}

static kiln_status load_literal(loader *l, const char *text, kiln_error *err) {
  const kiln_value_info *argument = next_argument(l);
  l->count++;
  if (!argument) return KILN_OK;
  array a = {0};
  if (literal_parse(l->job->context, text, argument->type, &a, err) == KILN_OK)
    return bind_array(l->job, l->next, &a, KILN_OK, err);
  FAIL(&l->mismatch, err->status, "%s: expected %s, but got '%.60s': %s",
       describe_argument(l, l->next).text, type_label(argument->type).text, text, err->message);
  array_free(&a);
  return KILN_OK;
}

/* Other element types */

/* Fractions and imaginary parts are never dropped. */
static bool can_convert(kiln_dtype from, kiln_dtype to) {
  return is_whole(from) || kind_of(to) >= kind_of(from);
}

static kiln_status convert(const array *from, array *to, kiln_error *err) {
  for (size_t i = 0; i < from->count; i++) {
    element value = array_get(from, i);
    if (is_whole(to->dtype) && !holds_integer(to->dtype, value))
      return FAIL_USAGE(err, "element %zu is %.0f, which does not fit in %s", i, value.number.real,
                        kiln_dtype_name(to->dtype));
    array_set(to, i, value);
  }
  return KILN_OK;
}

static kiln_status load_converted(loader *l, size_t member, size_t index, kiln_error *err) {
  job *j = l->job;
  kiln_tensor *tensor;
  TRY(kiln_array_file_read(l->file, member, KILN_U8, j->context, 0, &tensor, err));
  kiln_type type = kiln_tensor_type(tensor);
  type.dtype = argument_at(l, index)->type.dtype;
  array from = {0}, to = {0};
  kiln_status status = array_from_tensor(j->context, tensor, &from, err);
  if (status == KILN_OK) status = array_create(j->context, type, &to, err);
  if (status == KILN_OK)
    status = about(describe_argument(l, index).text, convert(&from, &to, err), err);
  kiln_tensor_release(tensor);
  array_free(&from);
  return bind_array(j, index, &to, status, err);
}

static const char *conversion_advice(kiln_dtype from, kiln_dtype to) {
  if (!can_convert(from, to)) return "";
  bool is_wide = from == KILN_F64 || from == KILN_I64 || from == KILN_U64 || from == KILN_C128;
  if (!is_wide || kiln_dtype_size(to) >= kiln_dtype_size(from)) return ". --convert converts it";
  return ".\nNumPy makes 64-bit arrays unless told otherwise, and JAX silently narrows them. "
         "--convert does so here.";
}

/* Files */

static kiln_status load_member(loader *l, size_t member, size_t index, kiln_error *err) {
  job *j = l->job;
  const kiln_array_info *info = kiln_array_file_at(l->file, member);
  kiln_type given = info->type, wanted = argument_at(l, index)->type;
  bool fits = shape_fits(given, wanted);
  if (fits && (given.dtype == wanted.dtype || info->is_untyped))
    return kiln_array_file_read(l->file, member, wanted.dtype, j->context, j->placement.device,
                                &j->inputs[index], err);
  if (fits && j->options->convert && can_convert(given.dtype, wanted.dtype))
    return load_converted(l, member, index, err);
  if (l->mismatch.status == KILN_OK)
    FAIL_USAGE(&l->mismatch, "%s: expected %s, but %.200s%s%s holds %s%s",
               describe_argument(l, index).text, type_label(wanted).text, info->name,
               *info->name ? ".npy in " : "", l->source, type_label(given).text,
               fits ? conversion_advice(given.dtype, wanted.dtype) : "");
  return KILN_OK;
}

static kiln_status load_by_position(loader *l, const size_t *order, size_t count, kiln_error *err) {
  for (size_t i = 0; i < count; i++, l->count++)
    if (next_argument(l)) TRY(load_member(l, order[i], l->next, err));
  return KILN_OK;
}

/* A member that no argument wants is no error, since JAX drops the arguments that go unused. */
static kiln_status load_by_name(loader *l, size_t count, kiln_error *err) {
  size_t taken = 0;
  const kiln_value_info *argument;
  for (size_t i = 0; (argument = argument_at(l, i)); i++) {
    size_t member = l->job->inputs[i] ? NO_MEMBER : member_named(l->file, argument->name);
    if (member == NO_MEMBER) continue;
    TRY(load_member(l, member, i, err));
    taken++;
  }
  if (!taken && member_named(l->file, "arr_0") != NO_MEMBER)
    return FAIL_IO(err, "its members go by position, but arr_%zu is missing",
                   first_missing_position(l->file));
  if (!taken)
    return FAIL_IO(
        err,
        "no argument has the name of a member, such as '%.100s'. Use the names that 'kiln "
        "inspect' lists, or none: numpy.savez(file, *arrays)",
        kiln_array_file_at(l->file, 0)->name);
  if (taken < count)
    fprintf(stderr, "kiln: warning: %s: %zu of its %zu arrays have the name of no argument\n",
            l->source, count - taken, count);
  l->count += taken;
  return KILN_OK;
}

static kiln_status load_members(loader *l, kiln_error *err) {
  size_t count = count_members(l->file), *order = calloc(count + 1, sizeof *order);
  if (!order) return FAIL_NO_MEMORY(err);
  kiln_status status = order_by_position(l->file, order) ? load_by_position(l, order, count, err)
                                                         : load_by_name(l, count, err);
  free(order);
  return status;
}

static kiln_status open_arrays(const char *path, buffer *piped, kiln_array_file **out,
                               kiln_error *err) {
  if (!is_standard_stream(path)) return about(path, kiln_array_file_open(path, out, err), err);
  TRY(read_file(path, piped, err));
  return about(input_name(path), kiln_array_file_open_memory(piped->data, piped->size, out, err),
               err);
}

static kiln_status load_file(loader *l, const char *path, kiln_error *err) {
  l->source = input_name(path);
  l->file = NULL;
  buffer piped = {0};
  kiln_status status = open_arrays(path, &piped, &l->file, err);
  if (status == KILN_OK) status = about(l->source, load_members(l, err), err);
  kiln_array_file_release(l->file);
  free(piped.data);
  return status;
}

/* The rest */

/* --shape gives the arguments that have a `?` and no input their dimensions, in turn. */
static kiln_status choose_type(const loader *l, size_t index, size_t *shapes_used,
                               kiln_error *err) {
  job *j = l->job;
  kiln_type *type = &j->types[index];
  *type = j->inputs[index] ? kiln_tensor_type(j->inputs[index]) : argument_at(l, index)->type;
  if (!type_is_open(*type)) return KILN_OK;
  if (*shapes_used == j->options->shapes.count)
    return FAIL_USAGE(err, "%s is %s: give it an input with -i, or its dimensions with --shape",
                      describe_argument(l, index).text, type_label(*type).text);
  const char *text = j->options->shapes.items[*shapes_used];
  kiln_type chosen = {type->dtype, 0, j->shapes[*shapes_used]};
  TRY(shape_parse(text, j->shapes[(*shapes_used)++], &chosen.rank, err));
  if (!shape_fits(chosen, *type))
    return FAIL_USAGE(err, "%s is %s, which --shape %s does not fit",
                      describe_argument(l, index).text, type_label(*type).text, text);
  *type = chosen;
  return KILN_OK;
}

static kiln_status complete(const loader *l, missing_inputs missing, kiln_error *err) {
  job *j = l->job;
  uint64_t state = j->options->seed;
  size_t shapes_used = 0;
  for (size_t i = 0; i < j->call.num_inputs; i++) {
    TRY(choose_type(l, i, &shapes_used, err));
    if (j->inputs[i] || missing != MAKE_UP_MISSING) continue;
    array a;
    kiln_status status = array_create(j->context, j->types[i], &a, err);
    if (status == KILN_OK) array_randomize(&a, &state);
    TRY(bind_array(j, i, &a, status, err));
  }
  if (shapes_used == j->options->shapes.count) return KILN_OK;
  return FAIL_USAGE(err, "--shape %s is for no argument: each is for one with a `?` and no input",
                    j->options->shapes.items[shapes_used]);
}

static kiln_status wrong_count(loader *l, kiln_error *err) {
  size_t wanted = l->job->call.num_inputs;
  char advice[sizeof(label) + 100] = "";
  if (l->count < wanted)
    snprintf(advice, sizeof advice, " Give them with -i, or use --random.%s%s%s",
             next_argument(l) ? " The first one missing is " : "",
             next_argument(l) ? describe_argument(l, l->next).text : "",
             next_argument(l) ? "." : "");
  return FAIL_USAGE(err,
                    "@%s takes %zu argument%s, but got %zu.%s\n"
                    "JAX drops the arguments that a function does not use, unless jax.jit is given "
                    "keep_unused=True. 'kiln inspect' lists those that remain.",
                    kiln_program_entry(l->job->program), wanted, wanted == 1 ? "" : "s", l->count,
                    advice);
}

kiln_status load_inputs(job *j, missing_inputs missing, kiln_error *err) {
  loader l = {.job = j};
  const words *inputs = &j->options->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    const char *word = inputs->items[i];
    TRY(is_literal(word) ? load_literal(&l, word, err)
                         : load_file(&l, job_path(j, word).text, err));
  }
  if (l.count > j->call.num_inputs || (l.count < j->call.num_inputs && missing == REFUSE_MISSING))
    return wrong_count(&l, err);
  if (l.mismatch.status == KILN_OK) return complete(&l, missing, err);
  *err = l.mismatch;
  return err->status;
}
