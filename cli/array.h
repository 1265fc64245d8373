/* Row-major arrays that the command can look into, on their way to or from a device. */
#pragma once

#include "cli/failure.h"

/* Zero owns nothing. The owner calls array_free, also after a failure. */
typedef struct array {
  kiln_dtype dtype;
  int32_t rank;
  int64_t dims[KILN_MAX_RANK];
  size_t count;
  char *data;
  kiln_tensor
      *memory; /* the library counts what it hands out, so too much is an error, not a kill */
} array;

typedef enum dtype_kind {
  KIND_BOOL,
  KIND_SIGNED,
  KIND_UNSIGNED,
  KIND_FLOAT,
  KIND_COMPLEX
} dtype_kind;

dtype_kind kind_of(kiln_dtype dtype);

static inline bool is_whole(kiln_dtype dtype) {
  return kind_of(dtype) < KIND_FLOAT;
}

typedef struct element {
  kiln_number number;
  uint64_t bits; /* an integer or a bool exactly, extended by its sign */
} element;

/* The nearest value that the type holds. */
kiln_number rounded_to(kiln_dtype dtype, kiln_number number);
bool holds_integer(kiln_dtype dtype, element value);

/* The elements are left unset. */
kiln_status array_create(kiln_context *context, kiln_type type, array *out, kiln_error *err);
kiln_status array_from_tensor(kiln_context *context, const kiln_tensor *tensor, array *out,
                              kiln_error *err);
void array_free(array *a);

kiln_type array_type(const array *a);
element array_get(const array *a, size_t index);
/* Floats round. */
void array_set(array *a, size_t index, element value);

/* Floats are uniform in [-1, 1) and integers in [0, 8). Advances `state`, which is any seed. */
void array_randomize(array *a, uint64_t *state);

/* For messages: type_label(t).text lives to the end of the enclosing expression. */
typedef struct label {
  char text[256];
} label;
label type_label(kiln_type type);

/* Whether it has a `?`. */
bool type_is_open(kiln_type type);
/* Whether `given` has the dimensions of `wanted`, wherever those are not `?`. */
bool shape_fits(kiln_type given, kiln_type wanted);
