#include "launcher/host_functions.h"

#include <assert.h>
#include <stdlib.h>

#include "base/shared_table.h"
#include "kiln/host.h"
#include "launcher/core/arguments.h"
#include "launcher/lapack/lapack.h"

typedef struct handler {
  kiln_host_function *function;
  void *state;
} handler;

typedef struct registration {
  handler handler;
  char target_name[];
} registration;

struct host_functions {
  context_part part;
  extern_server server;
  shared_table registered; /* written under the lock; nothing leaves it */
  pthread_mutex_t lock;
};

/* The registry */

static uint64_t hash_name(const char *name) {
  return hash_bytes(name, strlen(name));
}

static bool has_name(const void *entry, const void *name) {
  return !strcmp(((const registration *)entry)->target_name, name);
}

static const registration *find_registration(const struct host_functions *all, const char *name) {
  if (!all->registered.slots) return NULL; /* as in most contexts, which saves the hash */
  return shared_table_find(&all->registered, hash_name(name), has_name, name);
}

static kiln_status add_registration(struct host_functions *all, const char *name,
                                    kiln_host_function *function, void *state, kiln_error *err) {
  if (find_registration(all, name))
    return FAIL(err, KILN_INVALID_ARGUMENT, "@%.200s already has a host function", name);
  TRY(shared_table_reserve(&all->registered, err));
  size_t size = strlen(name) + 1;
  registration *r = malloc(sizeof *r + size);
  if (!r) return FAIL_NO_MEMORY(err);
  r->handler = (handler){function, state};
  memcpy(r->target_name, name, size);
  shared_table_add(&all->registered, hash_name(name), r);
  return KILN_OK;
}

kiln_status kiln_host_function_register(kiln_context *context, const char *target_name,
                                        kiln_host_function *function, void *state,
                                        kiln_error *err) {
  REQUIRE(context);
  REQUIRE(target_name);
  REQUIRE(function);
  struct host_functions *all = context->host_functions;
  pthread_mutex_lock(&all->lock);
  kiln_status status = add_registration(all, target_name, function, state, err);
  pthread_mutex_unlock(&all->lock);
  return status;
}

/* Calls */

typedef struct host_call {
  kiln_host_call_info info;
  const ir_op *op;
} host_call;

const char *kiln_host_call_attribute(const kiln_host_call_info *call, const char *name) {
  if (!call || !name) return NULL;
  const ir_named_attribute *found = ir_find_attribute(((const host_call *)call)->op, name);
  if (!found) return NULL;
  return found->string ? found->string : found->text;
}

/* Its function is NULL if there is none. */
static handler handler_of(const extern_server *server, const ir_op *op) {
  if (op->code != OP_CUSTOM_CALL) return (handler){0};
  const struct host_functions *all =
      (const void *)((const char *)server - offsetof(struct host_functions, server));
  const registration *r = find_registration(all, op->custom_call.target);
  if (r) return r->handler;
  handler own;
  own.function = lapack_function_for(op->custom_call.target, &own.state);
  return own;
}

static bool has_function(const extern_server *server, const ir_op *op) {
  return handler_of(server, op).function;
}

static kiln_status call_with(kiln_host_array *arrays, handler h, const ir_op *op,
                             void *const *buffers, kiln_error *err) {
  int inputs = op->num_operands;
  for (int i = 0; i < inputs + op->num_results; i++)
    arrays[i] = (kiln_host_array){i < inputs ? op->operands[i]->type : op->results[i - inputs].type,
                                  buffers[i]};
  host_call call = {{.target = op->custom_call.target,
                     .operands = arrays,
                     .num_operands = (size_t)inputs,
                     .results = arrays + inputs,
                     .num_results = (size_t)op->num_results,
                     .config = op->custom_call.config.data ? op->custom_call.config.data : "",
                     .config_size = op->custom_call.config.size,
                     .line = op->location.line},
                    op};
  assert(h.function); /* or the server would not have taken the op */
  kiln_error failure;
  failure.message[0] = '\0';
  kiln_status status = h.function(h.state, &call.info, &failure);
  if (status == KILN_OK) return KILN_OK;
  if ((unsigned)status > KILN_EXTERNAL) status = KILN_EXTERNAL; /* such as C's customary -1 */
  return FAIL(err, status, "line %u: @%.200s failed%s%.700s", op->location.line, call.info.target,
              *failure.message ? ": " : "", failure.message);
}

static kiln_status call_function(const extern_server *server, const ir_op *op, void *const *buffers,
                                 const invocation *call, kiln_error *err) {
  (void)call;
  enum { FEW = 16 };
  kiln_host_array on_stack[FEW];
  size_t count = (size_t)op->num_operands + (size_t)op->num_results;
  kiln_host_array *arrays = count <= FEW ? on_stack : malloc(count * sizeof *arrays);
  if (!arrays) return FAIL_NO_MEMORY(err);
  kiln_status status = call_with(arrays, handler_of(server, op), op, buffers, err);
  if (arrays != on_stack) free(arrays);
  return status;
}

static void close_functions(context_part *part) {
  struct host_functions *all = (struct host_functions *)part;
  shared_table_free(&all->registered, free);
  pthread_mutex_destroy(&all->lock);
  free(all);
}

kiln_status host_functions_open(kiln_context *context, kiln_error *err) {
  struct host_functions *all = malloc(sizeof *all);
  if (!all) return FAIL_NO_MEMORY(err);
  *all = (struct host_functions){.part.close = close_functions,
                                 .server = {context->servers, has_function, call_function},
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
  context->host_functions = all;
  context->servers = &all->server;
  context_add_part(context, &all->part);
  return KILN_OK;
}
