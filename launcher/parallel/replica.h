/* One process of the grid, as the server of its collectives and its ids. */
#pragma once

#include "launcher/core/context.h"
#include "launcher/parallel/visit.h"

typedef struct replica {
  extern_server server;
  process_grid grid;
  int process;
  bool interprets;                 /* then so do its combiners */
  const device *owner;             /* the parallel device, or NULL */
  transport *transport;            /* NULL in a grid of one */
  kiln_cancellation *cancellation; /* of all its peers, if they are threads */
} replica;

/* For the first field. */
extern_server replica_server(const extern_server *next);

/* Which component of the parallel device `d` makes the call, or -1. */
int replica_component(const invocation *call, const device *d);

/* Gives the context a replica of its own, for launches on any other device. It is a grid of one,
 * until it joins other ranks. */
kiln_status lone_replica_open(kiln_context *context, kiln_error *err);
replica *context_replica(const kiln_context *context);

/* stage_interpret for a call that starts here, whose combiners are then interpreted too. */
kiln_status replica_interpret(const kiln_program *program, const invocation *call, kiln_error *err);

/* Whether the program has a collective, or asks for its place in the grid. If so, *grid is the one
 * that its module names. */
kiln_status program_grid(const kiln_program *program, bool *uses_grid, process_grid *grid,
                         kiln_error *err);
