/* The stand-in's own objects. One lock covers them all, and is let go only while work runs. */
#pragma once

#include <pthread.h>

#include "tests/gpu/driver/stand_in.h"
#include "tests/gpu/simulator/simulator.h"

/* The driver's codes that kiln has no name for. */
enum {
  NOT_INITIALISED = 3,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  NO_BINARY_FOR_GPU = 209,
  INVALID_PTX = 218,
  ILLEGAL_STATE = 401,
  NOT_FOUND = 500,
  NOT_SUPPORTED = 801,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
  UPDATE_FAILURE = 910,
};

extern pthread_mutex_t driver_lock;

struct cu_context_s {
  cu_device device;
  int sm, holders;
  cu_result fault;
  size_t used_bytes;
  cu_stream legacy;
};

/* Every handle begins with this. None is ever freed, so that a stale one can be told. */
typedef struct handle {
  struct handle *next;
  const char *kind;
  cu_context context;
  bool is_live;
} handle;

/* Zeroed, and of the current context. */
void *handle_create(const char *kind, size_t size);
/* It must be live, of this kind, and of the current context. */
void handle_check(const void *h, const char *kind);
void handle_destroy(void *h, const char *kind);
/* Ends the process if the context has any left, unless it has faulted. */
void handles_check_none(cu_context c);

void *allocate_zeroed(size_t size);
long setting(const char *variable, long otherwise);

/* NULL if there is none. */
cu_context current_context(void);
bool is_initialised(void);

typedef enum call_needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } call_needs;
cu_result call_begin(const char *name, call_needs needs);
void call_end(const cu_result *unused);
/* Under the lock, what stand_in_note does. */
cu_result call_count(const char *name);

/* Begins each function of the driver: takes the lock until it returns, and fails if it is to. */
#define ENTER(needs)                                                                               \
  __attribute__((cleanup(call_end))) cu_result refusal = call_begin(__func__, needs);              \
  if (refusal) return refusal

/* Work */

typedef enum work_kind {
  WORK_KERNEL,
  WORK_COPY,
  WORK_LIBRARY,
  WORK_WAIT,
  WORK_BIRTH,
  WORK_DEATH
} work_kind;

typedef struct work {
  work_kind kind;
  cu_function function;
  uint32_t grid[3], block[3];
  bool (*call)(const void *data);
  void *data;          /* its own: a kernel's parameters, 8 bytes each, or a library's */
  size_t size;         /* of that, or of a copy */
  cu_address to, from; /* the first is also the block that is born or dies */
  cu_stream awaited;
  uint64_t position; /* in that */
} work;

struct cu_node_s {
  work work;
  cu_node next;
};

struct cu_graph_s {
  handle handle;
  cu_node first, last;
  bool is_spoilt; /* by a call that capture forbids */
};

struct cu_stream_s {
  handle handle;
  cu_node first, last;
  uint64_t queued, done;
  bool is_blocking, is_running, has_helper;
  cu_graph capture; /* NULL unless it is capturing */
};

work work_duplicate(work w);
/* Takes the work's data. */
cu_node nodes_append(cu_node *first, cu_node *last, work w);
void nodes_free(cu_node first);

/* The legacy default stream for NULL. */
cu_stream stream_of(cu_stream s);
/* Queues or captures it, and takes its data. */
cu_result stream_submit(cu_stream s, work w);
/* Runs all that is queued. */
cu_result stream_drain(cu_stream s);

/* Each is called and returns with the lock held, and gives the fault, or 0. */
cu_result kernel_run(const work *w, cu_context c);
cu_result memory_work_run(const work *w);

/* Checks a launch, and copies its parameters. */
cu_result kernel_describe(const cu_kernel_node *launch, work *out);
void kernel_check_loaded(const work *w);
/* Counts the launches of a function that are still to run. */
void kernel_note_queued(const work *w, int change);
size_t memory_capacity(void);
bool copy_is_valid(const work *w);
/* As handles_check_none. */
void memory_check_none(cu_context c);
