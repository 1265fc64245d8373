/* A routine describes its custom call, and solves one problem of a batch. lapack.c does the rest.
 */
#pragma once

#include <stdbool.h>

#include "base/types.h"
#include "kiln/host.h"
#include "launcher/lapack/library.h"

enum { MAX_ARRAYS = 9, MAX_OPTIONS = 4 };

/* One problem's share of an operand or result: aligned, column-major and the routine's to change.
 */
typedef struct matrix {
  void *data;
  kiln_dtype dtype;
  int rows, columns; /* a vector is a column */
  int stride;        /* of its columns */
} matrix;

static inline double real_at(matrix a, int64_t index) {
  kiln_dtype part = dtype_part(a.dtype);
  return scalar_to_double(part, scalar_load(part, a.data, index));
}

typedef struct problem {
  fortran_routine *fortran;
  kiln_dtype dtype; /* of the first operand */
  matrix *in, *out; /* the operands and the results */
  int options[MAX_OPTIONS];
  char letters[MAX_OPTIONS]; /* the same, for options that are characters */
  const char *config;
  int info;

  /* Asked for by the routine's `prepare`. */
  int64_t num_reals, num_integers;
  void *reals;
  int *integers;
  /* Sized by the routine itself, in a first call with a work_size of -1. */
  void *work;
  int work_size;
} problem;

/* An attribute: a character among `letters`, or if that is NULL, a number or a bool. */
typedef struct option {
  const char *name, *letters;
} option;

/* Each needs what those before it do. */
typedef enum method {
  DIRECT,
  BLOCKED,   /* takes a workspace */
  ITERATIVE, /* may exit or never end, unless its input is finite */
  SYMMETRIC, /* reads only the triangle that its first option names */
} method;

typedef struct routine {
  /* NULL for LAPACK's name between "lapack_" and "_ffi". */
  const char *target;
  /* LAPACK's names, without the letter for the type. NULL where it has none. */
  const char *real_name, *complex_name;

  /* The operands, "->", and the results, with spaces between all. Each is a letter for its element
   * type, and then one for each dimension after the batch's.
   *
   *   T  the routine's type          R  its real type       C  its complex type
   *   I  i32                         S  one T for all of the batch
   *   !  the i32 that receives `info`
   *   0 to 3: as a result, the operand of that number after the routine has overwritten it
   *
   * Equal letters, from m to z, are equal sizes. k is the smaller of m and n, and p is n - 1. */
  const char *signature;
  option options[MAX_OPTIONS];

  /* Optional. Returns what is wrong with the sizes or options, or NULL. LAPACK would exit. */
  const char *(*prepare)(problem *p);
  void (*solve)(problem *p);
  method method;
} routine;

/* routines.c */
extern const routine lapack_routines[];
extern const size_t num_lapack_routines;

/* tridiagonal.c */
void perturbed_solve(problem *p);

/* signature.c */

/* A routine's signature, in parts. */
typedef struct routine_form {
  const char *words[MAX_ARRAYS];
  int ranks[MAX_ARRAYS];
  size_t num_operands, num_words;
} routine_form;

typedef struct bound_call {
  int64_t batch;
  matrix arrays[MAX_ARRAYS]; /* the operands and then the results, with no data yet */
  char kinds[MAX_ARRAYS];    /* the first letter of each in the signature */
} bound_call;

routine_form routine_form_of(const routine *r);
/* Checks the call's types against the signature. */
kiln_status routine_bind(const routine_form *form, const kiln_host_call_info *call, bound_call *out,
                         kiln_error *err);

/* targets.c */

#define TYPE_LETTERS "sdcz"

typedef struct lapack_target {
  char name[48];
  char letter; /* of its type; 0 if it takes any */
  const routine *routine;
  routine_form form;
  struct lapack_target *other; /* a version of the call with another count of operands */
  fortran_routine *_Atomic linked[sizeof TYPE_LETTERS];
} lapack_target;

/* NULL if there is none. */
lapack_target *lapack_target_named(const char *name);
/* *out is NULL for a routine that does without LAPACK. */
kiln_status lapack_target_link(lapack_target *t, char letter, fortran_routine **out,
                               kiln_error *err);
