#include "launcher/pjrt/host/source.h"

#include "jit/ir/builder.h"

typedef struct main_maker {
  const ir_function *entry;
  const int32_t *fates;
} main_maker;

static kiln_status build_main(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const main_maker *m = state;
  const ir_region *body = &m->entry->body;
  ir_begin_function(b, "main", true);
  ir_value **arguments = NEW_ARRAY(ir_builder_scratch(b), ir_value *, body->num_arguments);
  for (int i = 0; i < body->num_arguments; i++)
    arguments[i] = ir_add_argument(b, body->arguments[i].type, m->entry->argument_names[i]);
  ir_cloner cloner = {.builder = b};
  ir_function *f = ir_end_function(b, ir_inline_region(&cloner, body, arguments), body->num_yields);
  for (int i = 0; i < body->num_arguments; i++) f->aliases[i] = m->fates[i] < 0 ? -1 : m->fates[i];
  return KILN_OK;
}

/* Externs are the work of kiln's servers, which only its own client can reach. Another plugin may
 * have a function of the same name, with another meaning, or may abort for the lack of one. */
static kiln_status refuse_externs(const plugin *p, const kiln_program *program, kiln_error *err) {
  const ir_op *const *externs;
  size_t count;
  TRY(program_externs(program, &externs, &count, err));
  const ir_op *op = externs[0];
  bool is_call = op->code == OP_CUSTOM_CALL;
  return FAIL(err, KILN_UNSUPPORTED,
              "the %s plugin cannot run %s%s%s, which needs kiln's own client, the direct path or "
              "--mode auto_jit",
              p->type, op_name(op->code), is_call ? " @" : "",
              is_call ? op->custom_call.target : "");
}

kiln_status source_write(const plugin *p, const kiln_program *program, const int32_t *fates,
                         bytes *out, kiln_error *err) {
  if (program->has_externs && !p->is_own) return refuse_externs(p, program, err);
  for (size_t i = 0; i < program_num_values(program); i++)
    TRY(plugin_check_type(p, program->values[i].type, err));
  main_maker maker = {.fates = fates};
  TRY(program_function(program, &maker.entry, err));
  ir_module *module;
  TRY(ir_build_module(maker.entry->module, build_main, &maker, &module, err));
  module->num_replicas = module->num_partitions = 1; /* each replica is a launch of its own */
  kiln_status status = ir_print(module, out, err);
  ir_module_free(module);
  return status;
}
