/*   literal = element | list
 *   list    = "[" [item ("," item)* [","]] "]"
 *   item    = element on the last axis, list on the others
 *   element = as in Python: true, 7, 2.5, 1+2j
 */
#include "cli/literal.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

/* An array of more elements shows only so many at each end of each axis. */
enum { MAX_PRINTED_WHOLE = 1000, EDGE_ITEMS = 3 };

typedef struct parser {
  const char *next;
  array *array;
  size_t filled;
  kiln_error *err;
} parser;

static bool accept(parser *p, char c) {
  p->next += strspn(p->next, SPACES);
  if (*p->next != c) return false;
  p->next++;
  return true;
}

static kiln_status expected(const parser *p, const char *what) {
  if (!*p->next) return FAIL_USAGE(p->err, "expected %s at the end", what);
  return FAIL_USAGE(p->err, "expected %s at '%.20s'", what, p->next);
}

static bool spells(const char *text, size_t length, const char *word) {
  return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static bool convert_integer(const char *text, char **end, kiln_dtype dtype, element *out) {
  out->bits = *text == '-' ? (uint64_t)strtoll(text, end, 10) : strtoull(text, end, 10);
  out->number.real = *text == '-' ? (double)(int64_t)out->bits : (double)out->bits;
  return !errno && holds_integer(dtype, *out);
}

/* A finite number does not fit if rounding makes it anything else. */
static bool convert_float(const char *text, char **end, kiln_dtype dtype, double *out) {
  *out = dtype == KILN_F32 || dtype == KILN_C64 ? strtof(text, end) : strtod(text, end);
  if (!isfinite(*out)) return !errno;
  return isfinite(rounded_to(dtype, (kiln_number){*out, 0}).real);
}

static bool convert_complex(const char *text, char **end, kiln_dtype dtype, kiln_number *out) {
  if (!convert_float(text, end, dtype, &out->real) || *end == text) return false;
  if (**end == 'j')
    *out = (kiln_number){0, out->real};
  else if (**end != '+' && **end != '-')
    return true;
  else if (!convert_float(*end, end, dtype, &out->imag))
    return false;
  return *(*end)++ == 'j';
}

/* False unless the text is, in full, a value that the type holds. */
static bool convert(const char *text, size_t length, kiln_dtype dtype, element *out) {
  char *end = NULL;
  bool fits = false;
  errno = 0;
  *out = (element){0};
  switch (kind_of(dtype)) {
  case KIND_BOOL:
    out->number.real = spells(text, length, "true") || spells(text, length, "1");
    return out->number.real != 0 || spells(text, length, "false") || spells(text, length, "0");
  case KIND_SIGNED:
  case KIND_UNSIGNED: fits = convert_integer(text, &end, dtype, out); break;
  case KIND_FLOAT: fits = convert_float(text, &end, dtype, &out->number.real); break;
  case KIND_COMPLEX: fits = convert_complex(text, &end, dtype, &out->number); break;
  }
  return fits && end == text + length;
}

static kiln_status parse_element(parser *p, element *out) {
  p->next += strspn(p->next, SPACES);
  size_t length = strcspn(p->next, "[]," SPACES);
  if (length == 0) return expected(p, "an element");
  if (!convert(p->next, length, p->array->dtype, out))
    return FAIL_USAGE(p->err, "'%.*s' is not a value of type %s", (int)length, p->next,
                      kiln_dtype_name(p->array->dtype));
  p->next += length;
  return KILN_OK;
}

static kiln_status parse_item(parser *p, int32_t axis) {
  if (axis == p->array->rank) {
    element value = {0};
    TRY(parse_element(p, &value));
    if (p->filled < p->array->count) array_set(p->array, p->filled++, value);
    return KILN_OK;
  }
  if (!accept(p, '[')) return expected(p, "'['");
  int64_t length = 0;
  for (bool more = true; !accept(p, ']'); more = accept(p, ','), length++) {
    if (!more) return expected(p, "',' or ']'");
    TRY(parse_item(p, axis + 1));
  }
  /* As printed, [] stands for an empty array of any shape. */
  if (length == p->array->dims[axis] || (axis == 0 && length == 0 && p->array->count == 0))
    return KILN_OK;
  return FAIL_USAGE(p->err, "dimension %d has size %" PRId64 ", but its list has length %" PRId64,
                    axis, p->array->dims[axis], length);
}

static kiln_status parse_fill(parser *p) {
  element value = {0};
  TRY(parse_element(p, &value));
  for (size_t i = 0; i < p->array->count; i++) array_set(p->array, i, value);
  return KILN_OK;
}

static bool is_list(const char *text) {
  return text[strspn(text, SPACES)] == '[';
}

/* "1,2" counts too, so that it is refused as a list without brackets rather than as a file. */
bool is_literal(const char *text) {
  if (is_list(text)) return true;
  text += strspn(text, SPACES);
  size_t length = strcspn(text, "," SPACES);
  char next = text[length + strspn(text + length, SPACES)];
  if (length == 0 || (next != '\0' && next != ',')) return false;
  element value;
  return convert(text, length, KILN_BOOL, &value) || convert(text, length, KILN_C128, &value);
}

/* The length of the list that `text` is just inside. */
static int64_t count_items(const char *text) {
  int64_t count = 0;
  bool awaits_item = true;
  for (int depth = 0; *text && depth >= 0; text++) {
    if (depth == 0 && !strchr("]," SPACES, *text)) count += awaits_item;
    if (!strchr(SPACES, *text)) awaits_item = depth == 0 && *text == ',';
    depth += (*text == '[') - (*text == ']');
  }
  return count;
}

/* Each `?` takes the length of the first list at its depth. */
static kiln_status measure_lists(const char *text, kiln_type type, int64_t *dims, kiln_error *err) {
  if (!is_list(text) && type_is_open(type))
    return FAIL_USAGE(err, "a lone element does not say how large the `?` is");
  parser p = {.next = text};
  for (int32_t axis = 0; axis < type.rank; axis++) {
    int64_t length = accept(&p, '[') ? count_items(p.next) : 0;
    dims[axis] = type.dims[axis] == KILN_DYNAMIC ? length : type.dims[axis];
  }
  return KILN_OK;
}

kiln_status shape_parse(const char *text, int64_t dims[KILN_MAX_RANK], int32_t *rank,
                        kiln_error *err) {
  const char *bracket = strchr(text, '['), *at = bracket ? bracket + 1 : text;
  errno = 0;
  for (*rank = 0; *rank < KILN_MAX_RANK && *at >= '0' && *at <= '9';) {
    char *end;
    dims[(*rank)++] = strtoll(at, &end, 10);
    at = end + strspn(end, ",x ");
  }
  if (!errno && !strcmp(at, bracket ? "]" : "")) return KILN_OK;
  return FAIL_USAGE(err, "--shape takes dimensions such as 8,64, not '%s'", text);
}

kiln_status literal_parse(kiln_context *context, const char *text, kiln_type type, array *out,
                          kiln_error *err) {
  int64_t dims[KILN_MAX_RANK];
  TRY(measure_lists(text, type, dims, err));
  TRY(array_create(context, (kiln_type){type.dtype, type.rank, dims}, out, err));
  parser p = {.next = text, .array = out, .err = err};
  TRY(is_list(text) ? parse_item(&p, 0) : parse_fill(&p));
  if (accept(&p, '\0')) return KILN_OK;
  return is_list(text) ? expected(&p, "nothing more")
                       : FAIL_USAGE(err, "a list needs brackets, as in [1, 2]");
}

static void print_float(double value, kiln_dtype dtype, FILE *stream) {
  char text[32];
  for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, isnan(value) ? NAN : value);
    double read;
    if (convert_float(text, NULL, dtype, &read) &&
        rounded_to(dtype, (kiln_number){read, 0}).real == value)
      break;
  }
  /* With so few digits, %g writes 100 as 1e+02. */
  if (fabs(value) >= 1 && fabs(value) < 1e6 && strchr(text, 'e'))
    snprintf(text, sizeof text, "%g", strtod(text, NULL));
  fputs(text, stream);
}

