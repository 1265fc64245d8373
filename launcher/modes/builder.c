/* The public builder: the IR's own, with handles that are checked and a failure that sticks. */
#include <limits.h>
#include <stdlib.h>

#include "base/float_mode.h"
#include "launcher/core/arguments.h"
#include "launcher/core/program.h"
#include "launcher/modes/ops.h"

struct kiln_value {
  const kiln_builder *builder;
  ir_value *value;
  kiln_type type; /* a copy, since the module leaves with the program */
  bool is_last;   /* of its op's results, which lie side by side */
};

struct kiln_builder {
  kiln_context *context;
  ir_builder *ir; /* NULL once it has finished */
  arena values;
  size_t num_ops;
  kiln_error failure;
};

/* One call of the API: what it was given, and the values that it defined. */
typedef struct step {
  kiln_builder *builder;
  kiln_type type;
  const char *name, *const *names;
  const void *data;
  const kiln_op *op;
  const kiln_value *const *values;
  size_t count;
  ir_value *made;
  int num_made;
  kiln_value *handles;
} step;

static kiln_status make_handles(void *state, kiln_error *err) {
  (void)err;
  step *s = state;
  arena *a = &s->builder->values;
  s->handles = NEW_ARRAY(a, kiln_value, s->num_made);
  for (int i = 0; i < s->num_made; i++) {
    kiln_type type = s->made[i].type;
    type.dims = COPY_ARRAY(a, int64_t, type.dims, type.rank);
    s->handles[i] = (kiln_value){s->builder, &s->made[i], type, i + 1 == s->num_made};
  }
  return KILN_OK;
}

static const kiln_value *take(kiln_status (*body)(ir_builder *b, void *state, kiln_error *err),
                              step s) {
  kiln_builder *b = s.builder;
  if (!b || b->failure.status) return NULL;
  float_mode callers = float_mode_reset(); /* attributes hold numbers */
  kiln_status status = ir_build(b->ir, body, &s, &b->failure);
  float_mode_restore(callers);
  if (status != KILN_OK || !s.num_made) return NULL;
  return arena_run(&b->values, make_handles, &s, &b->failure) ? NULL : s.handles;
}

static ir_value **unwrap(ir_builder *b, const step *s, const char *role) {
  if (s->count > INT_MAX) ir_build_fail(b, KILN_INVALID_ARGUMENT, "too many %ss", role);
  ir_value **values = NEW_ARRAY(ir_builder_scratch(b), ir_value *, s->count);
  for (size_t i = 0; i < s->count; i++) {
    const kiln_value *v = s->values ? s->values[i] : NULL;
    if (!v || v->builder != s->builder)
      ir_build_fail(b, KILN_INVALID_ARGUMENT, "%s %zu %s", role, i,
                    v ? "belongs to another builder" : "is NULL");
    values[i] = v->value;
  }
  return values;
}

static kiln_status begin(ir_builder *b, void *state, kiln_error *err) {
  (void)state, (void)err;
  ir_begin_function(b, "main", true);
  return KILN_OK;
}

kiln_status kiln_builder_create(kiln_context *context, kiln_builder **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  kiln_builder *b = calloc(1, sizeof *b);
  if (!b) return FAIL_NO_MEMORY(err);
  b->context = context_retain(context);
  kiln_status status = ir_builder_create(NULL, &b->ir, err);
  if (status == KILN_OK) status = ir_build(b->ir, begin, NULL, err);
  if (status == KILN_OK)
    *out = b;
  else
    kiln_builder_release(b);
  return status;
}

void kiln_builder_release(kiln_builder *builder) {
  if (!builder) return;
  ir_builder_free(builder->ir);
  arena_free(&builder->values);
  kiln_context_release(builder->context);
  free(builder);
}

static kiln_status add_argument(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  step *s = state;
  s->made = ir_add_argument(b, s->type, s->name);
  s->num_made = 1;
  return KILN_OK;
}

const kiln_value *kiln_build_argument(kiln_builder *builder, kiln_type type, const char *name) {
  return take(add_argument, (step){.builder = builder, .type = type, .name = name});
}

static kiln_status add_constant(ir_builder *b, void *state, kiln_error *err) {
  step *s = state;
  TRY(type_check(s->type, err));
  if (!s->data && type_bytes(s->type))
    return FAIL(err, KILN_INVALID_ARGUMENT, "a constant's data is NULL");
  s->made = ir_emit_constant(b, s->type, s->data, type_elements(s->type) == 1);
  s->num_made = 1;
  return KILN_OK;
}

const kiln_value *kiln_build_constant(kiln_builder *builder, kiln_type type, const void *data) {
  return take(add_constant, (step){.builder = builder, .type = type, .data = data});
}

static kiln_status add_op(ir_builder *b, void *state, kiln_error *err) {
  step *s = state;
  kiln_op op;
  TRY(op_description_read(s->builder->context, s->op, &op, err));
  const ir_op *added = op_description_append(b, &op, unwrap(b, s, "operand"), (int)s->count);
  s->made = added->results;
  s->num_made = added->num_results;
  return KILN_OK;
}

const kiln_value *kiln_build_op(kiln_builder *builder, const kiln_op *op,
                                const kiln_value *const *operands, size_t num_operands) {
  if (!builder || builder->failure.status) return NULL;
  const kiln_value *first =
      take(add_op, (step){.builder = builder, .op = op, .values = operands, .count = num_operands});
  if (builder->failure.status) error_prefix(&builder->failure, "op %zu", builder->num_ops);
  builder->num_ops++;
  return first;
}

const kiln_value *kiln_value_next(const kiln_value *value) {
  return value && !value->is_last ? value + 1 : NULL;
}

kiln_type kiln_value_type(const kiln_value *value) {
  return value ? value->type : (kiln_type){0};
}

static kiln_status end(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const step *s = state;
  ir_function *function = ir_end_function(b, unwrap(b, s, "result"), (int)s->count);
  for (size_t i = 0; s->names && i < s->count; i++)
    if (s->names[i])
      function->result_names[i] =
          arena_string(&ir_builder_module(b)->arena, s->names[i], strlen(s->names[i]));
  return KILN_OK;
}

kiln_status kiln_builder_finish(kiln_builder *builder, const kiln_value *const *results,
                                const char *const *names, size_t num_results, kiln_program **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(builder);
  take(end, (step){.builder = builder, .values = results, .names = names, .count = num_results});
  kiln_status status = builder->failure.status;
  if (status != KILN_OK) return FAIL(err, status, "%s", builder->failure.message);
  error_set(&builder->failure, KILN_FAILED_PRECONDITION, "the builder has finished");
  ir_builder *ir = builder->ir;
  builder->ir = NULL;
  ir_module *module;
  const ir_function *entry;
  TRY(ir_builder_finish(ir, &module, err));
  float_mode callers = float_mode_reset();
  status = built_entry(&module, &entry, err);
  float_mode_restore(callers);
  TRY(status);
  return program_adopt(builder->context, module, entry, out, err);
}
