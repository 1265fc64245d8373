/* Fourier transforms, along one dimension at a time, of signals laid out as [part, outer, n,
 * inner]. A real signal has one part, and a complex one two.
 *
 * n is split into a few large radices, as in Stockham's method. On a CPU, the transforms of one
 * radix are a library routine if its prime factors are small. Otherwise they are together one real
 * product of matrices: several times the arithmetic of butterflies, but at the machine's peak. A
 * length with a large prime factor becomes a convolution of a better length, as Bluestein showed.
 */
#include <math.h>

#include "base/numbers.h"
#include "base/plan.h"
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

enum { PART, OUTER, LENGTH, INNER };

enum {
  BEST_RADIX = 16,
  LONGEST_ROUTINE = 2048,    /* a vector of such signals stays in the cache */
  FEW_POINTS = 256,          /* do not repay a step of their own */
  FEW_SIGNALS = 4,           /* do not fill the routine's vectors */
  LONGEST_DIRECT = 64,       /* up to here, one stage beats two with short loops */
  LARGEST_PRIME_RADIX = 251, /* past this, a convolution is cheaper */
  LONGEST_HALVED = 1 << 20,  /* a real signal, which then needs a table as long as itself */
  MAX_RADICES = 48,
  LARGE_TABLE = 1 << 16, /* of roots; two small tables then stand for it */
};

typedef struct fourier {
  graph *graph;
  kiln_dtype dtype;
  int sign; /* of the exponent */
} fourier;

static int64_t extent(const node *signal, int dim) {
  return signal->type.dims[dim];
}

/* Tables of roots of unity. */

typedef struct root {
  double re, im;
} root;

/* exp(sign 2 pi i k / n). Angles go from the nearest axis, so the axes themselves are exact. */
static root root_of_unity(const fourier *f, int64_t k, int64_t n) {
  int64_t quarters = (8 * (k % n) + n) / (2 * n);
  double angle = M_PI_2 * ((double)(4 * (k % n) - quarters * n) / (double)n);
  root w = {cos(angle), sin(angle)};
  while (quarters--) w = (root){0 - w.im, w.re};
  return (root){w.re, f->sign < 0 ? 0 - w.im : w.im};
}

static void *new_table(const fourier *f, kiln_type type) {
  return arena_alloc(f->graph->arena, (size_t)type_elements(type), kiln_dtype_size(f->dtype));
}

static void set_entry(const fourier *f, void *entries, int64_t index, double number) {
  scalar_store(f->dtype, entries, index, scalar_from_double(f->dtype, number));
}

static node *finish_table(const fourier *f, kiln_type type, const void *entries) {
  return graph_constant(f->graph, with_dtype(type, f->dtype), entries);
}

/* [result's part, operand's part, q, k]: the real matrix that transforms `radix` points. */
static node *transform_matrix(const fourier *f, int64_t radix) {
  kiln_type type = SIZES(2, 2, radix, radix);
  void *entries = new_table(f, type);
  for (int64_t i = 0, size = radix * radix; i < size; i++) {
    root w = root_of_unity(f, i / radix * (i % radix), radix);
    double blocks[] = {w.re, 0 - w.im, w.im, w.re};
    for (int block = 0; block < 4; block++) set_entry(f, entries, block * size + i, blocks[block]);
  }
  return finish_table(f, type, entries);
}

/* [part, k, j]: the n-th root of unity to the power k j. */
static node *twiddle_table(const fourier *f, int64_t rows, int64_t columns, int64_t n) {
  kiln_type type = SIZES(2, rows, columns);
  void *entries = new_table(f, type);
  for (int64_t i = 0, size = rows * columns; i < size; i++) {
    root w = root_of_unity(f, i / columns * (i % columns), n);
    set_entry(f, entries, i, w.re);
    set_entry(f, entries, size + i, w.im);
  }
  return finish_table(f, type, entries);
}

/* Arithmetic on signals. */

static node *with_both_parts(graph *g, node *x) {
  shape both = shape_of(x->type);
  both.dims[PART] = 2;
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < both.rank; d++) axes[d] = axis_from(d);
  return graph_pad(g, x, graph_splat(g, scalar_type(x->type.dtype), 0), shape_type(&both, 0), axes);
}

