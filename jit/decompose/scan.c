/* A scan is a loop whose state is the scan's results, filled in slice by slice, and a counter. */
#include "jit/decompose/rules.h"

typedef struct scanner {
  ir_cloner *cloner;
  const ir_op *op;
  const term *inputs;
  int64_t length;
  int num_outputs, counter; /* the counter's place in the state is after the results */
  kiln_type *types;         /* of the state */
} scanner;

static const kiln_type INDEX = {.dtype = KILN_I64};

/* The operands of a dynamic slice or update at `position` along `dim`. */
static ir_op addressing(opcode code, const term *tensors, int count, int64_t dim, term position) {
  ir_builder *b = position.builder;
  term operands[2 + KILN_MAX_RANK], zero = like(position, 0);
  for (int i = 0; i < count; i++) operands[i] = tensors[i];
  for (int d = 0; d < type_of(*tensors).rank; d++) operands[count++] = d == dim ? position : zero;
  return (ir_op){
      .code = code, .num_operands = count, .operands = values_of_terms(b, operands, count)};
}

static int_list slice_sizes(term whole, int64_t dim) {
  kiln_type type = type_of(whole);
  int64_t *sizes = COPY_ARRAY(ir_builder_scratch(whole.builder), int64_t, type.dims, type.rank);
  sizes[dim] = 1;
  return (int_list){sizes, type.rank};
}

static term read_slice(term whole, int64_t dim, term position, kiln_type type) {
  ir_op draft = addressing(OP_DYNAMIC_SLICE, &whole, 1, dim, position);
  draft.dims = slice_sizes(whole, dim);
  return term_reshape(term_emit(whole.builder, draft), type.rank, type.dims);
}

static term write_slice(term whole, int64_t dim, term position, term slice) {
  int_list sizes = slice_sizes(whole, dim);
  term pair[] = {whole, term_reshape(slice, sizes.count, sizes.items)};
  return term_emit(whole.builder, addressing(OP_DYNAMIC_UPDATE_SLICE, pair, 2, dim, position));
}

static ir_region condition_of(const scanner *s) {
  ir_builder *b = s->cloner->builder;
  ir_value *state = ir_begin_region(b, s->types, s->counter + 1);
  term goes_on = lt(term_of(b, &state[s->counter]), s->length);
  return ir_end_region(b, &goes_on.value, 1);
}

static ir_region body_of(const scanner *s) {
  ir_builder *b = s->cloner->builder;
  const ir_scan *scan = &s->op->scan;
  const ir_region *step = &s->op->regions[0];
  ir_value *state = ir_begin_region(b, s->types, s->counter + 1);
  term count = term_of(b, &state[s->counter]);
  term position = scan->is_reverse ? sub(s->length - 1, count) : count;
  ir_value **arguments = NEW_ARRAY(ir_builder_scratch(b), ir_value *, step->num_arguments);
  for (int i = 0; i < step->num_arguments; i++)
    arguments[i] =
        i < scan->num_inputs
            ? read_slice(s->inputs[i], scan->dim, position, step->arguments[i].type).value
            : &state[s->num_outputs + i - scan->num_inputs];
  ir_value **yields = ir_inline_region(s->cloner, step, arguments);
  ir_value **next = NEW_ARRAY(ir_builder_scratch(b), ir_value *, s->counter + 1);
  for (int i = 0; i < s->counter; i++) next[i] = yields[i];
  for (int i = 0; i < s->num_outputs; i++)
    next[i] = write_slice(term_of(b, &state[i]), scan->dim, position, term_of(b, next[i])).value;
  next[s->counter] = add(count, 1).value;
  return ir_end_region(b, next, s->counter + 1);
}

void decompose_scan(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  ir_builder *b = c->builder;
  int num_inputs = (int)op->scan.num_inputs, count = op->num_results;
  scanner s = {.cloner = c,
               .op = op,
               .inputs = in,
               .length = (num_inputs ? type_of(in[0]) : op->results[0].type).dims[op->scan.dim],
               .num_outputs = count - (op->num_operands - num_inputs),
               .counter = count,
               .types = NEW_ARRAY(ir_builder_scratch(b), kiln_type, count + 1)};
  for (int i = 0; i < count; i++)
    out[i] = i < s.num_outputs ? term_splat(b, op->results[i].type, 0)
                               : in[num_inputs + i - s.num_outputs];
  if (!s.length) return;
  ir_value **inits = NEW_ARRAY(ir_builder_scratch(b), ir_value *, count + 1);
  for (int i = 0; i <= count; i++) {
    inits[i] = i < count ? out[i].value : term_splat(b, INDEX, 0).value;
    s.types[i] = inits[i]->type;
  }
  ir_region regions[2] = {condition_of(&s)};
  regions[1] = body_of(&s);
  ir_op draft = {.code = OP_WHILE,
                 .num_operands = count + 1,
                 .operands = inits,
                 .num_regions = 2,
                 .regions = regions};
  const ir_op *loop = ir_append(b, &draft, NULL, 0);
  for (int i = 0; i < count; i++) out[i] = term_of(b, &loop->results[i]);
}
