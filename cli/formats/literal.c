/*   literal = element | list
 *   list    = "[" [item ("," item)* [","]] "]"
 *   item    = element on the last axis, list on the others
 */
#include "cli/formats/literal.h"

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

/* False unless the text is, in full, a value that the type holds. */
static bool convert(const char *text, size_t length, kiln_dtype dtype, element *out) {
  int unused_bits = 64 - 8 * (int)kiln_dtype_size(dtype);
  char *end = NULL;
  bool fits = false;
  errno = 0;
  switch (kind_of(dtype)) {
  case KIND_BOOL:
    out->u = spells(text, length, "true") || spells(text, length, "1");
    return out->u || spells(text, length, "false") || spells(text, length, "0");
  case KIND_SIGNED:
    out->i = strtoll(text, &end, 10);
    fits = !errno && (out->i < 0 ? ~out->i : out->i) <= INT64_MAX >> unused_bits;
    break;
  case KIND_UNSIGNED:
    out->u = strtoull(text, &end, 10);
    fits = !errno && *text != '-' && out->u <= UINT64_MAX >> unused_bits;
    break;
  case KIND_FLOAT:
    out->f = dtype == KILN_F32 ? strtof(text, &end) : strtod(text, &end);
    fits = !(errno && isinf(out->f));
    break;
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
    element value;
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
  element value;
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
  return convert(text, length, KILN_BOOL, &value) || convert(text, length, KILN_F64, &value);
}

kiln_status literal_parse(const char *text, kiln_type type, array *out, kiln_error *err) {
  TRY(array_create(type, out, err));
  parser p = {.next = text, .array = out, .err = err};
  TRY(is_list(text) ? parse_item(&p, 0) : parse_fill(&p));
  if (accept(&p, '\0')) return KILN_OK;
  return is_list(text) ? expected(&p, "nothing more")
                       : FAIL_USAGE(err, "a list needs brackets, as in [1, 2]");
}

static void print_float(double value, kiln_dtype dtype, FILE *stream) {
  char text[32] = "nan";
  /* %g drops trailing zeros, and with fewer digits it would write 100 as 1e+02. */
  for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG && !isnan(value); digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if ((dtype == KILN_F32 ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
  }
  fputs(text, stream);
}

static void print_element(const array *a, size_t index, FILE *stream) {
  element value = array_get(a, index);
  switch (kind_of(a->dtype)) {
  case KIND_BOOL: fputs(value.u ? "true" : "false", stream); break;
  case KIND_SIGNED: fprintf(stream, "%" PRId64, value.i); break;
  case KIND_UNSIGNED: fprintf(stream, "%" PRIu64, value.u); break;
  case KIND_FLOAT: print_float(value.f, a->dtype, stream); break;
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
