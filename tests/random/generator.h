/* What the parts of the generator share.
 *
 * A program grows by steps. Each takes values from a pool, writes a few ops and adds their results.
 * Comparisons stay sound because every float carries `facts`, and a step says what it needs of its
 * operands: a floor, say, only ever sees values that have no error.
 *
 * C leaves the order of a call's arguments open, so no call has two that draw random numbers. */
#pragma once

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/types.h"
#include "tests/random/program.h"

enum { MAX_POOL = 512, MAX_LIST = 16 };

typedef struct generator {
  program *program;
  uint64_t random;
  FILE *out;
  const char *functions; /* the text of those that are finished */
  value *pool[MAX_POOL];
  int pool_start, pool_end; /* the part that is in sight */
  int next_id, depth;
  bool in_callee, is_exotic;
  int64_t max_elements;
} generator;

typedef struct values {
  int count;
  value *items[MAX_LIST];
} values;
#define VALUES(...) ((values){sizeof((value *[]){__VA_ARGS__}) / sizeof(value *), {__VA_ARGS__}})

/* A list of dimensions or sizes has the same form as a shape. */
typedef shape numbers;

static inline void append(numbers *list, int64_t item) {
  list->dims[list->rank++] = item;
}

static inline void add_value(values *list, value *v) {
  list->items[list->count++] = v;
}

/* Ops on these types are chosen so that they never have any error. */
static inline bool is_exotic_float(kiln_dtype t) {
  return dtype_is_narrow_float(t) || dtype_is_complex(t);
}

static inline bool is_inexact(kiln_dtype t) {
  return dtype_is_float(t) || dtype_is_complex(t);
}

/* choices.c */

int64_t below(generator *g, int64_t limit);
int64_t between(generator *g, int64_t low, int64_t high); /* inclusive */
bool chance(generator *g, int percent);
#define ONE_OF(g, array) ((array)[below(g, COUNT_OF(array))])
kiln_dtype any_dtype(generator *g);
kiln_dtype any_integer_dtype(generator *g);
kiln_dtype any_float_dtype(generator *g); /* f32 or f64 */
/* Mostly near a vector length, sometimes 1, rarely 0. */
int64_t any_size(generator *g, int64_t limit);
shape any_shape(generator *g);
numbers permutation(generator *g, int count);
/* `count` of the numbers below `limit`, in any order. */
numbers some_dims(generator *g, int count, int limit);
numbers sorted(numbers list);
numbers repeated(int64_t item, int count);
bool contains(numbers list, int64_t item);
/* The entries of `s` at `dims`, and those at the others. */
shape dims_at(shape s, numbers dims);
shape dims_apart(shape s, numbers dims);
numbers other_dims(numbers dims, int rank);
bool same_shape(shape a, shape b);

/* text.c: memory lives as long as the program. */

void *allocate(generator *g, size_t size);
const char *format(generator *g, const char *pattern, ...) PRINTF_LIKE(2);
const char *list_text(generator *g, numbers list);  /* [1, 2] */
const char *array_text(generator *g, numbers list); /* array<i64: 1, 2> */
const char *padding_text(generator *g, numbers low, numbers high);

/* A value that something else will define. */
value *declare(generator *g, kiln_dtype dtype, shape s, facts known);
/* `op` is in the stablehlo dialect unless it names one. `rest` is its regions and attributes. */
void write_op(generator *g, values results, const char *op, values operands, const char *rest);
value *emit(generator *g, value *result, const char *op, values operands, const char *rest);

/* While a scope is open, ops go to its text, and what it adds to the pool is its own. */
typedef struct scope {
  FILE *outer;
  char *text;
  size_t size;
  int pool_end;
} scope;
void open_scope(generator *g, scope *s);
const char *close_region(generator *g, scope *s, values arguments, values yields);
/* Closes the scope as the body of a function, and adds that to g->functions. */
void finish_function(generator *g, scope *s, const char *name, value *const *parameters,
                     int num_parameters, value *const *results, int num_results);

/* facts.c */

/* How far a compiled maths function and the C library's may be apart. */
enum { MATHS_ULPS = 8 };

/* What a step asks of a float. The first three allow infinities and NaNs. */
typedef enum need {
  ANYTHING,
  EXACT,   /* no error */
  BITWISE, /* and equal bits */
  TAME,    /* moderate in size and error, for arithmetic */
  SMALL,   /* an exact integer up to SMALL_BOUND, so that long sums are exact too */
} need;
enum { SMALL_BOUND = 8 };

