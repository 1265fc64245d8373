"""Calls from compiled code back into Python."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("on_kiln")

RAMP = np.arange(4, dtype=np.float32)


def through(callback):
    return jax.jit(lambda x: jax.pure_callback(callback, x, x) + 1)


def test_programs_that_differ_only_in_their_callback_each_call_their_own():
    doubling, negating = through(lambda x: x * 2), through(lambda x: -x)
    first, second = (f.lower(RAMP).compile().runtime_executable() for f in (doubling, negating))
    assert first.fingerprint == second.fingerprint
    for _ in range(2):
        assert_array_equal(doubling(RAMP), RAMP * 2 + 1)
        assert_array_equal(negating(RAMP), 1 - RAMP)


def test_arrays_of_any_type_and_size_pass_both_ways():
    arrays = [
        np.array([[-1, 3, 2]], jnp.int4),
        np.zeros((0, 2), np.float32),
        np.array(True),
        np.array([1.5, -2], jnp.bfloat16),
        np.array([1j, 2, 3 - 1j], np.complex64),
    ]
    echo = jax.jit(lambda *xs: jax.pure_callback(lambda *ys: ys[::-1], xs[::-1], *xs))
    for got, expected in zip(echo(*arrays), arrays[::-1], strict=True):
        assert_array_equal(got, expected, strict=True)


def test_a_result_may_be_a_literal_or_a_strided_view():
    shapes = jax.ShapeDtypeStruct((), np.float32), jax.ShapeDtypeStruct((2, 2), np.float32)
    number, grid = jax.jit(lambda: jax.pure_callback(lambda: (2.5, RAMP.reshape(2, 2).T), shapes))()
    assert number == 2.5
    assert_array_equal(grid, [[0, 2], [1, 3]])


def test_ordered_prints_keep_their_order_in_loops_and_branches(capsys):
    say = functools.partial(jax.debug.print, ordered=True)

    @jax.jit
    def count(n):
        def step(i, _):
            lax.cond(i % 2 == 0, lambda: say("even {}", i), lambda: say("odd {}", i))

        say("start")
        lax.fori_loop(0, n, step, None)

    count(3)
    count(1)
    jax.effects_barrier()
    assert capsys.readouterr().out == "start\neven 0\nodd 1\neven 2\nstart\neven 0\n"


def test_arguments_stay_valid_after_the_call():
    kept = []

    def step(total, x):
        io_callback(kept.append, None, total, ordered=True)
        return total + x, None

    lax.scan(step, np.zeros(64, np.float32), RAMP)
    assert_array_equal(kept, np.repeat([[0], [0], [1], [3]], 64, axis=1))


@pytest.mark.parametrize(("method", "calls"), [("sequential", 4), ("expand_dims", 1)])
def test_callbacks_under_vmap(method, calls):
    seen = []

    def square(x):
        seen.append(x)
        return x * x

    squares = jax.vmap(lambda x: jax.pure_callback(square, x, x, vmap_method=method))
    assert_array_equal(jax.jit(squares)(RAMP), RAMP**2)
    assert len(seen) == calls


def test_a_debug_callback_sees_the_backward_pass():
    seen = []

    @jax.custom_vjp
    def watched(x):
        return x

    watched.defvjp(lambda x: (x, None), lambda _, g: (jax.debug.callback(seen.append, g) or g,))
    jax.jit(jax.grad(lambda x: 3 * watched(x)))(1.0)
    assert seen == [3]


def test_a_callback_may_compile_and_run_on_kiln(on_kiln):
    assert_array_equal(through(lambda x: jax.device_put(x, on_kiln) * 5)(RAMP), RAMP * 5 + 1)


def test_a_callback_computes_with_subnormals():
    seen = []
    jax.jit(lambda: jax.debug.callback(lambda: seen.append(float("2e-308") / 4 > 0)))()
    assert seen == [True]


def test_an_exception_ends_the_program_and_comes_back_whole():
    seen = []

    def check(i):
        seen.append(int(i))
        if i == 2:
            raise ValueError("start" + "." * 3000 + "end")

    loop = jax.jit(lambda n: lax.fori_loop(0, n, lambda i, _: io_callback(check, None, i), None))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"ValueError: start\.+end"):
        loop(9)
    loop(1)
    assert seen == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("callback", "words"),
    [
        (lambda x: x[:2], "Incorrect output shape for return value #0"),
        (lambda x: x.astype(np.int32), "Incorrect output dtype for return value #0"),
        (lambda x: (x, x), "Mismatched number of outputs"),
    ],
)
def test_a_wrong_result_is_refused(callback, words):
    with pytest.raises(jax.errors.JaxRuntimeError, match=words):
        through(callback)(RAMP)
