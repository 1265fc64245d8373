/* The checks that many ops have in common. */
#include <stdarg.h>
#include <stdio.h>

#include "jit/ir/verify/verifier.h"

void verify_fail(verifier *v, kiln_status status, const char *format, ...) {
  char message[sizeof v->err->message];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  error_set(v->err, status, "%s", message);
  if (v->op) {
    error_prefix(v->err, "%s", op_name(v->op->code));
    *v->where = v->op->location;
  }
  v->status = status;
  longjmp(v->on_failure, 1);
}

void verify_append_dim(verifier *v, inferred_shape *shape, int64_t size) {
  REQUIRE(v, shape->rank < KILN_MAX_RANK, "the result would have more than %d dimensions",
          KILN_MAX_RANK);
  shape->dims[shape->rank++] = size;
}

inferred_shape shape_like(kiln_type type) {
  inferred_shape shape;
  shape.rank = type.rank;
  for (int d = 0; d < type.rank; d++) shape.dims[d] = type.dims[d];
  return shape;
}

inferred_shape open_shape(int rank) {
  inferred_shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++) shape.dims[d] = KILN_DYNAMIC;
  return shape;
}

void refine_shape(inferred_shape *shape, kiln_type type) {
  for (int d = 0; d < type.rank; d++) shape->dims[d] = known_size(shape->dims[d], type.dims[d]);
}

bool ir_types_agree(kiln_type a, kiln_type b) {
  if (a.dtype != b.dtype || a.rank != b.rank) return false;
  for (int d = 0; d < a.rank; d++)
    if (!sizes_agree(a.dims[d], b.dims[d])) return false;
  return true;
}

kiln_dtype given_dtype(verifier *v, int index) {
  kiln_dtype dtype = result_type(v, index).dtype;
  REQUIRE(v, dtype, "the type of result %d cannot be inferred, and must be given", index);
  return dtype;
}

kiln_type given_type(verifier *v, int index) {
  given_dtype(v, index);
  REQUIRE(v, result_type(v, index).rank >= 0,
          "the shape of result %d cannot be inferred, and must be given", index);
  return result_type(v, index);
}

void verify_count(verifier *v, const char *what, int64_t count, int64_t expected) {
  REQUIRE(v, count == expected, "the number of %s should be %" PRId64 ", but is %" PRId64, what,
          expected, count);
}

void verify_type(verifier *v, const char *what, int index, kiln_type type, kiln_type expected) {
  REQUIRE(v, ir_types_agree(type, expected), "%s %d should be %s, but is %s", what, index,
          type_name(expected).text, type_name(type).text);
}

void verify_operand(verifier *v, int index, kiln_type expected) {
  verify_type(v, "operand", index, operand_type(v, index), expected);
}

void verify_result(verifier *v, int index, kiln_type inferred) {
  kiln_type *result = &v->op->results[index].type, given = *result;
  if (v->given == GIVEN_HINTS || !given.dtype)
    given = inferred;
  else if (given.rank < 0)
    given = retyped(given.dtype, inferred);
  verify_type(v, "result", index, given, inferred);
  if (v->given == GIVEN_KEPT) return;
  inferred_shape shape = shape_like(given);
  refine_shape(&shape, inferred);
  kiln_error cause;
  if (type_check_dynamic(shaped(given.dtype, &shape), &cause) != KILN_OK)
    verify_fail(v, KILN_UNSUPPORTED, "%s", cause.message);
  *result = (kiln_type){given.dtype, shape.rank,
                        COPY_ARRAY(&v->module->arena, int64_t, shape.dims, shape.rank)};
}

inferred_shape verify_same_shapes(verifier *v, int first, int count) {
  inferred_shape shape = shape_like(operand_type(v, first));
  for (int i = first + 1; i < first + count; i++) {
    verify_operand(v, i, shaped(operand_type(v, i).dtype, &shape));
    refine_shape(&shape, operand_type(v, i));
  }
  return shape;
}

void verify_index_operand(verifier *v, int index) {
  REQUIRE(v, dtype_is_integer(operand_type(v, index).dtype),
          "operand %d should hold integer indices, but is %s", index,
          type_name(operand_type(v, index)).text);
}

int64_t verify_index_vector(verifier *v, int index, int64_t length) {
  kiln_type type = operand_type(v, index);
  verify_index_operand(v, index);
  verify_operand(v, index, (kiln_type){type.dtype, 1, &length});
  return known_size(length, type.dims[0]);
}

