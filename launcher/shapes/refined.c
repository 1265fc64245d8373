#include "launcher/shapes/refined.h"

#include <stdlib.h>

#include "jit/decompose/decompose.h"
#include "jit/shapes/shapes.h"
#include "launcher/core/arguments.h"

/* Types */

static kiln_type declared_type(const kiln_program *program, size_t argument) {
  return program->values[argument].type;
}

static kiln_type given_type(given_types given, size_t argument) {
  kiln_type declared = declared_type(given.program, argument);
  if (given.inputs) return type_is_static(declared) ? declared : given.inputs[argument]->type;
  return given.types ? given.types[argument] : declared;
}

static bool fits(kiln_type type, kiln_type declared) {
  if (type.dtype != declared.dtype || type.rank != declared.rank) return false;
  for (int d = 0; d < type.rank; d++)
    if (declared.dims[d] != KILN_DYNAMIC && declared.dims[d] != type.dims[d]) return false;
  return true;
}

static kiln_status add_open_sizes(const kiln_program *program, size_t argument, kiln_type type,
                                  shape_key *key, kiln_error *err) {
  kiln_type declared = declared_type(program, argument);
  if (!fits(type, declared))
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got %s",
                program_value_name(program, argument).text, type_name(declared).text,
                type_name(type).text);
  for (int d = 0; d < type.rank; d++)
    if (declared.dims[d] == KILN_DYNAMIC) shape_key_add(key, (uint64_t)type.dims[d]);
  return KILN_OK;
}

static kiln_status check_type(const kiln_program *program, size_t argument, kiln_type type,
                              bool may_be_open, kiln_error *err) {
  kiln_status status = type_check_dynamic(type, err);
  if (status == KILN_OK && !may_be_open && !type_is_static(type))
    status =
        FAIL(err, KILN_INVALID_ARGUMENT,
             "%s has a `?`, so the type to compile it for must be given", type_name(type).text);
  if (status != KILN_OK) error_prefix(err, "%s", program_value_name(program, argument).text);
  return status;
}

kiln_status given_types_check(given_types given, shape_key *key, kiln_error *err) {
  const kiln_program *program = given.program;
  for (size_t i = 0; i < program->num_arguments; i++) {
    if (!given.inputs)
      TRY(check_type(program, i, given_type(given, i), false, err));
    else if (!given.inputs[i])
      return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got NULL",
                  program_value_name(program, i).text, type_name(declared_type(program, i)).text);
    else if (type_is_static(declared_type(program, i)))
      continue;
    TRY(add_open_sizes(program, i, given_type(given, i), key, err));
  }
  return KILN_OK;
}

kiln_type *given_types_list(given_types given) {
  kiln_type *types = calloc(given.program->num_arguments + 1, sizeof *types);
  for (size_t i = 0; types && i < given.program->num_arguments; i++)
    types[i] = given_type(given, i);
  return types;
}

/* Refinement */

typedef struct refinement {
  given_types given;
  refine_request request; /* but for its types */
} refinement;

static kiln_status decompose_entry(ir_module **module, const char *name, const ir_function **entry,
                                   kiln_error *err) {
  kiln_status status = ir_decompose(module, err);
  if (status == KILN_OK) status = ir_find_entry(*module, name, entry, err);
  if (status != KILN_OK) ir_module_free(*module);
  return status;
}

static kiln_status make_refined(void *state, ir_module **module, const ir_function **entry,
                                kiln_error *err) {
  const refinement *job = state;
  const ir_function *source;
  TRY(program_function(job->given.program, &source, err));
  kiln_type *types = given_types_list(job->given);
  if (!types) return FAIL_NO_MEMORY(err);
  refine_request request = job->request;
  request.types = types;
  kiln_status status = ir_refine(source, &request, module, entry, err);
  free(types);
  TRY(status);
  return decompose_entry(module, source->name, entry, err);
}

