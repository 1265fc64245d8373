#include "launcher/core/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "base/float_mode.h"
#include "base/types.h"

/* In nanoseconds. They need only be right to within a small factor. */
enum {
  INTERPRET_OP = 100,
  INTERPRET_STEP = 15,
  COMPILE_PROGRAM = 1500000,
  COMPILE_OP = 50000,
};

typedef struct survey {
  policy_case *found;
  double *calls; /* the cost of each function, or 0 until it is known */
} survey;

static double product(int_list sizes) {
  double total = 1;
  for (int i = 0; i < sizes.count; i++) total *= (double)sizes.items[i];
  return total;
}

static double elements(const ir_value *value) {
  return (double)type_elements(value->type);
}

static double terms_of_dot(const ir_op *op) {
  double terms = 1;
  for (int i = 0; i < op->dot.lhs_contracting.count; i++)
    terms *= (double)op->operands[0]->type.dims[op->dot.lhs_contracting.items[i]];
  return terms;
}

/* How often the op handles an element, or applies its regions. */
static double steps_of(const ir_op *op) {
  double written = op->num_results ? elements(op->results) : 0;
  double read = op->num_operands ? elements(op->operands[0]) : 0;
  switch (op->code) {
  case OP_IF:
  case OP_CASE: return 1;
  case OP_DOT_GENERAL: return written * terms_of_dot(op);
  case OP_CONVOLUTION: {
    const ir_value *kernel = op->operands[1];
    double features = (double)kernel->type.dims[op->convolution.kernel_output];
    return written * elements(kernel) / fmax(features, 1);
  }
  case OP_REDUCE: return read + written;
  case OP_REDUCE_WINDOW: return written * product(op->window.sizes);
  case OP_SELECT_AND_SCATTER:
    return written + elements(op->operands[1]) * product(op->window.sizes);
  case OP_SCATTER: return written + elements(op->operands[op->num_operands - 1]);
  case OP_SORT:
  case OP_TOP_K: return read * log2(read + 2);
  default: return written;
  }
}

static double survey_region(survey *s, const ir_region *region);

static double survey_op(survey *s, const ir_op *op) {
  s->found->family = hash_mix(s->found->family, op->code);
  s->found->compile_ns += COMPILE_OP;
  if (op->code == OP_CALL) {
    double *cost = &s->calls[op->callee->index];
    if (*cost == 0) *cost = INTERPRET_OP + survey_region(s, &op->callee->body);
    return *cost;
  }
  double step = INTERPRET_STEP;
  for (int i = 0; i < op->num_regions; i++) step += survey_region(s, &op->regions[i]);
  /* Nothing bounds a loop's trips. */
  if (op->code == OP_WHILE || isinf(step)) return INFINITY;
  return INTERPRET_OP + steps_of(op) * step;
}

static double survey_region(survey *s, const ir_region *region) {
  double cost = 0;
  for (int i = 0; i < region->num_arguments; i++)
    cost += INTERPRET_STEP * elements(&region->arguments[i]);
  for (int i = 0; i < region->num_ops; i++) cost += survey_op(s, region->ops[i]);
  return cost;
}

kiln_status estimate_costs(const ir_function *entry, policy_case *out, kiln_error *err) {
  survey s = {out, calloc(entry->module->functions.count, sizeof *s.calls)};
  if (!s.calls) return FAIL_NO_MEMORY(err);
  out->family = 0;
  out->compile_ns = COMPILE_PROGRAM;
  float_mode callers = float_mode_reset();
  out->interpret_ns = (int64_t)fmin(survey_region(&s, &entry->body), 1e18);
  float_mode_restore(callers);
  free(s.calls);
  return KILN_OK;
}

/* Arithmetic */

static arithmetic sum_of(arithmetic a, arithmetic b) {
  return (arithmetic){a.flops + b.flops, a.transcendentals + b.transcendentals};
}

static arithmetic count_region(arithmetic *calls, const ir_region *region);

static arithmetic count_step(arithmetic *calls, const ir_op *op) {
  switch (op->code) {
  case OP_DOT_GENERAL:
  case OP_CONVOLUTION:
    return (arithmetic){.flops = 2};
    // clang-format off
  case OP_ATAN2: case OP_CBRT: case OP_COSINE: case OP_EXPONENTIAL: case OP_EXPONENTIAL_MINUS_ONE:
  case OP_LOG: case OP_LOG_PLUS_ONE: case OP_LOGISTIC: case OP_POWER: case OP_RSQRT: case OP_SINE:
  case OP_SQRT: case OP_TAN: case OP_TANH: return (arithmetic){.transcendentals = 1};
  // clang-format on
  default: break;
  }
  arithmetic step = {.flops = op_class_of(op->code) == CLASS_ELEMENTWISE};
  for (int i = 0; i < op->num_regions; i++)
    step = sum_of(step, count_region(calls, &op->regions[i]));
  return step;
}

/* `calls` has each function's count, or a negative one until it is known. */
static arithmetic count_op(arithmetic *calls, const ir_op *op) {
  if (op->code == OP_CALL) {
    arithmetic *known = &calls[op->callee->index];
    if (known->flops < 0) *known = count_region(calls, &op->callee->body);
    return *known;
  }
  arithmetic step = count_step(calls, op);
  double steps = op->code == OP_WHILE ? 1 : steps_of(op);
  if (op->code == OP_REDUCE) steps = fmax(elements(op->operands[0]) - elements(op->results), 0);
  return (arithmetic){steps * step.flops, steps * step.transcendentals};
}

static arithmetic count_region(arithmetic *calls, const ir_region *region) {
  arithmetic total = {0};
  for (int i = 0; i < region->num_ops; i++) total = sum_of(total, count_op(calls, region->ops[i]));
  return total;
}

kiln_status estimate_arithmetic(const ir_function *entry, arithmetic *out, kiln_error *err) {
  size_t count = entry->module->functions.count;
  arithmetic *calls = calloc(count, sizeof *calls);
  if (!calls) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < count; i++) calls[i].flops = -1;
  *out = count_region(calls, &entry->body);
  free(calls);
  return KILN_OK;
}