static void print_element(const array *a, size_t index, FILE *stream) {
  element value = array_get(a, index);
  switch (kind_of(a->dtype)) {
  case KIND_BOOL: fputs(value.bits ? "true" : "false", stream); break;
  case KIND_SIGNED: fprintf(stream, "%" PRId64, (int64_t)value.bits); break;
  case KIND_UNSIGNED: fprintf(stream, "%" PRIu64, value.bits); break;
  case KIND_FLOAT: print_float(value.number.real, a->dtype, stream); break;
  case KIND_COMPLEX:
    print_float(value.number.real, a->dtype, stream);
    if (!signbit(value.number.imag) || isnan(value.number.imag)) fputc('+', stream);
    print_float(value.number.imag, a->dtype, stream);
    fputc('j', stream);
    break;
  }
}

/* `index` counts the items of this depth in row-major order. */
static void print_item(const array *a, int32_t axis, size_t index, FILE *stream) {
  if (axis == a->rank) {
    print_element(a, index, stream);
    return;
  }
  int64_t length = a->dims[axis];
  bool abridged = a->count > MAX_PRINTED_WHOLE && length > 2 * EDGE_ITEMS;
  fputc('[', stream);
  for (int64_t i = 0; i < length; i++) {
    if (i > 0 && axis + 1 == a->rank) fputs(", ", stream);
    if (i > 0 && axis + 1 < a->rank) fprintf(stream, ",\n%*s", axis + 1, "");
    if (abridged && i == EDGE_ITEMS) {
      fputs("...", stream);
      i = length - EDGE_ITEMS - 1;
    } else {
      print_item(a, axis + 1, index * length + i, stream);
    }
  }
  fputc(']', stream);
}

void literal_print(const array *a, FILE *stream) {
  if (a->count == 0)
    fputs("[]", stream);
  else
    print_item(a, 0, 0, stream);
}
