/* The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
 * Which counter fills which element is XLA's choice, so that JAX's seeds give JAX's numbers. */
#include <math.h>

#include "base/numbers.h"
#include "jit/interpret/machine.h"

/* Threefry-2x32 with 20 rounds. The first word of each pair is the low one. */
static uint64_t threefry(uint64_t key, uint64_t counter) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32),
                     (uint32_t)(key ^ key >> 32) ^ 0x1BD11BDA};
  uint32_t x = (uint32_t)counter + keys[0], y = (uint32_t)(counter >> 32) + keys[1];
  for (uint32_t round = 1; round <= 20; round++) {
    int rotation = rotations[(round - 1) % 8];
    x += y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return x | (uint64_t)y << 32;
}

/* Philox-4x32 with 10 rounds, in place. */
static void philox(uint64_t key, uint32_t x[4]) {
  uint32_t low = (uint32_t)key, high = (uint32_t)(key >> 32);
  for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
    uint64_t first = UINT64_C(0xD2511F53) * x[0], second = UINT64_C(0xCD9E8D57) * x[2];
    uint32_t next[] = {(uint32_t)(second >> 32) ^ x[1] ^ low, (uint32_t)second,
                       (uint32_t)(first >> 32) ^ x[3] ^ high, (uint32_t)first};
    memcpy(x, next, sizeof next);
  }
}

/* An element narrower than `bits` takes the low ones. */
static void set_bits(machine *m, const ir_value *output, int64_t flat, uint64_t bits) {
  set_element(m, output, flat, (cell){scalar_load(output->type.dtype, &bits, 0), 0});
}

/* The first even dimension, or else the longest. */
static int paired_dim(kiln_type type) {
  int longest = 0;
  for (int d = 0; d < type.rank; d++) {
    if (type.dims[d] % 2 == 0) return d;
    if (type.dims[d] > type.dims[longest]) longest = d;
  }
  return longest;
}

/* One counter fills an element of 64 bits, or two neighbours along paired_dim. */
static void fill_with_threefry(machine *m, const ir_value *output, uint64_t *state) {
  kiln_type type = output->type;
  int64_t count = type_elements(type), length = 1, stride = 1;
  if (!count) return;
  if (type.rank && dtype_bits(type.dtype) < 64) {
    int dim = paired_dim(type);
    length = type.dims[dim];
    stride = product_of((int_list){type.dims + dim + 1, type.rank - dim - 1});
  }
  int64_t pairs = ceil_div(length, 2);
  for (int64_t i = 0; i < count; i++) {
    int64_t outer = i / stride / length, along = i / stride % length;
    int64_t counter = (outer * pairs + along / 2) * stride + i % stride;
    set_bits(m, output, i, threefry(state[0], state[1] + (uint64_t)counter) >> (along % 2 * 32));
  }
  state[1] += (uint64_t)(count / length * pairs);
}

/* The counter is the 128 bits after the key. It fills four elements, or two of 64 bits. */
static void fill_with_philox(machine *m, const ir_value *output, uint64_t *state) {
  kiln_dtype word = dtype_bits(output->type.dtype) < 64 ? KILN_U32 : KILN_U64;
  int64_t per_block = word == KILN_U32 ? 4 : 2;
  uint32_t block[4];
  for (int64_t i = 0, count = type_elements(output->type); i < count; i++) {
    if (i % per_block == 0) {
      memcpy(block, &state[1], sizeof block);
      philox(state[0], block);
      if (++state[1] == 0) state[2]++;
    }
    set_bits(m, output, i, scalar_load(word, block, i % per_block));
  }
}

/* The state is a key and then a counter. Where it has no third word, the key serves as that. */
void eval_rng_bit_generator(machine *m, const ir_op *op) {
  uint64_t state[3] = {0};
  size_t size = type_bytes(op->results->type), used = size < sizeof state ? size : sizeof state;
  memcpy(data_of(m, op->results), data_of(m, op->operands[0]), size);
  memcpy(state, data_of(m, op->results), used);
  if (used < sizeof state) state[2] = state[0];
  if (op->algorithm == RNG_THREE_FRY)
    fill_with_threefry(m, &op->results[1], state);
  else
    fill_with_philox(m, &op->results[1], state);
  memcpy(data_of(m, op->results), state, used);
}

/* rng has no state to read, so each run draws the same stream from its start. */
static uint64_t draw(machine *m) {
  return threefry(0, m->draws++);
}

/* In [0, 1). */
static double draw_fraction(machine *m) {
  return (double)(draw(m) >> 11) * 0x1p-53;
}

static scalar draw_normal(machine *m, kiln_dtype t, scalar mean, scalar deviation) {
  double radius = sqrt(-2 * log1p(-draw_fraction(m)));
  double normal = radius * cos(2 * M_PI * draw_fraction(m));
  return scalar_from_double(t, scalar_to_double(t, mean) + scalar_to_double(t, deviation) * normal);
}

static scalar draw_uniform(machine *m, kiln_dtype t, scalar low, scalar limit) {
  if (!dtype_is_float(t)) {
    uint64_t start = (uint64_t)scalar_to_int(t, low);
    uint64_t range = (uint64_t)scalar_to_int(t, limit) - start;
    return range ? scalar_from_uint(t, start + draw(m) % range) : low;
  }
  double a = scalar_to_double(t, low), b = scalar_to_double(t, limit), u = draw_fraction(m);
  scalar x = scalar_from_double(t, a * (1 - u) + b * u);
  return scalar_to_double(t, x) > a && scalar_to_double(t, x) < b ? x : low;
}

void eval_rng(machine *m, const ir_op *op) {
  kiln_dtype t = op->results->type.dtype;
  scalar a = get_element(m, op->operands[0], 0).real, b = get_element(m, op->operands[1], 0).real;
  for (int64_t i = 0, count = type_elements(op->results->type); i < count; i++) {
    scalar x = op->distribution == RNG_NORMAL ? draw_normal(m, t, a, b) : draw_uniform(m, t, a, b);
    set_element(m, op->results, i, (cell){x, 0});
  }
}
