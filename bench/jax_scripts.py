"""Times unchanged JAX programs on XLA:CPU and on kiln's plugin, which must be installed.

Each script in bench/scripts runs from start to exit, first with an empty cache and then with the
one that it left. XLA's cache is JAX's persistent one, told to keep everything. Ratios are XLA's
time over kiln's, so above 1 means that kiln is ahead.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))
CALLS = 2000


def environment(platform: str, cache: str) -> dict[str, str]:
    if platform == "kiln":
        return {"JAX_PLATFORMS": "kiln,cpu", "XDG_CACHE_HOME": cache}
    return {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def script_seconds(script: Path, settings: dict[str, str]) -> float:
    start = time.perf_counter()
    command: list[str | Path] = [sys.executable, script]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{script.name} failed:\n{done.stderr.decode(errors='replace')}")
    return time.perf_counter() - start


def cold_and_warm(script: Path, platform: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        return [script_seconds(script, environment(platform, cache)) for _ in range(2)]


def jitted_add(platform: str) -> Callable[[], object]:
    x = jax.device_put(np.ones(8, np.float32), jax.devices(platform)[0])
    add = jax.jit(lambda a, b: a + b)
    add(x, x).block_until_ready()
    return lambda: add(x, x).block_until_ready()


def print_row(name: str, xla: float, kiln: float) -> None:
    print(f"{name:36}{xla:9.2f}{kiln:9.2f}{xla / kiln:7.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs to take each median of")
    repeats = range(parser.parse_args().repeats)
    platforms = ("cpu", "kiln")

    print(f"jax {jax.__version__:32}{'XLA':>9}{'kiln':>9}{'ratio':>7}")
    for script in SCRIPTS:
        runs = [[cold_and_warm(script, platform) for platform in platforms] for _ in repeats]
        for state, seconds in zip(("cold", "warm"), np.median(runs, 0).T, strict=True):
            print_row(f"{script.stem}, {state}, s", *seconds)

    jax.config.update("jax_platforms", ",".join(platforms))
    adds = [jitted_add(platform) for platform in platforms]
    rounds = [[timeit.timeit(add, number=CALLS) for add in adds] for _ in range(25)]
    medians = (statistics.median(side) for side in zip(*rounds, strict=True))
    print_row("a jitted add of 8 floats, us", *(1e6 * median / CALLS for median in medians))


if __name__ == "__main__":
    main()