/* -1 in the real part of a signal like `x`, and 1 in the imaginary. */
static node *part_signs(graph *g, const node *x) {
  node *signs = sub(g, mul(g, graph_iota(g, with_dtype(SIZES(2), x->type.dtype), 0), 2), 1);
  return graph_view(g, signs, x->type, (axis_map[]){axis_from(PART)});
}

static node *conjugated(graph *g, node *x) {
  return negative(g, mul(g, x, part_signs(g, x)));
}

/* The complex product of `x` and `factors`, whose dimensions are those of `x` or else one. */
static node *rotated(graph *g, node *x, node *factors) {
  axis_map axes[MAX_DIMS] = {0};
  for (int d = 1; d < x->type.rank; d++)
    if (extent(factors, d) > 1) axes[d] = axis_from(d);
  node *re = graph_view(g, factors, x->type, axes);
  axes[PART].offset = 1;
  node *im = mul(g, graph_view(g, factors, x->type, axes), part_signs(g, x));
  return add(g, mul(g, x, re), mul(g, reverse_along(g, x, PART), im));
}

/* Stockham's method: each stage turns the leading digit of the time into that of the frequency. */

typedef struct radices {
  int count; /* 0 if the length has too large a prime factor */
  int64_t items[MAX_RADICES];
} radices;

/* The least divisor of n that is at least `least`, and not past `most`; or 0. */
static int64_t divisor_between(int64_t n, int64_t least, int64_t most) {
  for (int64_t d = least; d <= most; d++)
    if (n % d == 0) return d;
  return 0;
}

static bool suits_routine(const graph *g, int64_t length, int64_t signals) {
  if (g->is_for_gpu || length <= BEST_RADIX || length * signals <= FEW_POINTS) return false;
  for (int64_t prime = 2; prime <= FOURIER_MAX_PRIME; prime++)
    while (length % prime == 0) length /= prime;
  return length == 1;
}

/* Cutting a long signal in two makes many short ones. */
static int64_t longest_radix(const graph *g, int64_t n, int64_t signals) {
  if (!suits_routine(g, n, signals)) return BEST_RADIX;
  return signals > FEW_SIGNALS ? LONGEST_ROUTINE : min64(LONGEST_ROUTINE, n / 2);
}

/* Near-equal radices, in as few stages as the longest allows. The first is used last. */
static radices choose_radices(const graph *g, int64_t n, int64_t signals) {
  int64_t longest = longest_radix(g, n, signals);
  if (n <= LONGEST_DIRECT) return (radices){1, {n}};
  radices r = {0};
  do {
    double stages = fmax(1, ceil(log((double)n) / log((double)longest) - 1e-9));
    int64_t even = (int64_t)ceil(pow((double)n, 1 / stages) - 1e-9);
    int64_t radix = divisor_between(n, even, longest);
    for (int64_t d = even; !radix && d > 1; d--) radix = divisor_between(n, d, d);
    if (!radix) radix = divisor_between(n, BEST_RADIX, LARGEST_PRIME_RADIX);
    if (!radix) return (radices){0};
    r.items[r.count++] = radix;
    n /= radix;
  } while (n > 1);
  return r;
}

/* Parts that were stacked stay apart, and so need not be stored together. */
static node *part_of(graph *g, node *x, int part, kiln_type type) {
  node *stack = x;
  while (keeps_order(stack)) stack = stack->operands[0];
  bool is_stack = stack->kind == NODE_CONCAT && stack->value == PART && stack->num_operands == 2 &&
                  extent(x, PART) == 2 && extent(stack, PART) == 2;
  if (part == extent(x, PART)) return graph_splat(g, with_dtype(type, x->type.dtype), 0);
  return graph_reshape(g, is_stack ? stack->operands[part] : unstack_node(g, x, PART, part), type);
}

static node *routine_roots(const fourier *f, int64_t n) {
  fourier forward = {f->graph, f->dtype, -1};
  kiln_type type = with_dtype(SIZES(n, 2), f->dtype);
  void *entries = new_table(f, type);
  for (int64_t k = 0; k < n; k++) {
    root w = root_of_unity(&forward, k, n);
    set_entry(f, entries, 2 * k, w.re);
    set_entry(f, entries, 2 * k + 1, w.im);
  }
  return graph_opaque(f->graph, type, entries);
}

