#include "launcher/parallel/combiner.h"

#include <assert.h>
#include <stdlib.h>

#include "jit/ir/builder.h"
#include "launcher/core/lookup.h"
#include "launcher/core/tensor.h"
#include "launcher/parallel/groups.h"
#include "launcher/stages.h"

static ir_value *add_operand(ir_builder *b, const combination *c) {
  ir_value *whole =
      ir_add_argument(b, (kiln_type){c->dtype, 2, (int64_t[]){c->rows, c->columns}}, NULL);
  ir_slice band = {IR_LIST(0, c->first_column), IR_LIST(c->rows, c->first_column + c->width),
                   IR_LIST(1, 1)};
  ir_value *part = ir_emit(b, (ir_op){.code = OP_SLICE, IR_OPERANDS(whole), .slice = band});
  return ir_emit_as(b, IR_ANY_SHAPE(c->op->results[0].type.dtype),
                    (ir_op){.code = OP_CONVERT, IR_OPERANDS(part)});
}

static kiln_status build_fold(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const combination *c = state;
  ir_cloner cloner = {.builder = b};
  ir_begin_function(b, "combiner", true);
  ir_value *sum = add_operand(b, c);
  for (int i = 1; i < c->members; i++) {
    ir_value *next = add_operand(b, c);
    ir_region region = ir_clone_region(&cloner, &c->op->regions[0], NULL);
    sum = ir_emit(b, (ir_op){.code = OP_MAP,
                             IR_OPERANDS(sum, next),
                             .regions = &region,
                             .num_regions = 1,
                             .dims = IR_LIST(0, 1)});
  }
  ir_end_function(b, &sum, 1);
  return KILN_OK;
}

static kiln_status make_fold(void *state, ir_module **module, const ir_function **entry,
                             kiln_error *err) {
  const ir_function *source;
  TRY(program_function(((const combination *)state)->program, &source, err));
  TRY(ir_build_module(source->module, build_fold, state, module, err));
  *entry = (*module)->functions.items[(*module)->functions.count - 1];
  return KILN_OK;
}

static kiln_status derive_fold(const combination *c, kiln_program **out, kiln_error *err) {
  const ir_op *const *externs;
  size_t count, position = 0;
  TRY(program_externs(c->program, &externs, &count, err));
  while (position < count && externs[position] != c->op) position++;
  assert(position < count);
  struct {
    char purpose[8];
    digest program;
    int64_t facts[7];
  } key = {
      "combine",
      c->program->spelling,
      {(int64_t)position, c->dtype, c->members, c->rows, c->columns, c->first_column, c->width}};
  return program_derive(c->program->context, digest_of(&key, sizeof key), make_fold, (void *)c, out,
                        err);
}

kiln_status combiner_digest(const kiln_program *program, const ir_op *op, digest *out,
                            kiln_error *err) {
  combination pair = {program, op, op->results[0].type.dtype, 2, 1, 1, 0, 1};
  kiln_program *fold;
  TRY(derive_fold(&pair, &fold, err));
  *out = fold->digest;
  kiln_program_release(fold);
  return KILN_OK;
}

/* The policy is not asked, since every member must come by the same bits. */
static kiln_status acquire_code(const kiln_program *fold, cache_hold *out, kiln_error *err) {
  signature s;
  TRY(signature_form(fold, &(kiln_compile_options){0}, &direct_path, &s, err));
  return lookup_acquire(&(lookup){.signature = &s}, out, err);
}

kiln_status combiner_compile(const combination *c, kiln_error *err) {
  kiln_program *fold;
  TRY(derive_fold(c, &fold, err));
  cache_hold hold;
  kiln_status status = acquire_code(fold, &hold, err);
  if (status == KILN_OK) cache_release(&hold);
  kiln_program_release(fold);
  return status;
}

static kiln_status launch_compiled(const kiln_program *fold, const invocation *call,
                                   kiln_error *err) {
  cache_hold hold;
  TRY(acquire_code(fold, &hold, err));
  kiln_status status = direct_path.launch(hold.executable, fold, call, err);
  cache_release(&hold);
  return status;
}

/* `views` has room for the operands and the result. */
static kiln_status run_fold(const kiln_program *fold, bool interprets, const void *const *operands,
                            void *result, kiln_tensor *views, kiln_error *err) {
  size_t count = fold->num_arguments;
  kiln_tensor *tensors[count + 1];
  for (size_t i = 0; i <= count; i++) {
    views[i] = (kiln_tensor){.context = fold->context,
                             .device = fold->context->manager.entries[0].device,
                             .storage = &borrowed_storage,
                             .data = i < count ? (void *)operands[i] : result,
                             .size = type_bytes(fold->values[i].type),
                             .holders = 1,
                             .type = fold->values[i].type};
    tensors[i] = &views[i];
  }
  invocation call = invocation_plain(fold->context);
  call.inputs = tensors;
  call.num_inputs = count;
  call.outputs = tensors + count;
  call.num_outputs = 1;
  return (interprets ? stage_interpret : launch_compiled)(fold, &call, err);
}

kiln_status combiner_run(const combination *c, bool interprets, const void *const *operands,
                         void *result, kiln_error *err) {
  kiln_program *fold;
  TRY(derive_fold(c, &fold, err));
  kiln_tensor few[MAX_PROCESSES + 1];
  kiln_tensor *views = c->members > MAX_PROCESSES ? malloc((c->members + 1) * sizeof *views) : few;
  kiln_status status =
      views ? run_fold(fold, interprets, operands, result, views, err) : FAIL_NO_MEMORY(err);
  if (views != few) free(views);
  kiln_program_release(fold);
  return status;
}
