#!/usr/bin/env python3
"""Times a job's start: from when its ranks ask for a program until the last has its result.

The ranks are processes on this host, each with an empty disk cache of its own. A cold start finds
the shared cache empty too, and a warm one finds what the cold one left. JAX's ranks have already
imported JAX and traced the program when the clock starts; `kiln run` is timed from its exec.
"""

import argparse
import importlib.metadata
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
JAX_RANK_BYTES = 280 << 20  # what one needs beyond the pages that they share, with a margin
TOKENS, WIDTH = 16, 32


def lower(layers: int, salt: float) -> tuple[Any, list[Any]]:
    """The gradient of a small transformer. The salt makes it new to every cache."""
    import jax
    import jax.numpy as jnp

    def loss(weights: jax.Array, x: jax.Array) -> jax.Array:
        for query, key, value, up, down in weights:
            h = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + salt)
            x += jax.nn.softmax(h @ query @ (h @ key).T) @ (h @ value)
            x += jax.nn.gelu(x @ up) @ down
        return jnp.mean(x * x)

    rng = np.random.default_rng(0)
    inputs = [
        rng.standard_normal((layers, 5, WIDTH, WIDTH), np.float32) / WIDTH,
        rng.standard_normal((TOKENS, WIDTH), np.float32),
    ]
    return jax.jit(jax.grad(loss)).lower(*inputs), inputs


def be_jax_rank(layers: int, salt: float, output: str) -> None:
    import jax

    events: list[str] = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    lowered, inputs = lower(layers, salt)
    print("ready", flush=True)
    sys.stdin.readline()
    result = np.asarray(lowered.compile()(*inputs))
    print("/jax/compilation_cache/cache_hits" in events, flush=True)
    np.save(output, result)
    sys.stdin.readline()  # exits are slow, and would take the CPUs from those still at work