/* As transform_digit. */
static node *transform_by_routine(const fourier *f, node *x, int64_t parts) {
  graph *g = f->graph;
  const int64_t *dims = x->type.dims;
  kiln_type type = with_dtype(SIZES(dims[OUTER] * dims[2], dims[3], dims[4]), f->dtype);
  node *operands[] = {part_of(g, x, 0, type), part_of(g, x, 1, type), routine_roots(f, dims[3])};
  for (int part = 0; part < 2; part++) operands[part] = graph_copy(g, operands[part]);
  node *n = graph_add(g, &(node){.kind = NODE_FOURIER,
                                 .type = type,
                                 .value = f->sign,
                                 .num_operands = 3,
                                 .operands = operands});
  graph_add_results(g, n, operands, 2);
  node *results[2];
  for (int part = 0; part < 2; part++) {
    results[part] =
        graph_reshape(g, n->results[part], SIZES(dims[OUTER], dims[2], dims[3], dims[4]));
    results[part] = graph_transpose(g, results[part], (int64_t[]){0, 2, 1, 3});
  }
  return stack_nodes(g, results, (int)parts, PART);
}

/* [part, outer, done, q, rest] becomes [part, outer, k, done, rest], by the definition of a
 * transform from q to k. `parts` is 1 if only the real part is wanted. */
static node *transform_digit(const fourier *f, node *x, int64_t parts) {
  enum { K = OUTER + 1, DONE, REST, FROM_PART, Q };
  graph *g = f->graph;
  const int64_t *dims = x->type.dims;
  if (suits_routine(g, dims[3], x->elements / dims[PART] / dims[3]))
    return transform_by_routine(f, x, parts);
  kiln_type space = SIZES(parts, dims[OUTER], dims[3], dims[2], dims[4], dims[PART], dims[3]);
  axis_map weights[] = {axis_from(PART), axis_from(FROM_PART), axis_from(Q), axis_from(K)};
  axis_map points[] = {axis_from(FROM_PART), axis_from(OUTER), axis_from(DONE), axis_from(Q),
                       axis_from(REST)};
  node *matrix = graph_view(g, transform_matrix(f, dims[3]), space, weights);
  return graph_sum(g, mul(g, matrix, graph_view(g, x, space, points)), 2);
}

/* Rotates [part, outer, k, done, (j, inner)] by the power k j of a root of unity; j is below m. */
static node *twiddled(const fourier *f, node *x, int64_t m) {
  graph *g = f->graph;
  const int64_t *dims = x->type.dims;
  int64_t radix = dims[2], fine = m;
  while (radix * fine > LARGE_TABLE && fine * fine > m)
    fine /= divisor_between(fine, 2, LARGEST_PRIME_RADIX);
  int64_t coarse = m / fine;
  x = graph_reshape(g, x, SIZES(2, dims[OUTER], radix, dims[3], coarse, fine, dims[4] / m));
  node *factors = twiddle_table(f, radix, fine, radix * m);
  x = rotated(g, x, graph_reshape(g, factors, SIZES(2, 1, radix, 1, 1, fine, 1)));
  if (coarse == 1) return x;
  factors = twiddle_table(f, radix, coarse, radix * coarse);
  return rotated(g, x, graph_reshape(g, factors, SIZES(2, 1, radix, 1, coarse, 1, 1)));
}

static node *transform_in_stages(const fourier *f, node *x, const radices *r, int64_t parts) {
  int64_t outer = extent(x, OUTER), rest = extent(x, LENGTH), inner = extent(x, INNER), done = 1;
  for (int stage = r->count; stage--; done *= r->items[stage]) {
    int64_t radix = r->items[stage];
    rest /= radix;
    x = graph_reshape(f->graph, x, SIZES(extent(x, PART), outer, done, radix, rest * inner));
    x = stage ? twiddled(f, transform_digit(f, x, 2), rest) : transform_digit(f, x, parts);
  }
  return graph_reshape(f->graph, x, SIZES(parts, outer, done, inner));
}

/* Bluestein's method: j k = (j^2 + k^2 - (k - j)^2) / 2. */

