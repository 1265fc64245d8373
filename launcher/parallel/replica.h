/* One process of the grid, as the server of its collectives and its ids. */
#pragma once

#include "launcher/core/context.h"
#include "launcher/parallel/venue.h"

typedef struct replica {
  extern_server server;
  process_grid grid;
  int process;
  bool interprets;     /* then so do its combiners */
  const device *owner; /* the parallel device; like the next two, NULL for a lone replica */
  venue *venue;
  kiln_cancellation *cancellation; /* of all its peers */
} replica;

/* For the first field. */
extern_server replica_server(const extern_server *next);

/* Which component of the parallel device `d` makes the call, or -1. */
int replica_component(const invocation *call, const device *d);

/* Lets a launch on any other device be a grid of one. */
kiln_status lone_replica_open(kiln_context *context, kiln_error *err);