static kiln_status derive_static(shape_key_kind kind, given_types given, kiln_program **out,
                                 kiln_error *err) {
  const kiln_program *program = given.program;
  shape_key key;
  shape_key_begin(&key, kind, program);
  TRY(given_types_check(given, &key, err));
  if (program->is_static) {
    *out = program_retain(program);
    return KILN_OK;
  }
  refinement job = {given, {.skips_assertions = kind == KEY_UNASSERTED}};
  return program_derive(program->context, shape_key_end(&key), make_refined, &job, out, err);
}

kiln_status program_refine(given_types given, kiln_program **out, kiln_error *err) {
  return derive_static(KEY_REFINED, given, out, err);
}

kiln_status program_refine_unasserted(given_types given, kiln_program **out, kiln_error *err) {
  return derive_static(KEY_UNASSERTED, given, out, err);
}

kiln_status program_borrow_refined(given_types given, cache_hold *out, bool *is_at_hand,
                                   kiln_error *err) {
  shape_key key;
  shape_key_begin(&key, KEY_REFINED, given.program);
  TRY(given_types_check(given, &key, err));
  *is_at_hand = program_borrow(given.program->context, shape_key_end(&key), out);
  return KILN_OK;
}

kiln_status program_for_inputs(const kiln_program *program, kiln_tensor *const *inputs,
                               kiln_program **out, kiln_error *err) {
  return program_refine((given_types){program, .inputs = inputs}, out, err);
}

/* Specialisation */

kiln_status program_specialize(const kiln_program *program, const kiln_type *types,
                               const void *const *constants, kiln_program **out, kiln_error *err) {
  refinement job = {{program, .types = types}, {.constants = constants, .is_partial = true}};
  shape_key key;
  shape_key_begin(&key, KEY_SPECIALIZED, program);
  for (size_t i = 0; i < program->num_arguments; i++) {
    kiln_type type = given_type(job.given, i);
    bool is_constant = constants && constants[i];
    TRY(check_type(program, i, type, !is_constant, err));
    TRY(add_open_sizes(program, i, type, &key, err));
    shape_key_add(&key, is_constant);
    if (is_constant) shape_key_add_bytes(&key, constants[i], type_bytes(type));
  }
  return program_derive(program->context, shape_key_end(&key), make_refined, &job, out, err);
}

/* What kiln_program_specialize holds for each argument. */
typedef struct host_constants {
  kiln_type *types;
  const void **data;
  kiln_tensor **copies; /* of those whose elements the host cannot reach as they are */
} host_constants;

static kiln_status read_constants(const kiln_program *program, kiln_tensor *const *tensors,
                                  const host_constants *out, kiln_error *err) {
  for (size_t i = 0; tensors && i < program->num_arguments; i++) {
    const kiln_tensor *t = tensors[i];
    if (!t) continue;
    out->types[i] = t->type;
    if (!t->data) {
      TRY(tensor_transfer(t, t->context->manager.entries[0].device, &out->copies[i], err));
      t = out->copies[i];
    }
    out->data[i] = t->data;
  }
  return KILN_OK;
}

kiln_status kiln_program_specialize(const kiln_program *program,
                                    const kiln_specialization *specialization, kiln_program **out,
                                    kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(program);
  kiln_specialization known;
  TRY(options_read(specialization, &known, sizeof known, err));
  size_t count = program->num_arguments;
  host_constants c = {given_types_list((given_types){program, .types = known.argument_types}),
                      calloc(count + 1, sizeof *c.data), calloc(count + 1, sizeof *c.copies)};
  kiln_status status = c.types && c.data && c.copies
                           ? read_constants(program, known.constants, &c, err)
                           : FAIL_NO_MEMORY(err);
  if (status == KILN_OK) status = program_specialize(program, c.types, c.data, out, err);
  for (size_t i = 0; c.copies && i < count; i++) kiln_tensor_release(c.copies[i]);
  free(c.types);
  free(c.data);
  free(c.copies);
  return status;
}
