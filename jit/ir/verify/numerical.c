/* Linear algebra, Fourier transforms, normalisation and random numbers. */
#include "jit/ir/verify/verifier.h"

void verify_batch_norm(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  verify_dim(v, "feature_index", op->batch_norm.feature_dim, operand.rank);
  kiln_type features = {operand.dtype, 1, &operand.dims[op->batch_norm.feature_dim]};
  for (int i = 1; i < op->num_operands; i++)
    verify_operand(v, i, op->code == OP_BATCH_NORM_GRAD && i == 4 ? operand : features);
  for (int i = 0; i < op->num_results; i++) verify_result(v, i, i ? features : operand);
}

/* Returns the shape of operand 0. */
static inferred_shape verify_square_matrices(verifier *v) {
  inferred_shape shape = shape_like(operand_type(v, 0));
  int n = shape.rank;
  REQUIRE(v, n >= 2 && sizes_agree(shape.dims[n - 2], shape.dims[n - 1]),
          "operand 0 should hold square matrices, but is %s", type_name(operand_type(v, 0)).text);
  shape.dims[n - 2] = shape.dims[n - 1] = known_size(shape.dims[n - 2], shape.dims[n - 1]);
  return shape;
}

void verify_cholesky(verifier *v) {
  inferred_shape shape = verify_square_matrices(v);
  verify_result(v, 0, shaped(operand_type(v, 0).dtype, &shape));
}

void verify_triangular_solve(verifier *v, const ir_op *op) {
  inferred_shape shape = verify_square_matrices(v);
  kiln_type solution = shaped(operand_type(v, 0).dtype, &shape);
  shape.dims[shape.rank - (op->triangular.left_side ? 1 : 2)] = KILN_DYNAMIC;
  verify_operand(v, 1, solution);
  refine_shape(&shape, operand_type(v, 1));
  verify_result(v, 0, solution);
}

/* The spectrum of a real signal is symmetric, so only half of it is kept. */
static int64_t half_spectrum(int64_t length) {
  return length ? length / 2 + 1 : 0;
}

void verify_fft(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  ir_fft_type type = op->fft.type;
  int_list lengths = op->fft.lengths;
  REQUIRE(v, lengths.count >= 1 && lengths.count <= min64(operand.rank, 3),
          "cannot transform %d dimensions of %s", lengths.count, type_name(operand).text);
  verify_amounts(v, "lengths", lengths, lengths.count, 0);
  kiln_dtype real = dtype_part(operand.dtype), complex = dtype_complex(real);
  REQUIRE(v, !dtype_is_narrow_float(real), "is not defined on %s", kiln_dtype_name(real));
  inferred_shape shape = shape_like(operand);
  for (int i = 0; i < lengths.count; i++)
    shape.dims[shape.rank - lengths.count + i] = lengths.items[i];
  int64_t *last = &shape.dims[shape.rank - 1], length = *last;
  if (type == FFT_IRFFT) *last = half_spectrum(length);
  verify_operand(v, 0, shaped(type == FFT_RFFT ? real : complex, &shape));
  *last = type == FFT_RFFT ? half_spectrum(length) : length;
  verify_result(v, 0, shaped(type == FFT_IRFFT ? real : complex, &shape));
}

void verify_rng(verifier *v, const ir_op *op) {
  kiln_dtype dtype = operand_type(v, 0).dtype;
  for (int i = 0; i < 2; i++) verify_operand(v, i, scalar_type(dtype));
  REQUIRE(v, op->distribution == RNG_UNIFORM || dtype_is_float(dtype),
          "a normal distribution is not defined on %s", kiln_dtype_name(dtype));
  verify_index_vector(v, 2, given_type(v, 0).rank);
  verify_result(v, 0, retyped(dtype, given_type(v, 0)));
}

void verify_rng_bit_generator(verifier *v) {
  kiln_type state = operand_type(v, 0), output = given_type(v, 1);
  size_t size = state.rank == 1 && type_is_static(state) ? type_bytes(state) : 0;
  REQUIRE(v, size == 16 || size == 24, "the state should be u64[2] or u64[3], but is %s",
          type_name(state).text);
  REQUIRE(v, dtype_is_integer(output.dtype) || dtype_is_float(output.dtype), "cannot generate %s",
          kiln_dtype_name(output.dtype));
  verify_result(v, 0, state);
  verify_result(v, 1, output);
}
