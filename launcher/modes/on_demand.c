/* One call runs one op: its description and the inputs' types are the key of a program. */
#include <limits.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "devices/set.h"
#include "launcher/core/arguments.h"
#include "launcher/core/program.h"
#include "launcher/core/tensor.h"
#include "launcher/modes/ops.h"

typedef struct demand {
  kiln_op op;
  kiln_call call;
} demand;

/* The key */

/* Digests any number of words in fixed space: when it is full, their digest takes their place. */
typedef struct key_writer {
  size_t count;
  uint64_t words[64];
} key_writer;

static digest finish(const key_writer *w) {
  return digest_of(w->words, w->count * sizeof *w->words);
}

static inline void put(key_writer *w, uint64_t word) {
  if (w->count == COUNT_OF(w->words)) {
    digest so_far = finish(w);
    w->words[0] = so_far.low;
    w->words[1] = so_far.high;
    w->count = 2;
  }
  w->words[w->count++] = word;
}

static void put_digest(key_writer *w, digest d) {
  put(w, d.low);
  put(w, d.high);
}

/* Most are a few letters, which are cheaper to pack than to digest. */
static void put_name(key_writer *w, const char *name) {
  uint64_t word = 1;
  for (; name && *name; name++) {
    word = word << 8 | (unsigned char)*name;
    if (!(word >> 56)) continue;
    put(w, word);
    word = 1;
  }
  put(w, name ? word : 0);
}

static void put_type(key_writer *w, kiln_type type) {
  put(w, (uint64_t)type.dtype << 32 | (uint64_t)type.rank);
  for (int i = 0; i < type.rank; i++) put(w, (uint64_t)type.dims[i]);
}

static digest key_of(const demand *d) {
  const kiln_op *op = &d->op;
  key_writer w;
  w.count = 0;
  put_name(&w, op->name);
  put_name(&w, op->combiner);
  put(&w, op->num_result_types << 32 | op->num_regions << 1 | (op->attributes != NULL));
  if (op->attributes) put_digest(&w, digest_of(op->attributes, strlen(op->attributes)));
  for (size_t i = 0; i < op->num_result_types; i++) put_type(&w, op->result_types[i]);
  for (size_t i = 0; i < op->num_regions; i++) put_digest(&w, op->regions[i]->spelling);
  for (size_t i = 0; i < d->call.num_inputs; i++) put_type(&w, d->call.inputs[i]->type);
  return finish(&w);
}

/* The program */

static kiln_status build(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const demand *d = state;
  int count = (int)d->call.num_inputs;
  ir_begin_function(b, "main", true);
  ir_value **operands = NEW_ARRAY(ir_builder_scratch(b), ir_value *, count);
  for (int i = 0; i < count; i++) operands[i] = ir_add_argument(b, d->call.inputs[i]->type, NULL);
  const ir_op *op = op_description_append(b, &d->op, operands, count);
  ir_value **results = NEW_ARRAY(ir_builder_scratch(b), ir_value *, op->num_results);
  for (int i = 0; i < op->num_results; i++) results[i] = &op->results[i];
  ir_end_function(b, results, op->num_results);
  return KILN_OK;
}

static kiln_status make_module(void *state, ir_module **module, const ir_function **entry,
                               kiln_error *err) {
  TRY(ir_build_module(NULL, build, state, module, err));
  return built_entry(module, entry, err);
}

/* The device */

typedef struct device_pick {
  arena arena;
  const kiln_context *context;
  const kiln_call *call;
  kiln_device_id *out;
} device_pick;

static kiln_status pick_among_inputs(void *state, kiln_error *err) {
  device_pick *p = state;
  device_set set = {0};
  for (size_t i = 0; i < p->call->num_inputs; i++)
    device_set_insert(&p->arena, &set, p->call->inputs[i]->device->info.id);
  return device_set_pick(&set, p->context->manager.ids, true, p->out, err);
}

