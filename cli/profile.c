#include "cli/profile.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/buffer.h"
#include "cli/clock.h"
#include "cli/report.h"

/* The sums over all runs of one kernel, or of all copies, sorts or externs. */
typedef struct tally {
  char name[48];
  int64_t kernel;
  double runs, ns, operations, bytes;
} tally;

typedef struct profile {
  pthread_mutex_t lock; /* several threads may report at once */
  buffer tallies;
  kiln_status status;
  kiln_error *err;
  double launches;
} profile;

static size_t tally_count(const profile *p) {
  return p->tallies.size / sizeof(tally);
}

static tally *tally_at(const profile *p, size_t i) {
  return (tally *)p->tallies.data + i;
}

static kiln_status count_step(profile *p, const kiln_step_info *step) {
  size_t i = 0;
  while (i < tally_count(p) && strcmp(tally_at(p, i)->name, step->name) != 0) i++;
  if (i == tally_count(p)) {
    tally fresh = {.kernel = step->kernel};
    snprintf(fresh.name, sizeof fresh.name, "%s", step->name);
    TRY(buffer_append(&p->tallies, &fresh, sizeof fresh, p->err));
  }
  tally *t = tally_at(p, i);
  t->runs++;
  t->ns += (double)step->duration_ns;
  t->operations += step->operations;
  t->bytes += step->bytes;
  return KILN_OK;
}

static void hear_step(void *state, const kiln_step_info *step) {
  profile *p = state;
  pthread_mutex_lock(&p->lock);
  if (p->status == KILN_OK) p->status = count_step(p, step);
  pthread_mutex_unlock(&p->lock);
}

static kiln_status collect(const job *j, profile *p, kiln_error *err) {
  int64_t start = now_ns();
  do {
    TRY(kiln_profile(j->executable, &j->call, hear_step, p, err));
    TRY(p->status);
    p->launches++;
  } while (ms_since(start) < 1e3 * j->options->seconds);
  return KILN_OK;
}

static int slowest_first(const void *a, const void *b) {
  double x = ((const tally *)a)->ns, y = ((const tally *)b)->ns;
  return (x < y) - (x > y);
}

/* So many a nanosecond are so many billions a second. */
static double rate(const tally *t, double amount) {
  return t->ns > 0 ? amount / t->ns : 0;
}

static json_t *report_profile(const profile *p) {
  json_t *rows = json_array();
  for (const tally *t = tally_at(p, 0); t < tally_at(p, tally_count(p)); t++)
    // clang-format off
    rows = report_append(rows, json_pack("{ss so sf sf sf sf sf sf}",
                                         "name", t->name,
                                         "kernel", t->kernel < 0 ? json_null() : json_integer(t->kernel),
                                         "runs", t->runs / p->launches,
                                         "us", t->ns / 1e3 / p->launches,
                                         "operations", t->operations / p->launches,
                                         "bytes", t->bytes / p->launches,
                                         "gflops", rate(t, t->operations),
                                         "gb_per_s", rate(t, t->bytes)));
  // clang-format on
  return json_pack("{so}", "profile", rows);
}

static void print_profile(const profile *p) {
  double total = 0;
  for (size_t i = 0; i < tally_count(p); i++) total += tally_at(p, i)->ns;
  printf("\n%12s %6s %8s %8s %8s %7s  %s\n", "us", "share", "runs", "GFLOP/s", "GB/s", "kernel",
         "name");
  for (const tally *t = tally_at(p, 0); t < tally_at(p, tally_count(p)); t++) {
    printf("%12.2f %5.1f%% %8.0f %8.1f %8.1f ", t->ns / 1e3 / p->launches, 100 * t->ns / total,
           t->runs / p->launches, rate(t, t->operations), rate(t, t->bytes));
    if (t->kernel < 0)
      printf("%7s  %s\n", "", t->name);
    else
      printf("%7lld  %s\n", (long long)t->kernel, t->name);
  }
}

static kiln_status present(job *j, const profile *p, kiln_error *err) {
  if (!tally_count(p))
    return FAIL_USAGE(
        err,
        "--profile times kernels that kiln launches directly on a CPU, and this launch has none");
  qsort(p->tallies.data, tally_count(p), sizeof(tally), slowest_first);
  j->report = report_merge(j->report, report_profile(p));
  if (!j->options->json) print_profile(p);
  return KILN_OK;
}

kiln_status profile_launches(job *j, kiln_error *err) {
  profile p = {.lock = PTHREAD_MUTEX_INITIALIZER, .err = err};
  kiln_status status = collect(j, &p, err);
  if (status == KILN_OK) status = present(j, &p, err);
  free(p.tallies.data);
  return status;
}
