"""Times sharded programs through JAX, on kiln and on XLA:CPU.

JAX_PLATFORMS=kiln,cpu python bench/sharding.py
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

Case = tuple[Callable[..., Any], tuple[Any, ...]]


def training_step(weights: list[jax.Array], x: jax.Array) -> list[jax.Array]:
    def loss(weights: list[jax.Array]) -> jax.Array:
        return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x) ** 2)

    return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights), strict=True)]


def cases(mesh: Mesh) -> dict[str, Case]:
    generator = np.random.default_rng(0)

    def array(*shape: int, axis: str | None = "i") -> object:
        values = generator.normal(size=shape).astype(np.float32) / 16
        return jax.device_put(values, jax.NamedSharding(mesh, jax.P(axis)))

    def on_rows(f: Callable[[jax.Array], object]) -> Callable[..., Any]:
        return jax.shard_map(f, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))

    def centre(x: jax.Array) -> object:
        return x - jax.lax.pmean(x, "i")

    def diffuse(x: jax.Array) -> object:
        ring = [(i, (i + 1) % mesh.size) for i in range(mesh.size)]
        return jax.lax.fori_loop(0, 100, lambda _, y: (y + jax.lax.ppermute(y, "i", ring)) / 2, x)

    weights = [array(256, 512, axis=None), array(512, 256, axis=None)]
    return {
        "sharded add": (lambda x: x + 1, (array(mesh.size, 8),)),
        "psum of 8": (on_rows(centre), (array(mesh.size, 8),)),
        "psum of 1M": (on_rows(centre), (array(mesh.size, 1 << 20),)),
        "100 ppermutes": (on_rows(diffuse), (array(mesh.size, 256),)),
        "data-parallel step": (training_step, (weights, array(mesh.size * 128, 256))),
    }


def measure(case: Case, seconds: float) -> tuple[float, Any]:
    """The median call in microseconds, and its results."""
    f, arguments = jax.jit(case[0]), case[1]
    results = jax.block_until_ready(f(*arguments))
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        jax.block_until_ready(f(*arguments))
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5, help="spent on each case")
    parser.add_argument("--json", action="store_true", help="print microseconds by case")
    options = parser.parse_args()

    jax.config.update("jax_num_cpu_devices", options.devices)
    ours, theirs = (cases(Mesh(np.array(jax.devices(name)), ("i",))) for name in ("kiln", "cpu"))
    times = {}
    for name, case in ours.items():
        kiln_us, got = measure(case, options.seconds)
        xla_us, expected = measure(theirs[name], options.seconds)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), got, expected)
        times[name] = {"kiln_us": kiln_us, "xla_us": xla_us}
    if options.json:
        print(json.dumps(times))
        return
    print(f"{'':20} {'kiln, µs':>10} {'XLA, µs':>10}")
    for name, row in times.items():
        print(f"{name:20} {row['kiln_us']:10.1f} {row['xla_us']:10.1f}")


if __name__ == "__main__":
    main()
