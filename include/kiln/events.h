/* What a context does to get its code: counters, and listeners that hear each event. */
#ifndef KILN_EVENTS_H
#define KILN_EVENTS_H

#include "kiln/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add kinds, up to 63. */
typedef enum kiln_event_kind {
  KILN_EVENT_MEMORY_HIT = 0,
  KILN_EVENT_DISK_HIT = 1,
  KILN_EVENT_MISS = 2,           /* no tier had the signature */
  KILN_EVENT_COMPILE = 3,        /* a signature was compiled */
  KILN_EVENT_KERNEL_COMPILE = 4, /* a compile generated a kernel's code */
  KILN_EVENT_KERNEL_HIT = 5,     /* a compile found a kernel's code in the cache */
  KILN_EVENT_PARSE = 6,          /* a program's text was parsed */
  KILN_EVENT_LOAD = 7,           /* code was linked for a device */
  KILN_EVENT_WAIT = 8,           /* for another process that was compiling the same signature */
  KILN_EVENT_STORE = 9,          /* a signature's code was written to disk */
  KILN_EVENT_MEMORY_EVICTION = 10,
  KILN_EVENT_DISK_EVICTION = 11,
  KILN_EVENT_DAMAGE = 12, /* a stored entry failed its checks, and was taken for a miss */
  KILN_EVENT_FALLBACK =
      13,                  /* the interpreter stood in: by policy, or for a failed direct compile */
  KILN_EVENT_WARNING = 14, /* something cannot be used, such as the disk tier; the work goes on */
  KILN_EVENT_DIRECT_LAUNCH = 15,
  KILN_EVENT_DIRECT_ERROR = 16, /* a compile or a launch on that path failed */
  KILN_EVENT_PJRT_LAUNCH = 17,
  KILN_EVENT_PJRT_ERROR = 18,
  KILN_EVENT_PJRT_FALLBACK = 19, /* a PjRt compile failed, and something else stood in */
  KILN_EVENT_SHARED_HIT = 20,
  KILN_EVENT_SHARED_STORE = 21,   /* the shared tier took a signature's code */
  KILN_EVENT_SHARED_REQUEST = 22, /* one was sent to it, for an entry or a lease */
  KILN_EVENT_SHARED_ERROR = 23,   /* one failed, or was given up */
} kiln_event_kind;

/* "memory_hit", "compile" and so on, in static storage. NULL past the last kind. */
KILN_API const char *kiln_event_name(kiln_event_kind kind);

/* How many events of a kind the context has had. Counting does not make threads contend. */
KILN_API uint64_t kiln_event_count(const kiln_context *context, kiln_event_kind kind);

typedef struct kiln_event_info {
  kiln_event_kind kind;
  const char *key;     /* of the signature or kernel, in hexadecimal; "" if there is none */
  const char *message; /* for people; may be "" */
  int64_t start_ns;    /* by CLOCK_MONOTONIC */
  int64_t duration_ns; /* 0 for an instant */
} kiln_event_info;

/* Runs on the thread that had the event, which may be one of kiln's, so calls may overlap. `event`
 * is valid for the call. Of kiln's functions it may call only the two above. */
typedef void kiln_listener(void *state, const kiln_event_info *event);

#define KILN_EVENT_BIT(kind) (UINT64_C(1) << (kind))
#define KILN_ALL_EVENTS UINT64_MAX

/* Adds a listener for `kinds`, a union of KILN_EVENT_BITs. It stays, and `state` must be valid,
 * until the context and all that was made from it are released. If it listens for warnings and the
 * context has had one, it hears the first at once. */
KILN_API kiln_status kiln_listen(kiln_context *context, uint64_t kinds, kiln_listener *listener,
                                 void *state, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