/* The least length from `least` on that is a power of two times 4, 5, 6 or 7. */
static int64_t good_length(int64_t least) {
  return round_up(least, floor_pow2(least / 4));
}

/* j^2 modulo `period`, with 16 bits of one factor at a time so that nothing overflows. */
static node *square_modulo(graph *g, node *j, int64_t period) {
  node *square = graph_splat(g, j->type, 0);
  for (int shift = 32; shift >= 0; shift -= 16) {
    if (!(period >> shift)) continue;
    node *term = mul(g, bit_and(g, shift_right(g, j, shift), 0xffff), j);
    square = binary_with_integer(g, OP_REMAINDER, add(g, shift_left(g, square, 16), term), period);
  }
  return square;
}

/* [part, 1, j, 1]: the 2n-th root of unity to the power j^2. As a table it could be huge. */
static node *chirp_of(const fourier *f, int64_t n) {
  graph *g = f->graph;
  node *j = graph_iota(g, with_dtype(SIZES(1, n, 1), KILN_U64), 1);
  node *steps = graph_convert(g, square_modulo(g, j, 2 * n), KILN_F64);
  steps = graph_select(g, gt(g, steps, n), sub(g, steps, 2 * n), steps);
  node *angle = mul(g, quotient(g, steps, f->sign * n), M_PI);
  node *parts[] = {graph_convert(g, graph_unary(g, OP_COSINE, angle), f->dtype),
                   graph_convert(g, graph_unary(g, OP_SINE, angle), f->dtype)};
  return stack_nodes(g, parts, 2, PART);
}

/* `x` at `offset` in a longer signal of zeros. */
static node *placed(graph *g, node *x, int64_t offset, int64_t length) {
  axis_map axes[] = {axis_from(PART), axis_from(OUTER), axis_from(LENGTH), axis_from(INNER)};
  axes[LENGTH].offset = offset;
  return graph_pad(g, x, graph_splat(g, scalar_type(x->type.dtype), 0),
                   SIZES(2, extent(x, OUTER), length, extent(x, INNER)), axes);
}

static node *transform_by_convolution(const fourier *f, node *x, int64_t parts) {
  graph *g = f->graph;
  int64_t n = extent(x, LENGTH), length = good_length(2 * n - 1);
  radices r = choose_radices(g, length, 1);
  fourier inverse = {g, f->dtype, -f->sign};
  node *chirp = chirp_of(f, n), *taps = mul(g, conjugated(g, chirp), 1 / (double)length);
  node *wrapped = placed(g, graph_slice(g, taps, LENGTH, n - 1, n - 1, -1), length - n + 1, length);
  node *filter = transform_in_stages(f, add(g, placed(g, taps, 0, length), wrapped), &r, 2);
  x = placed(g, rotated(g, with_both_parts(g, x), chirp), 0, length);
  x = transform_in_stages(&inverse, rotated(g, transform_in_stages(f, x, &r, 2), filter), &r, 2);
  return graph_slice(g, rotated(g, graph_slice(g, x, LENGTH, 0, n, 1), chirp), PART, 0, parts, 1);
}

static node *transform(const fourier *f, node *x, int64_t parts) {
  radices r = choose_radices(f->graph, extent(x, LENGTH), extent(x, OUTER) * extent(x, INNER));
  return r.count ? transform_in_stages(f, x, &r, parts) : transform_by_convolution(f, x, parts);
}

/* Real signals. One of even length passes for a complex one of half that, with the even points as
 * its real part and the odd ones as its imaginary. */

/* The routine is so fast that the passes before and after would cost more than they save. */
static bool repays_halving(const graph *g, int64_t n) {
  return !suits_routine(g, n, FEW_POINTS) && n % 2 == 0 && n > LONGEST_DIRECT &&
         n <= LONGEST_HALVED;
}

/* Frequencies 0 to n / 2 of the halved signal give twice those of the real one, and the inverse
 * goes the other way. */
static node *untangled(const fourier *f, node *x) {
  graph *g = f->graph;
  int64_t count = extent(x, LENGTH);
  node *mirrored = conjugated(g, reverse_along(g, x, LENGTH));
  node *roots = unstack_node(g, twiddle_table(f, 2, count, 2 * (count - 1)), 1, 1);
  node *odd = reverse_along(g, sub(g, x, mirrored), PART);
  odd = rotated(g, mul(g, odd, mul(g, part_signs(g, odd), f->sign)),
                graph_reshape(g, roots, SIZES(2, 1, count, 1)));
  return add(g, add(g, x, mirrored), odd);
}

