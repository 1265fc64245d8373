/* Works out which variables a program uses, and how. */
#include <stdlib.h>

#include "kiln/shapes.h"
#include "launcher/core/arguments.h"
#include "launcher/stages.h"
#include "launcher/variables/bound.h"

kiln_variable_key bound_key_of(const kiln_bound_program *bound, const ir_op *op) {
  if (!op_touches_variable(op)) return (kiln_variable_key){0};
  return (kiln_variable_key){bound->options.device, variable_call_container(op, bound->container),
                             variable_call_name(op)};
}

static int compare_with_claim(const void *key, const void *c) {
  return variable_key_compare(*(const kiln_variable_key *)key, ((const claim *)c)->variable->key);
}

const claim *bound_claim_of(const kiln_bound_program *bound, kiln_variable_key key) {
  if (!bound->count) return NULL;
  return bsearch(&key, bound->claims, bound->count, sizeof *bound->claims, compare_with_claim);
}

/* One place where the program meets a variable: one of its values, or else a custom call. */
typedef struct mention {
  variable *variable;
  size_t value;
  const ir_op *call;
} mention;

typedef struct binder {
  kiln_bound_program *bound;
  const kiln_bind_options *options;
  bool links_all_results;
  VEC(mention) mentions;
} binder;

static kiln_status add_mention(binder *b, kiln_variable_key key, mention m, kiln_error *err) {
  TRY(variable_intern(b->bound->store, key, &m.variable, err));
  VEC_PUSH(&b->bound->arena, &b->mentions, m);
  return KILN_OK;
}

/* Arguments and results */

/* The first of the values `begin` to `end` - 1 that has the name, or else `end`. */
static size_t find_value(const kiln_program *program, size_t begin, size_t end, const char *name) {
  while (begin < end && strcmp(program->values[begin].name, name) != 0) begin++;
  return begin;
}

static kiln_variable_key key_named(const binder *b, const char *name) {
  return (kiln_variable_key){b->bound->options.device, b->bound->container, name};
}

static kiln_status link_equal_names(binder *b, kiln_error *err) {
  const kiln_program *p = b->bound->program;
  size_t arguments = p->num_arguments, values = program_num_values(p);
  for (size_t value = 0; value < values; value++) {
    const char *name = p->values[value].name;
    bool is_result = value >= arguments;
    size_t begin = is_result ? 0 : arguments, end = is_result ? arguments : values;
    if (*name && ((is_result && b->links_all_results) ||
                  variable_find(b->bound->store, key_named(b, name)) ||
                  find_value(p, begin, end, name) < end))
      TRY(add_mention(b, key_named(b, name), (mention){.value = value}, err));
  }
  return KILN_OK;
}

static kiln_status link_value(binder *b, const char *shared_name, const char *name, bool is_result,
                              kiln_error *err) {
  const kiln_program *p = b->bound->program;
  size_t begin = is_result ? p->num_arguments : 0;
  size_t end = is_result ? program_num_values(p) : p->num_arguments;
  size_t value = *name ? find_value(p, begin, end, name) : end;
  if (value == end && name[0] == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")]) {
    size_t position = strtoull(name + 1, NULL, 10);
    if (position < end - begin) value = begin + position;
  }
  if (value == end)
    return FAIL(err, KILN_NOT_FOUND, "@%s has no %s '%.200s'; 'kiln inspect' lists those it has",
                p->name, is_result ? "result" : "argument", name);
  return add_mention(b, key_named(b, shared_name), (mention){.value = value}, err);
}

static kiln_status link_as_told(binder *b, kiln_error *err) {
  for (size_t i = 0; i < b->options->num_links; i++) {
    const kiln_variable_link *link = &b->options->links[i];
    if (link->argument) TRY(link_value(b, link->shared_name, link->argument, false, err));
    if (link->result) TRY(link_value(b, link->shared_name, link->result, true, err));
  }
  return KILN_OK;
}

static kiln_status use_value(kiln_bound_program *bound, const mention *m, variable_use *use,
                             kiln_error *err) {
  const kiln_program *p = bound->program;
  bool is_result = m->value >= p->num_arguments;
  int32_t *position = is_result ? &use->result : &use->argument;
  if (bound->is_linked[m->value])
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is linked twice",
                program_value_name(p, m->value).text);
  if (*position != NOT_LINKED)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is linked to two %s",
                variable_name(m->variable->key).text, is_result ? "results" : "arguments");
  bound->is_linked[m->value] = true;
  *position = (int32_t)(m->value - (is_result ? p->num_arguments : 0));
  --*(is_result ? &bound->num_outputs : &bound->num_inputs);
  return KILN_OK;
}

/* Custom calls */

static kiln_status mention_calls(binder *b, kiln_error *err) {
  const ir_op *const *externs;
  size_t count;
  TRY(program_externs(b->bound->program, &externs, &count, err));
  for (size_t i = 0; i < count; i++) {
    const ir_op *op = externs[i];
    kiln_variable_key key = bound_key_of(b->bound, op);
    if (!key.shared_name) continue;
    bool assigns = op_assigns_variable(op);
    if (!*key.shared_name || op->num_operands != assigns || op->num_results != !assigns ||
        (assigns && !op->custom_call.has_side_effect))
      return FAIL(err, KILN_INVALID_PROGRAM, "line %u: @%s needs the string shared_name, %s",
                  op->location.line, op->custom_call.target,
                  assigns ? "one operand, no result and has_side_effect = true"
                          : "no operand and one result");
    TRY(add_mention(b, key, (mention){.call = op}, err));
  }
  return KILN_OK;
}

