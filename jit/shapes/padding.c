/* Proves padding harmless for one size, by walking the exact and the padded function in step. No
 * reasoning about symbols is needed: what depends on the size is what differs between the two.
 *
 * A value that may not agree carries a fault, which names the op to blame. Faults spread along
 * uses, and matter only where they reach a result, an extern, a branch or the end of a loop. */
#include <assert.h>
#include <string.h>

#include "jit/shapes/padding_rules.h"
#include "jit/shapes/refiner.h"

typedef struct fault {
  const ir_op *op;
  const char *reason;
} fault;

/* The fault of a size itself, which is not to blame until something reads it. */
static const char READS_SIZE[] = "reads the size of a bucketed dimension as data";
static bool is_size(const fault *f) {
  return f->reason == READS_SIZE && f->op->code == OP_CONSTANT;
}

/* The faults in a pair of functions, for all their calls together. They only ever grow. */
typedef struct frame {
  const ir_function *exact, *padded;
  bool runs_on_padding; /* as in a combiner, which is also given elements that are padding */
  bool has_run;
  const fault **faults; /* by value */
} frame;

typedef struct checker {
  arena arena;
  table frames;
  const fault *verdict;
} checker;

static void check_region(checker *c, frame *f, const ir_region *exact, const ir_region *padded,
                         bool on_padding);

static const fault *blame(checker *c, const ir_op *op, const char *reason) {
  fault *f = NEW(&c->arena, fault);
  *f = (fault){op, reason};
  return f;
}

/* What `op` makes of a fault in something that it reads. */
static const fault *inherit(checker *c, const ir_op *op, const fault *read) {
  return read && is_size(read) ? blame(c, op, READS_SIZE) : read;
}

static void refuse(checker *c, const fault *why) {
  if (!c->verdict) c->verdict = why;
}

/* Returns whether that is news. */
static bool spread(frame *f, const ir_value *to, const fault *from) {
  if (!from || f->faults[to->id]) return false;
  f->faults[to->id] = from;
  return true;
}

static const fault *first_fault(const frame *f, ir_value *const *values, int count) {
  for (int i = 0; i < count; i++)
    if (f->faults[values[i]->id]) return f->faults[values[i]->id];
  return NULL;
}

/* Calls */

static bool is_same_frame(const void *entry, const void *key) {
  const frame *a = entry, *b = key;
  return a->exact == b->exact && a->padded == b->padded && a->runs_on_padding == b->runs_on_padding;
}

static frame *frame_of(checker *c, const ir_function *exact, const ir_function *padded,
                       bool on_padding) {
  frame key = {.exact = exact, .padded = padded, .runs_on_padding = on_padding};
  uint64_t hash = hash_mix(exact->index, padded->index);
  frame *f = table_find(&c->frames, hash, is_same_frame, &key);
  if (f) return f;
  f = COPY_ARRAY(&c->arena, frame, &key, 1);
  f->faults = NEW_ARRAY(&c->arena, const fault *, exact->num_values);
  table_add(&c->arena, &c->frames, hash, f);
  return f;
}

static void check_call(checker *c, frame *f, op_pair p, bool on_padding) {
  frame *callee = frame_of(c, p.exact->callee, p.padded->callee, on_padding);
  const ir_region *body = &callee->exact->body;
  bool has_news = !callee->has_run;
  callee->has_run = true;
  for (int i = 0; i < body->num_arguments; i++)
    has_news |= spread(callee, &body->arguments[i], f->faults[p.exact->operands[i]->id]);
  if (has_news) check_region(c, callee, body, &callee->padded->body, on_padding);
  for (int i = 0; i < body->num_yields; i++)
    spread(f, &p.exact->results[i], callee->faults[body->yields[i]->id]);
}

/* Control flow */

static void check_branches(checker *c, frame *f, op_pair p, bool on_padding) {
  refuse(c, inherit(c, p.exact, f->faults[p.exact->operands[0]->id]));
  for (int k = 0; k < p.exact->num_regions; k++) {
    const ir_region *branch = &p.exact->regions[k];
    check_region(c, f, branch, &p.padded->regions[k], on_padding);
    for (int i = 0; i < branch->num_yields; i++)
      spread(f, &p.exact->results[i], f->faults[branch->yields[i]->id]);
  }
}

static bool spread_state(frame *f, const ir_op *loop, ir_value *const *from) {
  bool is_news = false;
  for (int i = 0; i < loop->num_results; i++) {
    const fault *carried = f->faults[from[i]->id];
    is_news |= spread(f, &loop->results[i], carried);
    for (int k = 0; k < 2; k++) spread(f, &loop->regions[k].arguments[i], carried);
  }
  return is_news;
}