static node *followed_by(graph *g, node *first, node *second) {
  shape both = shape_of(first->type);
  both.dims[LENGTH] += extent(second, LENGTH);
  return graph_concat(g, (node *[]){first, second}, 2, shape_type(&both, first->type.dtype),
                      LENGTH);
}

static node *transform_from_real(const fourier *f, node *x) {
  graph *g = f->graph;
  int64_t n = extent(x, LENGTH);
  if (!repays_halving(g, n)) return graph_slice(g, transform(f, x, 2), LENGTH, 0, n / 2 + 1, 1);
  x = graph_reshape(g, x, SIZES(1, extent(x, OUTER), n / 2, 2));
  x = transform(f, graph_transpose(g, x, (int64_t[]){INNER, OUTER, LENGTH, PART}), 2);
  return mul(g, untangled(f, followed_by(g, x, graph_slice(g, x, LENGTH, 0, 1, 1))), 0.5);
}

/* The first and last of the frequencies 0 to n / 2 are real, whatever `x` says. */
static node *with_real_ends(graph *g, node *x) {
  kiln_type type = with_dtype(x->type, KILN_I64);
  node *k = graph_iota(g, type, LENGTH);
  node *is_end = bit_or(g, eq(g, k, 0), eq(g, k, extent(x, LENGTH) - 1));
  return replace_where(g, bit_and(g, is_end, eq(g, graph_iota(g, type, PART), 1)), 0, x);
}

static node *transform_to_real(const fourier *f, node *x, int64_t n) {
  graph *g = f->graph;
  if (!repays_halving(g, n)) {
    int64_t missing = n - extent(x, LENGTH);
    node *mirrored = conjugated(g, graph_slice(g, x, LENGTH, missing, missing, -1));
    return transform(f, followed_by(g, x, mirrored), 1);
  }
  x = transform(f, graph_slice(g, untangled(f, with_real_ends(g, x)), LENGTH, 0, n / 2, 1), 2);
  return graph_transpose(g, x, (int64_t[]){INNER, OUTER, LENGTH, PART});
}

/* Transforms dimension `dim` of a tensor of the shape `s`, whose size there becomes `to`. */
static node *transform_dim(const fourier *f, node *x, shape *s, int dim, int64_t to,
                           int64_t parts) {
  graph *g = f->graph;
  int64_t outer = type_elements((kiln_type){.rank = dim, .dims = s->dims});
  int64_t inner = type_elements(shape_type(s, 0)) / outer / s->dims[dim];
  x = graph_reshape(g, x, SIZES(extent(x, PART), outer, s->dims[dim], inner));
  s->dims[dim] = to;
  if (extent(x, PART) == 1) return transform_from_real(f, x);
  return parts == 1 ? transform_to_real(f, x, to) : transform(f, x, 2);
}

/* A real signal's last dimension is the one that is halved, so it goes first, or last coming back.
 */
legal expand_fft(graph *g, const ir_op *op, const legal *in) {
  kiln_type type = op->results[0].type;
  bool is_inverse = op->fft.type == FFT_IFFT || op->fft.type == FFT_IRFFT;
  fourier f = {g, dtype_part(type.dtype), is_inverse ? 1 : -1};
  shape s = shape_of(legal_type(in[0]));
  node *x = stack_nodes(g, in[0].parts, count_parts(in[0].dtype), PART);
  double points = 1;
  for (int i = 0, count = op->fft.lengths.count; i < count; i++) {
    int dim = is_inverse ? type.rank - count + i : type.rank - 1 - i;
    x = transform_dim(&f, x, &s, dim, type.dims[dim], i < count - 1 ? 2 : count_parts(type.dtype));
    points *= (double)type.dims[dim];
  }
  legal result = {.dtype = type.dtype};
  for (int p = 0; p < count_parts(type.dtype); p++) {
    node *part = part_of(g, x, p, type);
    result.parts[p] = is_inverse ? mul(g, part, 1 / points) : part;
  }
  return result;
}
