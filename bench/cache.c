/* What the cache costs: a hit on disk, a store into a large cache, and hits in memory by thread
 * count. Each checks by the counters that it timed what it says. The caches are in a new folder
 * under $TMPDIR, so that chooses the file system. */
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/clock.h"
#include "kiln/kiln.h"

static const char usage[] = "Usage: kiln_cache_bench disk-hit [PROGRAM]...\n"
                            "       kiln_cache_bench store [ENTRIES]\n"
                            "       kiln_cache_bench memory-hit [MOST_THREADS]\n";

static char folder[PATH_MAX];
static kiln_error err;

static _Noreturn void die(const char *subject, const char *problem) {
  fprintf(stderr, "kiln_cache_bench: %s: %s\n", subject, problem);
  exit(1);
}

static void check(kiln_status status) {
  if (status != KILN_OK) die("kiln", err.message);
}

static void expect_count(const kiln_context *context, kiln_event_kind kind, uint64_t count) {
  if (kiln_event_count(context, kind) != count) die(kiln_event_name(kind), "unexpected count");
}

static void die_of_warning(void *state, const kiln_event_info *warning) {
  (void)state;
  die("warning", warning->message);
}

static kiln_context *open_context(const char *cache_name, long max_files) {
  char directory[PATH_MAX + 64], cap[64];
  snprintf(directory, sizeof directory, "--cache-dir=%s/%s", folder, cache_name);
  snprintf(cap, sizeof cap, "--cache-max-files=%ld", max_files);
  const char *flags[] = {directory, cap};
  kiln_context_options options = {.struct_size = sizeof options, .flags = flags, .num_flags = 2};
  kiln_context *context;
  check(kiln_context_create(&options, &context, &err));
  check(kiln_listen(context, KILN_EVENT_BIT(KILN_EVENT_WARNING), die_of_warning, NULL, &err));
  return context;
}

static kiln_program *read_program(kiln_context *context, const char *text) {
  kiln_program *program;
  check(kiln_program_create(context, text, strlen(text), NULL, &program, &err));
  return program;
}

typedef struct small_program {
  char text[256];
} small_program;

/* Adds a number to eight floats. Every number makes another program with the same kernel. */
static small_program adding(long number) {
  small_program p;
  snprintf(p.text, sizeof p.text,
           "func.func @main(%%x: tensor<8xf32>) -> tensor<8xf32> {\n"
           "  %%c = stablehlo.constant dense<%ld.5> : tensor<8xf32>\n"
           "  %%y = stablehlo.add %%x, %%c : tensor<8xf32>\n"
           "  return %%y : tensor<8xf32>\n}\n",
           number);
  return p;
}

/* Disk hits */

/* From text in memory to launchable code, in microseconds. */
static double time_to_code(kiln_context *context, const char *text) {
  double start = now_us();
  kiln_program *program = read_program(context, text);
  kiln_executable *executable;
  check(kiln_compile(program, NULL, &executable, &err));
  double us = now_us() - start;
  kiln_executable_release(executable);
  kiln_program_release(program);
  return us;
}

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* Each sample has a new context, whose JIT has loaded one unrelated program. */
static void time_disk_hits(const char *name, const char *text) {
  static const char unrelated[] = "func.func @main(%x: tensor<3xi16>) -> tensor<3xi16> {\n"
                                  "  %y = stablehlo.not %x : tensor<3xi16>\n"
                                  "  return %y : tensor<3xi16>\n}\n";
  enum { SAMPLES = 51 };
  double us[1 + SAMPLES], *warm = us + 1;
  for (int i = 0; i <= SAMPLES; i++) {
    kiln_context *context = open_context("hits", INT32_MAX);
    time_to_code(context, unrelated);
    us[i] = time_to_code(context, text);
    if (i > 0) expect_count(context, KILN_EVENT_DISK_HIT, 2);
    if (i == SAMPLES) check(kiln_cache_clear(context, NULL, &err));
    kiln_context_release(context);
  }
  qsort(warm, SAMPLES, sizeof *warm, compare_doubles);
  printf("%9.3f %9.3f %9.3f %9.3f  %s\n", us[0] / 1e3, warm[SAMPLES / 2] / 1e3, warm[0] / 1e3,
         warm[SAMPLES * 9 / 10] / 1e3, name);
}

