/* An NVIDIA GPU: its memory, and the one stream that orders all work on it.
 *
 * Because work runs in the order that it was queued, memory may be freed and reused at once, and
 * nothing on the GPU waits for an event. Only the host waits, and it does so by *ticket*. What
 * other libraries queue on CUDA's legacy default stream takes its place in the same order.
 *
 * A GPU's context is made at its first use. Threads may call everything here together, and find
 * their own current context as they left it. */
#pragma once

#include <pthread.h>

#include "devices/cuda/library.h"
#include "devices/device.h"

/* Stands for all the work that was queued up to some moment. Zero is none. */
typedef uint64_t gpu_ticket;

typedef struct gpu {
  device device;
  int sm;           /* 10 * major + minor; 0 for one that is only compiled for */
  cpu_set_t nearby; /* the CPUs closest to it, whatever the affinity; empty if unknown */
  char description[160], uuid[48], cpus[128];
  const char *blas_file; /* "" to search, or "none" */
  bool uses_graphs;

  /* The rest is this folder's own. */
  cu_device handle;
  pthread_mutex_t lock;            /* recursive; it is not held during a wait */
  struct session *_Atomic session; /* NULL until the first use */
  _Atomic gpu_ticket queued, finished;
} gpu;

/* Finding them */

/* How many the process sees, at least one, or else the reason. This starts the driver. */
kiln_status gpu_count(int *out, kiln_error *err);
/* Leaves the device's pool, id, name and target to the caller. */
kiln_status gpu_open(int ordinal, gpu **out, kiln_error *err);
/* One that is not there, and refuses all work. */
kiln_status gpu_open_absent(gpu **out, kiln_error *err);
/* Waits for its work. Its memory and code have been given back. */
void gpu_close(gpu *g);

/* Waiting */

static inline gpu_ticket gpu_now(const gpu *g) {
  return g->queued;
}
/* Fails if the GPU has faulted, which ends all work on it for the life of the process. */
kiln_status gpu_wait(gpu *g, gpu_ticket ticket, kiln_error *err);
/* Whether gpu_wait would return at once. */
bool gpu_has_reached(gpu *g, gpu_ticket ticket);

/* Memory. Addresses on a GPU are pointers that the host cannot follow. */

/* Aligned to 256 bytes, and for the use of work that is queued from now on. */
kiln_status gpu_allocate(gpu *g, size_t size, void **out, kiln_error *err);
/* Work that is already queued may still use it. */
void gpu_deallocate(gpu *g, void *block, size_t size);

/* Refuses memory of another library's that is not this GPU's. */
kiln_status gpu_accept(gpu *g, const void *block, kiln_error *err);

/* Copies. The first two only queue theirs, but `host` may be reused on return. */

kiln_status gpu_upload(gpu *g, void *to, const void *host, size_t size, kiln_error *err);
kiln_status gpu_copy(gpu *g, void *to, const void *from, size_t size, kiln_error *err);
/* Waits for the ticket, but for nothing that was queued since. */
kiln_status gpu_download(gpu *g, void *host, const void *from, size_t size, gpu_ticket written,
                         kiln_error *err);
/* Likewise from one GPU to another. It is complete on return. */
kiln_status gpu_copy_across(gpu *g, void *to, gpu *source, const void *from, size_t size,
                            gpu_ticket written, kiln_error *err);

/* A few words of the host's memory that the GPU reaches too, for one launch to talk through. */
typedef struct gpu_mailbox {
  atomic_int is_cancelled; /* zero when it is taken */
  uint64_t word;
  struct gpu_mailbox *next;
} gpu_mailbox;

kiln_status gpu_mailbox_take(gpu *g, gpu_mailbox **out, kiln_error *err);
void gpu_mailbox_return(gpu *g, gpu_mailbox *box);

/* Reads up to 8 bytes as all the work so far leaves them, in one round trip. */
kiln_status gpu_peek(gpu *g, gpu_mailbox *box, void *host, const void *from, size_t size,
                     kiln_error *err);
