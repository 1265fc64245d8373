#include "launcher/core/binding.h"

#include "base/types.h"
#include "launcher/core/arguments.h"
#include "launcher/core/signature.h"
#include "launcher/core/tensor.h"

#define COLD __attribute__((cold, noinline))

static const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

COLD static kiln_status refuse_counts(const binding *b, kiln_error *err) {
  const kiln_program *p = b->program;
  size_t inputs = b->call.num_inputs, outputs = b->call.num_outputs;
  if (inputs != p->num_arguments)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "@%s takes %zu argument%s, but got %zu input%s (JAX drops unused arguments, unless "
                "jit has keep_unused=True)",
                p->name, p->num_arguments, plural(p->num_arguments), inputs, plural(inputs));
  return FAIL(err, KILN_INVALID_ARGUMENT, "@%s has %zu result%s, but got %zu output%s", p->name,
              p->num_results, plural(p->num_results), outputs, plural(outputs));
}

kiln_status binding_read_call(binding *b, const kiln_call *call, kiln_error *err) {
  REQUIRE(call);
  TRY(options_read(call, &b->call, sizeof b->call, err));
  size_t inputs = b->call.num_inputs, outputs = b->call.num_outputs;
  if (inputs != b->program->num_arguments || outputs != b->program->num_results)
    return refuse_counts(b, err);
  if (inputs) REQUIRE(call->inputs);
  if (outputs) REQUIRE(call->outputs);
  return KILN_OK;
}

/* Each tensor by itself */

COLD static kiln_status refuse_tensor(const binding *b, size_t value, const kiln_tensor *t,
                                      kiln_error *err) {
  value_text name = program_value_name(b->program, value);
  type_text expected = type_name(b->program->values[value].type);
  if (!t)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got NULL", name.text, expected.text);
  if (t->storage == STORAGE_NONE)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor was donated to an earlier launch",
                name.text);
  if (t->context != b->program->context)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor belongs to another context", name.text);
  if (t->device != b->device)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected a tensor on %s, got one on %s", name.text,
                b->device->info.name, t->device->info.name);
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got %s", name.text, expected.text,
              type_name(t->type).text);
}

static inline kiln_status bind(const binding *b, size_t value, const kiln_tensor *t,
                               kiln_error *err) {
  if (!t || t->storage == STORAGE_NONE || t->device != b->device ||
      !type_equal(t->type, b->program->values[value].type))
    return refuse_tensor(b, value, t, err);
  b->buffers[value] = t->data;
  return KILN_OK;
}

static kiln_status bind_given(binding *b, kiln_error *err) {
  size_t inputs = b->call.num_inputs;
  for (size_t i = 0; i < inputs; i++) TRY(bind(b, i, b->call.inputs[i], err));
  for (size_t i = 0; i < b->call.num_outputs; i++) {
    b->outputs[i] = b->call.outputs[i];
    if (b->outputs[i])
      TRY(bind(b, inputs + i, b->outputs[i], err));
    else
      b->lacks_outputs = true;
  }
  return KILN_OK;
}

/* Overlap. What the launch writes or consumes is sorted by address, and the rest looked up in it.
 */

static int32_t fate_of(const binding *b, size_t argument) {
  return b->fates ? b->fates[argument] : NOT_DONATED;
}

/* An empty tensor has no memory, so its handle stands in: it too cannot be passed twice. */
static extent extent_of(const kiln_tensor *t, size_t value) {
  if (!t->size) return (extent){(uintptr_t)t, (uintptr_t)t + 1, value};
  return (extent){(uintptr_t)t->data, (uintptr_t)t->data + t->size, value};
}

static size_t list_writes(const binding *b) {
  size_t count = 0, inputs = b->call.num_inputs;
  for (size_t i = 0; b->fates && i < inputs; i++) {
    int32_t fate = b->fates[i];
    bool is_in_place = fate >= 0 && b->outputs[fate] == b->call.inputs[i];
    if (fate != NOT_DONATED && !is_in_place) b->writes[count++] = extent_of(b->call.inputs[i], i);
  }
  for (size_t i = 0; i < b->call.num_outputs; i++)
    if (b->outputs[i]) b->writes[count++] = extent_of(b->outputs[i], inputs + i);
  return count;
}

/* Shell's sort, since qsort may allocate. */
static void sort_extents(extent *items, size_t count) {
  for (size_t gap = count; gap > 1;) {
    gap = gap < 8 ? 1 : gap / 3 | 1;
    for (size_t i = gap, at; i < count; i++) {
      extent moved = items[i];
      for (at = i; at >= gap && items[at - gap].begin > moved.begin; at -= gap)
        items[at] = items[at - gap];
      items[at] = moved;
    }
  }
}

