"""Cholesky factors and triangular solves agree with those that JAX gets from LAPACK."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax


def as_stablehlo(function, *arguments):
    """For a CPU, JAX would write calls of LAPACK instead of the ops."""
    text = jax.jit(function).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()
    assert "custom_call" not in text
    return text


def cholesky_of(a, lower):
    element = {"float32": "f32", "float64": "f64", "complex64": "complex<f32>"}[a.dtype.name]
    t = f"tensor<{'x'.join(map(str, a.shape))}x{element}>"
    return f"""func.func @main(%a: {t}) -> {t} {{
      %u = stablehlo.cholesky %a, lower = {str(lower).lower()} : {t}
      return %u : {t} }}"""


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def positive_definite(x):
    return x @ adjoint(x) / x.shape[-1] + np.eye(x.shape[-1], dtype=x.dtype)


def without_other_triangle(a, lower):
    kept = np.tri(a.shape[-1], dtype=bool)
    return np.where(kept if lower else kept.T, a, np.nan)


def assert_close(got, expected):
    assert np.linalg.norm(got - expected) <= 10 * np.finfo(got.dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("dtype", "shape", "lower"),
    [
        (np.float32, (1, 1), True),
        (np.float64, (2, 3, 7, 7), False),
        (np.complex64, (2, 45, 45), True),
        (np.complex64, (33, 33), False),
        (np.float32, (1000, 1000), True),
    ],
)
def test_cholesky_reads_one_triangle(run, noise, dtype, shape, lower):
    a = positive_definite(noise(dtype, *shape))
    expected = np.asarray(lax.linalg.cholesky(a))
    (got,) = run(cholesky_of(a, lower), without_other_triangle(a, lower))
    assert_close(got, expected if lower else adjoint(expected))


def test_a_matrix_that_is_not_positive_definite_gives_nan_alone(run, noise):
    a = positive_definite(noise(np.float32, 3, 40, 40))
    a[1, 5, 5] = -1
    (got,) = run(cholesky_of(a, True), a)
    assert np.isnan(got[1]).all()
    assert_close(got[::2], np.asarray(lax.linalg.cholesky(a[::2])))


def solves(variants):
    def function(lower, upper, b):
        return [
            lax.linalg.triangular_solve(
                lower if how["lower"] else upper, b if how["left_side"] else b.mT, **how
            )
            for how in variants
        ]

    return function


NAMES = ("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")
VARIANTS = [dict(zip(NAMES, v, strict=True)) for v in itertools.product((True, False), repeat=5)]


@pytest.mark.parametrize(
    ("dtype", "batch", "n", "columns", "variants"),
    [
        (np.complex128, (2,), 5, 3, VARIANTS),
        (np.complex64, (), 70, 1, VARIANTS[::11]),
        (np.float32, (), 1000, 300, VARIANTS[7:8]),
    ],
)
def test_triangular_solve(run, noise, dtype, batch, n, columns, variants):
    a = noise(dtype, *batch, n, n) / n + 2 * np.eye(n, dtype=dtype)
    b = noise(dtype, *batch, n, columns)
    arguments = without_other_triangle(a, True), without_other_triangle(a, False), b
    function = solves(variants)
    text = as_stablehlo(lambda *all: (function(*all), all), *arguments)
    for got, expected in zip(run(text, *arguments), jax.jit(function)(a, a, b), strict=False):
        assert_close(got, np.asarray(expected))
