"""Times f32 products of matrices on kiln, XLA:CPU and NumPy's BLAS, in GFLOP/s.

The systems take turns, round after round, and each keeps its best median. NumPy and kiln write into
a result that is already allocated; XLA allocates its own.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from harness import BUILT_KILN, median_us, run_kiln, time_xla

SETTLING_SECONDS = 0.25  # OpenBLAS's threads spin for a while after its last call


class Product(NamedTuple):
    m: int
    n: int
    k: int
    transposed: str = "NN"  # how the factors are stored, as BLAS names it
    batch: int = 1

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch > 1 else ""
        return f"{batch}{self.m} x {self.n} x {self.k} {self.transposed}"

    def factors(self, rng: np.random.Generator) -> list[Any]:
        batch = (self.batch,) * (self.batch > 1)
        shapes = zip([(self.m, self.k), (self.k, self.n)], self.transposed, strict=True)
        return [
            rng.standard_normal(batch + (shape[::-1] if how == "T" else shape), np.float32)
            for shape, how in shapes
        ]

    def oriented(self, factors: Sequence[Any]) -> list[Any]:
        return [x.mT if how == "T" else x for x, how in zip(factors, self.transposed, strict=True)]


PRODUCTS = [
    *(Product(n, n, n) for n in (64, 100, 128, 256, 500, 512, 1024, 2048)),
    *(Product(n, n, n, form) for n in (64, 256, 1024, 2048) for form in ("NT", "TN", "TT")),
    *(Product(n, n, n, batch=batch) for batch, n in [(256, 16), (64, 64), (16, 128), (4, 512)]),
    Product(128, 128, 64, "NT", batch=32),
    *(Product(m, 2048, 2048, form) for m in (1, 4, 8, 16, 64) for form in ("NN", "NT")),
    *(Product(2048, n, 2048, form) for n in (1, 4, 8, 16, 64) for form in ("NN", "TN")),
    *(Product(2048, 2048, k) for k in (4, 16, 64)),
    *(Product(64, 64, 2048, form) for form in ("NN", "NT", "TN")),
]


def time_all(product: Product, folder: Path, options: argparse.Namespace) -> list[float]:
    """The µs of XLA, NumPy and kiln."""
    factors = product.factors(np.random.default_rng(0))
    a, b = product.oriented(factors)
    blas = partial(np.matmul, a, b, out=a @ b)

    def multiply(*stored: jax.Array) -> jax.Array:
        return jax.numpy.matmul(*product.oriented(stored))

    def one_round() -> list[float]:
        numpy_us = median_us(blas, options.seconds)
        time.sleep(SETTLING_SECONDS)
        xla = time_xla(multiply, jax.device_put(tuple(factors)), folder, options.seconds)
        return [xla.run_us, numpy_us, run_kiln(options.kiln, folder, options.seconds).run_us]

    return [min(times) for times in zip(*(one_round() for _ in range(options.rounds)), strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kiln", type=Path, default=BUILT_KILN, help="the command (default: build/kiln)")
    add("--export", type=Path, metavar="DIR", help="keep programs and arrays in DIR")
    add("--seconds", type=float, default=0.1, help="how long each system has in a round")
    add("--only", default="", metavar="TEXT", help="time only the products whose names have this")
    add("--rounds", type=int, default=7)
    add("--need", type=float, default=0, metavar="RATIO", help="exit 1 if a product is under this")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")

    print(f"| m x n x k | XLA {jax.__version__} | NumPy {np.__version__} | kiln | Over the best |")
    print("|---|--:|--:|--:|--:|")
    ratios = []
    for product in (product for product in PRODUCTS if options.only in str(product)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.export or Path(scratch)) / str(product).replace(" ", "")
            xla, blas, kiln = time_all(product, folder, options)
        operations = 2 * product.batch * product.m * product.n * product.k
        rates = " | ".join(f"{operations / us / 1e3:.0f}" for us in (xla, blas, kiln))
        ratios.append(min(xla, blas) / kiln)
        print(f"| {product} | {rates} | {ratios[-1]:.2f} |", flush=True)
    print(f"worst {min(ratios):.2f}")
    return int(min(ratios) < options.need)


if __name__ == "__main__":
    sys.exit(main())
