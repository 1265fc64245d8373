"""Makes each call of sweep.txt on kiln and on XLA, over dtypes, and compares the outcomes."""

import re
import zlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse
from jax.experimental.ode import odeint
from jax.scipy.spatial.transform import Rotation

pytestmark = pytest.mark.usefixtures("kiln_devices")

INTEGERS = ["int32", "uint8", "int64", "uint32", "int8", "uint16", "int16", "uint64"]
WIDE_FLOATS = ["float32", "float64"]
FLOATS = [*WIDE_FLOATS, "bfloat16", "float16"]
COMPLEX = ["complex64", "complex128"]
DTYPES = {
    "all": [*FLOATS, *COMPLEX, *INTEGERS, "bool"],
    "numbers": [*FLOATS, *COMPLEX, *INTEGERS],
    "reals": [*FLOATS, *INTEGERS],
    "integers": INTEGERS,
    "inexact": [*FLOATS, *COMPLEX],
    "floats": FLOATS,
    "wide floats": WIDE_FLOATS,
    "wide": [*WIDE_FLOATS, *COMPLEX],
    "narrow": ["int4", "uint4", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float4_e2m1fn"],
}
# Of a result's largest element, by the bits in the narrowest significand that it has been through.
TOLERANCES = {1: 0, 2: 0, 3: 0, 7: 5e-2, 10: 1e-2, 23: 5e-5, 52: 1e-11}

MODULES = {
    "jax": jax,
    "jnp": jnp,
    "jsp": jax.scipy,
    "lax": jax.lax,
    "nn": jax.nn,
    "random": jax.random,
    "special": jax.scipy.special,
    "stats": jax.scipy.stats,
    "sparse": sparse,
    "odeint": odeint,
    "Rotation": Rotation,
}


def uniform(rng, dtype, shape, low, high):
    values = rng.uniform(low, high, shape)
    if dtype in COMPLEX:
        values = values + 1j * rng.uniform(low, high, shape)
    return values.astype(jnp.dtype(dtype))


def anything(*shape):
    def draw(rng, dtype):
        if dtype == "bool":
            return rng.random(shape) < 0.5
        if "int" in dtype:
            return rng.integers(0 if dtype[0] == "u" else -9, 10, shape).astype(jnp.dtype(dtype))
        return uniform(rng, dtype, shape, -2, 2)

    return draw


def positive_definite(rng, dtype):
    root = uniform(rng, dtype, (5, 5), -1, 1)
    return root @ root.conj().T + 3 * np.eye(5, dtype=dtype)


def odd_values(_, dtype):
    return np.array([np.inf, -np.inf, 0, -0.0, np.nan, 1, -1, 2.5, -0.5]).astype(jnp.dtype(dtype))


ARRAYS = {
    "x": anything(4, 5),
    "y": anything(4, 5),
    "v": anything(9),
    "w": anything(9),
    "m": anything(5, 5),
    "t": anything(3, 4, 5),
    "img": anything(2, 4, 6, 7),
    "ker": anything(6, 4, 3, 2),
    "p": lambda rng, dtype: uniform(rng, dtype, (4, 5), 1, 4),
    "u": lambda rng, dtype: uniform(rng, dtype, (4, 5), 0.1, 0.9),
    "spd": positive_definite,
    "odd": odd_values,
    "b": lambda rng, _: rng.random((4, 5)) < 0.6,
    "i": lambda rng, _: rng.integers(0, 5, 6, np.int32),
    "key": lambda rng, _: rng.integers(0, 2**32, 2, np.uint32),
}


def read_calls():
    dtypes = []
    for line in Path(__file__).with_name("sweep.txt").read_text().splitlines():
        if line.startswith("["):
            dtypes = DTYPES[line.strip("[]")]
        elif line and not line.startswith("#"):
            yield from ((call.strip(), dtypes) for call in line.split(";"))


def names_in(code):
    inner = [name for c in code.co_consts if hasattr(c, "co_names") for name in names_in(c)]
    return {*code.co_names, *inner}


class Call:
    def __init__(self, text):
        self.code = compile(text, "sweep.txt", "eval")
        self.seed = zlib.crc32(text.encode())

    def draw(self, dtype):
        rng = np.random.default_rng(self.seed)
        names = sorted(names_in(self.code) & ARRAYS.keys())
        return {name: ARRAYS[name](rng, dtype) for name in names}

    def __call__(self, arrays):
        return eval(self.code, MODULES | arrays)


def run_on(platform, function, arguments):
    device = jax.devices(platform)[0]
    with jax.default_device(device):
        results = jax.jit(function)(arguments)
    assert all(result.devices() == {device} for result in jax.tree.leaves(results))
    return jax.device_get(results)


def assert_close(got, expected, dtype):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), dtype
    if not jnp.issubdtype(got.dtype, jnp.inexact):
        np.testing.assert_array_equal(got, expected, err_msg=dtype)
        return
    inexact = [d for d in (got.dtype, jnp.dtype(dtype)) if jnp.issubdtype(d, jnp.inexact)]
    tolerance = TOLERANCES[min(jnp.finfo(d).nmant for d in inexact)]
    got, expected = got.astype(np.complex128), expected.astype(np.complex128)
    largest = np.max(np.abs(expected), initial=0, where=np.isfinite(expected))
    np.testing.assert_allclose(got, expected, 0, tolerance * largest, err_msg=dtype)


def assert_agrees(function, arguments):
    """`arguments` has a set for each dtype. They share one program, since XLA is slow to start."""

    def for_each_dtype(sets):
        return {dtype: jax.tree.leaves(function(arrays)) for dtype, arrays in sets.items()}

    with jax.enable_x64():
        got, expected = (run_on(p, for_each_dtype, arguments) for p in ("kiln", "cpu"))
    for dtype, results in expected.items():
        for pair in zip(got[dtype], results, strict=True):
            assert_close(*pair, dtype)


def with_gradients(call):
    """The call's results and, unless JAX has no rule for it, their pullback through it."""

    def function(arrays):
        inputs = {name: a for name, a in arrays.items() if jnp.issubdtype(a.dtype, jnp.inexact)}

        def inexact_results(inputs):
            results = jax.tree.leaves(call(arrays | inputs))
            return [r for r in results if jnp.issubdtype(r.dtype, jnp.inexact)]

        try:
            results, pull_back = jax.vjp(inexact_results, inputs)
            return call(arrays), pull_back([jnp.cos(result) for result in results])
        except (NotImplementedError, ValueError):
            return call(arrays)

    return function


CALLS = list(read_calls())
# Those that stay in f64, on finite numbers.
SMOOTH_CALLS = [text for text, d in CALLS if "float64" in d and not re.search("odd|astype", text)]


@pytest.mark.parametrize(("text", "dtypes"), CALLS, ids=[text for text, _ in CALLS])
def test_a_call_agrees_with_xla(text, dtypes, full):
    call = Call(text)
    chosen = dtypes if full else [dtypes[call.seed % len(dtypes)]]
    assert_agrees(call, {dtype: call.draw(dtype) for dtype in chosen})


@pytest.mark.parametrize("part", range(8))
def test_gradients_agree_with_xla(part, full, subtests):
    for text in SMOOTH_CALLS[part :: 8 if full else 160]:
        with subtests.test(text):
            call = Call(text)
            assert_agrees(with_gradients(call), {"float64": call.draw("float64")})
