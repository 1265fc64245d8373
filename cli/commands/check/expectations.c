/* The custom calls by which a case compares what it computed with what it expects. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/check/check.h"

/* Numbers match if the distance between them, which is 0 from NaN to NaN, is within bounds. */
typedef struct expectation {
  double (*distance)(kiln_dtype dtype, double a, double b);
  const char *unit;
  double least, most;
} expectation;

static double difference(kiln_dtype dtype, double a, double b) {
  (void)dtype;
  return fabs(a - b);
}

/* How many values of the type lie in (0, |x|]. */
static uint64_t steps_from_zero(kiln_dtype dtype, double x) {
  uint64_t bits[2] = {0};
  kiln_element_set(dtype, bits, 0, (kiln_number){fabs(x), 0});
  return bits[0];
}

static double ulps(kiln_dtype dtype, double a, double b) {
  uint64_t i = steps_from_zero(dtype, a), j = steps_from_zero(dtype, b);
  return (double)((a < 0) != (b < 0) ? i + j : i > j ? i - j : j - i);
}

static double distance(const expectation *e, kiln_dtype dtype, double a, double b) {
  if (a == b || (isnan(a) && isnan(b))) return 0;
  return isfinite(a) && isfinite(b) ? e->distance(dtype, a, b) : INFINITY;
}

static bool is_complex(kiln_dtype dtype) {
  return dtype == KILN_C64 || dtype == KILN_C128;
}

static bool is_exact(kiln_dtype dtype) {
  return dtype == KILN_BOOL || strchr("iu", kiln_dtype_name(dtype)[0]);
}

static uint64_t word_at(const kiln_host_array *array, size_t index) {
  uint64_t word;
  memcpy(&word, (const char *)array->data + index * sizeof word, sizeof word);
  return word;
}

typedef struct element_text {
  char text[64];
} element_text;

static element_text format_element(const kiln_host_array *array, size_t index) {
  kiln_dtype dtype = array->type.dtype;
  kiln_number x = kiln_element_get(dtype, array->data, index);
  int digits = dtype == KILN_F64 || dtype == KILN_C128 || is_exact(dtype) ? 17 : 9;
  element_text out;
  if (dtype == KILN_I64)
    snprintf(out.text, sizeof out.text, "%" PRId64, (int64_t)word_at(array, index));
  else if (dtype == KILN_U64)
    snprintf(out.text, sizeof out.text, "%" PRIu64, word_at(array, index));
  else if (is_complex(dtype))
    snprintf(out.text, sizeof out.text, "(%.*g, %.*g)", digits, x.real, digits, x.imag);
  else
    snprintf(out.text, sizeof out.text, "%.*g", digits, x.real);
  return out;
}

/* No tolerance applies to integers and bools. */
static double distance_at(const expectation *e, const kiln_host_array pair[2], size_t index) {
  kiln_dtype dtype = pair->type.dtype;
  if (dtype == KILN_I64 || dtype == KILN_U64)
    return word_at(&pair[0], index) == word_at(&pair[1], index) ? 0 : INFINITY;
  kiln_number a = kiln_element_get(dtype, pair[0].data, index);
  kiln_number b = kiln_element_get(dtype, pair[1].data, index);
  if (is_exact(dtype)) return a.real == b.real ? 0 : INFINITY;
  return fmax(distance(e, dtype, a.real, b.real), distance(e, dtype, a.imag, b.imag));
}

static bool is_pair(const kiln_host_call_info *call) {
  if (call->num_operands != 2 || call->num_results) return false;
  kiln_type a = call->operands[0].type, b = call->operands[1].type;
  return a.dtype == b.dtype && a.rank == b.rank &&
         (!a.rank || memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0);
}

static kiln_status expect(checker *c, const expectation *e, const kiln_host_call_info *call,
                          kiln_error *err) {
  c->checks++;
  if (!is_pair(call))
    return FAIL(err, KILN_EXTERNAL, "it takes two operands of one type and has no result");
  const kiln_host_array *pair = call->operands;
  size_t count = 1, wrong = 0, worst = 0;
  for (int d = 0; d < pair->type.rank; d++) count *= (size_t)pair->type.dims[d];
  double furthest = -1;
  for (size_t i = 0; i < count; i++) {
    double apart = distance_at(e, pair, i);
    if (apart >= e->least && apart <= e->most) continue;
    wrong++;
    if (apart > furthest) furthest = apart, worst = i;
  }
  if (!wrong) return KILN_OK;
  describe_failure(err, "wrong in %zu of %zu elements; element %zu is %s, not %s", wrong, count,
                   worst, format_element(&pair[0], worst).text,
                   format_element(&pair[1], worst).text);
  if (isfinite(furthest) && e->most > 0)
    describe_failure(err, "%s (%g%s apart; %g to %g passes)", err->message, furthest, e->unit,
                     e->least, e->most);
  return KILN_EXTERNAL;
}

/* A number as MLIR writes it, where hexadecimal gives an f64's bits. Anything else is NaN, which no
 * distance passes. */
static double attribute(const kiln_host_call_info *call, const char *name, double otherwise) {
  const char *text = kiln_host_call_attribute(call, name);
  if (!text) return otherwise;
  char *end;
  double value = strtod(text, &end);
  if (end == text) return NAN;
  if (strncmp(text, "0x", 2) != 0 || !strchr(end, 'f')) return value;
  uint64_t bits = strtoull(text, NULL, 16);
  return kiln_element_get(KILN_F64, &bits, 0).real;
}

static kiln_status expect_eq(void *c, const kiln_host_call_info *call, kiln_error *err) {
  return expect(c, &(expectation){difference, "", 0, 0}, call, err);
}

static kiln_status expect_almost_eq(void *c, const kiln_host_call_info *call, kiln_error *err) {
  expectation e = {difference, "", 0, attribute(call, "tolerance", 1e-3)};
  return expect(c, &e, call, err);
}

static kiln_status expect_close(void *c, const kiln_host_call_info *call, kiln_error *err) {
  expectation e = {ulps, " ULP", attribute(call, "min_ulp_difference", 0),
                   attribute(call, "max_ulp_difference", 3)};
  return expect(c, &e, call, err);
}

kiln_status serve_expectations(checker *c, kiln_error *err) {
  kiln_context *context = c->job.context;
  TRY(kiln_host_function_register(context, "check.expect_eq", expect_eq, c, err));
  TRY(kiln_host_function_register(context, "check.expect_almost_eq", expect_almost_eq, c, err));
  return kiln_host_function_register(context, "check.expect_close", expect_close, c, err);
}