/* The one of `sorted`, which are disjoint and at least one, that could overlap `e`. */
static const extent *last_to_begin_before_end(const extent *sorted, size_t count, extent e) {
  for (; count > 1; count -= count / 2)
    if (sorted[count / 2].begin < e.end) sorted += count / 2;
  return sorted;
}

static bool overlap(extent a, extent b) {
  return a.begin < b.end && b.begin < a.end;
}

COLD static kiln_status refuse_overlap(const binding *b, extent x, extent y, kiln_error *err) {
  size_t first = x.value < y.value ? x.value : y.value, second = x.value + y.value - first;
  const char *rule = second < b->call.num_inputs ? "a donated tensor may be passed only once"
                     : first < b->call.num_inputs
                         ? "an output may be an input only if that is donated to it"
                         : "each output needs its own";
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s and %s share memory, but %s",
              program_value_name(b->program, first).text,
              program_value_name(b->program, second).text, rule);
}

static kiln_status check_overlap(const binding *b, kiln_error *err) {
  size_t count = list_writes(b);
  sort_extents(b->writes, count);
  for (size_t i = 1; i < count; i++)
    if (overlap(b->writes[i - 1], b->writes[i]))
      return refuse_overlap(b, b->writes[i - 1], b->writes[i], err);
  for (size_t i = 0; count && i < b->call.num_inputs; i++) {
    if (fate_of(b, i) != NOT_DONATED) continue;
    extent read = extent_of(b->call.inputs[i], i);
    const extent *write = last_to_begin_before_end(b->writes, count, read);
    if (overlap(read, *write)) return refuse_overlap(b, read, *write, err);
  }
  return KILN_OK;
}

/* Outputs and donation */

static kiln_status make_output(const binding *b, size_t result, storage_kind storage,
                               kiln_error *err) {
  size_t value = b->call.num_inputs + result;
  TRY(tensor_make(b->program->context, b->device, b->program->values[value].type, storage,
                  &b->outputs[result], err));
  b->buffers[value] = b->outputs[result]->data;
  return KILN_OK;
}

static kiln_status make_missing_outputs(const binding *b, kiln_error *err) {
  for (size_t i = 0; b->fates && i < b->call.num_inputs; i++)
    if (b->fates[i] >= 0 && !b->outputs[b->fates[i]])
      TRY(make_output(b, (size_t)b->fates[i], STORAGE_NONE, err));
  for (size_t i = 0; i < b->call.num_outputs; i++)
    if (!b->outputs[i]) TRY(make_output(b, i, STORAGE_OWNED, err));
  return KILN_OK;
}

/* The plan takes a donated argument and its result for one buffer. That is the input's, unless the
 * caller wants the result somewhere else. */
static void share_buffer(const binding *b, size_t argument, size_t result) {
  const kiln_tensor *input = b->call.inputs[argument], *output = b->call.outputs[result];
  if (output && output != input)
    b->device->driver->copy(b->device, output->data, input->data, input->size);
  b->buffers[argument] = b->buffers[b->call.num_inputs + result] = (output ? output : input)->data;
}

kiln_status binding_open(binding *b, void *workspace, kiln_error *err) {
  size_t values = program_num_values(b->program);
  b->buffers = workspace;
  b->outputs = (kiln_tensor **)(b->buffers + values);
  b->writes = (extent *)(b->outputs + values);
  TRY(bind_given(b, err));
  TRY(check_overlap(b, err));
  kiln_status status = b->lacks_outputs ? make_missing_outputs(b, err) : KILN_OK;
  if (status != KILN_OK) {
    binding_abandon(b);
    return status;
  }
  for (size_t i = 0; b->fates && i < b->call.num_inputs; i++)
    if (b->fates[i] >= 0) share_buffer(b, i, (size_t)b->fates[i]);
  return KILN_OK;
}

void binding_commit(const binding *b) {
  for (size_t i = 0; b->fates && i < b->call.num_inputs; i++) {
    int32_t fate = b->fates[i];
    kiln_tensor *input = b->call.inputs[i], *heir = fate >= 0 ? b->outputs[fate] : NULL;
    if (heir && heir->storage == STORAGE_NONE)
      tensor_move_storage(heir, input);
    else if (fate != NOT_DONATED && heir != input)
      tensor_drop_storage(input);
  }
  for (size_t i = 0; b->lacks_outputs && i < b->call.num_outputs; i++)
    b->call.outputs[i] = b->outputs[i];
}

void binding_abandon(const binding *b) {
  for (size_t i = 0; i < b->call.num_outputs; i++)
    if (!b->call.outputs[i]) kiln_tensor_release(b->outputs[i]);
}
