/* What the parts of the verifier share. The first broken rule ends verification with a longjmp, so
 * each check may rely on all those before it.
 *
 * An op's rules infer its result types and hand them to verify_result, which compares them with
 * those that were given. Sizes agree if they are equal or either is `?`. */
#pragma once

#include <inttypes.h>

#include "base/numbers.h"
#include "jit/ir/infer.h"

typedef struct verifier {
  ir_module *module;
  ir_op *op; /* the one being checked */
  given_types given;
  struct function_facts *facts; /* by function index */
  ir_location *where;
  kiln_error *err;
  kiln_status status;
  jmp_buf on_failure;
} verifier;

/* Blames the current op. */
_Noreturn void verify_fail(verifier *v, kiln_status status, const char *format, ...) PRINTF_LIKE(3);
#define REQUIRE(v, condition, ...)                                                                 \
  ((condition) ? (void)0 : verify_fail(v, KILN_INVALID_PROGRAM, __VA_ARGS__))

/* A shape under construction. */
typedef struct inferred_shape {
  int rank;
  int64_t dims[KILN_MAX_RANK];
} inferred_shape;

void verify_append_dim(verifier *v, inferred_shape *shape, int64_t size);
inferred_shape shape_like(kiln_type type);
/* Every dimension is `?`. */
inferred_shape open_shape(int rank);

static inline bool is_open(int64_t size) {
  return size == KILN_DYNAMIC;
}

static inline bool sizes_agree(int64_t a, int64_t b) {
  return a == b || is_open(a) || is_open(b);
}

/* Of two sizes that agree. */
static inline int64_t known_size(int64_t a, int64_t b) {
  return is_open(a) ? b : a;
}

/* Fills in the `?` of `shape` from a type that agrees with it. */
void refine_shape(inferred_shape *shape, kiln_type type);

static inline kiln_type shaped(kiln_dtype dtype, const inferred_shape *shape) {
  return (kiln_type){dtype, shape->rank, shape->dims};
}

static inline kiln_type retyped(kiln_dtype dtype, kiln_type type) {
  return (kiln_type){dtype, type.rank, type.dims};
}

static inline kiln_type scalar_type(kiln_dtype dtype) {
  return (kiln_type){.dtype = dtype};
}

static inline kiln_type operand_type(const verifier *v, int index) {
  return v->op->operands[index]->type;
}

/* Once verify_result has seen it. */
static inline kiln_type result_type(const verifier *v, int index) {
  return v->op->results[index].type;
}

/* What must be given, because nothing implies it. */
kiln_type given_type(verifier *v, int index);
kiln_dtype given_dtype(verifier *v, int index);

/* A set of dimensions, one bit each. */
typedef uint64_t dim_set;

static inline bool has_dim(dim_set set, int64_t dim) {
  return set >> dim & 1;
}

/* In all of these, `what` names the thing for the message. */
void verify_count(verifier *v, const char *what, int64_t count, int64_t expected);
void verify_type(verifier *v, const char *what, int index, kiln_type type, kiln_type expected);
void verify_operand(verifier *v, int index, kiln_type expected);
void verify_result(verifier *v, int index, kiln_type inferred);
/* `count` operands from `first` on have one shape, which is returned. */
inferred_shape verify_same_shapes(verifier *v, int first, int count);
void verify_index_operand(verifier *v, int index);
/* The operand is a vector of `length` integers. Returns its length, which may be less open. */
int64_t verify_index_vector(verifier *v, int index, int64_t length);
void verify_element_type(verifier *v, kiln_dtype dtype);
void verify_dim(verifier *v, const char *what, int64_t dim, int rank);
/* Each is below `rank`, and neither repeated nor in `taken`. Returns `taken` with them added. */
dim_set verify_dims(verifier *v, const char *what, int_list dims, int rank, dim_set taken);
/* `count` numbers, none below `least` or too large to compute with. */
void verify_amounts(verifier *v, const char *what, int_list list, int count, int64_t least);
/* The dimensions pair up and have equal sizes. */
void verify_paired_dims(verifier *v, const char *what, kiln_type a, int_list a_dims, kiln_type b,
                        int_list b_dims);
/* The span of `size` elements that lie `step` apart. */
int64_t verify_dilated(verifier *v, int64_t size, int64_t step);
/* The region combines two scalars for each of the first `count` operands, of the operand's element
 * type or one promoted from it. */
void verify_combiner(verifier *v, const ir_region *region, int count);
/* Each result has `shape`, and the element type that the combiner gives. */
void verify_combined_results(verifier *v, const ir_region *region, const inferred_shape *shape);
void verify_promotion(verifier *v, int operand, kiln_dtype to);
/* The region takes a pair of scalars for each of the first `count` operands and yields a bool. */
void verify_comparator(verifier *v, const ir_region *region, int count);

/* Applies the op's rules. */
void verify_op(verifier *v, ir_op *op);

/* The rules of each op. Its results and regions are already counted, and so are its operands unless
 * they are variadic. A dynamic op shares the rules of its static twin. */

/* elementwise.c */
void verify_elementwise(verifier *v, ir_op *op);
void verify_broadcasting(verifier *v, ir_op *op);
void verify_map(verifier *v, const ir_op *op);

/* views.c */
void verify_broadcast_in_dim(verifier *v, const ir_op *op);
void verify_concatenate(verifier *v, const ir_op *op);
void verify_constant(verifier *v, ir_op *op);
void verify_dimension_size(verifier *v, const ir_op *op);
void verify_dynamic_view(verifier *v, const ir_op *op);
void verify_iota(verifier *v, const ir_op *op);
void verify_pad(verifier *v, const ir_op *op);
void verify_reshape(verifier *v, const ir_op *op);
void verify_reverse(verifier *v, const ir_op *op);
void verify_slice(verifier *v, ir_op *op);
void verify_transpose(verifier *v, const ir_op *op);

/* indexing.c */
void verify_dynamic_slice(verifier *v, const ir_op *op);
void verify_dynamic_update_slice(verifier *v, const ir_op *op);
void verify_gather(verifier *v, const ir_op *op);
void verify_scatter(verifier *v, const ir_op *op);
void verify_sort(verifier *v, ir_op *op);
void verify_top_k(verifier *v, const ir_op *op);

/* reductions.c */
void verify_convolution(verifier *v, ir_op *op);
void verify_dot_general(verifier *v, const ir_op *op);
void verify_ragged_dot(verifier *v, const ir_op *op);
void verify_reduce(verifier *v, const ir_op *op);
void verify_reduce_window(verifier *v, ir_op *op);
void verify_select_and_scatter(verifier *v, ir_op *op);

/* numerical.c */
void verify_batch_norm(verifier *v, const ir_op *op);
void verify_cholesky(verifier *v);
void verify_fft(verifier *v, const ir_op *op);
void verify_rng(verifier *v, const ir_op *op);
void verify_rng_bit_generator(verifier *v);
void verify_triangular_solve(verifier *v, const ir_op *op);

/* control.c */
void verify_barrier(verifier *v, const ir_op *op);
void verify_branches(verifier *v, const ir_op *op, kiln_dtype selector);
void verify_call(verifier *v, const ir_op *op);
void verify_scan(verifier *v, ir_op *op);
void verify_while(verifier *v, const ir_op *op);

/* externs.c */
void verify_collective(verifier *v, const ir_op *op);
void verify_custom_call(verifier *v, ir_op *op);
