/* The contract between the compiler and the executor: a cluster's memory and its steps.
 *
 * A plan is flat arrays of plain data that refer to each other by index, so it can be stored as
 * bytes. It holds no address, device ordinal or name. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

/* The constants, the temporaries and each worker's scratch start at a multiple of this. Arguments
 * and results may have any alignment. */
enum { PLAN_ALIGNMENT = 64 };

/* A kernel does the work items begin to end - 1, where begin < end. Items are independent: any
 * division of them among threads gives the same bits. `scratch` is the calling worker's own.
 * Once `*cancelled` is not zero its while loops end early, and what it writes means nothing. */
typedef void kernel_function(void *const *buffers, int64_t begin, int64_t end, void *scratch,
                             const atomic_int *cancelled);

/* On a GPU, a kernel is a PTX module with one entry and only static shared memory. Each slot of its
 * step is one 64-bit parameter, a device address. The step's `items` is the number of blocks and
 * its `workers` the threads in each, both along x. Steps run in order, as on one stream. There are
 * no routines and no scratch, and a kernel's code already says whether it flushes subnormals.
 *
 * Kernels move 128 bits at a time, so there arguments and results must start at a multiple of this.
 */
enum { PLAN_GPU_ALIGNMENT = 16 };

typedef enum plan_space {
  SPACE_ARGUMENT,
  SPACE_RESULT,
  SPACE_CONSTANT,
  SPACE_TEMPORARY,
  /* Only for a GPU kernel that holds a while loop: an i32 that the host can write while the kernel
   * runs. The loop reads it now and then, and ends early once it is not zero. */
  SPACE_CANCEL_FLAG,
  SPACE_SCRATCH, /* only in a STEP_SLICES: the scratch of the thread that has the slice */
} plan_space;

/* One buffer of one step. */
typedef struct plan_slot {
  uint32_t space;
  uint32_t index;  /* which argument or result */
  uint64_t offset; /* in bytes */
} plan_slot;

typedef enum plan_step_kind {
  STEP_KERNEL,  /* runs `callee` over `items` */
  STEP_ROUTINE, /* the same for a plan_routine, which also receives the step */
  STEP_COPY,    /* copies `size` bytes from its second slot to its first; they do not overlap */
  STEP_BLOCK,   /* runs the steps nested in it */
  /* Runs the steps nested in it while its slot's bool is true. If `items` is not zero that will be
   * exactly so many times, and a GPU's executor need not wait for the bool. */
  STEP_LOOP,
  STEP_BRANCH, /* holds blocks: runs the one that its slot's i32 numbers, or else the last */
  /* Has the launcher do op number `callee` of ir_list_externs. Its slots are the op's operands,
   * which it only reads, and then its results, which overlap nothing. */
  STEP_EXTERN,
  /* Only on a GPU. Either has a library compute the plan_dot that lies `size` bytes into the
   * constants, on the slots c, a and b, or else runs the kernel steps nested in it, which do the
   * same. */
  STEP_DOT,
  /* Only on a CPU. Runs the kernels, routines and copies nested in it for each of `items` slices,
   * with the slice's number as an i32 in its slot. Slices are independent, as a kernel's items are.
   */
  STEP_SLICES,
} plan_step_kind;

enum {
  PLAN_MAX_SLICE_SLOTS = 256, /* of one step inside a STEP_SLICES */
  PLAN_ENOUGH_SLICES =
      8, /* to be shared among threads. Fewer may take turns, and share each step */
};

/* Library code that every driver supplies. Buffers may have any alignment. */
typedef enum plan_routine {
  /* Each item is a row of `size` unsigned keys in slot 1. Writes to the same row of slot 0 the
   * first `kept` of the i32 positions that put the keys in ascending order, equal keys by position.
   */
  ROUTINE_ARGSORT_U32,
  ROUTINE_ARGSORT_U64,
  /* Fourier transforms of `signals` signals of `size` points, laid out as [outer, size, `inner`].
   * The slots are the real and imaginary parts of the results, those of the signals, and a table of
   * exp(-2 pi i k / size). An item is a vector of signals. */
  ROUTINE_FOURIER_F32,
  ROUTINE_FOURIER_F64,
} plan_routine;

static inline bool routine_is_fourier(plan_routine routine) {
  return routine == ROUTINE_FOURIER_F32 || routine == ROUTINE_FOURIER_F64;
}

enum { FOURIER_VECTOR_BYTES = 32, FOURIER_MAX_PRIME = 7 /* that divides `size` */ };

/* The scratch that the plan provides for a routine. */
static inline uint64_t routine_scratch_bytes(plan_routine routine, uint64_t size) {
  if (routine_is_fourier(routine)) return size * 4 * FOURIER_VECTOR_BYTES;
  return size * (routine == ROUTINE_ARGSORT_U32 ? 16 : 24);
}

/* One factor of a plan_dot. Strides are in elements, and a batch stride may be zero. */
typedef struct plan_matrix {
  int64_t is_transposed, leading_stride, batch_stride;
} plan_matrix;

/* c = op(a) op(b) for each of `batch`, in the column-major terms of BLAS: the fields are the
 * arguments of cublasGemmStridedBatchedEx, with alpha 1 and beta 0. All but the batch strides fit
 * in an int. c is never transposed, and overlaps neither factor. */
typedef struct plan_dot {
  int32_t dtype;     /* of all three, and of the sums: KILN_F32 or KILN_F64 */
  int32_t fits_tf32; /* a and b were widened from 16 bits or fewer, so TF32 holds them exactly */
  int64_t m, n, k, batch;
  plan_matrix a, b, c;
} plan_dot;

/* What a step has to do at the least, for profiles. */
typedef struct plan_effort {
  float operations; /* on floats; a function such as exp counts as one */
  float bytes;      /* read from its slots, and written to them */
} plan_effort;

typedef struct plan_step {
  uint32_t kind;
  uint32_t nested; /* how many of the following steps lie inside this one, at any depth */
  uint32_t first_slot, num_slots;
  uint32_t callee;
  uint32_t workers; /* the most threads that the work repays; 1 keeps it on the caller's */
  int64_t items;
  uint64_t size, kept, signals, inner;
  plan_effort effort;
} plan_step;

/* As opposed to ordering other steps, or calling out. */
static inline bool step_is_work(const plan_step *step) {
  return step->kind == STEP_KERNEL || step->kind == STEP_ROUTINE || step->kind == STEP_COPY;
}

typedef struct plan {
  const plan_step *steps;
  const plan_slot *slots;
  const digest *kernels; /* each distinct kernel's hash, which covers its target */
  const void *constants;
  size_t num_steps, num_slots, num_kernels, constant_bytes;
  size_t temporary_bytes; /* for each launch */
  size_t scratch_bytes;   /* for each worker of a launch */
} plan;

/* The name of a kernel's function in its object file. */
typedef struct kernel_symbol {
  char text[40];
} kernel_symbol;
kernel_symbol kernel_symbol_of(digest kernel);
