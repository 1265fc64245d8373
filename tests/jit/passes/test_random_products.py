"""Products of every awkward size, with work before and after them, are exact on small integers.

The programs of tests/random are seldom large enough to be cut into slabs, layers and items.
"""

import platform

import jax.numpy as jnp
import numpy as np
import pytest

SIZES = [1, 3, 5, 7, 13, 24, 31, 42, 50, 65, 97, 130, 250, 298, 600, 1100]
FACTORS = [
    lambda xp, x: x,
    lambda xp, x: xp.maximum(x, 0),
    lambda xp, x: xp.roll(x, 1, 1),
    lambda xp, x: x[::-1],
]
EPILOGUES = [
    lambda xp, c, extra: c,
    lambda xp, c, extra: c + extra.T,
    lambda xp, c, extra: c * extra[:, 0],
    lambda xp, c, extra: xp.maximum(c, xp.roll(extra.T, 3, 1)),
    lambda xp, c, extra: (c - extra.T).T,
]


def random_product(rng):
    """A function of NumPy or jax.numpy and of three arrays, and those arrays."""
    m, n, k = rng.choice(SIZES, 3)
    turned = rng.random(2) < 0.5
    prepare = [FACTORS[i] for i in rng.integers(len(FACTORS), size=2) * (rng.random(2) < 0.5)]
    finish = EPILOGUES[rng.integers(len(EPILOGUES))]

    def product(xp, a, b, extra):
        a, b = (f(xp, x.T if t else x) for f, x, t in zip(prepare, (a, b), turned, strict=True))
        return finish(xp, a @ b, extra)

    shapes = [(k, m) if turned[0] else (m, k), (n, k) if turned[1] else (k, n), (n, m)]
    return product, [rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize(
    "target", ["host", "x86-64" if platform.machine() == "x86_64" else "aarch64"]
)
def test_products_agree_with_numpy(run_jax, full, target):
    for seed in range(60 if full else 15):
        rng = np.random.default_rng([seed, len(target)])
        products, arrays = zip(*(random_product(rng) for _ in range(8)), strict=True)

        def every(xp, *flat, products=products):
            return [f(xp, *flat[3 * i : 3 * i + 3]) for i, f in enumerate(products)]

        flat = [array for three in arrays for array in three]
        results = run_jax(lambda *x: every(jnp, *x), *flat, flags=[f"--target={target}"])
        for i, (got, expected) in enumerate(zip(results, every(np, *flat), strict=True)):
            np.testing.assert_array_equal(got, expected, f"seed {seed}, product {i}")
