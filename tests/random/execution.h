/* Runs a generated program through the public API, in memory that shows a stray access. */
#pragma once

#include "kiln/kiln.h"
#include "tests/random/program.h"

/* A device with memory of its own, in blocks that show a stray access themselves. */
typedef struct remote_device {
  kiln_device_id id;
  void *(*upload)(const void *data, size_t size);
  void (*download_and_free)(void *block, void *data, size_t size);
} remote_device;

/* How to run it. */
typedef struct execution {
  kiln_context *context;
  bool is_interpreted;
  uint64_t seed;               /* chooses donations, misalignments and who allocates each output */
  const remote_device *device; /* NULL for the CPU */
} execution;

typedef struct outcome {
  void *results[MAX_RESULTS];
} outcome;

/* Also fails if the launch changed an input that was not donated, or wrote outside a tensor. Give
 * *out to outcome_free either way. */
kiln_status execute(const program *p, execution how, outcome *out, kiln_error *err);
void outcome_free(outcome *o);
