#include "launcher/core/binding.h"

#include "base/types.h"
#include "launcher/core/signature.h"
#include "launcher/core/tensor.h"

#define COLD __attribute__((cold, noinline))

/* Each tensor by itself */

kiln_status tensor_check_value(const kiln_program *program, size_t value, const device *d,
                               const kiln_tensor *t, kiln_error *err) {
  kiln_type type = program->values[value].type;
  if (t && t->storage && t->device == d && type_equal(t->type, type)) return KILN_OK;
  value_text name = program_value_name(program, value);
  type_text expected = type_name(type);
  if (!t)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got NULL", name.text, expected.text);
  if (!t->storage)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor was donated to an earlier launch",
                name.text);
  if (t->context != program->context)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor belongs to another context", name.text);
  if (t->device != d)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected a tensor on %s, got one on %s", name.text,
                d->info.name, t->device->info.name);
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s: expected %s, got %s", name.text, expected.text,
              type_name(t->type).text);
}

COLD static kiln_status bind_unusual(const binding *b, size_t value, const kiln_tensor *t,
                                     kiln_error *err) {
  TRY(tensor_check_value(b->program, value, b->device, t, err));
  b->buffers[value] = NULL;
  if (b->allows_opaque || !device_is_driven(b->device)) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor is not in row-major memory",
              program_value_name(b->program, value).text);
}

static inline kiln_status bind(const binding *b, size_t value, const kiln_tensor *t,
                               kiln_error *err) {
  if (!t || !tensor_address(t) || t->device != b->device ||
      !type_equal(t->type, b->program->values[value].type))
    return bind_unusual(b, value, t, err);
  b->buffers[value] = tensor_address(t);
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

/* An empty or opaque tensor has no address, so its handle stands in: it too cannot be passed twice.
 */
static extent extent_of(const kiln_tensor *t, size_t value) {
  uintptr_t begin = (uintptr_t)tensor_address(t);
  if (!t->size || !begin) return (extent){(uintptr_t)t, (uintptr_t)t + 1, value};
  return (extent){begin, begin + t->size, value};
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

static kiln_status check_writable(const binding *b, size_t value, kiln_error *err) {
  size_t inputs = b->call.num_inputs;
  const kiln_tensor *t = value < inputs ? b->call.inputs[value] : b->outputs[value - inputs];
  if (t->storage->is_read_only)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s: the tensor is read-only",
                program_value_name(b->program, value).text);
  if (value < inputs && t->holders > 1)
    return FAIL(err, KILN_FAILED_PRECONDITION,
                "%s: the tensor cannot be donated while it is shared through DLPack",
                program_value_name(b->program, value).text);
  return KILN_OK;
}

static kiln_status check_writes(const binding *b, kiln_error *err) {
  size_t count = list_writes(b);
  for (size_t i = 0; i < count; i++) TRY(check_writable(b, b->writes[i].value, err));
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

/* Those that inherit a donated input's storage get none of their own. */
static kiln_status make_missing_outputs(const binding *b, kiln_error *err) {
  kiln_context *context = b->program->context;
  size_t inputs = b->call.num_inputs;
  const kiln_value_info *results = b->program->values + inputs;
  for (size_t i = 0; b->fates && i < inputs; i++) {
    int32_t heir = b->fates[i];
    if (heir >= 0 && !b->outputs[heir])
      TRY(tensor_make(context, b->device, results[heir].type, &b->outputs[heir], err));
  }
  for (size_t i = 0; i < b->call.num_outputs; i++) {
    if (b->outputs[i]) continue;
    TRY(device_is_driven(b->device)
            ? tensor_upload(context, b->device, results[i].type, NULL, &b->outputs[i], err)
            : tensor_make(context, b->device, results[i].type, &b->outputs[i], err));
    b->buffers[inputs + i] = tensor_address(b->outputs[i]);
  }
  return KILN_OK;
}

static void free_new_outputs(const binding *b) {
  for (size_t i = 0; i < b->call.num_outputs; i++)
    if (!b->call.outputs[i]) kiln_tensor_release(b->outputs[i]);
}

/* The plan takes a donated argument and its result for one buffer. That is the input's, unless the
 * caller wants the result somewhere else. */
static kiln_status share_buffers(const binding *b, kiln_error *err) {
  for (size_t i = 0; i < b->call.num_inputs; i++) {
    int32_t heir = b->fates[i];
    if (heir < 0) continue;
    kiln_tensor *input = b->call.inputs[i], *output = b->call.outputs[heir];
    if (output && output != input) TRY(tensor_assign(output, input, err));
    b->buffers[i] = b->buffers[b->call.num_inputs + heir] = tensor_address(output ? output : input);
  }
  return KILN_OK;
}

kiln_status binding_check(binding *b, void *workspace, kiln_error *err) {
  size_t values = program_num_values(b->program);
  b->buffers = workspace;
  b->outputs = (kiln_tensor **)(b->buffers + values);
  b->writes = (extent *)(b->outputs + values);
  TRY(bind_given(b, err));
  return check_writes(b, err);
}

kiln_status binding_open(binding *b, void *workspace, kiln_error *err) {
  TRY(binding_check(b, workspace, err));
  kiln_status status = b->lacks_outputs ? make_missing_outputs(b, err) : KILN_OK;
  if (status == KILN_OK && b->fates && device_is_driven(b->device)) status = share_buffers(b, err);
  if (status != KILN_OK) free_new_outputs(b);
  return status;
}

/* A launch that stopped half-way may have overwritten what was donated to it, so that goes too,
 * unless it was updated in place while DLPack shares it. */
void binding_close(const binding *b, bool succeeded) {
  for (size_t i = 0; b->fates && i < b->call.num_inputs; i++) {
    int32_t fate = b->fates[i];
    kiln_tensor *input = b->call.inputs[i],
                *heir = fate >= 0 && succeeded ? b->outputs[fate] : NULL;
    if (heir && !heir->storage)
      tensor_move_storage(heir, input);
    else if (fate != NOT_DONATED && heir != input && input->holders == 1)
      tensor_drop_storage(input);
  }
  if (!b->lacks_outputs) return;
  if (!succeeded) free_new_outputs(b);
  for (size_t i = 0; succeeded && i < b->call.num_outputs; i++) b->call.outputs[i] = b->outputs[i];
}
