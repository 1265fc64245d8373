"""Complex functions are accurate over the whole plane, and complex programs agree with XLA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

# In epsilons of each part, against NumPy in extended precision.
PART_TOLERANCE = 6
FUNCTIONS = {
    "abs": (lax.abs, np.abs),
    "sign": (lax.sign, lambda z: z / np.abs(z)),
    "sqrt": (lax.sqrt, np.sqrt),
    "rsqrt": (lax.rsqrt, lambda z: 1 / np.sqrt(z)),
    "log": (lax.log, np.log),
    "exp": (lax.exp, np.exp),
    "tan": (lax.tan, np.tan),
    "tanh": (lax.tanh, np.tanh),
}


def whole_plane(dtype):
    """Every scale of each part, the unit circle, and where exp nearly overflows."""
    generator, info = np.random.default_rng(0), np.finfo(dtype)
    scales = np.exp2(generator.uniform(info.minexp, info.maxexp - 1, (2, 4000)))
    moderate = generator.standard_normal((2, 4000)) * np.exp2(generator.uniform(-12, 5, 4000))
    x, y = np.hstack([scales * generator.choice([-1, 1], scales.shape), moderate])
    circle = np.exp(1j * generator.uniform(-4, 4, 1000))
    edge = np.log(float(info.max)) + generator.uniform(-1, 2, 500) + 1j * moderate[0, :500]
    return np.hstack([x + 1j * y, circle, edge]).astype(dtype)


def assert_parts_close(got, exact, name):
    info = np.finfo(got.dtype)
    # On the unit circle, a logarithm's |z|^2 - 1 cancels even in twice the precision.
    least = info.eps**2 if name == "log" else info.smallest_subnormal
    for x, y in ((got.real, exact.real), (got.imag, exact.imag)):
        allowed = PART_TOLERANCE * (info.eps * abs(y) + least)
        wrong = ~((abs(x - y) <= allowed) | (x == y.astype(x.dtype)) | (np.isnan(x) & np.isnan(y)))
        assert not wrong.any(), (name, np.flatnonzero(wrong)[:5], x[wrong][:5], y[wrong][:5])


def unary_program(dtype, count, names):
    t = f"tensor<{count}xcomplex<f{np.finfo(dtype).bits}>>"
    ops = "\n".join(f"%{name} = stablehlo.{name} %z : {t}" for name in names)
    types = ", ".join([t] * len(names))
    return f"""func.func @main(%z: {t}) -> ({types}) {{
      {ops}
      return {", ".join(f"%{name}" for name in names)} : {types} }}"""


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_each_part_is_accurate(run, dtype):
    z = whole_plane(dtype)
    results = run(lambda z: [function(z) for function, _ in FUNCTIONS.values()], z)
    results += run(unary_program(dtype, len(z), ["sine", "cosine"]), z)
    exact = {name: f for name, (_, f) in FUNCTIONS.items()} | {"sin": np.sin, "cos": np.cos}
    with np.errstate(all="ignore"):
        for got, (name, function) in zip(results, exact.items(), strict=True):
            assert_parts_close(got, function(z.astype(np.clongdouble)), name)


def test_functions_near_zero_keep_their_digits(run, noise):
    z = noise(np.complex128, 1000) * np.logspace(-30, -7, 1000)
    log1p, expm1 = run(lambda z: (lax.log1p(z), lax.expm1(z)), z)
    np.testing.assert_allclose(log1p, z - z**2 / 2 + z**3 / 3, rtol=1e-15)
    np.testing.assert_allclose(expm1, z + z**2 / 2 + z**3 / 6, rtol=1e-15)


def test_zeros_and_infinities_give_what_c_does(run):
    parts = [0.0, -0.0, 1.5, -1.5, np.inf, -np.inf, np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts])
    names = ["abs", "sqrt", "log", "exp", "tanh"]
    results = run(lambda z: [FUNCTIONS[name][0](z) for name in names], z)
    with np.errstate(all="ignore"):
        for got, name in zip(results, names, strict=True):
            assert_parts_close(got, FUNCTIONS[name][1](z), name)


def test_quotients_neither_overflow_nor_lose_their_limits(run):
    a = np.array([1e300 + 1e300j, 1e-300j, 1 + 2j, 1 - 2j, complex(np.inf, np.inf)])
    b = np.array([2e300 - 2e300j, 2e-300, complex(np.inf, np.inf), 0, 2])
    expected = [0.5j, 0.5j, 0, complex(np.inf, -np.inf), complex(np.inf, np.inf)]
    np.testing.assert_array_equal(run(lax.div, a, b)[0], expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_other_functions(agrees, noise, dtype):
    def functions(a, b):
        return (
            a / b,
            a**b,
            lax.atan2(a, b),
            lax.logistic(a),
            lax.log1p(a),
            lax.expm1(a),
            a * a.conj(),
        )

    agrees(functions, noise(dtype, 999), noise(dtype, 999), tolerance=20 * np.finfo(dtype).eps)


def test_cube_roots_are_the_principal_ones(run, noise):
    z = noise(np.complex128, 100)
    (got,) = run(unary_program(z.dtype, len(z), ["cbrt"]), z)
    np.testing.assert_allclose(got, z ** (1 / 3), rtol=2e-15)


def test_products_folds_and_control_flow(agrees, noise):
    def program(a, b, rows):
        turns = jnp.exp(1j * a.real)
        evolved, _ = lax.scan(lambda state, row: (state * row + 1, None), a[0], turns)
        return (
            a @ b,
            jnp.convolve(a[0], b[:9, 0]),
            a.sum(1),
            jnp.cumsum(a, 1),
            lax.cumprod(turns, 0, reverse=True),
            jnp.sort(a),
            a.at[rows].add(a[:20]),
            lax.cond(rows[0] > 5, jnp.conj, jnp.negative, evolved),
            jax.grad(lambda b: jnp.abs(a @ b).sum())(b),
        )

    rows = np.arange(20, dtype=np.int32) % 7 + 6
    agrees(
        program, noise(np.complex64, 67, 130), noise(np.complex64, 130, 50), rows, tolerance=2e-6
    )
