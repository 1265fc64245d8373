/* A tiny eager framework. Each op runs at once through kiln_run_op, and leaves a note on a tape
 * from which gradients are worked out backwards. With it, gradient descent fits a line to some
 * points. */
#include <inttypes.h>
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static kiln_context *context;
static kiln_error err;

static void check(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", err.message);
  exit(1);
}

/* Tensors and the tape */

typedef struct node node;
struct node {
  kiln_tensor *value;
  node *operands[2];
  /* Given the gradient of the node, gives that of one operand. NULL for a leaf. */
  node *(*pull_back)(const node *self, int operand, node *gradient);
  node *gradient;
};

static node tape[64];
static size_t tape_length;

static node *record(node n) {
  if (tape_length == sizeof tape / sizeof *tape) abort();
  tape[tape_length] = n;
  return &tape[tape_length++];
}

static void rewind_tape(size_t length) {
  while (tape_length > length) kiln_tensor_release(tape[--tape_length].value);
  for (size_t i = 0; i < length; i++) tape[i].gradient = NULL;
}

static node *array(kiln_type type, const float *elements) {
  node n = {0};
  check(kiln_tensor_create(context, 0, type, elements, &n.value, &err));
  return record(n);
}

static node *scalar(float value) {
  return array((kiln_type){KILN_F32, 0, NULL}, &value);
}

static float item(const node *n) {
  float value;
  check(kiln_tensor_read(n->value, &value, sizeof value, &err));
  return value;
}

/* Runs `op` on the operands of `n`, and records that with its value. */
static node *apply(kiln_op op, node n) {
  op.struct_size = sizeof op;
  kiln_tensor *inputs[] = {n.operands[0]->value, n.operands[1] ? n.operands[1]->value : NULL};
  kiln_call call = {sizeof call, inputs, inputs[1] ? 2 : 1, &n.value, .num_outputs = 1};
  check(kiln_run_op(context, &op, NULL, &call, &err));
  return record(n);
}

/* Ops and their derivatives */

static node *multiply(node *x, node *y), *sum(node *x), *spread(node *x, const node *like);

static node *pull_back_add(const node *self, int operand, node *gradient) {
  (void)self, (void)operand;
  return gradient;
}

static node *add(node *x, node *y) {
  return apply((kiln_op){.name = "add"}, (node){.operands = {x, y}, pull_back_add});
}

static node *pull_back_multiply(const node *self, int operand, node *gradient) {
  return multiply(gradient, self->operands[!operand]);
}

static node *multiply(node *x, node *y) {
  return apply((kiln_op){.name = "multiply"}, (node){.operands = {x, y}, pull_back_multiply});
}

static node *pull_back_sum(const node *self, int operand, node *gradient) {
  return operand ? gradient : spread(gradient, self->operands[0]);
}

/* Of a vector. */
static node *sum(node *x) {
  kiln_op op = {.name = "reduce", .attributes = "dimensions = array<i64: 0>", .combiner = "add"};
  return apply(op, (node){.operands = {x, scalar(0)}, pull_back_sum});
}

static node *pull_back_spread(const node *self, int operand, node *gradient) {
  (void)self, (void)operand;
  return sum(gradient);
}

/* A scalar, repeated to the shape of a vector. */
static node *spread(node *x, const node *like) {
  kiln_type type = kiln_tensor_type(like->value);
  kiln_op op = {.name = "broadcast_in_dim",
                .attributes = "broadcast_dimensions = array<i64>",
                .result_types = &type,
                .num_result_types = 1};
  return apply(op, (node){.operands = {x}, pull_back_spread});
}

static void backward(node *loss) {
  loss->gradient = scalar(1);
  for (size_t at = (size_t)(loss - tape) + 1; at--;) {
    const node *n = &tape[at];
    for (int i = 0; n->gradient && i < 2 && n->operands[i]; i++) {
      node *part = n->pull_back(n, i, n->gradient), **total = &n->operands[i]->gradient;
      *total = *total ? add(*total, part) : part;
    }
  }
}

/* The parameter is donated, and so updated in place. */
static void descend(node *parameter, float rate) {
  kiln_tensor *inputs[] = {parameter->value, multiply(parameter->gradient, scalar(rate))->value};
  kiln_op op = {sizeof op, .name = "subtract"};
  kiln_compile_options options = {sizeof options, .donated = (size_t[]){0}, .num_donated = 1};
  kiln_call call = {sizeof call, inputs, 2, &parameter->value, .num_outputs = 1};
  check(kiln_run_op(context, &op, &options, &call, &err));
}

/* Fitting a line */

int main(void) {
  check(kiln_context_create(NULL, &context, &err));
  kiln_type points = {KILN_F32, 1, (int64_t[]){5}};
  node *x = array(points, (float[]){-2, -1, 0, 1, 2});
  node *minus_y = array(points, (float[]){5.1F, 1.8F, -1, -3.8F, -7.1F});
  node *slope = scalar(0), *intercept = scalar(0);

  size_t lasting = tape_length;
  for (int step = 0; step < 200; step++) {
    node *error = add(add(multiply(spread(slope, x), x), spread(intercept, x)), minus_y);
    backward(sum(multiply(error, error)));
    descend(slope, 0.02F);
    descend(intercept, 0.02F);
    rewind_tape(lasting);
  }

  printf("y = %.2f x + %.2f\n", item(slope), item(intercept));
  uint64_t launches = kiln_event_count(context, KILN_EVENT_DIRECT_LAUNCH) +
                      kiln_event_count(context, KILN_EVENT_PJRT_LAUNCH);
  printf("%" PRIu64 " ops ran, and %" PRIu64 " needed code\n", launches,
         kiln_event_count(context, KILN_EVENT_MISS));
  rewind_tape(0);
  kiln_context_release(context);
  return 0;
}
