"""Each kind of GPU kernel, at sizes on both sides of its thresholds and with ragged ends.

Inputs are small whole numbers, so sums are exact in any order and results must be equal."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

F16, F32, F64, I8, I32 = np.float16, np.float32, np.float64, np.int8, np.int32


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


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


@pytest.mark.parametrize("dtype", [I8, F16, F64])
def test_transposes(exact, dtype):
    exact(lambda x: (x.transpose(0, 2, 1), x.T), (dtype, 3, 70, 97))


@pytest.mark.parametrize("shape", [(3, 700), (2, 70000)], ids=str)
def test_a_fold_that_does_not_commute_keeps_its_order(exact, shape):
    def compose(f, g):
        return f[0] * g[0], f[1] * g[0] + g[1]

    def folded(a, b):
        return lax.reduce((2 * a + 1, b), (I32(1), I32(0)), compose, (1,))

    exact(folded, (I32, *shape), (I32, *shape))


def test_wide_keys_and_wide_carries(exact):
    def wide(x):
        return jnp.sort(x.astype(np.int64) << 40), lax.top_k(x.astype(F64), 2100), jnp.cumsum(x, 1)

    exact(wide, (F32, 2, 2500))


@pytest.mark.parametrize("updates", [500, 3000])
def test_scatters_whose_order_matters(exact, updates):
    def scatters(x, at, new):
        return x.at[at].set(new), x.at[at].subtract(new)

    exact(jax.vmap(scatters), (F32, 2, 90), shuffled(2, updates, most=100), (F32, 2, updates))


@pytest.mark.parametrize("dtype", [I32, np.uint64])
def test_scatters_by_atomics(exact, dtype):
    def scatters(x, at, new):
        numbers = lax.ScatterDimensionNumbers((), (0,), (0,))
        return [
            op(x, at, new, numbers) for op in (lax.scatter_add, lax.scatter_min, lax.scatter_max)
        ]

    exact(scatters, (dtype, 300), shuffled(9001, 1, most=310), (dtype, 9001))


def test_the_largest_tile_of_a_product(exact):
    exact(lambda a, b: jnp.maximum(a @ b, 0), (F32, 1410, 5), (F32, 5, 1540))


def test_a_long_epilogue_of_a_convolution(exact):
    def layer(x, filters):
        layouts = "NHWC", "HWIO", "NHWC"
        y = lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layouts)
        for divisor in range(30, 10, -1):
            y = y % divisor + y // divisor
        return y

    exact(layer, (I32, 2, 18, 15, 4), (I32, 3, 3, 4, 36))


@pytest.mark.parametrize("cublas", [False, True])
@pytest.mark.parametrize("dtype", [F16, jnp.bfloat16, F64, np.complex64])
def test_products_of_other_types(exact, dtype, cublas):
    def product(a, b):
        return (a.astype(dtype) @ b.astype(dtype)).astype(np.complex64)

    exact(product, (F32, 66, 70), (F32, 70, 65), cublas=cublas)


def test_a_large_product_whose_factor_is_copied_for_cublas(stand_in, run_jax):
    """The interpreter would be slow, and NumPy's answer is as exact."""
    a, b = (shuffled(512, 1024, most=5).astype(F32), shuffled(512, 512, most=7).astype(F32))
    (got,) = run_jax(lambda a, b: a[::-1, ::2] @ b, a, b, flags=["--device=gpu:0"])
    np.testing.assert_array_equal(got, a[::-1, ::2] @ b)


def test_a_small_loop_runs_on_past_its_looks_at_the_cancel_flag(exact):
    exact(lambda x: lax.while_loop(lambda x: x[0] < 2500, lambda x: x + 1, x), (I32, 40))


@pytest.mark.parametrize("dtype", [F32, F64])
def test_functions_of_huge_arguments(simulate, dtype):
    x = np.geomspace(1, np.finfo(dtype).max / 2, 300).astype(dtype)
    files = simulate(lambda x: jnp.stack([jnp.sin(x), jnp.cos(-x), jnp.tan(x), x % 0.3]), [x])
    got, expected = (np.load(file)["arr_0"] for file in files)
    np.testing.assert_array_max_ulp(got, expected, 4)


@pytest.mark.parametrize("flags", [[], ["--flush-subnormals"]], ids=str)
def test_subnormals_are_kept_or_flushed_as_on_the_cpu(stand_in, run_jax, flags):
    def arithmetic(x):
        return x * 0.5, x + x, x / 4, x > 0, jnp.sqrt(x), x.sum(), x.astype(F64)

    x = np.array([1e-45, 1e-39, 2e-38, 3e-30], F32)
    on_cpu = run_jax(arithmetic, x, flags=flags)
    on_gpu = run_jax(arithmetic, x, flags=[*flags, "--device=gpu:0"])
    assert (on_gpu[1][0] == 0) == bool(flags)
    np.testing.assert_equal(on_gpu, on_cpu)
