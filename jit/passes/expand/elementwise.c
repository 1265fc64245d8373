/* Element-wise ops and conversions on every type. */
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/legal.h"

legal legal_widen(graph *g, legal v) {
  if (dtype_is_complex(v.dtype)) return v;
  node *n = v.parts[0];
  return legal_of(dtype_is_narrow_float(v.dtype) ? decode_float(g, n, v.dtype) : n);
}

/* Integers wrap, and floats saturate. */
static node *to_narrow_integer(graph *g, node *n, kiln_dtype to) {
  node *byte = graph_convert(g, n, holder_of(to));
  bool is_signed = dtype_is_signed(to);
  if (!dtype_is_float(n->type.dtype)) return extend_low_bits(g, byte, dtype_bits(to), is_signed);
  int limit = 1 << (dtype_bits(to) - is_signed);
  return at_most(g, at_least(g, byte, is_signed ? -limit : 0), limit - 1);
}

static node *convert_part(graph *g, node *n, kiln_dtype to) {
  if (dtype_is_narrow_float(to)) return encode_float(g, n, to);
  return dtype_is_narrow_integer(to) ? to_narrow_integer(g, n, to) : graph_convert(g, n, to);
}

legal legal_convert(graph *g, legal v, kiln_dtype to) {
  if (v.dtype == to) return v;
  v = legal_widen(g, v);
  node *re = convert_part(g, v.parts[0], dtype_part(to));
  if (!dtype_is_complex(to)) return (legal){to, {re}};
  return legal_complex(re, dtype_is_complex(v.dtype) ? graph_convert(g, v.parts[1], dtype_part(to))
                                                     : number_like(g, re, 0));
}

legal legal_select(graph *g, node *predicate, legal on_true, legal on_false) {
  EACH_PART(on_true, graph_select(g, predicate, part, on_false.parts[p]));
  return on_true;
}

static legal compute(graph *g, const scalar_op *op, const legal *operands) {
  if (dtype_is_complex(op->operand)) return map_complex(g, op, operands);
  if (dtype_is_narrow_float(op->operand)) return map_narrow_floats(g, op, operands);
  if (dtype_is_narrow_integer(op->operand)) return map_narrow_integers(g, op, operands);
  node *nodes[3];
  for (int i = 0; i < op_arity(op->code); i++) nodes[i] = operands[i].parts[0];
  return legal_of(graph_map(g, op, nodes, op_arity(op->code)));
}

legal legal_map(graph *g, const scalar_op *op, const legal *operands) {
  legal a = operands[0];
  switch (op->code) {
  case OP_CONVERT: return legal_convert(g, a, op->result);
  case OP_SELECT: return legal_select(g, a.parts[0], operands[1], operands[2]);
  case OP_COMPLEX: return legal_complex(a.parts[0], operands[1].parts[0]);
  case OP_REAL: return (legal){op->result, {a.parts[0]}};
  case OP_IMAG:
    return dtype_is_complex(a.dtype) ? legal_of(a.parts[1]) : legal_zeros(g, legal_type(a));
  default: return compute(g, op, operands);
  }
}

legal legal_binary(graph *g, opcode code, legal a, legal b) {
  return compute(g, &(scalar_op){.code = code, .operand = a.dtype, .result = a.dtype},
                 (legal[3]){a, b});
}