static kiln_status choose_device(const kiln_context *context, const kiln_call *call, bool is_named,
                                 kiln_device_id *chosen, kiln_error *err) {
  for (size_t i = 0; i < call->num_inputs; i++) {
    const device *d = call->inputs[i]->device;
    if (!context_entry_of(context, d)->custom) continue;
    *chosen = d->info.id;
    return KILN_OK;
  }
  if (is_named) return KILN_OK;
  device_pick p = {.context = context, .call = call, .out = chosen};
  kiln_status status = arena_run(&p.arena, pick_among_inputs, &p, err);
  arena_free(&p.arena);
  return status;
}

static bool are_all_on(const kiln_call *call, kiln_device_id id) {
  for (size_t i = 0; i < call->num_inputs; i++)
    if (call->inputs[i]->device->info.id != id) return false;
  return true;
}

static bool is_donated(const kiln_compile_options *options, size_t input) {
  for (size_t i = 0; options->donated && i < options->num_donated; i++)
    if (options->donated[i] == input) return true;
  return false;
}

/* A donated input stays where it is, to be refused: a copy could not stand in for it. */
static kiln_status run_with_transfers(const kiln_program *program,
                                      const kiln_compile_options *options, kiln_call call,
                                      kiln_error *err) {
  device_entry *entry;
  TRY(manager_entry(&program->context->manager, options->device, &entry, err));
  kiln_tensor *const *given = call.inputs;
  kiln_tensor **inputs = calloc(call.num_inputs + 1, sizeof *inputs);
  if (!inputs) return FAIL_NO_MEMORY(err);
  kiln_status status = KILN_OK;
  for (size_t i = 0; status == KILN_OK && i < call.num_inputs; i++) {
    inputs[i] = given[i];
    if (given[i]->device != entry->device && !is_donated(options, i))
      status = kiln_tensor_copy(given[i], options->device, &inputs[i], err);
  }
  call.inputs = inputs;
  if (status == KILN_OK) status = kiln_run(program, options, &call, err);
  for (size_t i = 0; i < call.num_inputs; i++)
    if (inputs[i] != given[i]) kiln_tensor_release(inputs[i]);
  free((void *)inputs);
  return status;
}

/* The call */

static kiln_status run_program(const kiln_program *program, const kiln_compile_options *given,
                               const kiln_call *call, kiln_error *err) {
  kiln_compile_options options;
  TRY(options_read(given, &options, sizeof options, err));
  options.struct_size = sizeof options;
  options.mode = KILN_MODE_ON_DEMAND;
  if (!given && call->num_inputs) options.device = call->inputs[0]->device->info.id;
  if (are_all_on(call, options.device)) return kiln_run(program, &options, call, err);
  TRY(choose_device(program->context, call, given, &options.device, err));
  return run_with_transfers(program, &options, *call, err);
}

static kiln_status read_call(const kiln_context *context, const kiln_call *call, kiln_call *out,
                             kiln_error *err) {
  REQUIRE(call);
  TRY(options_read(call, out, sizeof *out, err));
  out->struct_size = sizeof *out;
  if (out->num_inputs > INT_MAX) return FAIL(err, KILN_INVALID_ARGUMENT, "too many inputs");
  if (out->num_inputs && !out->inputs)
    return FAIL(err, KILN_INVALID_ARGUMENT, "call->inputs is NULL");
  for (size_t i = 0; i < out->num_inputs; i++)
    if (!out->inputs[i] || out->inputs[i]->context != context)
      return FAIL(err, KILN_INVALID_ARGUMENT, "input %zu %s", i,
                  out->inputs[i] ? "belongs to another context" : "is NULL");
  return KILN_OK;
}

kiln_status kiln_run_op(kiln_context *context, const kiln_op *op,
                        const kiln_compile_options *options, const kiln_call *call,
                        kiln_error *err) {
  REQUIRE(context);
  demand d;
  TRY(op_description_read(context, op, &d.op, err));
  TRY(read_call(context, call, &d.call, err));
  digest key = key_of(&d);
  kiln_status status;
  cache_hold hold;
  if (program_borrow(context, key, &hold)) {
    status = run_program(hold.executable, options, &d.call, err);
    cache_release(&hold);
  } else {
    kiln_program *program;
    TRY(program_derive(context, key, make_module, &d, &program, err));
    status = run_program(program, options, &d.call, err);
    kiln_program_release(program);
  }
  return status;
}
