/* Sorting, as a stable merge sort of positions. It ends even if the comparator is no order. */
#include "jit/interpret/machine.h"

typedef struct sorter {
  machine *m;
  const ir_op *op;
  int64_t length, stride, lines;
  int64_t *positions; /* of one line, followed by as much room for merging */
  cell *arguments;    /* of the comparator */
} sorter;

static bool precedes(const sorter *s, int64_t a, int64_t b) {
  const ir_op *op = s->op;
  for (int i = 0; i < op->num_operands; i++) {
    s->arguments[2 * i] = get_element(s->m, op->operands[i], a);
    s->arguments[2 * i + 1] = get_element(s->m, op->operands[i], b);
  }
  if (op->code == OP_TOP_K) {
    scalar_op greater = {OP_COMPARE, op->operands[0]->type.dtype, KILN_BOOL, CMP_GT,
                         .total_order = true};
    return scalar_apply(&greater, (scalar[]){s->arguments[0].real, s->arguments[1].real});
  }
  machine_apply(s->m, &op->regions[0], s->arguments, s->arguments);
  return s->arguments[0].real;
}

static void merge_sort(const sorter *s, int64_t *items, int64_t count) {
  if (count < 2) return;
  machine_poll(s->m);
  int64_t half = count / 2, *left = s->positions + s->length;
  merge_sort(s, items, half);
  merge_sort(s, items + half, count - half);
  memcpy(left, items, (size_t)half * sizeof *items);
  for (int64_t to = 0, i = 0, j = half; i < half; to++)
    items[to] = j < count && precedes(s, items[j], left[i]) ? items[j++] : left[i++];
}

static sorter sorter_create(machine *m, const ir_op *op, int dim) {
  kiln_type type = op->operands[0]->type;
  sorter s = {m, op, .length = type.dims[dim], .lines = type_elements(type) / type.dims[dim]};
  s.stride = product_of((int_list){type.dims + dim + 1, type.rank - dim - 1});
  s.positions = machine_allocate(m, (size_t)s.length, 2 * sizeof *s.positions);
  s.arguments = machine_allocate(m, (size_t)op->num_operands, 2 * sizeof *s.arguments);
  return s;
}

static void sorter_release(sorter *s) {
  machine_release(s->positions);
  machine_release(s->arguments);
}

/* Returns where the line starts. */
static int64_t sort_line(const sorter *s, int64_t line) {
  int64_t start = line / s->stride * s->length * s->stride + line % s->stride;
  for (int64_t i = 0; i < s->length; i++) s->positions[i] = start + i * s->stride;
  merge_sort(s, s->positions, s->length);
  return start;
}

void eval_sort(machine *m, const ir_op *op) {
  sorter s = sorter_create(m, op, (int)op->dim);
  for (int64_t line = 0; line < s.lines; line++) {
    int64_t start = sort_line(&s, line);
    for (int r = 0; r < op->num_results; r++)
      for (int64_t i = 0; i < s.length; i++)
        set_element(m, &op->results[r], start + i * s.stride,
                    get_element(m, op->operands[r], s.positions[i]));
  }
  sorter_release(&s);
}

void eval_top_k(machine *m, const ir_op *op) {
  sorter s = sorter_create(m, op, op->operands[0]->type.rank - 1);
  for (int64_t line = 0; line < s.lines; line++) {
    int64_t start = sort_line(&s, line);
    for (int64_t i = 0, to = line * op->k; i < op->k; i++, to++) {
      set_element(m, &op->results[0], to, get_element(m, op->operands[0], s.positions[i]));
      set_element(m, &op->results[1], to, (cell){(scalar)(s.positions[i] - start), 0});
    }
  }
  sorter_release(&s);
}
