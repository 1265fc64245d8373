"""Runs the workloads on XLA:CPU and on kiln, checks that they agree, and prints the ratios.

Ratios are XLA's time over kiln's, so above 1 means that kiln is ahead. XLA's run times include
Python's dispatch and the allocation of results. Exits 1 if a result differs or a ratio is under
its --need-* value.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from fields import FIELDS
from workloads import WORKLOADS

BUILT_KILN = Path(__file__).parent.parent / "build" / "kiln"
EVERY_WORKLOAD = WORKLOADS | FIELDS
TOLERANCE = 2e-4  # on norm(got - expected) / norm(expected), output by output
RUN_CAP = 4  # no run ratio counts for more in the mean, so that a few outliers cannot carry it
MIN_SAMPLES = 5


class Timing(NamedTuple):
    compile_ms: float
    run_us: float


class KilnError(Exception):
    """kiln failed, or its results differ from XLA's."""


def median_us(call: Callable[[], object], seconds: float) -> float:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < MIN_SAMPLES or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return 1e6 * statistics.median(samples)


def run_xla(
    name: str, folder: Path, seed: int = 0, seconds: float = 0, small: bool = False
) -> Timing:
    """Times a workload, and leaves program.mlir, inputs.npz and expected.npz in the folder."""
    function, arguments = EVERY_WORKLOAD[name].build(np.random.default_rng(seed), small)
    with jax.enable_x64(any(a.dtype == np.float64 for a in jax.tree.leaves(arguments))):
        return time_xla(function, jax.device_put(arguments), folder, seconds)


def time_xla(
    function: Callable[..., Any], arguments: tuple[Any, ...], folder: Path, seconds: float
) -> Timing:
    lowered = jax.jit(function, keep_unused=True).lower(*arguments)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.mlir").write_text(lowered.as_text())
    np.savez(folder / "inputs.npz", *jax.tree.leaves(arguments))

    start = time.perf_counter()
    compiled = lowered.compile()
    compile_ms = 1e3 * (time.perf_counter() - start)
    np.savez(folder / "expected.npz", *jax.tree.leaves(compiled(*arguments)))

    return Timing(
        compile_ms, median_us(lambda: jax.block_until_ready(compiled(*arguments)), seconds)
    )


def disagreement(got_file: Path, expected_file: Path) -> str | None:
    """How two .npz files differ, if they do by more than the tolerance."""
    got, expected = dict(np.load(got_file)), dict(np.load(expected_file))
    if got.keys() != expected.keys():
        return f"outputs {sorted(got)}, expected {sorted(expected)}"
    for name, b in expected.items():
        a = got[name]
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"{name} is {a.dtype}{a.shape}, expected {b.dtype}{b.shape}"
        if b.dtype.kind in "biu":
            if not np.array_equal(a, b):
                return f"{name} differs"
        elif not np.linalg.norm(a - b) <= TOLERANCE * np.linalg.norm(b):
            return f"{name} is off by {np.linalg.norm(a - b) / np.linalg.norm(b):.1e}"
    return None


def run_kiln(kiln: Path, folder: Path, seconds: float) -> Timing:
    """Checks and times what run_xla left in the folder."""

    def call(verb: str, *options: str | Path) -> str:
        files: list[str | Path] = [folder / "program.mlir", "-i", folder / "inputs.npz"]
        command = [kiln, verb, *files, "--no-cache", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise KilnError(f"kiln {verb} exited {done.returncode}: {done.stderr.strip()[:200]}")
        return done.stdout

    call("run", "-o", folder / "got.npz")
    if problem := disagreement(folder / "got.npz", folder / "expected.npz"):
        raise KilnError(problem)
    report = json.loads(call("bench", "--seconds", str(seconds), "--json"))
    return Timing(report["compile_ms"], report["run_us"])


def compare(name: str, options: argparse.Namespace) -> Timing:
    """Prints one row of the table, and returns its ratios."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.export or Path(scratch)) / name
        xla = run_xla(name, folder, options.seed, options.seconds)
        kiln = run_kiln(options.kiln.resolve(), folder, options.seconds)
    ratios = Timing(xla.compile_ms / kiln.compile_ms, xla.run_us / kiln.run_us)
    print(
        f"{name:20}{EVERY_WORKLOAD[name].kind:8}"
        f"{xla.compile_ms:16.1f}{kiln.compile_ms:9.1f}{ratios.compile_ms:7.2f}"
        f"{xla.run_us:14.1f}{kiln.run_us:10.2f}{ratios.run_us:7.2f}",
        flush=True,
    )
    return ratios


def summarise(ratios: dict[str, Timing], options: argparse.Namespace) -> bool:
    """Prints the means, and says whether they reach what the options ask for."""
    # A lone tiny op or library call would swamp a mean while saying little about the compiler.
    counted = {name: r for name, r in ratios.items() if EVERY_WORKLOAD[name].kind != "launch"}
    compiles = [r.compile_ms for name, r in counted.items() if name != "matmul"]
    runs = [r.run_us for r in counted.values()]
    compile_mean = statistics.geometric_mean(compiles) if compiles else 0
    run_mean = statistics.geometric_mean(min(r, RUN_CAP) for r in runs) if runs else 0
    worst = min(runs, default=0)
    print(
        f"geometric mean: compile {compile_mean:.2f}x, run {run_mean:.2f}x "
        f"(each capped at {RUN_CAP}), worst run {worst:.2f}x"
    )
    return bool(
        compile_mean >= options.need_compile
        and run_mean >= options.need_run
        and worst >= options.need_worst
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the workloads to run (default: the main ones)")
    add("--fields", action="store_true", help="run those of fields.py")
    add("--kiln", type=Path, default=BUILT_KILN, help="the command (default: build/kiln)")
    add("--export", type=Path, metavar="DIR", help="keep programs and arrays in DIR/NAME")
    add("--seconds", type=float, default=0.5, help="how long to time each side's launches for")
    add("--seed", type=int, default=0, help="the seed of the inputs")
    for bar in ("compile", "run", "worst"):
        add(f"--need-{bar}", type=float, default=0, metavar="RATIO")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in EVERY_WORKLOAD]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(EVERY_WORKLOAD)}")
    if not options.kiln.is_file():
        parser.error(f"{options.kiln} is missing: build it, or name it with --kiln")
    return options


def main() -> int:
    options = parse_options()
    jax.config.update("jax_platforms", "cpu")
    jax.jit(lambda x: x * 2)(1.0)  # keeps start-up out of the first compile time

    print(
        f"jax {jax.__version__:24} compile ms: XLA     kiln  ratio   run us: XLA      kiln  ratio"
    )
    ratios, failed = {}, False
    for name in options.names or (FIELDS if options.fields else WORKLOADS):
        try:
            ratios[name] = compare(name, options)
        except KilnError as error:
            failed = True
            print(f"{name:20}FAILED: {error}")
    return 0 if summarise(ratios, options) and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
