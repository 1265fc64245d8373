"""Programs from many fields, as JAX writes them, agree with XLA.

They are large enough to be tiled and threaded, and their sizes are mostly odd.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

TOLERANCE = 2e-4  # on norm(got - expected) / norm(expected)
NHWC = ("NHWC", "HWIO", "NHWC")
KEY = np.array([0, 7], np.uint32)
PROGRAMS = {}


def indices(limit, *shape):
    return np.random.default_rng(limit).integers(0, limit, shape, np.int32)


def program(*arguments):
    """A tuple among the arguments is the shape of random floats."""

    def register(function):
        PROGRAMS[function.__name__] = (function, arguments)
        return function

    return register


@program((77, 1111), (77, 1111))
def gated_activations(a, b):
    return jax.nn.silu(a) * jax.nn.gelu(b, approximate=False) / 8 / 3


@program((2001, 51), (10007, 10))
def softmax_down_columns_and_along_short_rows(a, b):
    return jax.nn.logsumexp(a, 0), jax.nn.softmax(b)


@program((9, 1001, 31, 4))
def group_norm_gradient(x):
    return jax.grad(lambda x: jax.nn.silu(jax.nn.standardize(x, (1, 3))).sum())(x)


@program((8, 27, 27, 47), (47,))
def batch_norm_gradient(x, gain):
    def loss(x, gain):
        axes = (0, 1, 2)
        return jnp.sin((x - x.mean(axes)) * lax.rsqrt(x.var(axes) + 1e-5) * gain).sum()

    return jax.grad(loss, (0, 1))(x, gain)


@program((6, 129, 66), (129, 33), (129, 33))
def rotary_embedding(x, cos, sin):
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


@program((301, 515), (30, 35))
def transposes_and_reshapes(large, small):
    for _ in range(3):
        small = small.T.reshape(30, 35)
    return large.T + 1, small


@program((2001, 17), (31, 17))
def k_means_step(points, centres):
    nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
    return nearest, jax.ops.segment_sum(points, nearest, len(centres))


@program(KEY)
def random_numbers(key):
    first, second = jax.random.split(key)
    return jax.random.normal(first, (129, 513)), jax.random.permutation(second, 1000)


@program((201, 203), (201, 203))
def wave_equation(u, v):
    def step(_, state):
        u, v = state
        around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        v = v + 0.1 * (around - 4 * u)
        return u + 0.1 * v, v

    return lax.fori_loop(0, 20, step, (u, v))


@program((47, 47), (100, 47))
def gradient_through_a_scan(w, xs):
    def loss(w):
        return lax.scan(lambda h, x: (jnp.tanh(h @ w / 10 + x),) * 2, xs[0], xs)[1].var()

    return jax.grad(loss)(w)


@program((23, 23), (200, 23))
def viterbi(transitions, emissions):
    def step(scores, emission):
        paths = scores[:, None] + transitions
        return paths.max(0) + emission, paths.argmax(0)

    return lax.scan(step, emissions[0], emissions)


@program((99, 99), (99,))
def conjugate_gradients(a, b):
    return jax.scipy.sparse.linalg.cg(a @ a.T / 99 + jnp.eye(99), b, maxiter=30, tol=1e-9)[0]


@program(KEY)
def metropolis(key):
    def step(x, key):
        move, test = jax.random.split(key)
        y = x + 0.5 * jax.random.normal(move, x.shape)
        accept = jnp.log(jax.random.uniform(test)) < (x @ x - y @ y) / 2
        x = lax.cond(accept, lambda: y, lambda: x)
        return x, x

    return lax.scan(step, jnp.zeros(5), jax.random.split(key, 200))[1]


@program((131, 257), (257, 67), (40, 9000), (9000, 50))
def products(a, b, wide, deep):
    return a @ b, a.T @ a, a @ a.T, a @ b[:, 0], a[0] @ b, a[:5] @ b, wide @ deep


@program((129, 129))
def a_product_that_replaces_its_operand(w):
    return lax.fori_loop(0, 12, lambda _, h: jnp.tanh(h @ w / 20), w)


@program((3, 65, 33), (3, 65, 33), (3, 65, 33))
def attention_gradient(q, k, v):
    def loss(q, k, v):
        return ((jax.nn.softmax(q @ k.mT / 6) @ v) ** 2).sum()

    return jax.grad(loss, (0, 1, 2))(q, k, v)


@program((3, 3, 3, 17), (3, 3, 1, 17), (5, 21, 23, 3))
def convolution_and_pooling_gradient(dense, depthwise, x):
    def loss(dense, depthwise):
        y = lax.conv_general_dilated(x, dense / 5, (1, 1), "SAME", dimension_numbers=NHWC)
        y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        y = lax.conv_general_dilated(y, depthwise, (2, 2), "SAME", None, None, NHWC, 17)
        return (y**2).mean()

    return jax.grad(loss, (0, 1))(dense, depthwise)


@program((1001, 130), indices(1001, 32, 33))
def embedding_gradient(table, tokens):
    return jax.grad(lambda table: jnp.tanh(table[tokens]).sum())(table)


@program((5, 9001), (1001, 23))
def top_k_and_short_sorts(long, short):
    return lax.top_k(long, 40), jnp.argsort(short), jnp.median(short, 0)


@program((10007,), (333,))
def interpolation(x, knots):
    return jnp.interp(x, jnp.sort(knots), knots)


@program(indices(1000, 37, 101))
def a_combiner_that_branches(x):
    def larger(a, b):
        return lax.cond(a > b, lambda: a, lambda: b)

    return lax.reduce(x, 0, larger, (1,))


@program((20000, 3), (20000, 3), (20000, 3), indices(3, 3))
def kernels_alike_but_for_their_tables(a, b, c, order):
    return a[:, np.array([2, 0, 1])], b[:, np.array([1, 2, 0])], c[:, order]


@program((5, 65, 65), (40, 3001))
def kernels_alike_but_for_their_slices(weights, rows):
    x = weights[0]
    for w in weights:
        x = jnp.tanh(x @ w / 8)
    return x, jnp.stack([jnp.sin(row) for row in rows[::-1]])


@program((3, 1001))
def cumulative_log_sums(x):
    return lax.cumlogsumexp(x, 1), lax.cumlogsumexp(x, 1, reverse=True)


@program((1_000_003,), (70_001, 5), (2, 300_007))
def long_folds_of_prime_length(vector, tall, wide):
    return jnp.abs(vector).sum(), vector.argmax(), tall.var(0), jnp.exp(wide).sum()


@program((101, 2100), (2100, 77), (77, 2100), (2100, 101))
def deep_products_stored_every_way(a, b, b_turned, a_turned):
    return jnp.tanh(a @ b / 40), a @ b_turned.T, a_turned.T @ b + 1, a_turned.T @ b_turned.T


@program((1031, 1033), (1031, 523), (19, 1031))
def products_with_a_factor_of_megabytes(large, wide, few_rows):
    return large.T @ wide, few_rows @ large, few_rows[0] @ large, few_rows[:3] @ large[::-1]


@program((521, 2051), (521, 2053))
def a_wide_product_of_a_large_transpose(a, b):
    return a.T @ b


@program((600, 64), (64, 64), (64, 600), (90, 298), (90, 33))
def products_beside_transposes(x, w, y, columns, few):
    return x @ w + y.T, (x[:250] @ w) * y[:, :250].T, jnp.sort(columns, 0).T @ few


@program((3, 700), (700, 1301), (1301, 5), (1301, 3))
def skinny_products(few_rows, wide, few_columns, shallow):
    return jnp.abs(few_rows @ wide), wide @ few_columns, wide.T @ few_rows.T, shallow @ few_rows


@program((40, 5, 33), (70, 5, 33), (5, 40, 70))
def products_that_are_then_transposed(q, k, weights):
    return jnp.einsum("qhd,khd->khq", q, k), jnp.einsum("hqk,khd->qhd", weights, k)


@program((3, 17, 19, 24), (4, 3, 24, 21))
def transposed_convolutions(x, kernel):
    return [
        lax.conv_transpose(x, kernel, strides, padding, dimension_numbers=NHWC)
        for strides, padding in [((2, 2), "SAME"), ((3, 1), "VALID"), ((2, 3), "SAME")]
    ]


@program((100_003,), indices(70, 100_003) - 5, (20_011, 6), indices(31, 20_011))
def scatters_of_many_updates(values, places, rows, groups):
    base = values[:50]
    counts = jnp.zeros(50, np.int32).at[places].add(1)
    return (
        base.at[places].add(values),
        base.at[places].max(values),
        counts,
        rows[:31].at[groups].min(rows),
    )


@program((67, 203), (1001,))
def stencils_that_read_past_the_edges(u, line):
    p = jnp.pad(u, 2)
    return p[:-4, 2:-2] + p[2:-2, :-4] - p[2:-2, 4:] * p[3:-1, 3:-1], jnp.roll(line, 5) - line


@program(indices(60000, 465, 6))
def lookups_whose_place_turns_out_to_be_fixed(x):
    """Unrolled, the last copy along the short axis has min(max(5, shift), 5) for an index."""
    places = jnp.minimum(jnp.maximum(jnp.arange(6), x[0, 0] % 4), 5)
    return x[:, places] * 3 + x


@program((2, 3, 400, 24), (2, 3, 400, 24), (2, 3, 400, 24))
def attention_by_slices_and_its_gradient(q, k, v):
    def attend(q, k, v):
        return jax.nn.softmax(jnp.where(jnp.tri(400, dtype=bool), q @ k.mT / 5, -1e9)) @ v

    return attend(q, v, k), jax.grad(lambda *qkv: (attend(*qkv) ** 2).sum(), (0, 1, 2))(q, k, v)


@program((9, 45, 45, 5), (3, 3, 5, 33), (3, 3, 33, 17))
def convolutions_and_pooling_by_slices(x, first, second):
    x = jnp.tanh(lax.conv_general_dilated(x, first, (1, 1), "SAME", dimension_numbers=NHWC))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return lax.conv_general_dilated(x, second, (1, 1), "SAME", dimension_numbers=NHWC)


@program((768, 640), (640, 640))
def slices_that_need_their_neighbours(x, w):
    y = jnp.tanh(x @ w / 25)
    return jnp.pad(y, ((1, 0), (0, 0)))[:-1] @ w, jnp.roll(y, 1, 0) @ w.T, y[::-1] @ w[::-1]


@program((600, 512), (77, 4001))
def routines_by_slices(signals, rows):
    return jnp.abs(jnp.fft.rfft(jnp.tanh(signals))), jnp.sort(jnp.sin(rows)).cumsum(1)


@program((4, 500, 16), (16, 16))
def slices_inside_a_loop(x, w):
    return lax.fori_loop(0, 3, lambda _, x: x + jax.nn.softmax(x @ w @ x.mT / 16) @ x, x)


@program((9, 5000), indices(40, 9, 5000))
def the_best_few_among_ties(x, tied):
    return lax.top_k(x, 3), lax.top_k(tied, 64), lax.top_k(jnp.sort(x), 1)


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_xla(kiln, tmp_path, name):
    function, given = PROGRAMS[name]
    rng = np.random.default_rng(0)
    arguments = [rng.standard_normal(a, np.float32) if isinstance(a, tuple) else a for a in given]
    lowered = jax.jit(function, keep_unused=True).lower(*arguments)
    np.savez(tmp_path / "in.npz", *arguments)
    kiln("run", "-", "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", input=lowered.as_text())
    outputs = np.load(tmp_path / "out.npz")
    for i, expected in enumerate(jax.tree.leaves(lowered.compile()(*arguments))):
        got = outputs[f"arr_{i}"]
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if got.dtype.kind == "f":
            assert np.linalg.norm(got - expected) <= TOLERANCE * np.linalg.norm(expected)
        else:
            np.testing.assert_array_equal(got, expected)
