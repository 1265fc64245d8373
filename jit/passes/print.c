/* Kernels and plans as text. */
#include <inttypes.h>
#include <string.h>

#include "jit/passes/kernel.h"

typedef struct printer {
  arena *arena;
  const kernel *kernel;
  bytes *out;
  const stage *stage;
  expr_map positions; /* into the stage's list of expressions */
} printer;

/* Indices, leaves and plain loads are written where they are used. The rest get a line each. */
static bool is_inline(expr e) {
  if (e->kind == EXPR_LOAD) return e->num_args == 1 && !e->args[0]->reads_memory;
  return e->kind != EXPR_APPLY && e->kind != EXPR_MULTIPLY_ADD && !is_division(e);
}

static void put(const printer *p, const char *text) {
  bytes_append(p->out, text, strlen(text));
}

static void print_use(const printer *p, expr e);

static void print_constant(const printer *p, expr e) {
  if (dtype_is_float(e->dtype))
    bytes_printf(p->out, "0x%" PRIx64, (uint64_t)e->value);
  else
    bytes_printf(p->out, "%" PRId64, scalar_to_int(e->dtype, (scalar)e->value));
  if (e->dtype != KILN_I64) bytes_printf(p->out, ":%s", kiln_dtype_name(e->dtype));
}

static void print_sum(const printer *p, expr e, int64_t origin) {
  for (int i = 0; i < e->num_args; i++) {
    if (i) put(p, " + ");
    if (e->scales[i] != 1) bytes_printf(p->out, "%" PRId64 "*", e->scales[i]);
    print_use(p, e->args[i]);
  }
  if (e->value != origin || !e->num_args)
    bytes_printf(p->out, "%s%" PRId64, e->num_args ? " + " : "", e->value - origin);
}

static void print_element(const printer *p, const buffer *b, expr index) {
  size_t position = kernel_buffer_position(p->kernel, b);
  bytes_printf(p->out, "b%zu[", position);
  if (index->kind == EXPR_SUM || index->kind == EXPR_CONSTANT)
    print_sum(p, index, p->kernel->buffers.items[position].origin);
  else
    print_use(p, index);
  put(p, "]");
}

static void print_operation(const printer *p, expr e) {
  static const char *const directions[] = {"eq", "ne", "lt", "le", "gt", "ge"};
  const scalar_op *op = &e->op;
  put(p, e->kind == EXPR_APPLY ? strchr(op_name(op->code), '.') + 1 : "multiply_add");
  if (e->kind == EXPR_APPLY && op->code == OP_COMPARE)
    bytes_printf(p->out, ".%s%s", directions[op->direction], op->total_order ? ".total" : "");
  if (e->kind == EXPR_APPLY && op->code == OP_REDUCE_PRECISION)
    bytes_printf(p->out, ".e%dm%d", op->exponent_bits, op->mantissa_bits);
  bytes_printf(p->out, ".%s", kiln_dtype_name(e->dtype));
  for (int i = 0; i < e->num_args; i++) {
    put(p, i ? ", " : " ");
    print_use(p, e->args[i]);
  }
}

static void print_optional(const printer *p, const char *label, expr e) {
  if (!e) return;
  put(p, label);
  print_use(p, e);
}

static void print_definition(const printer *p, expr e) {
  switch (e->kind) {
  case EXPR_CONSTANT: print_constant(p, e); break;
  case EXPR_VARIABLE: bytes_printf(p->out, "i%" PRId64, e->value); break;
  case EXPR_FORMAL: bytes_printf(p->out, "$%" PRId64, e->value); break;
  case EXPR_SUM:
    put(p, "(");
    print_sum(p, e, 0);
    put(p, ")");
    break;
  case EXPR_QUOTIENT:
  case EXPR_REMAINDER:
    print_use(p, e->args[0]);
    bytes_printf(p->out, " %c %" PRId64, e->kind == EXPR_QUOTIENT ? '/' : '%', e->value);
    break;
  case EXPR_LOAD:
    print_element(p, e->buffer, e->args[0]);
    print_optional(p, " if ", load_guard(e));
    break;
  case EXPR_APPLY:
  case EXPR_MULTIPLY_ADD: print_operation(p, e); break;
  }
}

static void print_use(const printer *p, expr e) {
  const expr *position = expr_map_find(&p->positions, e);
  if (position)
    bytes_printf(p->out, "%%%td", position - p->stage->exprs.items);
  else
    print_definition(p, e);
}

static void print_output(const printer *p, const output *o) {
  print_element(p, o->buffer, o->index);
  print_optional(p, !o->combine ? " = " : p->stage->is_running ? " = scan " : " = fold ", o->value);
  print_optional(p, " by ", o->combine);
  print_optional(p, " from ", o->init);
  print_optional(p, " in any order with ", o->neutral);
  print_optional(p, " if ", p->stage->guard);
}

