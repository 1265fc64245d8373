/* What the machine can do at best, on all its CPUs, as JSON: multiply-adds of f32, and reads from
 * blocks of several sizes. Each figure is the best of many short trials. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/clock.h"

enum { TRIALS = 20, CHAINS = 12, ROUNDS = 1 << 20, BYTES_READ = 256 << 20, MOST_THREADS = 1024 };

/* Defines functions on the vectors of one instruction set. Independent chains hide latency. */
#define DEFINE_PROBES(bytes, ...)                                                                  \
  typedef float vector_##bytes __attribute__((vector_size(bytes)));                                \
  __VA_ARGS__ static float multiply_add_##bytes(const float *data) {                               \
    vector_##bytes sums[CHAINS], factor = *(const vector_##bytes *)data;                           \
    for (int i = 0; i < CHAINS; i++) sums[i] = factor + (float)i;                                  \
    for (int round = 0; round < ROUNDS; round++)                                                   \
      _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] =                          \
          sums[i] * factor + factor;                                                               \
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];                                           \
    return sums[0][0];                                                                             \
  }                                                                                                \
  __VA_ARGS__ static float add_up_##bytes(const float *data, size_t size) {                        \
    const vector_##bytes *from = (const vector_##bytes *)data;                                     \
    vector_##bytes sums[8] = {{0}};                                                                \
    for (size_t next = 0; next + 8 <= size / (bytes); next += 8)                                   \
      _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++) sums[i] += from[next + i];               \
    for (int i = 1; i < 8; i++) sums[0] += sums[i];                                                \
    return sums[0][0];                                                                             \
  }

DEFINE_PROBES(16, )
#if defined(__x86_64__)
DEFINE_PROBES(32, __attribute__((target("avx2,fma"))))
DEFINE_PROBES(64, __attribute__((target("avx512f"))))
#endif

typedef struct probes {
  int vector_bytes;
  float (*multiply_add)(const float *data);
  float (*add_up)(const float *data, size_t size);
} probes;

static probes widest_probes(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return (probes){64, multiply_add_64, add_up_64};
  if (__builtin_cpu_supports("avx2")) return (probes){32, multiply_add_32, add_up_32};
#endif
  return (probes){16, multiply_add_16, add_up_16};
}

/* One thread's part. It computes if `size` is 0, and otherwise reads so many bytes over and over.
 */
typedef struct trial {
  pthread_t thread;
  pthread_barrier_t *start;
  size_t size;
  double best_rate; /* in billions a second */
} trial;

/* Returns the operations or the bytes. */
static double work_once(const float *data, size_t size) {
  probes p = widest_probes();
  static _Thread_local volatile float sink;
  if (!size) {
    sink += p.multiply_add(data);
    return 2.0 * ROUNDS * CHAINS * p.vector_bytes / sizeof(float);
  }
  size_t done = 0;
  for (; done < BYTES_READ; done += size) sink += p.add_up(data, size);
  return (double)done;
}

/* A trial lasts until the slowest thread is done. */
static void *run_trials(void *state) {
  trial *t = state;
  float *data = aligned_alloc(64, t->size + 64);
  if (!data) abort();
  memset(data, 0x3c, t->size + 64);
  for (int i = 0; i < TRIALS; i++) {
    pthread_barrier_wait(t->start);
    double start = now_us(), work = work_once(data, t->size);
    pthread_barrier_wait(t->start);
    double rate = work / (now_us() - start) / 1e3;
    if (rate > t->best_rate) t->best_rate = rate;
  }
  free(data);
  return NULL;
}

static double best_rate(int threads, size_t total_size) {
  static trial trials[MOST_THREADS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, (unsigned)threads);
  for (trial *t = trials; t < trials + threads; t++) {
    *t = (trial){.start = &start, .size = total_size / threads / 512 * 512};
    if (pthread_create(&t->thread, NULL, run_trials, t)) abort();
  }
  double slowest = 1e30;
  for (trial *t = trials; t < trials + threads; t++) {
    pthread_join(t->thread, NULL);
    if (t->best_rate < slowest) slowest = t->best_rate;
  }
  pthread_barrier_destroy(&start);
  return slowest * threads;
}

int main(void) {
  cpu_set_t cpus;
  int threads = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : CPU_COUNT(&cpus);
  printf("{\"threads\": %d, \"gflops\": %.1f, \"gb_per_s\": {", threads, best_rate(threads, 0));
  for (size_t size = 1 << 19; size <= 1 << 29; size *= 4)
    printf("%s\"%zu\": %.1f", size > 1 << 19 ? ", " : "", size, best_rate(threads, size));
  printf("}}\n");
  return 0;
}
