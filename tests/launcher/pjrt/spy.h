/* A plugin that passes each call on to kiln's own table, counts it, and misbehaves on request. A
 * test that links it shares its state with every copy that a context loads. */
#pragma once

#include <stdatomic.h>

#include "launcher/pjrt/abi.h"

#define SLOT(function) SLOT_##function
#define LIST_SLOT(function) SLOT(function),
enum { PJRT_FUNCTIONS(LIST_SLOT, PJRT_SKIP) NUM_SLOTS };

typedef struct spy_state {
  /* Read when a context is made: */
  const PJRT_Api *inner;
  bool is_foreign; /* it hides kiln's extension, so its client has a context of its own */
  int devices;     /* of that context */
  int major_version;
  size_t table_size; /* 0 for all of it */
  const char *platform_version;
  /* Read at each call: */
  PJRT_Error_Code failures[NUM_SLOTS]; /* 0 lets the call through */
  size_t growth;                       /* it is newer, and each struct is so much longer */
  bool is_opaque;                      /* its buffers deny being on the CPU */
  bool refuses_options;                /* of Client_Create */
  bool ignores_placement;              /* when it deserialises */
  void (*while_compiling)(void);
  /* What it saw: */
  atomic_int calls[NUM_SLOTS];
  atomic_int live_buffers;
  atomic_bool has_met_odd_rounding; /* in a compile or an execution */
} spy_state;

extern __attribute__((visibility("default"))) spy_state spy;

/* The start of the last program that this thread had compiled. */
extern __attribute__((visibility("default"))) _Thread_local char spied_program[4096];

#define CALLS(function) atomic_load(&spy.calls[SLOT(function)])
#define FAILURE(function) spy.failures[SLOT(function)]