static void use_call(const ir_op *op, variable_use *use) {
  *(op_assigns_variable(op) ? &use->is_assigned : &use->is_read) = true;
  use->has_unordered_read |= !op->custom_call.has_side_effect;
}

/* All together */

static kiln_status check_use(const variable *v, const variable_use *use, kiln_error *err) {
  if (use->is_assigned && use->result != NOT_LINKED)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is written both by a result and by @" ASSIGN_TARGET,
                variable_name(v->key).text);
  if (use->is_assigned && use->has_unordered_read)
    return FAIL(err, KILN_INVALID_PROGRAM,
                "%s is assigned, so each @" READ_TARGET " of it needs has_side_effect = true",
                variable_name(v->key).text);
  return KILN_OK;
}

static void list_claims(binder *b) {
  kiln_bound_program *bound = b->bound;
  claim *claims = bound->claims = NEW_ARRAY(&bound->arena, claim, b->mentions.count);
  for (size_t i = 0; i < b->mentions.count; i++) claims[i].variable = b->mentions.items[i].variable;
  claims_sort(claims, b->mentions.count);
  for (size_t i = 0; i < b->mentions.count; i++)
    if (!bound->count || claims[i].variable != claims[bound->count - 1].variable)
      claims[bound->count++] = claims[i];
}

static kiln_status list_uses(binder *b, kiln_error *err) {
  kiln_bound_program *bound = b->bound;
  bound->is_linked = NEW_ARRAY(&bound->arena, bool, program_num_values(bound->program));
  bound->uses = NEW_ARRAY(&bound->arena, variable_use, bound->count);
  for (size_t i = 0; i < bound->count; i++)
    bound->uses[i].argument = bound->uses[i].result = NOT_LINKED;
  for (size_t i = 0; i < b->mentions.count; i++) {
    const mention *m = &b->mentions.items[i];
    size_t position = bound_claim_of(bound, m->variable->key) - bound->claims;
    variable_use *use = &bound->uses[position];
    if (m->call)
      use_call(m->call, use);
    else
      TRY(use_value(bound, m, use, err));
    TRY(check_use(m->variable, use, err));
    bound->claims[position].writes = use->is_assigned || use->result != NOT_LINKED;
  }
  return KILN_OK;
}

static kiln_status keep_options(binder *b, kiln_error *err) {
  kiln_bound_program *bound = b->bound;
  kiln_compile_options *o = &bound->options;
  TRY(compile_options_read(bound->program, b->options->compile, o, err));
  /* A donation could leave a variable in the caller's memory. */
  if (o->num_donated)
    return FAIL(err, KILN_UNSUPPORTED,
                "a bound program takes no donations: it updates its variables in place anyway");
  if (o->num_buckets) REQUIRE(o->buckets);
  const char *container = b->options->container ? b->options->container : "";
  bound->container = arena_string(&bound->arena, container, strlen(container));
  kiln_bucket *buckets = COPY_ARRAY(&bound->arena, kiln_bucket, o->buckets, o->num_buckets);
  for (kiln_bucket *each = buckets; each < buckets + o->num_buckets; each++)
    if (each->name) each->name = arena_string(&bound->arena, each->name, strlen(each->name));
  o->buckets = buckets;
  o->argument_types = NULL;
  return KILN_OK;
}

static kiln_status fill_bound(void *state, kiln_error *err) {
  binder *b = state;
  kiln_bound_program *bound = b->bound;
  TRY(keep_options(b, err));
  TRY(b->options->links ? link_as_told(b, err) : link_equal_names(b, err));
  if (bound->program->has_externs) TRY(mention_calls(b, err));
  list_claims(b);
  return list_uses(b, err);
}

static kiln_status bind_program(kiln_variables *variables, const kiln_program *program,
                                const kiln_bind_options *options, bool links_all_results,
                                kiln_bound_program **out, kiln_error *err) {
  REQUIRE(variables);
  REQUIRE(program);
  if (program->context != variables->context)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the program belongs to another context");
  kiln_bind_options known;
  TRY(options_read(options, &known, sizeof known, err));
  if (known.num_links) REQUIRE(options->links);
  kiln_bound_program *bound = malloc(sizeof *bound);
  if (!bound) return FAIL_NO_MEMORY(err);
  refcount_retain(&variables->holders);
  *bound = (kiln_bound_program){.store = variables,
                                .program = program_retain(program),
                                .num_inputs = program->num_arguments,
                                .num_outputs = program->num_results,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
  binder b = {.bound = bound, .options = &known, .links_all_results = links_all_results};
  kiln_status status = arena_run(&bound->arena, fill_bound, &b, err);
  if (status == KILN_OK)
    *out = bound;
  else
    kiln_bound_program_release(bound);
  return status;
}

kiln_status kiln_variables_bind(kiln_variables *variables, const kiln_program *program,
                                const kiln_bind_options *options, kiln_bound_program **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  return bind_program(variables, program, options, false, out, err);
}

void kiln_bound_program_release(kiln_bound_program *bound) {
  if (!bound) return;
  bound_runs_free(bound->idle);
  arena_free(&bound->arena);
  pthread_mutex_destroy(&bound->lock);
  kiln_program_release(bound->program);
  kiln_variables_release(bound->store);
  free(bound);
}

kiln_status kiln_variables_initialize(kiln_variables *variables, const kiln_program *initializer,
                                      const kiln_bind_options *options, const kiln_call *call,
                                      kiln_error *err) {
  kiln_bound_program *bound;
  TRY(bind_program(variables, initializer, options, true, &bound, err));
  kiln_status status = kiln_bound_program_run(bound, call, err);
  kiln_bound_program_release(bound);
  return status;
}
