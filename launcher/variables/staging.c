/* A variable has a slot for each replica. Committing swaps the slot's tensor with the variable's,
 * or with that part of it, so the next run finds a tensor to assign to. */
#include "launcher/variables/staging.h"

#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "launcher/parallel/parallel.h"
#include "launcher/parallel/replica.h"

typedef struct slot {
  kiln_tensor *tensor;
  bool is_assigned;
  kiln_tensor *first_value; /* in the first slot of a packed variable that has none: its holder */
} slot;

struct staging {
  extern_server server;
  const kiln_bound_program *bound;
  parallel_device *parallel; /* NULL if the device is another kind */
  int parts;
  pthread_mutex_t lock; /* a component may have replicas of its own */
  slot slots[];
};

static slot *slots_of(staging *s, size_t position) {
  return &s->slots[position * s->parts];
}

static kiln_tensor **part_of(const staging *s, variable *v, int part) {
  return s->parallel ? &packed_parts(v->value)[part] : &v->value;
}

static device *device_of_part(const staging *s, int part) {
  if (s->parallel) return s->parallel->components[part].device;
  return s->bound->store->context->manager.entries[s->bound->options.device].device;
}

static kiln_status check_staged_type(const variable *v, const slot *own, kiln_type type,
                                     kiln_error *err) {
  if (!own->is_assigned || type_equal(own->tensor->type, type))
    return variable_check_type(v, type, err);
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s was assigned %s, not %s", variable_name(v->key).text,
              type_name(own->tensor->type).text, type_name(type).text);
}

static kiln_status serve_read(const staging *s, variable *v, const slot *own, int part, void *data,
                              kiln_error *err) {
  if (!own->is_assigned && !v->value) return variable_refuse_empty(s->bound->store, v->key, err);
  const kiln_tensor *source = own->is_assigned ? own->tensor : *part_of(s, v, part);
  return kiln_tensor_read(source, data, source->size, err);
}

static kiln_status serve_assign(const staging *s, slot *own, int part, kiln_type type,
                                const void *data, kiln_error *err) {
  if (own->tensor && own->tensor->data && type_equal(own->tensor->type, type)) {
    if (own->tensor->size) memcpy(own->tensor->data, data, own->tensor->size);
  } else {
    kiln_tensor *made;
    TRY(kiln_tensor_create(s->bound->store->context, device_of_part(s, part)->info.id, type, data,
                           &made, err));
    kiln_tensor_release(own->tensor);
    own->tensor = made;
  }
  own->is_assigned = true;
  return KILN_OK;
}

static kiln_status serve_locked(staging *s, const ir_op *op, void *data, int part,
                                kiln_error *err) {
  size_t position = bound_claim_of(s->bound, bound_key_of(s->bound, op)) - s->bound->claims;
  variable *v = s->bound->claims[position].variable;
  slot *own = slots_of(s, position) + part;
  bool assigns = op_assigns_variable(op);
  kiln_type type = assigns ? op->operands[0]->type : op->results[0].type;
  TRY(check_staged_type(v, own, type, err));
  return assigns ? serve_assign(s, own, part, type, data, err)
                 : serve_read(s, v, own, part, data, err);
}

static kiln_status serve_variable_call(const extern_server *self, const ir_op *op,
                                       void *const *buffers, const invocation *call,
                                       kiln_error *err) {
  staging *s = (staging *)self;
  int part = s->parallel ? replica_component(call, &s->parallel->base.device) : 0;
  if (part < 0) return FAIL(err, KILN_UNSUPPORTED, "only a replica can reach a packed variable");
  pthread_mutex_lock(&s->lock);
  kiln_status status = serve_locked(s, op, buffers[0], part, err);
  pthread_mutex_unlock(&s->lock);
  if (status != KILN_OK) error_prefix(err, "line %u", op->location.line);
  return status;
}

static bool serves_variable_call(const extern_server *self, const ir_op *op) {
  return bound_key_of(((const staging *)self)->bound, op).shared_name;
}

kiln_status staging_create(const kiln_bound_program *bound, staging **out, kiln_error *err) {
  parallel_device *p = parallel_device_of(bound->store->context, bound->options.device);
  int parts = p ? p->size : 1;
  staging *s = *out = calloc(1, sizeof *s + bound->count * parts * sizeof *s->slots);
  if (!s) return FAIL_NO_MEMORY(err);
  *s = (staging){.server = {.serves = serves_variable_call, .call = serve_variable_call},
                 .bound = bound,
                 .parallel = p,
                 .parts = parts,
                 .lock = PTHREAD_MUTEX_INITIALIZER};
  return KILN_OK;
}

void staging_free(staging *s) {
  if (!s) return;
  for (slot *own = s->slots; own < slots_of(s, s->bound->count); own++) {
    kiln_tensor_release(own->tensor);
    kiln_tensor_release(own->first_value);
  }
  pthread_mutex_destroy(&s->lock);
  free(s);
}

void staging_begin(staging *s, invocation *call) {
  for (slot *own = s->slots; own < slots_of(s, s->bound->count); own++) own->is_assigned = false;
  s->server.next = call->servers;
  call->servers = &s->server;
}

static kiln_status prepare_first_value(const staging *s, const variable *v, slot *slots,
                                       kiln_error *err) {
  int assigned = 0;
  for (int part = 0; part < s->parts; part++) assigned += slots[part].is_assigned;
  if (!assigned) return KILN_OK;
  if (assigned < s->parts)
    return FAIL(err, KILN_FAILED_PRECONDITION, "only %d of the %d replicas initialised %s",
                assigned, s->parts, variable_name(v->key).text);
  for (int part = 1; part < s->parts; part++)
    TRY(check_staged_type(v, slots, slots[part].tensor->type, err));
  kiln_tensor_release(slots->first_value);
  slots->first_value = NULL;
  return packed_make(s->bound->store->context, s->parallel, slots->tensor->type,
                     &slots->first_value, err);
}

kiln_status staging_prepare(staging *s, kiln_error *err) {
  for (size_t i = 0; s->parallel && i < s->bound->count; i++) {
    const variable *v = s->bound->claims[i].variable;
    if (!v->value) TRY(prepare_first_value(s, v, slots_of(s, i), err));
  }
  return KILN_OK;
}

static void commit_slot(const staging *s, variable *v, slot *own, int part) {
  if (!s->parallel) {
    own->tensor = variable_exchange(v, own->tensor);
    return;
  }
  if (!v->value) own->first_value = variable_exchange(v, own->first_value);
  kiln_tensor *old = *part_of(s, v, part);
  *part_of(s, v, part) = own->tensor;
  own->tensor = old;
}

void staging_commit(staging *s) {
  for (size_t i = 0; i < s->bound->count; i++)
    for (int part = 0; part < s->parts; part++)
      if (slots_of(s, i)[part].is_assigned)
        commit_slot(s, s->bound->claims[i].variable, slots_of(s, i) + part, part);
}
