/* The programs that variables make from others: with aliases, frozen and lifted. */
#include <stdio.h>
#include <stdlib.h>

#include "jit/cluster/cluster.h"
#include "jit/ir/builder.h"
#include "launcher/core/arguments.h"
#include "launcher/core/signature.h"
#include "launcher/shapes/shapes.h"
#include "launcher/variables/bound.h"

typedef struct rewriting {
  const kiln_program *program;
  bool (*rewrite)(ir_cloner *c, const ir_op *op); /* may be NULL */
  void *state;
  const ir_function *source;
  ir_function *clone;
} rewriting;

static kiln_status clone_entry(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  rewriting *r = state;
  ir_cloner cloner = {.builder = b, .rewrite = r->rewrite, .state = r->state};
  r->clone = ir_clone_function(&cloner, r->source, NULL);
  return KILN_OK;
}

static kiln_status rewrite_module(rewriting *r, ir_module **out, kiln_error *err) {
  TRY(program_function(r->program, &r->source, err));
  return ir_build_module(r->source->module, clone_entry, r, out, err);
}

static kiln_status rewrite_program(rewriting r, kiln_program **out, kiln_error *err) {
  ir_module *module;
  TRY(rewrite_module(&r, &module, err));
  return program_adopt(r.program->context, module, r.clone, out, err);
}

/* Aliases */

typedef struct aliasing {
  const kiln_program *program;
  int32_t *aliases;
} aliasing;

static kiln_status make_aliased(void *state, ir_module **module, const ir_function **entry,
                                kiln_error *err) {
  const aliasing *a = state;
  rewriting r = {.program = a->program};
  TRY(rewrite_module(&r, module, err));
  memcpy(r.clone->aliases, a->aliases, a->program->num_arguments * sizeof *a->aliases);
  *entry = r.clone;
  return KILN_OK;
}

/* Turns fates into aliases that pair the variables rightly. False if they were paired so already.
 */
static bool correct_fates(const kiln_bound_program *bound, int32_t *fates) {
  bool has_changed = false;
  for (size_t i = 0; i < bound->program->num_arguments; i++)
    if (fates[i] < 0) fates[i] = -1;
  for (const variable_use *use = bound->uses; use < bound->uses + bound->count; use++) {
    if (!use_is_update(use)) continue;
    has_changed |= fates[use->argument] != use->result;
    fates[use->argument] = use->result;
  }
  return has_changed;
}

kiln_status bound_with_aliases(const kiln_bound_program *bound, const kiln_program *p,
                               const kiln_compile_options *options, kiln_program **out,
                               kiln_error *err) {
  int32_t *fates = calloc(p->num_arguments + 1, sizeof *fates);
  if (!fates) return FAIL_NO_MEMORY(err);
  signature s = {.program = p, .donated = options->donated, .num_donated = options->num_donated};
  kiln_status status = signature_pair_donations(&s, fates, err);
  if (status == KILN_OK && correct_fates(bound, fates)) {
    digest key[] = {digest_of("aliases", 7), p->spelling,
                    digest_of(fates, p->num_arguments * sizeof *fates)};
    status = program_derive(p->context, digest_of(key, sizeof key), make_aliased,
                            &(aliasing){p, fates}, out, err);
  } else if (status == KILN_OK) {
    *out = program_retain(p);
  }
  free(fates);
  return status;
}

/* Freezing */

typedef struct freezing {
  const kiln_bound_program *bound;
  kiln_tensor **values; /* for each claim; on the host, or NULL if it is not frozen */
} freezing;

static bool freeze_read(ir_cloner *c, const ir_op *op) {
  const freezing *f = c->state;
  kiln_variable_key key = bound_key_of(f->bound, op);
  if (!key.shared_name) return false;
  const claim *read = bound_claim_of(f->bound, key); /* NULL in another custom call's functions */
  const kiln_tensor *value = read ? f->values[read - f->bound->claims] : NULL;
  if (!value) return false;
  kiln_error cause;
  if (variable_match_type(read->variable, value->type, op->results[0].type, &cause))
    ir_build_fail(c->builder, cause.status, "%s", cause.message);
  ir_map(c, &op->results[0], ir_emit_constant(c->builder, value->type, value->data, false));
  return true;
}

static kiln_status fetch_read_only(const freezing *f, kiln_error *err) {
  const kiln_bound_program *bound = f->bound;
  device *host = bound->store->context->manager.entries[0].device;
  for (size_t i = 0; i < bound->count; i++) {
    const variable *v = bound->claims[i].variable;
    if (bound->claims[i].writes) continue;
    if (!v->value) return variable_refuse_empty(bound->store, v->key, err);
    if (bound->uses[i].argument != NOT_LINKED)
      TRY(variable_check_type(v, bound->program->values[bound->uses[i].argument].type, err));
    TRY(tensor_transfer(v->value, host, &f->values[i], err));
  }
  return KILN_OK;
}