static char *read_text(const char *path) {
  FILE *file = fopen(path, "r");
  char *text = NULL;
  size_t capacity = 0;
  if (!file || getdelim(&text, &capacity, '\0', file) < 0) die(path, "cannot read it");
  fclose(file);
  return text;
}

static void disk_hit(char **paths) {
  printf("%9s %9s %9s %9s  %s\n", "cold ms", "hit ms", "min", "p90", "program");
  time_disk_hits("(add of 8 floats)", adding(0).text);
  for (; *paths; paths++) {
    char *text = read_text(*paths);
    time_disk_hits(*paths, text);
    free(text);
  }
}

/* Stores */

typedef struct store_trial {
  const char *name;
  kiln_context *context;
  double store_us, miss_us;
} store_trial;

static void fill_with_new_program(kiln_context *context) {
  static long number;
  kiln_program *program = read_program(context, adding(number++).text);
  check(kiln_cache_fill(program, NULL, NULL, 0, &err));
  kiln_program_release(program);
}

static long count_entries(kiln_context *context) {
  kiln_cache_usage used;
  check(kiln_cache_measure(context, &used, NULL, &err));
  return (long)used.entries;
}

static void populate(const char *cache_name, long entries) {
  kiln_context *context = open_context(cache_name, INT32_MAX);
  for (long lacking; (lacking = entries - count_entries(context)) > 0;)
    for (long i = 0; i <= lacking / 4; i++) fill_with_new_program(context);
  kiln_context_release(context);
}

static void add_duration(void *total_us, const kiln_event_info *event) {
  *(double *)total_us += (double)event->duration_ns / 1e3;
}

static void start_trial(store_trial *t, const char *cache_name, long max_files) {
  t->context = open_context(cache_name, max_files);
  check(
      kiln_listen(t->context, KILN_EVENT_BIT(KILN_EVENT_STORE), add_duration, &t->store_us, &err));
}

enum { STORES = 1000, STORES_PER_TURN = 50 };

static void take_turn(store_trial *t) {
  double start = now_us();
  for (int i = 0; i < STORES_PER_TURN; i++) fill_with_new_program(t->context);
  t->miss_us += now_us() - start;
}

static void end_trial(const store_trial *t, const store_trial *baseline) {
  expect_count(t->context, KILN_EVENT_STORE, STORES);
  printf("%9.1f %6.2f %14.1f %14ld %8" PRIu64 "  %s\n", t->store_us / STORES,
         t->store_us / baseline->store_us, t->miss_us / STORES, count_entries(t->context),
         kiln_event_count(t->context, KILN_EVENT_DISK_EVICTION), t->name);
  kiln_context_release(t->context);
}

/* Means rather than medians, so that amortised work counts. The first two trials take turns, so
 * that they share the machine's noise. Nothing is removed until they are over, since that slows a
 * file system for a while. */
static void store(long entries) {
  populate("large", entries);
  printf("%9s %6s %14s %14s %8s  %s\n", "store us", "ratio", "whole miss us", "entries after",
         "evicted", "cache");
  store_trial empty = {.name = "empty"}, large = {.name = "large"};
  start_trial(&empty, "empty", INT32_MAX);
  start_trial(&large, "large", INT32_MAX);
  for (int done = 0; done < STORES; done += STORES_PER_TURN) {
    take_turn(&empty);
    take_turn(&large);
  }
  store_trial full = {.name = "large, at its cap"};
  start_trial(&full, "large", count_entries(large.context));
  for (int done = 0; done < STORES; done += STORES_PER_TURN) take_turn(&full);
  end_trial(&empty, &empty);
  end_trial(&large, &empty);
  end_trial(&full, &empty);
}

/* Memory hits */

enum { HITS_PER_THREAD = 2000000, MOST_THREADS = 1024 };

typedef struct race {
  kiln_context *context;
  kiln_program *program;
  pthread_barrier_t start;
} race;

