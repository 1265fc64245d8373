/* The interpreter's state, and the ways in which ops reach elements. */
#pragma once

#include <string.h>

#include "jit/interpret/cells.h"
#include "jit/ir/ir.h"
#include "jit/ir/outside.h"

/* Where a value lives. Nothing writes to a tensor that another value can see, so slots share blocks
 * freely, and may point into the caller's arguments and the module's constants. */
typedef union slot {
  struct {
    void *block; /* that holds `data`; NULL if that is borrowed, or the value is not alive */
    void *data;
  };
  char small[sizeof(cell)]; /* a value of rank 0 */
} slot;

/* Functions are never recursive, so each needs one frame: an array of these, by value id. */
typedef struct local {
  slot slot;
  const ir_region *home;
  const ir_op *last_user; /* NULL if the value lives to the end of its region */
} local;

/* The machine owns every block, so a failure is a longjmp that leaks nothing. */
typedef struct machine {
  struct block_header *blocks;
  local **frames; /* by function index */
  local *frame;   /* of the running function */
  uint64_t draws; /* by rng */
  const outside *world;
  kiln_error *err;
  kiln_status status;
  jmp_buf on_failure;
} machine;

/* Ends the run. The caller has described the failure in `m->err`. */
_Noreturn void machine_stop(machine *m, kiln_status status);

/* For every loop that may run much longer than it takes to read its operands. */
static inline void machine_poll(machine *m) {
  if (atomic_load_explicit(m->world->cancelled, memory_order_relaxed))
    machine_stop(m, FAIL(m->err, KILN_CANCELLED, "the run was cancelled"));
}

/* A zeroed block with one reference. */
__attribute__((returns_nonnull)) void *machine_allocate(machine *m, size_t count, size_t size);
void machine_retain(void *block);
void machine_release(void *block);
/* Whether `block` is one, and has a single reference. */
bool machine_owns_alone(void *block);
void machine_free_blocks(machine *m);

/* Runs a region whose arguments and results are all of rank 0. `results` may be `arguments`. */
void machine_apply(machine *m, const ir_region *region, const cell *arguments, cell *results);

static inline slot *slot_of(const machine *m, const ir_value *value) {
  return &m->frame[value->id].slot;
}

static inline void *data_of(const machine *m, const ir_value *value) {
  return value->type.rank ? slot_of(m, value)->data : slot_of(m, value)->small;
}

/* `flat` counts elements in row-major order. A value of rank 0 ignores it. */
static inline cell get_element(const machine *m, const ir_value *value, int64_t flat) {
  return cell_load(value->type.dtype, data_of(m, value), value->type.rank ? flat : 0);
}

static inline void set_element(const machine *m, const ir_value *value, int64_t flat, cell x) {
  cell_store(value->type.dtype, data_of(m, value), value->type.rank ? flat : 0, x);
}

/* All of a value's elements, in a new block. The second releases it. */
double complex *load_as_complex(machine *m, const ir_value *value);
void store_from_complex(machine *m, const ir_value *value, double complex *elements);

/* An element used as an index. A huge one stays huge, but leaves room for sums. */
static inline int64_t get_index(const machine *m, const ir_value *value, int64_t flat) {
  const int64_t huge = 2 * MAX_TENSOR_BYTES;
  int64_t index = scalar_to_int(value->type.dtype, get_element(m, value, flat).real);
  if (index > huge || (index < 0 && dtype_is_unsigned(value->type.dtype))) return huge;
  return index < -huge ? -huge : index;
}

/* The position of `index` in row-major order, or -1 if it lies outside. */
static inline int64_t flatten(kiln_type type, const int64_t *index) {
  int64_t flat = 0;
  for (int d = 0; d < type.rank; d++) {
    if (index[d] < 0 || index[d] >= type.dims[d]) return -1;
    flat = flat * type.dims[d] + index[d];
  }
  return flat;
}

/* Visits every index of a shape in row-major order. */
typedef struct cursor {
  int_list shape;
  int64_t flat, count, index[KILN_MAX_RANK];
} cursor;

static inline int_list shape_of(kiln_type type) {
  return (int_list){type.dims, type.rank};
}

static inline int64_t product_of(int_list sizes) {
  int64_t product = 1;
  for (int d = 0; d < sizes.count; d++) product *= sizes.items[d];
  return product;
}

static inline void cursor_advance(cursor *c) {
  c->flat++;
  for (int d = c->shape.count - 1; d >= 0 && ++c->index[d] == c->shape.items[d]; d--)
    c->index[d] = 0;
}

#define FOR_EACH_INDEX(name, sizes)                                                                \
  for (cursor name = {.shape = (sizes), .count = product_of(sizes)}; (name).flat < (name).count;   \
       cursor_advance(&(name)))

static inline bool list_contains(int_list list, int64_t item) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == item) return true;
  return false;
}

/* The element of an undilated, unpadded dimension that a window sees, or -1 for a gap. It may
 * also lie past the end. */
static inline int64_t window_source(const ir_window *w, int d, int64_t window, int64_t offset) {
  int64_t at =
      window * w->strides.items[d] + offset * w->window_dilations.items[d] - w->pad_low.items[d];
  int64_t dilation = w->base_dilations.items[d];
  return at < 0 || at % dilation ? -1 : at / dilation;
}

/* A sum or product of at most so many terms rounds at each step, as StableHLO's test data does. A
 * longer one is kept in f64, so that it is as good as any order that compiled code may choose. */
enum { LONGEST_ORDERED_FOLD = 32 };

/* Each fills the op's results, which are already allocated, zeroed and not all empty. */
void eval_bitcast_convert(machine *m, const ir_op *op);
void eval_elementwise(machine *m, const ir_op *op);
void eval_map(machine *m, const ir_op *op);

void eval_broadcast_in_dim(machine *m, const ir_op *op);
void eval_concatenate(machine *m, const ir_op *op);
void eval_dynamic_slice(machine *m, const ir_op *op);
/* The result starts out as the operand. */
void eval_dynamic_update_slice(machine *m, const ir_op *op);
void eval_gather(machine *m, const ir_op *op);
void eval_get_dimension_size(machine *m, const ir_op *op);
void eval_iota(machine *m, const ir_op *op);
void eval_pad(machine *m, const ir_op *op);
void eval_reverse(machine *m, const ir_op *op);
void eval_slice(machine *m, const ir_op *op);
void eval_transpose(machine *m, const ir_op *op);

void eval_reduce(machine *m, const ir_op *op);
void eval_reduce_window(machine *m, const ir_op *op);
void eval_scatter(machine *m, const ir_op *op);
void eval_select_and_scatter(machine *m, const ir_op *op);

void eval_convolution(machine *m, const ir_op *op);
void eval_dot_general(machine *m, const ir_op *op);

void eval_cholesky(machine *m, const ir_op *op);
void eval_triangular_solve(machine *m, const ir_op *op);
void eval_fft(machine *m, const ir_op *op);

void eval_rng(machine *m, const ir_op *op);
void eval_rng_bit_generator(machine *m, const ir_op *op);

void eval_sort(machine *m, const ir_op *op);
void eval_top_k(machine *m, const ir_op *op);

/* The element of a gather's or scatter's operand that `index`, in its result or updates, stands
 * for. -1 if there is none, as for an update that is out of bounds. */
int64_t indexed_position(const machine *m, const ir_op *op, const ir_value *indices,
                         const cursor *index);