static kiln_status freeze_arguments(const freezing *f, const kiln_program *program,
                                    kiln_program **out, kiln_error *err) {
  size_t count = program->num_arguments;
  kiln_type *types = calloc(count + 1, sizeof *types + sizeof(void *));
  if (!types) return FAIL_NO_MEMORY(err);
  const void **constants = (const void **)(types + count);
  for (size_t i = 0; i < count; i++) types[i] = program->values[i].type;
  for (size_t i = 0; i < f->bound->count; i++) {
    int32_t argument = f->bound->uses[i].argument;
    if (argument == NOT_LINKED || !f->values[i]) continue;
    types[argument] = f->values[i]->type;
    constants[argument] = f->values[i]->data;
  }
  kiln_status status = program_specialize(program, types, constants, out, err);
  free(types);
  return status;
}

static kiln_status freeze(freezing *f, kiln_program **out, kiln_error *err) {
  const kiln_bound_program *bound = f->bound;
  TRY(claims_lock(bound->claims, bound->count, NULL, err));
  kiln_status status = fetch_read_only(f, err);
  claims_unlock(bound->claims, bound->count);
  TRY(status);
  kiln_program *without_reads;
  TRY(rewrite_program((rewriting){.program = bound->program, .rewrite = freeze_read, .state = f},
                      &without_reads, err));
  status = freeze_arguments(f, without_reads, out, err);
  kiln_program_release(without_reads);
  return status;
}

kiln_status kiln_bound_program_freeze(kiln_bound_program *bound, kiln_program **out,
                                      kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(bound);
  freezing f = {bound, calloc(bound->count + 1, sizeof *f.values)};
  if (!f.values) return FAIL_NO_MEMORY(err);
  kiln_status status = freeze(&f, out, err);
  for (size_t i = 0; i < bound->count; i++) kiln_tensor_release(f.values[i]);
  free(f.values);
  return status;
}

/* Lifting. Calls are inlined, so that every constant is within reach of the entry's arguments. */

typedef struct lifted {
  const ir_op *constant;
  ir_value *argument;
} lifted;

typedef struct lifting {
  kiln_variables *store;
  kiln_variable_key prefix;
  size_t min_bytes;
  bool keeps_integers; /* shapes may be computed from them */
  const char *device_around;
  table seen;
  assignments values;
} lifting;

static bool is_lifted_from(const void *entry, const void *constant) {
  return ((const lifted *)entry)->constant == constant;
}

static kiln_status claim_constant(lifting *l, const char *name, const ir_op *op, kiln_error *err) {
  kiln_variable_key key = {l->prefix.device, l->prefix.container, name};
  variable *v;
  TRY(variable_intern(l->store, key, &v, err));
  if (variable_peek(v, NULL))
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is already a %s: choose another prefix",
                variable_name(key).text);
  kiln_tensor *value;
  TRY(kiln_tensor_create(l->store->context, key.device, op->results[0].type, op->constant.data,
                         &value, err));
  return assignments_add(&l->values, v, value, err);
}

static ir_value *argument_for(ir_cloner *c, const ir_op *op) {
  lifting *l = c->state;
  uint64_t hash = hash_mix(0, (uintptr_t)op);
  lifted *entry = table_find(&l->seen, hash, is_lifted_from, op);
  if (entry) return entry->argument;
  arena *scratch = ir_builder_scratch(c->builder);
  size_t capacity = strlen(l->prefix.shared_name) + 24;
  char *name = NEW_ARRAY(scratch, char, capacity);
  snprintf(name, capacity, "%s%zu", l->prefix.shared_name, l->seen.count);
  kiln_error cause;
  if (claim_constant(l, name, op, &cause))
    ir_build_fail(c->builder, cause.status, "%s", cause.message);
  entry = NEW(scratch, lifted);
  *entry = (lifted){op, ir_add_argument(c->builder, op->results[0].type, name)};
  table_add(scratch, &l->seen, hash, entry);
  return entry->argument;
}

static bool is_liftable(const lifting *l, const ir_op *op) {
  if (op->code != OP_CONSTANT || op->constant.is_splat) return false;
  kiln_type type = op->results[0].type;
  return type_elements(type) > 1 && type_bytes(type) >= l->min_bytes &&
         !(l->keeps_integers && dtype_is_integer(type.dtype));
}

static bool lift_constant(ir_cloner *c, const ir_op *op) {
  lifting *l = c->state;
  if (is_liftable(l, op)) {
    ir_map(c, &op->results[0], argument_for(c, op));
    return true;
  }
  if (op_class_of(op->code) == CLASS_EXTERN) c->rewrite = NULL; /* its parts are run elsewhere */
  clone_inlining(c, op, &l->device_around);
  c->rewrite = lift_constant;
  return true;
}

kiln_status kiln_variables_lift(kiln_variables *variables, const kiln_program *program,
                                kiln_variable_key prefix, size_t min_bytes, kiln_program **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(variables);
  REQUIRE(program);
  REQUIRE(prefix.shared_name);
  if (program->context != variables->context)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the program belongs to another context");
  lifting l = {.store = variables,
               .prefix = prefix,
               .min_bytes = min_bytes,
               .keeps_integers = !program->is_static};
  kiln_program *made = NULL;
  kiln_status status = rewrite_program(
      (rewriting){.program = program, .rewrite = lift_constant, .state = &l}, &made, err);
  if (status == KILN_OK) status = assignments_commit(&l.values, err);
  assignments_free(&l.values);
  if (status == KILN_OK)
    *out = made;
  else
    kiln_program_release(made);
  return status;
}
