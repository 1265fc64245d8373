/* XLA's options, less what may differ between ranks and does not change the code. */
#pragma once

#include "base/bytes.h"
#include "base/hash.h"

typedef struct option_facts {
  digest digest; /* of all but the device assignment */
  bool assigns_devices;
  bool shards_autotuning; /* the compile may wait for other ranks to do their part of it */
} option_facts;

/* False if they are not a protocol buffer. */
bool options_survey(const char *options, size_t size, option_facts *out);

/* Appends to serialised options, so that one rank can compile alone. */
void options_unshard_autotuning(bytes *options);

/* Appends the variables through which XLA's plugins take flags. */
void options_of_environment(bytes *out);