@dataclass
class Trial:
    """One program, which is started cold and then warm."""

    options: argparse.Namespace
    folder: Path
    ranks: int
    salt: float
    starts: int = 0

    def own(self, rank: int, suffix: str = "") -> Path:
        return self.folder / f"{self.starts}-{rank}{suffix}"

    def environment(self, rank: int, *flags: str) -> dict[str, str]:
        store = self.options.store or (self.folder / "shared").as_uri()
        flags += (f"--shared-cache={store}", f"--shared-cache-key-file={self.folder}/key")
        flags += (f"--cache-dir={self.own(rank)}", f"--trace={self.own(rank, '.json')}")
        # So many ranks on one host starve each other, which is not the service's fault.
        flags += ("--shared-cache-timeout-ms=60000", "--shared-cache-lease-ms=60000")
        return os.environ | {"KILN_FLAGS": " ".join(flags)}

    def count_compiles(self) -> int:
        traces = (self.own(rank, ".json").read_text() for rank in range(self.ranks))
        return sum(trace.count('"name":"compile"') for trace in traces)

    def run_jax(self, environment: Callable[[int], dict[str, str]]) -> tuple[float, int]:
        """Gives the seconds, and how many ranks missed JAX's own cache."""
        command = [sys.executable, __file__, f"--layers={self.options.layers}", "--be-rank"]
        jobs = [
            subprocess.Popen(
                [*command, repr(self.salt), self.own(rank, ".npy")],
                env=environment(rank) | {"TF_CPP_MIN_LOG_LEVEL": "3", "JAX_LOGGING_LEVEL": "ERROR"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            for rank in range(self.ranks)
        ]
        try:
            hear_all(jobs)
            start = time.perf_counter()
            for job in jobs:
                assert job.stdin
                job.stdin.write(b"go\n")
            misses = hear_all(jobs).count(b"False\n")
            return time.perf_counter() - start, misses
        finally:
            for job in jobs:
                job.communicate()


def hear_all(jobs: list[subprocess.Popen[bytes]]) -> list[bytes]:
    lines = [job.stdout.readline() for job in jobs if job.stdout]
    if not all(lines):
        sys.exit("a rank has failed")
    return lines


def kiln_run(t: Trial) -> tuple[float, int]:
    command = [t.options.kiln, "run", t.folder / "program.mlir", "-i", t.folder / "inputs.npz"]
    start = time.perf_counter()
    jobs = [
        subprocess.Popen([*command, "-o", t.own(rank, ".npy")], env=t.environment(rank))
        for rank in range(t.ranks)
    ]
    if any([job.wait() for job in jobs]):  # noqa: C419
        sys.exit("a rank has failed")
    return time.perf_counter() - start, t.count_compiles()


def library(t: Trial) -> str:
    return str(t.options.kiln.with_name("libkiln.so"))


def as_plugin(file: str) -> dict[str, str]:
    return {"PJRT_NAMES_AND_LIBRARY_PATHS": f"xla:{file}", "JAX_PLATFORMS": "xla"}


def jax_on_kiln(t: Trial) -> tuple[float, int]:
    variables = {"PYTHONPATH": str(ROOT / "python"), "KILN_LIBRARY": library(t)}
    variables["JAX_PLATFORMS"] = "kiln,cpu"
    seconds, _ = t.run_jax(lambda rank: t.environment(rank) | variables)
    return seconds, t.count_compiles()


def jax_wrapped(t: Trial) -> tuple[float, int]:
    wrap = f"--pjrt-wrap={t.options.plugin}"
    seconds, _ = t.run_jax(lambda rank: t.environment(rank, wrap) | as_plugin(library(t)))
    return seconds, t.count_compiles()


def jax_persistent(t: Trial) -> tuple[float, int]:
    variables = as_plugin(t.options.plugin) | {
        "JAX_COMPILATION_CACHE_DIR": str(t.folder / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return t.run_jax(lambda _: os.environ | variables)


SYSTEMS = {
    "kiln run": kiln_run,
    "JAX on kiln": jax_on_kiln,
    "JAX on XLA, wrapped by kiln": jax_wrapped,
    "JAX on XLA, persistent cache": jax_persistent,
}


def available_bytes() -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("MemAvailable"))


def measure(options: argparse.Namespace, system: str, ranks: int) -> dict[str, Any]:
    row: dict[str, Any] = {"system": system, "ranks": ranks}
    with tempfile.TemporaryDirectory() as name:
        t = Trial(options, Path(name), ranks, salt=random.uniform(1e-5, 1e-3))
        lowered, inputs = lower(options.layers, t.salt)
        expected = np.asarray(lowered.compile()(*inputs))
        (t.folder / "program.mlir").write_text(lowered.as_text())
        np.savez(t.folder / "inputs.npz", *inputs)
        (t.folder / "key").write_text(secrets.token_hex(32))
        (t.folder / "shared").mkdir()
        for t.starts, start in enumerate(("cold", "warm")):
            row[f"{start}_s"], row[f"{start}_compiles"] = SYSTEMS[system](t)
            for rank in range(ranks):
                got = np.load(t.own(rank, ".npy"))
                np.testing.assert_allclose(got, expected, 0, 1e-4 * np.abs(expected).max())
    return row


def xla_plugin() -> str:
    package = importlib.metadata.distribution("xla-cpu-pjrt")
    return str(package.locate_file("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", type=Path, default=ROOT / "build" / "kiln")
    parser.add_argument("--plugin", help="XLA's CPU plugin (default: that of xla-cpu-pjrt)")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 8, 64])
    parser.add_argument("--layers", type=int, default=12, help="of the model (default: 12)")
    parser.add_argument("--store", help="kiln's shared cache (default: a folder, as JAX's is)")
    parser.add_argument("--only", default="", help="the systems whose names contain this")
    parser.add_argument("--json", action="store_true", help="print each row as a line of JSON")
    parser.add_argument("--be-rank", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_rank:
        be_jax_rank(options.layers, float(options.be_rank[0]), options.be_rank[1])
        return
    os.environ["JAX_PLATFORMS"] = "cpu"
    options.kiln, options.plugin = options.kiln.resolve(), options.plugin or xla_plugin()
    form = "{system:30}{ranks:6}{cold_s:10.3f}{cold_compiles:10}{warm_s:10.3f}{warm_compiles:10}"
    if not options.json:
        print(f"{'':30} ranks    cold s  compiles    warm s  compiles")
    for system in (name for name in SYSTEMS if options.only in name):
        for ranks in options.ranks:
            if system.startswith("JAX") and ranks * JAX_RANK_BYTES > available_bytes():
                print(f"{system}: too little memory for {ranks} ranks", file=sys.stderr)
                continue
            row = measure(options, system, ranks)
            print(json.dumps(row) if options.json else form.format(**row), flush=True)


if __name__ == "__main__":
    main()