static int class_of(kiln_dtype dtype) {
  if (dtype_is_float(dtype)) return ON_FLOAT;
  if (dtype_is_complex(dtype)) return ON_COMPLEX;
  return dtype_is_signed(dtype) ? ON_SIGNED : dtype_is_unsigned(dtype) ? ON_UNSIGNED : ON_BOOL;
}

void verify_element_type(verifier *v, kiln_dtype dtype) {
  int accepted = op_element_types(v->op->code == OP_DYNAMIC_IOTA ? OP_IOTA : v->op->code);
  REQUIRE(v, accepted & class_of(dtype), "is not defined on %s", kiln_dtype_name(dtype));
}

void verify_dim(verifier *v, const char *what, int64_t dim, int rank) {
  REQUIRE(v, dim >= 0 && dim < rank, "%s: %" PRId64 " is out of range for rank %d", what, dim,
          rank);
}

dim_set verify_dims(verifier *v, const char *what, int_list dims, int rank, dim_set taken) {
  for (int i = 0; i < dims.count; i++) {
    int64_t dim = dims.items[i];
    verify_dim(v, what, dim, rank);
    REQUIRE(v, !has_dim(taken, dim), "%s: dimension %" PRId64 " is used twice", what, dim);
    taken |= UINT64_C(1) << dim;
  }
  return taken;
}

void verify_amounts(verifier *v, const char *what, int_list list, int count, int64_t least) {
  verify_count(v, what, list.count, count);
  for (int i = 0; i < count; i++) {
    int64_t amount = list.items[i];
    REQUIRE(v, amount >= least, "%s: %" PRId64 " is less than %" PRId64, what, amount, least);
    REQUIRE(v, amount <= MAX_TENSOR_BYTES, "%s: %" PRId64 " is too large", what, amount);
  }
}

void verify_paired_dims(verifier *v, const char *what, kiln_type a, int_list a_dims, kiln_type b,
                        int_list b_dims) {
  REQUIRE(v, a_dims.count == b_dims.count, "one operand has %d %s dimensions and the other %d",
          a_dims.count, what, b_dims.count);
  for (int i = 0; i < a_dims.count; i++) {
    int64_t a_size = a.dims[a_dims.items[i]], b_size = b.dims[b_dims.items[i]];
    REQUIRE(v, sizes_agree(a_size, b_size), "%s sizes %" PRId64 " and %" PRId64 " differ", what,
            a_size, b_size);
  }
}

int64_t verify_dilated(verifier *v, int64_t size, int64_t step) {
  if (!size || is_open(size)) return size;
  REQUIRE(v, size - 1 <= MAX_TENSOR_BYTES / step,
          "%" PRId64 " elements %" PRId64 " apart span too much", size, step);
  return (size - 1) * step + 1;
}

void verify_promotion(verifier *v, int operand, kiln_dtype to) {
  kiln_dtype from = operand_type(v, operand).dtype;
  bool are_akin =
      class_of(from) == class_of(to) || (dtype_is_integer(from) && dtype_is_integer(to));
  REQUIRE(v, are_akin && dtype_bits(from) <= dtype_bits(to),
          "operand %d has %s elements, which do not promote to %s", operand, kiln_dtype_name(from),
          kiln_dtype_name(to));
}

void verify_combiner(verifier *v, const ir_region *region, int count) {
  verify_count(v, "region arguments", region->num_arguments, 2 * (int64_t)count);
  verify_count(v, "region results", region->num_yields, count);
  for (int i = 0; i < count; i++) {
    kiln_type element = scalar_type(region->arguments[i].type.dtype);
    verify_promotion(v, i, element.dtype);
    verify_type(v, "region argument", i, region->arguments[i].type, element);
    verify_type(v, "region argument", count + i, region->arguments[count + i].type, element);
    verify_type(v, "region result", i, region->yields[i]->type, element);
  }
}

void verify_combined_results(verifier *v, const ir_region *region, const inferred_shape *shape) {
  for (int i = 0; i < v->op->num_results; i++)
    verify_result(v, i, shaped(region->yields[i]->type.dtype, shape));
}

void verify_comparator(verifier *v, const ir_region *region, int count) {
  verify_count(v, "comparator arguments", region->num_arguments, 2 * (int64_t)count);
  verify_count(v, "comparator results", region->num_yields, 1);
  for (int i = 0; i < region->num_arguments; i++)
    verify_type(v, "comparator argument", i, region->arguments[i].type,
                scalar_type(operand_type(v, i / 2).dtype));
  verify_type(v, "comparator result", 0, region->yields[0]->type, scalar_type(KILN_BOOL));
}
