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

void verify_count(verifier *v, const char *what, int64_t count, int64_t expected) {
  REQUIRE(v, count == expected, "the number of %s should be %" PRId64 ", but is %" PRId64, what,
          expected, count);
}

void verify_type(verifier *v, const char *what, int index, kiln_type type, kiln_type expected) {
  REQUIRE(v, type_equal(type, expected), "%s %d should be %s, but is %s", what, index,
          type_name(expected).text, type_name(type).text);
}

void verify_operand(verifier *v, int index, kiln_type expected) {
  verify_type(v, "operand", index, operand_type(v, index), expected);
}

void verify_result(verifier *v, int index, kiln_type expected) {
  verify_type(v, "result", index, result_type(v, index), expected);
}

void verify_same_shapes(verifier *v, int first, int count) {
  for (int i = first; i < first + count; i++)
    verify_operand(v, i, retyped(operand_type(v, i).dtype, operand_type(v, first)));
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
    REQUIRE(v, a_size == b_size, "%s sizes %" PRId64 " and %" PRId64 " differ", what, a_size,
            b_size);
  }
}

int64_t verify_dilated(verifier *v, int64_t size, int64_t step) {
  if (!size) return 0;
  REQUIRE(v, size - 1 <= MAX_TENSOR_BYTES / step,
          "%" PRId64 " elements %" PRId64 " apart span too much", size, step);
  return (size - 1) * step + 1;
}

static bool is_promotable(kiln_dtype from, kiln_dtype to) {
  return dtype_is_float(from) == dtype_is_float(to) &&
         dtype_is_integer(from) == dtype_is_integer(to) && dtype_bits(from) <= dtype_bits(to);
}

void verify_combiner(verifier *v, const ir_region *region) {
  int n = v->op->num_results;
  verify_count(v, "region arguments", region->num_arguments, 2 * (int64_t)n);
  verify_count(v, "region results", region->num_yields, n);
  for (int i = 0; i < n; i++) {
    kiln_dtype from = operand_type(v, i).dtype, to = result_type(v, i).dtype;
    REQUIRE(v, is_promotable(from, to), "operand %d has %s elements, which do not promote to %s", i,
            kiln_dtype_name(from), kiln_dtype_name(to));
    verify_type(v, "region argument", i, region->arguments[i].type, scalar_type(to));
    verify_type(v, "region argument", n + i, region->arguments[n + i].type, scalar_type(to));
    verify_type(v, "region result", i, region->yields[i]->type, scalar_type(to));
  }
}

void verify_comparator(verifier *v, const ir_region *region, int count) {
  verify_count(v, "comparator arguments", region->num_arguments, 2 * (int64_t)count);
  verify_count(v, "comparator results", region->num_yields, 1);
  for (int i = 0; i < region->num_arguments; i++)
    verify_type(v, "comparator argument", i, region->arguments[i].type,
                scalar_type(operand_type(v, i / 2).dtype));
  verify_type(v, "comparator result", 0, region->yields[0]->type, scalar_type(KILN_BOOL));
}
