"""Launches a small controller once a millisecond on one thread, and prints its latencies.

Each tick goes from NumPy's arrays to NumPy's array. The systems take turns of a second each, and
sleep between ticks, so caches are cold. It ends with the CPU time that kiln's idle threads take.

PYTHONPATH=build/python python bench/controller.py
"""

import argparse
import gc
import time
from collections.abc import Callable
from itertools import cycle, islice

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import kiln
from workloads import Floats, dense, normal

PERIOD_NS = 1_000_000
TURN = 1000
Tick = Callable[[Floats], object]


def make_controller() -> Callable[[Array], Array]:
    """A network proposes 4 inputs for 12 states, and is rolled out for 10 steps to correct them."""
    rng = np.random.default_rng(0)
    hidden, output = dense(rng, 12, 32), dense(rng, 32, 4)
    drift, effect = normal(rng, 12, 12, scale=0.1), normal(rng, 4, 12, scale=0.1)

    def policy(x: Array) -> Array:
        return jnp.tanh(jnp.tanh(x @ hidden[0] + hidden[1]) @ output[0] + output[1])

    def control(x: Array) -> Array:
        ahead = lax.fori_loop(0, 10, lambda _, x: x + x @ drift + policy(x) @ effect, x)
        return jnp.clip(policy(x) - 0.1 * jnp.matmul(effect, ahead), -1, 1)

    return control


def latencies_us(tick: Tick, state: Floats, count: int) -> list[float]:
    samples = []
    for _ in range(count):
        time.sleep((PERIOD_NS - time.perf_counter_ns() % PERIOD_NS) / 1e9)
        start = time.perf_counter_ns()
        tick(state)
        samples.append((time.perf_counter_ns() - start) / 1e3)
    return samples


def idle_cpu_ms(seconds: float) -> float:
    """In all other threads, from the end of a launch that woke kiln's."""
    x = np.ones((1024, 1024), np.float32)
    threaded = kiln.Context(no_disk_cache=True).compile(jax.jit(jnp.tanh).lower(x).as_text())
    threaded(x)
    start = time.process_time() - time.thread_time()
    time.sleep(seconds)
    return 1e3 * (time.process_time() - time.thread_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=20_000, help="for each system")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    state = normal(np.random.default_rng(1), 12)
    on_xla = jax.jit(make_controller())
    program = jax.export.export(on_xla)(state).mlir_module()
    on_kiln = kiln.Context(no_disk_cache=True, threads=1).compile(program)
    ticks: dict[str, Tick] = {
        f"jax {jax.__version__}": lambda x: np.asarray(on_xla(x)),
        "kiln": lambda x: on_kiln(x)[0].numpy(),
    }
    expected, got = (np.asarray(tick(state)) for tick in ticks.values())
    np.testing.assert_allclose(got, expected, atol=1e-5)

    gc.disable()
    samples: dict[str, list[float]] = {name: [] for name in ticks}
    for name in islice(cycle(ticks), len(ticks) * max(1, options.ticks // TURN)):
        samples[name] += latencies_us(ticks[name], state, min(TURN, options.ticks))
    print("| µs | Median | 99% | 99.9% | Worst |\n|---|--:|--:|--:|--:|")
    for name, times in samples.items():
        cells = " | ".join(f"{t:.1f}" for t in np.percentile(times, [50, 99, 99.9, 100]))
        print(f"| {name} | {cells} |")
    seconds = options.ticks / 10_000
    print(f"idle for {seconds:g} s: {idle_cpu_ms(seconds):.2f} ms of CPU")


if __name__ == "__main__":
    main()