static void print_stage(printer p, const stage *s, int indent) {
  p.stage = s;
  put(&p, "for");
  for (int v = 0; v < s->rank; v++)
    bytes_printf(p.out, "%s i%d < %" PRId64, v == s->parallel ? " then" : "", v, s->extents[v]);
  for (size_t i = 0; i < s->exprs.count; i++) {
    expr e = s->exprs.items[i];
    if (is_inline(e)) continue;
    bytes_printf(p.out, "\n%*s%%%zu = ", indent + 2, "", i);
    print_definition(&p, e);
    expr_map_add(p.arena, &p.positions, e, (const void *)&s->exprs.items[i]);
  }
  for (int i = 0; i < s->num_outputs; i++) {
    bytes_printf(p.out, "\n%*s", indent + 2, "");
    print_output(&p, &s->outputs[i]);
  }
  put(&p, "\n");
}

static void print_tasks(const printer *p, const block *tasks, int indent) {
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->stage) {
      bytes_printf(p->out, "%*s", indent, "");
      print_stage(*p, t->stage, indent);
    }
    for (int b = 0; b < t->num_blocks; b++) {
      size_t input = kernel_buffer_position(p->kernel, t->input);
      if (t->kind == TASK_LOOP)
        bytes_printf(p->out, "%*swhile b%zu\n", indent, "", input);
      else
        bytes_printf(p->out, "%*scase %d of b%zu\n", indent, "", b, input);
      print_tasks(p, &t->blocks[b], indent + 2);
    }
  }
}

void print_kernel(arena *a, const kernel *k, bytes *out) {
  static const char *const kinds[] = {"serial", "rows", "matmul", "atomic",
                                      "walk",   "sort", "merge"};
  static const char *const residences[] = {"", " scratch", " stack", " mirrored", " staged"};
  bytes_printf(out, "%s, depth %d, tile %" PRId64 " x %" PRId64, kinds[k->kind], k->depth, k->rows,
               k->columns);
  if (k->splits) bytes_printf(out, ", %d threads", k->workers);
  if (k->splits > 1) bytes_printf(out, ", %" PRId64 " splits", k->splits);
  if (k->is_alone) bytes_printf(out, ", alone");
  if (k->is_hasty) bytes_printf(out, ", hasty");
  if (k->kept) bytes_printf(out, ", keeps %" PRId64, k->kept);
  bytes_printf(out, "\n");
  for (size_t i = 0; i < k->buffers.count; i++) {
    const kernel_buffer *b = &k->buffers.items[i];
    bytes_printf(out, "  b%zu: %s[%" PRId64 "]%s\n", i, kiln_dtype_name(b->buffer->dtype),
                 b->buffer->elements, residences[b->residence]);
  }
  print_tasks(&(printer){.arena = a, .kernel = k, .out = out}, &k->tasks, 2);
}

static void print_slot(plan_slot slot, bytes *out) {
  static const char *const spaces[] = {"arg", "result", "const", "temp", "cancel", "scratch"};
  bool is_numbered = slot.space == SPACE_ARGUMENT || slot.space == SPACE_RESULT;
  bytes_printf(out, " %s", spaces[slot.space]);
  if (is_numbered) bytes_printf(out, "%u", slot.index);
  if (slot.offset || !is_numbered) bytes_printf(out, "+%" PRIu64, slot.offset);
}

static void print_steps(const plan *p, size_t first, size_t end, int indent, bytes *out) {
  static const char *const kinds[] = {"kernel", "routine", "copy", "block", "loop",
                                      "branch", "extern",  "dot",  "slices"};
  for (size_t i = first; i < end; i += 1 + p->steps[i].nested) {
    const plan_step *step = &p->steps[i];
    bytes_printf(out, "%*s%s", indent, "", kinds[step->kind]);
    if (step->kind == STEP_KERNEL || step->kind == STEP_ROUTINE || step->kind == STEP_EXTERN)
      bytes_printf(out, " %u", step->callee);
    if (step->items && step->kind != STEP_LOOP)
      bytes_printf(out, " (items %" PRId64 ", workers %u)", step->items, step->workers);
    for (size_t s = 0; s < step->num_slots; s++) print_slot(p->slots[step->first_slot + s], out);
    if (step->items && step->kind == STEP_LOOP)
      bytes_printf(out, " (%" PRId64 " trips)", step->items);
    bytes_printf(out, "\n");
    print_steps(p, i + 1, i + 1 + step->nested, indent + 2, out);
  }
}

void print_plan(const plan *p, bytes *out) {
  bytes_printf(out, "plan: %zu bytes of constants, %zu of temporaries, %zu of scratch\n",
               p->constant_bytes, p->temporary_bytes, p->scratch_bytes);
  print_steps(p, 0, p->num_steps, 2, out);
}
