"""Random bits equal XLA's, and rng has the distributions that it promises."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

OUTPUTS = [
    ((), np.uint32),
    ((5, 7, 3), np.uint32),
    ((3, 4, 6), np.uint16),
    ((9,), np.uint8),
    ((3, 5), np.uint64),
    ((0, 3), np.uint32),
    ((100_001,), np.uint32),
]


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm))
def test_bits_and_states_equal_xlas(agrees, algorithm):
    def draw(state):
        results = []
        for shape, dtype in OUTPUTS:
            state, bits = lax.rng_bit_generator(state, shape, dtype, algorithm)
            results += [state, bits]
        return results

    # The counter wraps around on the way.
    agrees(draw, np.array([0x0123456789ABCDEF, 2**64 - 20], np.uint64))


def test_uniform_numbers_fill_their_range_and_differ(run):
    def draw(low, high):
        twice = [lax.rng_uniform(low, high, (20_000,)) for _ in range(2)]
        _, trips = lax.scan(lambda *_: (0, lax.rng_uniform(low, high, ())), 0, length=100)
        halves = lax.rng_uniform(low.astype(jnp.bfloat16), high.astype(jnp.bfloat16), (20_000,))
        return *twice, trips, halves.astype(np.float32), lax.rng_uniform(-3, 4, (1000,))

    first, second, trips, halves, integers = run(draw, np.float32(2), np.float32(5))
    for x in (first, second, halves):
        assert 2 <= x.min() < 2.1
        assert 4.9 < x.max() < 5
        assert x.mean() == pytest.approx(3.5, abs=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
    assert len(set(trips)) == 100
    assert set(integers) == set(range(-3, 4))


def test_normal_numbers_have_their_moments(run):
    program = """func.func @main(%mean: tensor<f32>, %deviation: tensor<f32>) -> tensor<50000xf32> {
      %shape = stablehlo.constant dense<50000> : tensor<1xi64>
      %x = stablehlo.rng %mean, %deviation, %shape, distribution = NORMAL
          : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<50000xf32>
      return %x : tensor<50000xf32> }"""
    (x,) = run(program, np.float32(3), np.float32(2))
    z = (x - 3) / 2
    assert [np.mean(z**k) for k in (1, 2, 4)] == pytest.approx([0, 1, 3], rel=0.04, abs=0.02)
