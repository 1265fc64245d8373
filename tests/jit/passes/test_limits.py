"""Valid programs at the edges: those that the compiler refuses, and those that strain floats."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest


def test_an_astronomical_product_is_refused(kiln):
    square = "tensor<1048576x1048576xf32>"
    program = f"""func.func @main(%x: {square}) -> {square} {{
        %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
            : ({square}, {square}) -> {square}
        return %y : {square} }}"""
    message = kiln("compile", "-", input=program, status=1).stderr
    assert "line 2" in message
    assert "stablehlo.dot_general" in message


@pytest.fixture
def run(kiln, tmp_path):
    def run(function, *arguments):
        np.savez(tmp_path / "in.npz", *arguments)
        program = jax.jit(function).lower(*arguments).as_text()
        kiln("run", "-", "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", input=program)
        return np.load(tmp_path / "out.npz")["arr_0"]

    return run


def test_a_softmax_of_large_products_stays_finite(run):
    x = np.random.default_rng(0).standard_normal((64, 100)).astype(np.float32)
    got = run(lambda x: jax.nn.softmax(x * 1.234567e10), x)
    np.testing.assert_array_equal(got, np.eye(100, dtype=np.float32)[x.argmax(1)])


def test_a_long_cumulative_sum_keeps_growing(run):
    count = 2**24 + 1000
    assert run(lambda x: jnp.cumsum(jnp.full(count, x))[-1], np.float32(1)) == count


@pytest.mark.parametrize("count", [10_000_000, 10_000_019])
def test_a_long_sum_does_not_drift(run, count):
    assert run(lambda x: jnp.full(count, x).mean(), np.float32(0.1)) == pytest.approx(0.1, rel=1e-4)


def test_many_reshapes_keep_their_indices_in_range(run):
    def shuffle(x):
        for _ in range(60):
            x = x.reshape(2, -1).T
        return x

    x = np.arange(100_002, dtype=np.float32)
    np.testing.assert_array_equal(run(shuffle, x), shuffle(x))


def test_padding_around_a_quotient_is_not_nan(run):
    def padded(x, y):
        return jnp.pad((x / y)[:, 10:12, 19], ((10, 1), (0, 0)))

    x = np.arange(1, 3073, dtype=np.float32).reshape(3, 32, 32)
    np.testing.assert_array_equal(run(padded, x, x * 2), padded(x, x * 2))


@pytest.mark.parametrize("shape", [(50, 100), (3, 100_003), (5000, 7)])
@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_finds_the_first_nan(run, shape, axis):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    x[x > 1.5] = np.nan
    np.testing.assert_array_equal(run(lambda x: x.argmax(axis), x), x.argmax(axis))
