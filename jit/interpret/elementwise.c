/* Ops whose results follow their operands element by element. */
#include "base/numbers.h"
#include "jit/interpret/machine.h"

/* An operand of rank 0 gives its one element at every position. */
void eval_elementwise(machine *m, const ir_op *op) {
  cell operands[3] = {0};
  for (int64_t i = 0, count = type_elements(op->results->type); i < count; i++) {
    for (int j = 0; j < op->num_operands; j++) operands[j] = get_element(m, op->operands[j], i);
    set_element(m, op->results, i, cell_apply(&op->scalar, operands));
  }
}

void eval_map(machine *m, const ir_op *op) {
  cell *cells = machine_allocate(m, (size_t)op->num_operands + 1, sizeof *cells);
  for (int64_t i = 0, count = type_elements(op->results->type); i < count; i++) {
    for (int j = 0; j < op->num_operands; j++) cells[j] = get_element(m, op->operands[j], i);
    machine_apply(m, &op->regions[0], cells, cells);
    set_element(m, op->results, i, cells[0]);
  }
  machine_release(cells);
}

/* Both sides are the same string of bits, low ones first. It moves in pieces of the narrower type.
 */
void eval_bitcast_convert(machine *m, const ir_op *op) {
  kiln_dtype from = dtype_part(op->operands[0]->type.dtype),
             to = dtype_part(op->results->type.dtype);
  const void *source = data_of(m, op->operands[0]);
  void *result = data_of(m, op->results);
  int64_t from_bits = dtype_bits(from), to_bits = dtype_bits(to), piece = min64(from_bits, to_bits);
  int64_t bits = type_elements(op->results->type) * dtype_bits(op->results->type.dtype);
  for (int64_t at = 0; at < bits; at += piece) {
    scalar x = scalar_load(from, source, at / from_bits) >> at % from_bits;
    x = (x & UINT64_MAX >> (64 - piece)) << at % to_bits;
    scalar_store(to, result, at / to_bits, scalar_load(to, result, at / to_bits) | x);
  }
}

double complex *load_as_complex(machine *m, const ir_value *value) {
  int64_t count = type_elements(value->type);
  double complex *elements = machine_allocate(m, (size_t)count, sizeof *elements);
  for (int64_t i = 0; i < count; i++)
    elements[i] = cell_to_complex(value->type.dtype, get_element(m, value, i));
  return elements;
}

void store_from_complex(machine *m, const ir_value *value, double complex *elements) {
  for (int64_t i = 0, count = type_elements(value->type); i < count; i++)
    set_element(m, value, i, cell_from_complex(value->type.dtype, elements[i]));
  machine_release(elements);
}
