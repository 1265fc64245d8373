/* The transport between ranks. It packs all that one member needs of another into one message. */
#pragma once

#include <stdatomic.h>

#include "launcher/parallel/visit.h"
#include "launcher/ranks/world.h"

typedef struct messenger {
  transport transport;
  world *world;
  atomic_bool is_busy; /* from `enter` to `leave` */
  const char **found;  /* where each member's bands arrived, member by member */
} messenger;

void messenger_open(messenger *m, world *w);

/* Takes the world for the calling thread, which gives it back by clearing `is_busy`. */
kiln_status messenger_claim(messenger *m, kiln_error *err);
