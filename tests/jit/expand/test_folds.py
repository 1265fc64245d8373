"""Folds whose form, rather than their arithmetic, is the difficulty."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


@pytest.mark.parametrize("dtype", [np.int32, np.complex64])
def test_cumulative_folds_are_linear(run, dtype):
    """Their windows hold 10^12 elements in all."""
    x = np.random.default_rng(0).choice([-1, 1], 1_000_000).astype(dtype)
    folds = {lax.cumsum: np.add, lax.cumprod: np.multiply, lax.cummax: np.maximum}
    results = iter(run(lambda x: [f(x, reverse=r) for f in folds for r in (False, True)], x))
    for op in folds.values():
        np.testing.assert_array_equal(next(results), op.accumulate(x))
        np.testing.assert_array_equal(next(results), op.accumulate(x[::-1])[::-1])


def test_a_contraction_of_rank_twenty(run, noise):
    axes = [*range(0, 20, 2)], [*range(19, 0, -2)]
    a, b = (np.round(noise(np.float32, *[2] * 20)) for _ in range(2))
    (got,) = run(lambda a, b: jnp.tensordot(a, b, axes), a, b)
    np.testing.assert_array_equal(got, np.tensordot(a, b, axes))


def test_a_combiner_may_hold_a_loop(run):
    def divisors(x):
        return lax.reduce(x, np.int32(0), jnp.gcd, (1,))

    x = np.random.default_rng(0).integers(1, 50, (9, 6), np.int32)
    x *= np.arange(1, 10, dtype=np.int32)[:, None]
    np.testing.assert_array_equal(run(divisors, x)[0], np.gcd.reduce(x, 1))


def total_by(body):
    return f"""func.func @main(%x: tensor<8xf32>, %zero: tensor<f32>) -> tensor<f32> {{
      %total = "stablehlo.reduce"(%x, %zero) ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        {body}
        stablehlo.return %sum : tensor<f32>
      }}) {{dimensions = array<i64: 0>}} : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
      return %total : tensor<f32> }}"""


def test_a_combiner_may_be_long(run):
    names = ["%a", *(f"%v{i}" for i in range(2999)), "%sum"]
    lines = (f"{new} = stablehlo.add {old}, %b : tensor<f32>" for old, new in pairwise(names))
    assert run(total_by("\n".join(lines)), np.arange(8, dtype=np.float32), np.float32(0)) == [84000]


def test_a_combiner_may_hold_a_reduction(run):
    program = total_by("""
        %many = stablehlo.broadcast_in_dim %b, dims = [] : (tensor<f32>) -> tensor<9xf32>
        %sum = stablehlo.reduce(%many init: %a) applies stablehlo.add across dimensions = [0]
            : (tensor<9xf32>, tensor<f32>) -> tensor<f32>""")
    assert run(program, np.arange(8, dtype=np.float32), np.float32(0)) == [9 * 28]


@pytest.mark.parametrize(("last", "status"), [(2, 0), (3, 1)])
def test_an_effect_in_a_combiner_meets_every_element(kiln, last, status):
    program = f"""func.func @main() {{
      %x = stablehlo.constant dense<[2, 2, 2, {last}]> : tensor<4xi32>
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %unused = "stablehlo.reduce"(%x, %zero) ({{
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        check.expect_eq_const %b, dense<2> : tensor<i32>
        stablehlo.return %a : tensor<i32>
      }}) {{dimensions = array<i64: 0>}} : (tensor<4xi32>, tensor<i32>) -> tensor<i32>
      return }}"""
    assert (
        f"{1 - status} passed, {status} failed"
        in kiln("check", "-", input=program, status=status).stdout
    )
