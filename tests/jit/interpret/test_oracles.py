"""The interpreter against XLA, NumPy and ml_dtypes, where the conformance files say little."""

import itertools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def with_64_bits():
    with jax.enable_x64():
        yield


@pytest.fixture
def interpret(kiln, tmp_path):
    """Interprets a JAX function that returns a list. For the TPU, JAX calls no LAPACK."""

    def run(function, *arguments, platform="cpu"):
        text = function
        if callable(function):
            traced = jax.jit(function, keep_unused=True).trace(*arguments)
            text = traced.lower(lowering_platforms=(platform,)).as_text()
        np.savez(tmp_path / "in.npz", *arguments)
        kiln("run", "-", "--interpret", "-i", "in.npz", "-o", "out.npz", input=text, cwd=tmp_path)
        with np.load(tmp_path / "out.npz") as results:
            return [results[f"arr_{i}"] for i in range(len(results))]

    return run


def noise(*shape):
    return RANDOM.normal(size=shape) + 1j * RANDOM.normal(size=shape)


@pytest.mark.parametrize("algorithm", lax.RandomAlgorithm)
def test_random_bits_are_those_of_xla(interpret, algorithm):
    draws = [((), "u4"), ((0, 3), "u4"), ((3, 5, 5), "u4"), ((3, 4, 2), "u2"), ((7,), "u1")]
    draws += [((3, 3), "u8")]

    def bits(state):
        results = []
        for shape, dtype in draws:
            state, drawn = lax.rng_bit_generator(state, shape, np.dtype(dtype), algorithm)
            results += [state, drawn]
        return results

    state = np.array([0x0123456789ABCDEF, 2**64 - 3], np.uint64)
    for got, expected in zip(interpret(bits, state), jax.jit(bits)(state), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_rng_follows_its_distributions(interpret):
    floats, normal, dice = interpret("""
    func.func @main() -> (tensor<20000xf64>, tensor<20000xf64>, tensor<20000xi8>) {
      %n = stablehlo.constant dense<20000> : tensor<1xi64>
      %a = stablehlo.constant dense<2.0> : tensor<f64>
      %b = stablehlo.constant dense<3.0> : tensor<f64>
      %i = stablehlo.constant dense<-3> : tensor<i8>
      %j = stablehlo.constant dense<3> : tensor<i8>
      %0 = stablehlo.rng %a, %b, %n, distribution = UNIFORM
        : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<20000xf64>
      %1 = stablehlo.rng %a, %b, %n, distribution = NORMAL
        : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<20000xf64>
      %2 = stablehlo.rng %i, %j, %n, distribution = UNIFORM
        : (tensor<i8>, tensor<i8>, tensor<1xi64>) -> tensor<20000xi8>
      return %0, %1, %2 : tensor<20000xf64>, tensor<20000xf64>, tensor<20000xi8>
    }""")
    assert 2 <= floats.min() < 2.01
    assert 2.99 < floats.max() < 3
    assert (floats.mean(), normal.mean(), normal.std()) == pytest.approx((2.5, 2, 3), abs=0.1)
    assert set(dice) == set(range(-3, 3))


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 8), (4, 7, 15), (1, 2, 10007)])
def test_fourier_transforms(interpret, shape):
    def transforms(np, z):
        half = z[..., : shape[-1] // 2 + 1]
        fft = np.fft
        return [fft.fft(z), fft.ifftn(z), fft.rfft2(z.real), fft.irfftn(half, shape, (0, 1, 2))]

    z = noise(*shape)
    results = interpret(lambda z: transforms(jnp, z), z)
    for got, expected in zip(results, transforms(np, z), strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-14 * abs(expected).max())


@pytest.mark.parametrize("part", [np.real, np.asarray])
def test_cholesky_and_every_kind_of_triangular_solve(interpret, part):
    switches = ["left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"]

    def solve(a, tall, wide):
        results = [lax.linalg.cholesky(a @ a.conj().mT, symmetrize_input=False)]
        for values in itertools.product([False, True], repeat=len(switches)):
            how = dict(zip(switches, values, strict=True))
            results.append(lax.linalg.triangular_solve(a, tall if values[0] else wide, **how))
        return results

    arguments = [part(noise(2, *shape)) for shape in [(4, 4), (4, 3), (3, 4)]]
    results = interpret(solve, *arguments, platform="tpu")
    for got, expected in zip(results, jax.jit(solve)(*arguments), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-10)


def test_complex_functions(interpret):
    def functions(np, z, w):
        unary = [
            np.abs,
            np.cos,
            np.exp,
            np.expm1,
            np.log,
            np.sign,
            np.sin,
            np.sqrt,
            np.tan,
            np.tanh,
        ]
        return [f(z) for f in unary] + [z * w, z / w, z**w, np.maximum(z, w), np.minimum(z, w)]

    z, w = noise(200) * np.logspace(-20, 1, 200), noise(200)
    results = interpret(lambda z, w: [*functions(jnp, z, w), jnp.log1p(z)], z, w)
    log1p = np.where(abs(z) < 1e-5, z - z**2 / 2 + z**3 / 3, np.log(1 + z.astype(np.clongdouble)))
    for got, expected in zip(results, [*functions(np, z, w), log1p], strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-13)


NARROW = ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]


@pytest.mark.parametrize("name", NARROW)
def test_arithmetic_on_every_pair_of_8_bit_floats(interpret, name):
    dtype = np.dtype(getattr(ml_dtypes, f"float8_{name}"))

    def arithmetic(a, b):
        a, b = a.view(dtype), b.view(dtype)
        return [x.astype(np.float32) for x in (a + b, a * b, a / b, -a, a < b, a == b)]

    pairs = np.indices((256, 256), np.uint8)
    with np.errstate(all="ignore"):
        a, b = pairs.view(dtype).astype(np.float64)
        exact = [a + b, a * b, a / b, -a]
        expected = [x.astype(dtype).astype(np.float32) for x in exact] + [a < b, a == b]
    for got, wanted in zip(interpret(arithmetic, *pairs), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_cumulative_sum_and_a_scan_of_many_steps_finish(interpret):
    def sums(x):
        return [lax.cumsum(x, reverse=True), lax.scan(lambda s, y: (s + y, s + y), 0, x)[1]]

    x = np.arange(200_000)
    backwards, forwards = interpret(sums, x, platform="tpu")
    np.testing.assert_array_equal(backwards, x[::-1].cumsum()[::-1])
    np.testing.assert_array_equal(forwards, x.cumsum())
