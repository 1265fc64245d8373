/* Times launches that are queued without waiting, as a training loop queues them, and prints JSON:
 * `host_us` is what one costs the calling thread, and `run_us` is the time from one's end to the
 * next's. Both are medians over batches. $KILN_FLAGS applies. It fails if a launch that is replayed
 * from a graph differs from the first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/clock.h"
#include "kiln/kiln.h"

/* A batch is long enough to hide the one wait, and too short to fill the driver's queue. */
enum { BATCH_US = 20000, LONGEST_BATCH = 128, NUM_BATCHES = 15, WARM_UP_LAUNCHES = 4 };

/* More sets of addresses than a sequence keeps graphs for. */
enum { OTHER_LAUNCHES = 5 };

static kiln_error err;

static _Noreturn void die(const char *message) {
  fprintf(stderr, "kiln_gpu_bench: %s\n", message);
  exit(1);
}

static void check(kiln_status status) {
  if (status != KILN_OK) die(err.message);
}

static void *allocate(size_t count, size_t size) {
  void *block = calloc(count + 1, size);
  if (!block) die("out of memory");
  return block;
}

static void release_all(kiln_tensor **tensors, size_t count) {
  for (size_t i = 0; i < count; i++) kiln_tensor_release(tensors[i]);
  free(tensors);
}

static kiln_program *read_program(kiln_context *context, const char *path) {
  FILE *file = fopen(path, "r");
  char *text = NULL;
  size_t capacity = 0;
  ssize_t size = file ? getdelim(&text, &capacity, '\0', file) : -1;
  if (size < 0) die("cannot read the program");
  fclose(file);
  kiln_program *program;
  check(kiln_program_create(context, text, (size_t)size, NULL, &program, &err));
  free(text);
  return program;
}

static void read_inputs(kiln_context *context, kiln_device_id device, const char *path,
                        kiln_tensor **inputs, size_t count) {
  kiln_array_file *file;
  check(kiln_array_file_open(path, &file, &err));
  for (size_t i = 0; i < count; i++)
    check(kiln_array_file_read(file, i, KILN_U8, context, device, &inputs[i], &err));
  kiln_array_file_release(file);
}

static kiln_tensor *zeros_like(kiln_context *context, const kiln_tensor *like) {
  void *zeros = allocate(kiln_tensor_size(like), 1);
  kiln_tensor *tensor;
  check(kiln_tensor_create(context, kiln_tensor_device(like), kiln_tensor_type(like), zeros,
                           &tensor, &err));
  free(zeros);
  return tensor;
}

static bool are_equal(const kiln_tensor *a, const kiln_tensor *b) {
  size_t size = kiln_tensor_size(a);
  char *both = allocate(size, 2);
  check(kiln_tensor_read(a, both, size, &err));
  check(kiln_tensor_read(b, both + size, size, &err));
  bool is_same = !memcmp(both, both + size, size);
  free(both);
  return is_same;
}

/* The first launch uses no graph. Those on zeros make graphs and spoil the temporaries, and the
 * last has one of the graphs changed to its own addresses. */
static void check_replay(kiln_context *context, const kiln_executable *executable,
                         const kiln_call *call) {
  check(kiln_launch(executable, call, &err));
  size_t num_results = (OTHER_LAUNCHES + 1) * call->num_outputs;
  kiln_tensor **zeros = allocate(call->num_inputs, sizeof *zeros);
  kiln_tensor **results = allocate(num_results, sizeof *results);
  for (size_t i = 0; i < call->num_inputs; i++) zeros[i] = zeros_like(context, call->inputs[i]);
  kiln_call other = *call;
  for (size_t i = 0; i <= OTHER_LAUNCHES; i++) {
    other.inputs = i < OTHER_LAUNCHES ? zeros : call->inputs;
    other.outputs = results + i * call->num_outputs;
    check(kiln_launch(executable, &other, &err));
  }
  for (size_t i = 0; i < call->num_outputs; i++)
    if (!are_equal(call->outputs[i], other.outputs[i])) die("a replay gave other results");
  release_all(results, num_results);
  release_all(zeros, call->num_inputs);
}

typedef struct timing {
  double host_us, run_us;
} timing;

static timing time_batch(const kiln_executable *executable, const kiln_call *call, int launches) {
  double start = now_us();
  for (int i = 0; i < launches; i++) check(kiln_launch(executable, call, &err));
  double queued = now_us();
  for (size_t i = 0; i < call->num_outputs; i++) check(kiln_tensor_wait(call->outputs[i], &err));
  return (timing){(queued - start) / launches, (now_us() - start) / launches};
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples) {
  qsort(samples, NUM_BATCHES, sizeof *samples, ascending);
  return samples[NUM_BATCHES / 2];
}

static timing time_launches(const kiln_executable *executable, const kiln_call *call) {
  time_batch(executable, call, WARM_UP_LAUNCHES);
  double fitting = BATCH_US / time_batch(executable, call, 1).run_us + 1;
  int launches = fitting < LONGEST_BATCH ? (int)fitting : LONGEST_BATCH;
  double host[NUM_BATCHES], run[NUM_BATCHES];
  for (int i = 0; i < NUM_BATCHES; i++) {
    timing t = time_batch(executable, call, launches);
    host[i] = t.host_us;
    run[i] = t.run_us;
  }
  return (timing){median(host), median(run)};
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fputs("Usage: kiln_gpu_bench DEVICE PROGRAM.mlir INPUTS.npz\n", stderr);
    return 2;
  }
  kiln_context *context;
  kiln_compile_options options = {.struct_size = sizeof options};
  check(kiln_context_create(NULL, &context, &err));
  check(kiln_device_find(context, argv[1], &options.device, &err));
  kiln_program *program = read_program(context, argv[2]);
  kiln_executable *executable;
  check(kiln_compile(program, &options, &executable, &err));

  size_t num_inputs = kiln_program_num_arguments(program);
  size_t num_outputs = kiln_program_num_results(program);
  kiln_tensor **tensors = allocate(num_inputs + num_outputs, sizeof *tensors);
  read_inputs(context, options.device, argv[3], tensors, num_inputs);
  kiln_call call = {sizeof call, tensors, num_inputs, tensors + num_inputs,
                    .num_outputs = num_outputs};
  check_replay(context, executable, &call);
  timing t = time_launches(executable, &call);
  printf("{\"host_us\": %.3f, \"run_us\": %.3f}\n", t.host_us, t.run_us);

  release_all(tensors, num_inputs + num_outputs);
  kiln_executable_release(executable);
  kiln_program_release(program);
  kiln_context_release(context);
  return 0;
}
