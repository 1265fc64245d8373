/* Runs a routine over a batch. Each problem is copied into column-major storage and back. */
#include "launcher/lapack/lapack.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"
#include "launcher/lapack/routine.h"

/* Past this, the workspace of an iterative routine cannot be counted in 32 bits. */
enum { MAX_SPECTRUM = 16384 };

/* Finding the routine. */

static char letter_of(kiln_dtype t) {
  switch (t) {
  case KILN_F32: return 's';
  case KILN_F64: return 'd';
  case KILN_C64: return 'c';
  case KILN_C128: return 'z';
  default: return 0;
  }
}

/* Among versions of one call, it prefers the one that takes `arity` operands. */
static lapack_target *version_for(lapack_target *first, size_t arity) {
  for (lapack_target *t = first; t; t = t->other)
    if (t->form.num_operands == arity) return t;
  return first;
}

/* Setting the problem up. */

typedef struct batch_job {
  arena arena;
  const kiln_host_call_info *call;
  lapack_target *target;
  const routine *routine;
  bound_call bound;
  problem problem;
} batch_job;

static kiln_status read_option(batch_job *job, int i, kiln_error *err) {
  option wanted = job->routine->options[i];
  const char *text = kiln_host_call_attribute(job->call, wanted.name);
  if (!text) return FAIL(err, KILN_INVALID_PROGRAM, "it lacks the attribute %s", wanted.name);
  char *end = NULL;
  long value = strtol(text, &end, 10);
  bool is_true = end == text && strcmp(text, "true") == 0;
  bool is_bool = is_true || (end == text && strcmp(text, "false") == 0);
  bool is_valid =
      is_bool || (end != text && (!*end || *end == ' ') && value >= 0 && value <= INT_MAX);
  if (wanted.letters)
    is_valid &= value > 0 && value <= SCHAR_MAX && strchr(wanted.letters, (int)value);
  if (!is_valid) return FAIL(err, KILN_INVALID_PROGRAM, "its %s cannot be %s", wanted.name, text);
  job->problem.options[i] = (int)value + is_true;
  job->problem.letters[i] = (char)value;
  return KILN_OK;
}

static kiln_status check_call(batch_job *job, kiln_error *err) {
  const routine *r = job->routine;
  problem *p = &job->problem;
  TRY(routine_bind(&job->target->form, job->call, &job->bound, err));
  for (int i = 0; i < MAX_OPTIONS && r->options[i].name; i++) TRY(read_option(job, i, err));
  if (r->method >= ITERATIVE && min64(p->in[0].rows, p->in[0].columns) > MAX_SPECTRUM)
    return FAIL(err, KILN_UNSUPPORTED, "LAPACK cannot find more than %d values", MAX_SPECTRUM);
  const char *fault = r->prepare ? r->prepare(p) : NULL;
  return fault ? FAIL(err, KILN_INVALID_PROGRAM, "%s", fault) : KILN_OK;
}

static size_t matrix_bytes(matrix a) {
  return (size_t)a.rows * (size_t)a.columns * kiln_dtype_size(a.dtype);
}

/* The operand that an array overwrites, or -1. */
static int alias_of(const batch_job *job, size_t array) {
  char kind = job->bound.kinds[array];
  return kind >= '0' && kind <= '9' ? kind - '0' : -1;
}

/* A routine may touch one element even of an empty array. */
static void *allocate(batch_job *job, int64_t count, kiln_dtype dtype) {
  return arena_alloc(&job->arena, (size_t)count + 1, kiln_dtype_size(dtype));
}

static void allocate_arrays(batch_job *job) {
  problem *p = &job->problem;
  for (size_t i = 0; i < job->call->num_operands + job->call->num_results; i++) {
    matrix *a = &job->bound.arrays[i];
    int alias = alias_of(job, i);
    a->data =
        alias >= 0 ? p->in[alias].data : allocate(job, (int64_t)a->rows * a->columns, a->dtype);
    if (job->bound.kinds[i] == '!') a->data = &p->info;
  }
  p->reals = allocate(job, p->num_reals, dtype_part(p->dtype));
  p->integers = allocate(job, p->num_integers, KILN_I32);
}

/* The answer is a float, which may have been rounded down. For an empty matrix, some versions of
 * LAPACK ask for less than they then insist on. */
static kiln_status allocate_work(batch_job *job, kiln_error *err) {
  problem *p = &job->problem;
  p->work = allocate(job, 1, p->dtype);
  p->work_size = -1;
  job->routine->solve(p);
  double asked = real_at((matrix){.data = p->work, .dtype = p->dtype}, 0);
  double size = fmax(ceil(asked * (1 + FLT_EPSILON)), max64(p->out[0].stride, p->out[0].columns));
  if (!(asked >= 0 && size <= INT_MAX))
    return FAIL(err, KILN_UNSUPPORTED, "its matrices are too large for LAPACK");
  p->work_size = (int)size;
  p->work = allocate(job, p->work_size, p->dtype);
  return KILN_OK;
}

