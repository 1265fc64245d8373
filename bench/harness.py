"""What the benchmarks share: exporting a workload, and timing it on XLA:CPU and on kiln."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from fields import FIELDS
from workloads import WORKLOADS

BUILT_KILN = Path(__file__).parent.parent / "build" / "kiln"
EVERY_WORKLOAD = WORKLOADS | FIELDS
TOLERANCE = 2e-4  # on norm(got - expected) / norm(expected), output by output
RUN_CAP = 4  # no run ratio counts for more in a mean, so that a few outliers cannot carry it
MIN_SAMPLES = 5


class Timing(NamedTuple):
    compile_ms: float
    run_us: float

    def over(self, other: "Timing") -> "Timing":
        return Timing(self.compile_ms / other.compile_ms, self.run_us / other.run_us)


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


def start_jax() -> None:
    """Keeps start-up out of the first compile time."""
    jax.config.update("jax_platforms", "cpu")
    jax.jit(lambda x: x * 2)(1.0)


def precision_of(arguments: tuple[Any, ...]) -> AbstractContextManager[Any]:
    is_wide = any(a.dtype == np.float64 for a in jax.tree.leaves(arguments))
    return jax.enable_x64() if is_wide else nullcontext()


def export(
    function: Callable[..., Any], arguments: tuple[Any, ...], folder: Path
) -> jax.stages.Lowered:
    """Leaves program.mlir and inputs.npz in the folder."""
    lowered = jax.jit(function, keep_unused=True).lower(*arguments)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.mlir").write_text(lowered.as_text())
    np.savez(folder / "inputs.npz", *jax.tree.leaves(arguments))
    return lowered


@contextmanager
def exported(name: str) -> Iterator[tuple[Path, jax.stages.Lowered]]:
    """A workload, in a temporary folder."""
    function, arguments = EVERY_WORKLOAD[name].build(np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder, precision_of(arguments):
        yield Path(folder), export(function, arguments, Path(folder))


def time_xla(
    function: Callable[..., Any], arguments: tuple[Any, ...], folder: Path, seconds: float
) -> Timing:
    """Exports too, and adds expected.npz to the folder."""
    lowered = export(function, arguments, folder)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_ms = 1e3 * (time.perf_counter() - start)
    np.savez(folder / "expected.npz", *jax.tree.leaves(compiled(*arguments)))
    return Timing(
        compile_ms, median_us(lambda: jax.block_until_ready(compiled(*arguments)), seconds)
    )


def run_xla(
    name: str, folder: Path, seed: int = 0, seconds: float = 0, small: bool = False
) -> Timing:
    function, arguments = EVERY_WORKLOAD[name].build(np.random.default_rng(seed), small)
    with precision_of(arguments):
        return time_xla(function, jax.device_put(arguments), folder, seconds)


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


def kiln_command(kiln: Path, verb: str, folder: Path, *options: str | Path) -> list[str | Path]:
    """For what was exported to the folder."""
    files: list[str | Path] = [folder / "program.mlir", "-i", folder / "inputs.npz"]
    return [kiln.resolve(), verb, *files, "--no-cache", "--json", *options]


def call_kiln(kiln: Path, verb: str, folder: Path, *options: str | Path) -> dict[str, Any]:
    command = kiln_command(kiln, verb, folder, *options)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise KilnError(f"kiln {verb} exited {done.returncode}: {done.stderr.strip()[:200]}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def run_kiln(kiln: Path, folder: Path, seconds: float, *options: str) -> Timing:
    """Checks and times what time_xla left in the folder."""
    call_kiln(kiln, "run", folder, "-o", folder / "got.npz", *options)
    if problem := disagreement(folder / "got.npz", folder / "expected.npz"):
        raise KilnError(problem)
    report = call_kiln(kiln, "bench", folder, f"--seconds={seconds}", *options)
    return Timing(report["compile_ms"], report["run_us"])


def is_counted(name: str) -> bool:
    return EVERY_WORKLOAD[name].kind != "launch"


def mean_ratios(ratios: dict[str, Timing]) -> Timing:
    """A lone tiny op or library call would swamp a mean while saying little about the compiler."""
    counted = {name: r for name, r in ratios.items() if is_counted(name)}
    compiles = [r.compile_ms for name, r in counted.items() if name != "matmul"]
    runs = [min(r.run_us, RUN_CAP) for r in counted.values()]
    return Timing(*(statistics.geometric_mean(r) if r else 0 for r in (compiles, runs)))


def workload_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the workloads to run (default: the main ones)")
    add("--fields", action="store_true", help="run those of fields.py")
    add("--kiln", type=Path, default=BUILT_KILN, help="the command (default: build/kiln)")
    add("--seconds", type=float, default=0.5, help="how long to time launches for")
    return parser


def parse_workloads(parser: argparse.ArgumentParser) -> argparse.Namespace:
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in EVERY_WORKLOAD]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(EVERY_WORKLOAD)}")
    if not options.kiln.is_file():
        parser.error(f"{options.kiln} is missing: build it, or name it with --kiln")
    options.names = options.names or list(FIELDS if options.fields else WORKLOADS)
    return options
