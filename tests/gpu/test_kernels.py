"""Each kind of GPU kernel, at sizes on both sides of its thresholds and with ragged ends.

Inputs are small whole numbers, so sums are exact in any order and results must be equal."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

F32, I32, I8, F16 = np.float32, np.int32, np.int8, np.float16


@pytest.fixture
def exact(simulate):
    """exact(function, *arrays): each array is given as itself, or as (dtype, *shape)."""
    rng = np.random.default_rng(0)

    def check(function, *arrays, **options):
        arguments = [
            rng.integers(-4, 5, a[1:]).astype(a[0]) if isinstance(a, tuple) else a for a in arrays
        ]
        got, expected = (dict(np.load(file)) for file in simulate(function, arguments, **options))
        assert got.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(got[name], array, err_msg=name, strict=True)

    return check


def shuffled(*shape, most):
    return np.random.default_rng(1).integers(0, most, shape, I32)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (F32, (8191,)),
        (F32, (8193,)),
        (F32, (32771,)),
        (F32, (129, 260)),
        (I8, (65, 1031)),
        (F16, (66, 520)),
    ],
    ids=str,
)
def test_maps(exact, dtype, shape):
    exact(lambda x, y: (x * y + x, x[..., 1:] > y[:-1]), (dtype, *shape), (dtype, shape[-1]))


def test_views(exact):
    def views(x):
        padded = jnp.pad(x, ((1, 2), (3, 0)), constant_values=9)
        return x.T, x[::-1, ::3], padded, jnp.concatenate([x, -x], 1)

    exact(views, (F32, 132, 257))


@pytest.mark.parametrize(
    "shape", [(3000, 5), (300, 33), (37, 1000), (5, 4099), (2, 32768), (1, 70001)], ids=str
)
def test_folds_along_each_axis(exact, shape):
    exact(lambda x: (x.sum(1), x.max(0), x.sum(), jnp.argmax(x, 1)), (F32, *shape))


@pytest.mark.parametrize("shape", [(700, 17), (33, 300), (9, 1025), (3, 9001)], ids=str)
def test_rows_that_use_their_own_folds(exact, shape):
    def rows(x):
        centred = x - x.max(1, keepdims=True)
        return centred * centred.sum(1, keepdims=True)

    exact(rows, (I32, *shape))


@pytest.mark.parametrize("shape", [(300, 40), (7, 1500), (1, 40001)], ids=str)
def test_scans(exact, shape):
    exact(lambda x: (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True)), (I32, *shape))


@pytest.mark.parametrize("shape", [(200, 7), (3, 2048), (2, 2049), (1, 9001)], ids=str)
def test_sorts_are_stable(exact, shape):
    keys = shuffled(*shape, most=500).astype(F32) - 250
    exact(lambda x: (jnp.argsort(x, 1), *lax.top_k(x, 5)), keys)


@pytest.mark.parametrize("updates", [64, 65, 4096, 4097])
def test_scatters_that_collide(exact, updates):
    def scatters(x, at, new):
        return x.at[at].add(new), x.astype(I32).at[at].max(new.astype(I32)), x[at]

    exact(scatters, (F32, 50, 3), shuffled(updates, most=55), (F32, updates, 3))


@pytest.mark.parametrize("cublas", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(31, 31, 31), (33, 35, 37), (65, 67, 130), (1, 300, 257), (8, 2000, 8)]
)
def test_products(exact, m, k, n, cublas):
    def products(a, b, c):
        return a @ b + 1, jnp.einsum("bmk,nk->bnm", a, c)

    exact(products, (F32, 2, m, k), (F32, k, n), (F32, n, k), cublas=cublas)


def test_convolutions_and_windows(exact):
    def layer(x, filters):
        y = lax.conv_general_dilated(x, filters, (1, 2), "SAME", rhs_dilation=(2, 1))
        return y, lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

    def with_gradients(x, filters):
        return layer(x, filters), jax.grad(lambda *a: layer(*a)[1].sum(), (0, 1))(x, filters)

    exact(with_gradients, (F32, 2, 5, 17, 19), (F32, 35, 5, 3, 3))


@pytest.mark.parametrize("size", [3, 700, 9000])
def test_loops_and_branches(exact, size):
    def step(x):
        x = lax.cond(x[0] % 2 == 0, lambda: jnp.roll(x, 1) + 1, lambda: x[::-1] + 2)
        return x.at[x[1] % size].add(1)

    exact(lambda x: lax.while_loop(lambda x: x.min() < 12, step, x), (I32, size))