static void check_loop(checker *c, frame *f, op_pair p, bool on_padding) {
  const ir_region *condition = &p.exact->regions[0], *body = &p.exact->regions[1];
  spread_state(f, p.exact, p.exact->operands);
  do {
    check_region(c, f, condition, &p.padded->regions[0], on_padding);
    if (on_padding || f->faults[condition->yields[0]->id])
      refuse(c, blame(c, p.exact, "has an end that could depend on a bucket's size or padding"));
    check_region(c, f, body, &p.padded->regions[1], on_padding);
  } while (!c->verdict && spread_state(f, p.exact, body->yields));
}

/* Single ops */

static bool constants_differ(op_pair p) {
  kiln_type type = p.exact->results->type;
  const ir_constant *a = &p.exact->constant, *b = &p.padded->constant;
  if (a->data == b->data) return false;
  size_t size = a->is_splat ? kiln_dtype_size(type.dtype) : type_bytes(type);
  return a->is_splat != b->is_splat || memcmp(a->data, b->data, size) != 0;
}

static void check_extern(checker *c, frame *f, op_pair p, bool on_padding) {
  if (on_padding || pair_has_padding(p))
    refuse(c, blame(c, p.exact, "would see the padding of a bucketed dimension"));
  refuse(c, inherit(c, p.exact, first_fault(f, p.exact->operands, p.exact->num_operands)));
}

static void check_plain_op(checker *c, frame *f, op_pair p, bool on_padding) {
  const ir_op *op = p.exact;
  const fault *found = first_fault(f, op->operands, op->num_operands);
  for (int k = 0; k < op->num_regions; k++) {
    const ir_region *region = &op->regions[k];
    check_region(c, f, region, &p.padded->regions[k], on_padding || found || pair_has_padding(p));
    if (!found) found = first_fault(f, region->yields, region->num_yields);
  }
  const char *hazard = found ? NULL : padding_hazard(p);
  found = hazard ? blame(c, op, hazard) : inherit(c, op, found);
  for (int i = 0; i < op->num_results; i++) spread(f, &op->results[i], found);
  if (op->has_effects) refuse(c, found);
}

static void check_op(checker *c, frame *f, op_pair p, bool on_padding) {
  const ir_op *op = p.exact;
  assert(op->code == p.padded->code && op->num_operands == p.padded->num_operands);
  switch (op->code) {
  case OP_CONSTANT:
    if (constants_differ(p)) spread(f, op->results, blame(c, op, READS_SIZE));
    break;
  case OP_CALL: check_call(c, f, p, on_padding); break;
  case OP_CASE:
  case OP_IF: check_branches(c, f, p, on_padding); break;
  case OP_WHILE: check_loop(c, f, p, on_padding); break;
  default:
    if (op_class_of(op->code) == CLASS_EXTERN && !ir_op_is_decomposed(op))
      check_extern(c, f, p, on_padding);
    else
      check_plain_op(c, f, p, on_padding);
  }
}

static void check_region(checker *c, frame *f, const ir_region *exact, const ir_region *padded,
                         bool on_padding) {
  assert(exact->num_ops == padded->num_ops);
  for (int i = 0; i < exact->num_ops && !c->verdict; i++)
    check_op(c, f, (op_pair){exact->ops[i], padded->ops[i]}, on_padding);
}

typedef struct padding_job {
  checker checker;
  const ir_function *exact, *padded;
} padding_job;

static kiln_status check_entry(void *state, kiln_error *err) {
  padding_job *job = state;
  checker *c = &job->checker;
  const ir_region *body = &job->exact->body;
  frame *f = frame_of(c, job->exact, job->padded, false);
  check_region(c, f, body, &job->padded->body, false);
  refuse(c, first_fault(f, body->yields, body->num_yields));
  if (!c->verdict) return KILN_OK;
  const ir_op *op = c->verdict->op;
  return FAIL(err, KILN_UNSUPPORTED, "%s:%u:%u: %s %s", job->exact->module->file_name,
              op->location.line, op->location.column,
              is_size(c->verdict) ? "a result" : op_title(op), c->verdict->reason);
}

kiln_status ir_check_padding(const ir_function *exact, const ir_function *padded, kiln_error *err) {
  padding_job job = {.exact = exact, .padded = padded};
  kiln_status status = arena_run(&job.checker.arena, check_entry, &job, err);
  arena_free(&job.checker.arena);
  return status;
}
