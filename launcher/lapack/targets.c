/* The custom calls that the routines serve. A loop may make millions of calls on tiny matrices, so
 * all that a name decides is worked out once. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "launcher/lapack/routine.h"

enum { MAX_TARGETS = 96, NUM_BUCKETS = 256 };

static lapack_target targets[MAX_TARGETS], *buckets[NUM_BUCKETS];
static size_t num_targets;

static lapack_target **bucket_of(const char *name) {
  size_t at = hash_bytes(name, strlen(name)) % NUM_BUCKETS;
  while (buckets[at] && strcmp(buckets[at]->name, name) != 0) at = (at + 1) % NUM_BUCKETS;
  return &buckets[at];
}

static const char *name_for(const routine *r, char letter) {
  return letter == 's' || letter == 'd' ? r->real_name : r->complex_name;
}

static void add_target(const routine *r, char letter) {
  assert(num_targets < MAX_TARGETS);
  lapack_target *t = &targets[num_targets++];
  *t = (lapack_target){.routine = r, .letter = letter, .form = routine_form_of(r)};
  if (letter)
    snprintf(t->name, sizeof t->name, "lapack_%c%s_ffi", letter, name_for(r, letter));
  else
    snprintf(t->name, sizeof t->name, "%s", r->target);
  lapack_target **place = bucket_of(t->name);
  while (*place) place = &(*place)->other;
  *place = t;
}

static void list_targets(void) {
  for (const routine *r = lapack_routines; r < lapack_routines + num_lapack_routines; r++) {
    if (r->target) add_target(r, 0);
    for (const char *letter = TYPE_LETTERS; !r->target && *letter; letter++)
      if (name_for(r, *letter)) add_target(r, *letter);
  }
}

lapack_target *lapack_target_named(const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, list_targets);
  return *bucket_of(name);
}

kiln_status lapack_target_link(lapack_target *t, char letter, fortran_routine **out,
                               kiln_error *err) {
  fortran_routine *_Atomic *known = &t->linked[strchr(TYPE_LETTERS, letter) - TYPE_LETTERS];
  const char *name = name_for(t->routine, letter);
  *out = *known;
  if (*out || !name) return KILN_OK;
  TRY(lapack_look_up(letter, name, out, err));
  *known = *out;
  return KILN_OK;
}
