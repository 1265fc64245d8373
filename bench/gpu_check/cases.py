"""What is measured: the workloads, and memory-bound programs at a size that fills any GPU."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from numpy.random import Generator

from workloads import WORKLOADS, Case, Size, Workload, normalize

STREAM = "stream"  # the kind of those that need only read each input and write each result once
COPY = "copy"  # kiln leaves this one to the driver, so it measures the memory


def stream(function: Callable[..., Any], inputs: int = 1, width: int = 1024) -> Workload:
    """Each input is 256 MiB, several times the largest L2 cache."""

    def build(rng: Generator, size: Size) -> Case:
        shape = size(1 << 26, 1 << 15) // width, width
        return function, tuple(rng.random(shape, dtype="float32") for _ in range(inputs))

    return Workload(STREAM, build)


STREAMS = {
    COPY: stream(lambda x: x),
    "big_add": stream(jnp.add, inputs=2),
    "big_gelu": stream(jax.nn.gelu),
    "big_softmax": stream(jax.nn.softmax),
    "big_layer_norm": stream(normalize),
    "big_row_sums": stream(lambda x: x.sum(1)),
    "big_column_sums": stream(lambda x: x.sum(0)),
    "big_sum": stream(jnp.sum),
    "big_transpose": stream(jnp.transpose, width=8192),
}
CASES = WORKLOADS | STREAMS
