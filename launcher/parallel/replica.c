#include "launcher/parallel/replica.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "launcher/core/program.h"
#include "launcher/parallel/collectives.h"
#include "launcher/stages.h"

static bool serves_grid_op(const extern_server *self, const ir_op *op) {
  (void)self;
  return op->code != OP_CUSTOM_CALL;
}

/* JAX writes 1 by 1 into programs that know of no grid, so that fits any. */
static kiln_status check_grid(process_grid grid, const kiln_program *program, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(program, &entry, err));
  int64_t replicas = entry->module->num_replicas, partitions = entry->module->num_partitions;
  if ((replicas == 1 && partitions == 1) ||
      (replicas == grid.replicas && partitions == grid.partitions))
    return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "the module has num_replicas = %" PRId64 " and num_partitions = %" PRId64
              ", but the launch has %d and %d: run it on a parallel device, or on ranks, of the "
              "module's grid",
              replicas, partitions, grid.replicas, grid.partitions);
}

static kiln_status run_grid_op(const replica *r, const ir_op *op, void *const *buffers,
                               const invocation *call, kiln_error *err) {
  TRY(check_grid(r->grid, call->program, err));
  if (op->code == OP_REPLICA_ID || op->code == OP_PARTITION_ID) {
    div_t place = div(r->process, r->grid.partitions);
    uint32_t id = op->code == OP_REPLICA_ID ? place.quot : place.rem;
    memcpy(buffers[0], &id, sizeof id);
    return KILN_OK;
  }
  return collective_run(r, op, buffers, call, err);
}

static kiln_status serve_grid_op(const extern_server *self, const ir_op *op, void *const *buffers,
                                 const invocation *call, kiln_error *err) {
  kiln_status status = run_grid_op((const replica *)self, op, buffers, call, err);
  if (status != KILN_OK) error_prefix(err, "%s on line %u", op_name(op->code), op->location.line);
  return status;
}

extern_server replica_server(const extern_server *next) {
  return (extern_server){.next = next, .serves = serves_grid_op, .call = serve_grid_op};
}

int replica_component(const invocation *call, const device *d) {
  for (const extern_server *s = call->servers; s; s = s->next)
    if (s->call == serve_grid_op && ((const replica *)s)->owner == d)
      return ((const replica *)s)->process;
  return -1;
}

kiln_status program_grid(const kiln_program *program, bool *uses_grid, process_grid *grid,
                         kiln_error *err) {
  const ir_op *const *externs;
  size_t count = 0;
  if (program->has_externs) TRY(program_externs(program, &externs, &count, err));
  *uses_grid = false;
  for (size_t i = 0; i < count; i++) *uses_grid |= serves_grid_op(NULL, externs[i]);
  if (!*uses_grid) return KILN_OK;
  const ir_function *entry;
  TRY(program_function(program, &entry, err));
  *grid = (process_grid){(int)min64(entry->module->num_replicas, INT_MAX),
                         (int)min64(entry->module->num_partitions, INT_MAX)};
  return KILN_OK;
}

replica *context_replica(const kiln_context *context) {
  const extern_server *s = context->servers;
  while (s->call != serve_grid_op) s = s->next;
  return (replica *)s;
}

kiln_status replica_interpret(const kiln_program *program, const invocation *call,
                              kiln_error *err) {
  replica r = *context_replica(program->context);
  r.server.next = call->servers;
  r.interprets = true;
  invocation served = *call;
  served.servers = &r.server;
  return stage_interpret(program, &served, err);
}

typedef struct lone_replica {
  context_part part;
  replica replica;
} lone_replica;

static void close_lone_replica(context_part *part) {
  free(part);
}

kiln_status lone_replica_open(kiln_context *context, kiln_error *err) {
  lone_replica *lone = malloc(sizeof *lone);
  if (!lone) return FAIL_NO_MEMORY(err);
  *lone = (lone_replica){.part.close = close_lone_replica,
                         .replica = {.server = replica_server(context->servers), .grid = {1, 1}}};
  context_add_part(context, &lone->part);
  context->servers = &lone->replica.server;
  return KILN_OK;
}