/* Solving. */

static inline void transpose_elements(char *to, const char *from, size_t rows, size_t columns,
                                      size_t size) {
  enum { BAND = 16 }; /* of rows, so that both sides use whole cache lines */
  for (size_t first = 0; first < rows; first += BAND)
    for (size_t j = 0; j < columns; j++)
      for (size_t i = first; i < rows && i < first + BAND; i++)
        memcpy(to + (j * rows + i) * size, from + (i * columns + j) * size, size);
}

/* From row-major `rows` by `columns`. A constant size makes each copy one instruction. */
static void transpose(void *to, const void *from, int rows, int columns, kiln_dtype dtype) {
  switch (kiln_dtype_size(dtype)) {
  case 4: transpose_elements(to, from, rows, columns, 4); break;
  case 8: transpose_elements(to, from, rows, columns, 8); break;
  default: transpose_elements(to, from, rows, columns, 16); break;
  }
}

/* A complex number counts by its modulus, which is how LAPACK scales it. */
static bool is_finite(matrix a, char triangle) {
  double largest = dtype_part(a.dtype) == KILN_F32 ? FLT_MAX : DBL_MAX;
  for (int j = 0; j < a.columns; j++)
    for (int i = triangle == 'L' ? j : 0; i < (triangle == 'U' ? j + 1 : a.rows); i++) {
      int64_t at = (int64_t)j * a.rows + i;
      double size = dtype_is_complex(a.dtype) ? hypot(real_at(a, 2 * at), real_at(a, 2 * at + 1))
                                              : fabs(real_at(a, at));
      if (!(size <= largest)) return false;
    }
  return true;
}

static void solve_one(batch_job *job) {
  const routine *r = job->routine;
  problem *p = &job->problem;
  for (size_t i = 0; i < job->call->num_results; i++)
    if (alias_of(job, job->call->num_operands + i) < 0)
      memset(p->out[i].data, 0, matrix_bytes(p->out[i]));
  p->info = 0;
  if (r->method < ITERATIVE) {
    r->solve(p);
    return;
  }
  if (is_finite(p->in[0], r->method == SYMMETRIC ? p->letters[0] : 'A'))
    r->solve(p);
  else
    p->info = -1;
  for (size_t i = 0; p->info && i < job->call->num_results; i++) /* all bits set is a NaN */
    if (p->out[i].dtype != KILN_I32) memset(p->out[i].data, -1, matrix_bytes(p->out[i]));
}

static void solve_item(batch_job *job, int64_t item) {
  const kiln_host_call_info *call = job->call;
  for (size_t i = 0; i < call->num_operands; i++) {
    matrix a = job->problem.in[i];
    size_t size = matrix_bytes(a), offset = job->bound.kinds[i] == 'S' ? 0 : item * size;
    if (size)
      transpose(a.data, (char *)call->operands[i].data + offset, a.rows, a.columns, a.dtype);
  }
  solve_one(job);
  for (size_t i = 0; i < call->num_results; i++) {
    matrix a = job->problem.out[i];
    size_t size = matrix_bytes(a);
    if (size)
      transpose((char *)call->results[i].data + item * size, a.data, a.columns, a.rows, a.dtype);
  }
}

static kiln_status solve_batch(void *state, kiln_error *err) {
  batch_job *job = state;
  const kiln_host_call_info *call = job->call;
  if (!call->num_operands) return FAIL(err, KILN_INVALID_PROGRAM, "it has no operands");
  kiln_type type = call->operands[0].type;
  char letter = letter_of(type.dtype);
  if (!letter || (job->target->letter && letter != job->target->letter))
    return FAIL(err, KILN_INVALID_PROGRAM, "operand 0 cannot be %s", type_name(type).text);
  job->problem = (problem){.dtype = type.dtype,
                           .in = job->bound.arrays,
                           .out = job->bound.arrays + job->target->form.num_operands,
                           .config = call->config_size ? call->config : NULL};
  TRY(check_call(job, err));
  TRY(lapack_target_link(job->target, letter, &job->problem.fortran, err));
  if (!job->bound.batch) return KILN_OK;
  allocate_arrays(job);
  if (job->routine->method >= BLOCKED) TRY(allocate_work(job, err));
  for (int64_t item = 0; item < job->bound.batch; item++) solve_item(job, item);
  return KILN_OK;
}

static kiln_status serve(void *state, const kiln_host_call_info *call, kiln_error *err) {
  lapack_target *target = version_for(state, call->num_operands);
  batch_job job = {.call = call, .target = target, .routine = target->routine};
  kiln_status status = arena_run(&job.arena, solve_batch, &job, err);
  arena_free(&job.arena);
  return status;
}

kiln_host_function *lapack_function_for(const char *target, void **state) {
  *state = lapack_target_named(target);
  return *state ? serve : NULL;
}