bool satisfies(const value *v, need n);
double epsilon_of(kiln_dtype dtype);
double error_of(facts f);
facts exactly(double number);
/* Of a value that is one or the other. */
facts either(facts a, facts b);
facts sum_facts(kiln_dtype dtype, facts a, facts b);
facts product_facts(kiln_dtype dtype, facts a, facts b);
/* Of `count` such terms, added in any order. */
facts total_facts(kiln_dtype dtype, facts term, int64_t count);
facts converted_facts(const value *v, kiln_dtype to);
/* Whether a test with this tolerance still means something. */
bool is_accurate(facts f);

/* operands.c */

/* Adds to the pool. */
value *keep(generator *g, value *v);
void keep_all(generator *g, values list);
/* From the pool, favouring recent values; sometimes a new one. */
value *pick(generator *g);
value *pick_with_rank(generator *g, int least);
/* An argument, a constant or an iota. */
value *fresh(generator *g, kiln_dtype dtype, shape s, need n);
value *splat(generator *g, kiln_dtype dtype, shape s, double number);
/* `v`, or something of its type made from it if possible, that satisfies the need. */
value *meet(generator *g, value *v, need n);
/* Makes `v` into a value of another type. */
value *coerce(generator *g, value *v, kiln_dtype dtype, shape s, need n);
value *obtain(generator *g, kiln_dtype dtype, shape s, need n);
value *obtain_like(generator *g, const value *v, need n);
/* Integers mostly from 0 to `limit`, with some beyond each end. */
value *obtain_indices(generator *g, kiln_dtype dtype, shape s, int64_t limit);

/* elementwise.c */

value *convert(generator *g, value *v, kiln_dtype to);
/* Any op of two operands on integers; add, subtract, multiply, maximum or minimum on floats. */
value *binary(generator *g, const char *op, value *a, value *b);
value *with_number(generator *g, const char *op, value *a, double number);
value *unary(generator *g, const char *op, value *v, facts known);
value *clamp(generator *g, value *v, double limit);
value *compare(generator *g, const char *direction, value *a, value *b, bool total_order);
value *choose(generator *g, value *predicate, value *a, value *b);
/* Some op of `v` and other values that keeps its type. */
value *transform(generator *g, value *v);

/* views.c */

value *broadcast(generator *g, value *v, shape s, numbers dims);
value *reshape(generator *g, value *v, shape s);
value *transpose(generator *g, value *v, numbers order);
value *reverse(generator *g, value *v, numbers dims);
value *iota(generator *g, kiln_dtype dtype, shape s, int dim);
/* Reaches any shape through a chain of views. */
value *reshape_freely(generator *g, value *v, shape s);

/* indexing.c: writes `update` into `v` at `first` along dimension 0, and anywhere in the others. */
value *update_slice(generator *g, value *v, value *update, value *first);

/* reductions.c */

/* An associative op, and operands prepared for it. */
typedef struct combination {
  values inputs, inits;
  kiln_dtype dtypes[MAX_LIST];
  facts facts[MAX_LIST];
  bool sums[MAX_LIST];
  const char *region;
} combination;
/* Combines `first`, and perhaps a second input, up to `count` elements at a time. */
combination any_combination(generator *g, value *first, int64_t count, bool may_be_empty);
/* A reduce or reduce_window whose results have the shape `s`. */
values write_combination(generator *g, const char *op, const combination *c, shape s,
                         const char *attributes);
value *reduce(generator *g, const char *op, value *v, numbers dims);

/* Makes the region too much for one expression, now and then, without changing `v`. */
value *by_detour(generator *g, value *v);

/* Steps. One that finds its result would be too large adds nothing. */

void run_steps(generator *g, int count);

void step_transform(generator *g);
void step_compare(generator *g);
void step_convert(generator *g);
void step_bitcast(generator *g);
void step_views(generator *g);
void step_concatenate(generator *g);
void step_dynamic_slice(generator *g);
void step_dynamic_update(generator *g);
void step_gather(generator *g);
void step_scatter(generator *g);
void step_sort(generator *g);
void step_top_k(generator *g);
void step_reduce(generator *g);
void step_argmax(generator *g);
void step_rows(generator *g);
void step_softmax(generator *g);
void step_cumulative(generator *g);
void step_window(generator *g);
void step_select_and_scatter(generator *g);
void step_dot(generator *g);
void step_convolution(generator *g);
void step_while(generator *g);
void step_branch(generator *g);
void step_call(generator *g);
void step_barrier(generator *g);
void step_complex(generator *g);
void step_map(generator *g);
void step_random_bits(generator *g);
void step_fft(generator *g);
void step_triangular_solve(generator *g);
void step_cholesky(generator *g);

/* windows.c: how a window slides along each dimension. */
typedef struct window {
  numbers sizes, strides, low, high, base_dilations, dilations;
  shape counts;
} window;
/* Adds a dimension of `length` elements. */
void slide_along(generator *g, window *w, int64_t length, int64_t size, bool may_dilate);
