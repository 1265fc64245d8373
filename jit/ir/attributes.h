/* Where each op keeps its attributes, and what StableHLO calls them. Readers, the printer and the
 * digest all walk these tables, so none of them has a case per op. */
#pragma once

#include "jit/ir/ir.h"

typedef enum attribute_kind {
  ATTRIBUTE_I64,
  ATTRIBUTE_I32,
  ATTRIBUTE_F32,
  ATTRIBUTE_BOOL,
  ATTRIBUTE_UNIT,        /* a bool that is true by being named */
  ATTRIBUTE_ENUM,        /* 32 bits that index `words` */
  ATTRIBUTE_LIST,        /* int_list */
  ATTRIBUTE_FLAGS,       /* int_list of 0 and 1 */
  ATTRIBUTE_PADDING,     /* ir_window, of which pad_low and pad_high */
  ATTRIBUTE_MATRIX,      /* int_matrix */
  ATTRIBUTE_ELEMENTS,    /* ir_constant, of the result's type */
  ATTRIBUTE_ELEMENT,     /* ir_constant, one of the result's elements */
  ATTRIBUTE_FUNCTION,    /* ir_function * */
  ATTRIBUTE_CUSTOM_CALL, /* ir_custom_call, which takes every attribute that the op has */
  ATTRIBUTE_RECORD,      /* only groups `fields`, none of which is a record */
} attribute_kind;

/* A list of these ends with a NULL name. */
typedef struct attribute {
  const char *name;
  attribute_kind kind;
  size_t offset;       /* in ir_op */
  const char *keyword; /* its name in the op's pretty form, if it has one there */
  bool optional;
  int64_t fallback;         /* of an optional ATTRIBUTE_I64 */
  const char *opening;      /* the text before an enum's word or a record's fields */
  const char *const *words; /* ends with NULL */
  const struct attribute *fields;
} attribute;

const attribute *op_attributes(opcode code);

/* Where `op` holds the value, which has the C type T. */
#define ATTRIBUTE_OF(T, op, attribute) ((T *)((char *)(op) + (attribute)->offset))

/* How MLIR spells an element type. NULL for a number that is not a kiln_dtype. */
const char *ir_dtype_name(kiln_dtype dtype);