static void *hit_repeatedly(void *state) {
  race *r = state;
  static const float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  kiln_type type = kiln_program_result(r->program, 0)->type;
  kiln_tensor *input, *output;
  kiln_error own;
  if (kiln_tensor_create(r->context, 0, type, values, &input, &own) ||
      kiln_tensor_create(r->context, 0, type, values, &output, &own))
    die("kiln", own.message);
  kiln_call call = {sizeof call, &input, 1, &output, 1, NULL};
  pthread_barrier_wait(&r->start);
  for (int i = 0; i < HITS_PER_THREAD; i++)
    if (kiln_run(r->program, NULL, &call, &own)) die("kiln", own.message);
  kiln_tensor_release(output);
  kiln_tensor_release(input);
  return NULL;
}

static cpu_set_t allowed_cpus(void) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) die("CPUs", strerror(errno));
  return cpus;
}

/* The scheduler may leave new threads on one CPU for longer than they run. */
static void move_to_next_cpu(pthread_t thread, int *cpu) {
  cpu_set_t allowed = allowed_cpus(), one;
  do *cpu = (*cpu + 1) % CPU_SETSIZE;
  while (!CPU_ISSET(*cpu, &allowed));
  CPU_ZERO(&one);
  CPU_SET(*cpu, &one);
  pthread_setaffinity_np(thread, sizeof one, &one);
}

static double hits_per_us(race *r, long num_threads) {
  uint64_t before = kiln_event_count(r->context, KILN_EVENT_MEMORY_HIT);
  pthread_t threads[MOST_THREADS];
  pthread_barrier_init(&r->start, NULL, num_threads + 1);
  for (int i = 0, cpu = -1; i < num_threads; i++) {
    if (pthread_create(&threads[i], NULL, hit_repeatedly, r)) die("threads", "cannot start one");
    move_to_next_cpu(threads[i], &cpu);
  }
  pthread_barrier_wait(&r->start);
  double start = now_us();
  for (long i = 0; i < num_threads; i++) pthread_join(threads[i], NULL);
  double us = now_us() - start;
  pthread_barrier_destroy(&r->start);
  expect_count(r->context, KILN_EVENT_MEMORY_HIT, before + num_threads * HITS_PER_THREAD);
  return (double)(num_threads * HITS_PER_THREAD) / us;
}

/* Every thread calls kiln_run on one program, which is the worst case for sharing. */
static void memory_hit(long most_threads) {
  race r = {.context = open_context("memory", INT32_MAX)};
  r.program = read_program(r.context, adding(0).text);
  time_to_code(r.context, adding(0).text);
  printf("%7s %14s %11s %8s\n", "threads", "CPU ns per run", "M runs / s", "speed-up");
  double alone = 0;
  for (long threads = 1; threads < 2 * most_threads; threads *= 2) {
    long count = threads < most_threads ? threads : most_threads;
    double start = clock_us(CLOCK_PROCESS_CPUTIME_ID), rate = hits_per_us(&r, count);
    double cpu_ns =
        1e3 * (clock_us(CLOCK_PROCESS_CPUTIME_ID) - start) / (double)count / HITS_PER_THREAD;
    if (count == 1) alone = rate;
    printf("%7ld %14.1f %11.2f %8.2f\n", count, cpu_ns, rate, rate / alone);
  }
  kiln_program_release(r.program);
  kiln_context_release(r.context);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

static void remove_folder(void) {
  nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_folder(void) {
  const char *parent = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/kiln-bench-XXXXXX", parent && *parent ? parent : "/tmp");
  if (!mkdtemp(folder)) die(folder, strerror(errno));
  atexit(remove_folder);
}

static long count_or(const char *word, long otherwise, long most) {
  if (!word) return otherwise;
  char *end;
  long count = strtol(word, &end, 10);
  if (*end || count < 1 || count > most) die(word, "not a count in range");
  return count;
}

static long count_cpus(void) {
  cpu_set_t cpus = allowed_cpus();
  return CPU_COUNT(&cpus);
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  make_folder();
  if (!strcmp(name, "disk-hit")) {
    disk_hit(argv + 2);
  } else if (!strcmp(name, "store") && argc <= 3) {
    store(count_or(argv[2], 100000, INT32_MAX));
  } else if (!strcmp(name, "memory-hit") && argc <= 3) {
    memory_hit(count_or(argv[2], count_cpus(), MOST_THREADS));
  } else {
    fputs(usage, stderr);
    return 2;
  }
  return 0;
}
