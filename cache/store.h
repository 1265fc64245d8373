/* A store keeps opaque entries beyond the life of a process, and leases the right to make one.
 *
 * It may lose an entry but never returns a wrong one, and it never fails its caller: trouble is a
 * miss or an entry not kept, and the first trouble is also a warning. Threads may share a store,
 * and every function here takes NULL for one that keeps nothing. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/status.h"

typedef struct store store;

/* These numbers are in files. A store keeps any kind from 1 to 255, known to it or not. */
typedef enum entry_kind {
  ENTRY_PROGRAM = 1,  /* found by the hash of a program's raw bytes */
  ENTRY_ARTIFACT = 2, /* found by the canonical key */
  ENTRY_KERNEL = 3,
  ENTRY_PLUGIN = 4, /* what stands for a wrapped plugin's code, found by its file's status */
} entry_kind;

typedef struct store_key {
  entry_kind kind;
  digest digest;
} store_key;

static inline bool store_key_equal(store_key a, store_key b) {
  return a.kind == b.kind && digest_equal(a.digest, b.digest);
}

/* The description can be read without the payload. Either may be empty. In an entry that a store
 * gave out, both are from memory_allocate: take one over by setting its pointer to NULL. */
typedef struct store_entry {
  void *description, *payload;
  size_t description_size, payload_size;
} store_entry;

/* Leaves zero, which it also accepts. */
void store_entry_free(store_entry *entry);

/* False, with *out zero, for a miss. A hit counts as a use. */
bool store_get(store *s, store_key key, store_entry *out);
/* Borrows `entry`, and replaces what the key had. False if it may not have been kept. */
bool store_put(store *s, store_key key, const store_entry *entry);

/* The right to make one entry. It only saves work: two holders would still do no harm. Zero holds
 * nothing. */
typedef struct lease {
  store *store;
  store_key key;
  uint32_t turn;             /* how many holders died or hung before this one */
  uint64_t holder, replaced; /* this one, and the last that it found silent */
  intptr_t handle;           /* the store's own */
  _Atomic int64_t renewed_ns;
  /* These are set even if it holds nothing: */
  bool has_waited; /* for another holder */
  struct lease *outer;
} lease;

/* Like store_get, but waits while another process makes the entry. After a miss the caller makes
 * it, puts it, and then calls lease_release, also if it failed. *held is empty after a hit, and
 * where no lease is to be had. `outer` is NULL, or a lease that the caller holds for the same work:
 * it and its own outer ones are renewed during the wait, and whoever it replaced in this store is
 * not waited for again. */
bool store_get_or_lease(store *s, store_key key, lease *outer, store_entry *out, lease *held);
/* Tells those who wait that the work advances: a holder that is silent for their timeout is
 * replaced. Cheap, and safe from several threads at once, so call it after each step. */
void lease_renew(lease *held);
void lease_release(lease *held);

/* Called on the thread that caused the news, with no lock held. Any function may be NULL. */
typedef struct store_observer {
  void (*warn)(void *state, const char *message); /* at most once for a store */
  void (*evicted)(void *state, store_key key, uint64_t bytes);
  void (*damaged)(void *state, store_key key); /* a lookup met this, and missed */
  void *state;
} store_observer;

/* What follows is for those who implement a store. */

typedef enum store_answer { STORE_HIT, STORE_MISS, STORE_DAMAGED } store_answer;

/* What a claim found. */
typedef struct lease_view {
  bool won;
  bool is_unavailable;    /* no lease is to be had, which is no trouble */
  bool is_alive, is_dead; /* neither, where the store cannot tell */
  uint64_t holder;        /* 0 if it has yet to sign */
  uint64_t progress;      /* changes with each renewal; never compared with a clock */
} lease_view;

/* A lease is a series of records named by key and turn, so the one atomic step that it needs is
 * "create if absent": O_EXCL, Redis's SET NX, or S3's If-None-Match. */
typedef struct store_ops {
  kiln_status (*get)(store *s, store_key key, store_entry *out, store_answer *answer,
                     kiln_error *err);
  kiln_status (*put)(store *s, store_key key, const store_entry *entry, kiln_error *err);
  /* Creates the record of wanted->turn and sets wanted->handle, or else describes the record.
   * `view` arrives as this turn's last claim left it, or zero. */
  kiln_status (*claim)(lease *wanted, lease_view *view, kiln_error *err);
  void (*renew)(const lease *held, uint64_t progress); /* NULL if leases renew themselves */
  /* Removes the records of this turn and the earlier ones. */
  void (*release)(const lease *held);
} store_ops;

/* The first member of an implementation's own struct. */
struct store {
  const store_ops *ops;
  store_observer observer;
  bool read_only; /* then only `get` is called */
  bool is_remote; /* each call is a request, which thousands of waiters may make together */
  int64_t lease_timeout_ms;
  int64_t longest_wait_ms; /* for holders that are alive; 0 for no limit */
  atomic_bool has_warned;
};

/* Passes the store's first trouble to its observer. */
void store_warn(store *s, const kiln_error *trouble);
/* Never 0, and unlike any that another thread, process or host draws. */
uint64_t store_unique_number(void);
