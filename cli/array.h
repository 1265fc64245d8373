/* Row-major arrays in the command's own memory, on their way to or from a device. */
#pragma once

#include "cli/failure.h"

/* Zero owns nothing. The owner frees `data`, also after a failure. */
typedef struct array {
  kiln_dtype dtype;
  int32_t rank;
  int64_t dims[KILN_MAX_RANK];
  size_t count;
  char *data;
} array;

/* The values are NumPy's letters. */
typedef enum dtype_kind {
  KIND_BOOL = 'b',
  KIND_SIGNED = 'i',
  KIND_UNSIGNED = 'u',
  KIND_FLOAT = 'f',
} dtype_kind;

dtype_kind kind_of(kiln_dtype dtype);

/* An element widened to 64 bits. Its type's kind says which member holds it; a bool is in `u`. */
typedef union element {
  int64_t i;
  uint64_t u;
  double f;
} element;

/* False if the number of bytes overflows. */
bool count_elements(kiln_type type, size_t *count);

/* The elements are left unset. */
kiln_status array_create(kiln_type type, array *out, kiln_error *err);
kiln_status array_from_tensor(const kiln_tensor *tensor, array *out, kiln_error *err);

kiln_type array_type(const array *a);
size_t array_bytes(const array *a);
element array_get(const array *a, size_t index);
/* Integers wrap and floats round. */
void array_set(array *a, size_t index, element value);

/* Floats are uniform in [-1, 1) and integers in [0, 8). Advances `state`, which is any seed. */
void array_randomize(array *a, uint64_t *state);

/* For messages: type_label(t).text lives to the end of the enclosing expression. */
typedef struct label {
  char text[256];
} label;
label type_label(kiln_type type);
