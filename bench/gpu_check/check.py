"""Runs the conformance files and the workloads on a GPU, compares with XLA, and prints one table.

Ratios are XLA's time over kiln's. Exits 1 if a result differs or a step fails.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax

from gpu_check import table
from gpu_check.cases import CASES, STREAM
from gpu_check.conformance import check_suite
from gpu_check.steps import Deadline, Kiln, StepError, find_cublas, find_xla_plugin
from gpu_check.table import Row
from gpu_check.xla import Xla
from harness import disagreement

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE_SHARE, STEP_SHARE = 1 / 3, 1 / 8  # the most that each may take of the time
REHEARSAL_STRIDE = 150
THROUGH_PLUGIN = ("layer_norm", "mlp_train")  # only a few, since XLA takes seconds to start


@contextlib.contextmanager
def step(row: Row, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        row.problems.append(prefix + (str(error) if isinstance(error, StepError) else repr(error)))


def ways_to_run(name: str, folder: Path, plugin: str | None) -> dict[str, list[str]]:
    """The flags of each, in order."""
    cached = ["--no-cache=false", f"--cache-dir={folder / 'cache'}"]
    ways = {"compiled": cached}
    if CASES[name].kind != STREAM:
        ways["from the cache"] = [*cached, "--require-cached"]
    if CASES[name].kind == "dense":
        ways["without cuBLAS"] = ["--cublas=none"]
    if plugin and name in THROUGH_PLUGIN:
        allowed = ["--pjrt-allow=GPU", "--no-pjrt-fallback"]
        ways["through XLA's plugin"] = [f"--pjrt-plugin=GPU={plugin}", *allowed]
    return ways


def check_results(
    row: Row, kiln: Kiln, folder: Path, plugin: str | None, deadline: Deadline
) -> bool:
    """Says whether it runs at all. A run that fails leaves `agrees` unknown, or else false."""
    program, inputs, got = folder / "program.mlir", folder / "inputs.npz", folder / "got.npz"
    ways = ways_to_run(row.name, folder, plugin)
    verdicts = []
    for way, flags in ways.items():
        with step(row, f"{way}: "):
            ran = kiln.command(deadline, "run", program, "-i", inputs, "-o", got, *flags)
            problem = disagreement(got, folder / "expected.npz")
            verdicts.append(not problem)
            if problem:
                raise StepError(problem)
            if "--require-cached" in flags and ran["events"]["kernel_compile"]:
                raise StepError("the driver did not take its own cubins back")
        if not verdicts:
            return False  # the others would fail or hang alike
    if len(verdicts) == len(ways) or not all(verdicts):
        row.agrees = all(verdicts)
    return True


def measure(name: str, kiln: Kiln, xlas: list[Xla], small: bool, deadline: Deadline) -> Row:
    """If the first XLA fails, the next supplies the expected results, but no times."""
    print(f"{name}...", file=sys.stderr, flush=True)
    row = Row(name)
    with step(row), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for xla in xlas:
            with step(row):
                compile_ms, run_us, row.bytes_moved = xla.measure(name, small, folder, deadline)
                if xla is xlas[0]:
                    row.xla_compile_ms, row.xla_run_us = compile_ms, run_us
                break
        else:
            return row

        if not check_results(row, kiln, folder, None if small else find_xla_plugin(), deadline):
            return row
        program, inputs = folder / "program.mlir", folder / "inputs.npz"
        with step(row):
            cold = kiln.command(deadline, "bench", program, "-i", inputs, "--seconds=0.01")
            row.compile_ms = cold["compile_ms"]
        queued = kiln.call(deadline, "kiln_gpu_bench", kiln.device, program, inputs)
        row.host_us, row.run_us = queued["host_us"], queued["run_us"]
    return row


def describe_device(kiln: Kiln, deadline: Deadline) -> str:
    """Also proves that something runs there, and gives kiln's reason if nothing does."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as program:
        program.write("func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }")
        program.flush()
        used = kiln.command(deadline, "run", program.name, "--random")["device_id"]
    device = kiln.call(deadline, "kiln", "devices", "--json")[used]
    return f"{device['description']} ({device['target']})"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the programs to measure (default: all)")
    add("--build", type=Path, default=ROOT / "build", help="where kiln and kiln_gpu_bench are")
    add("--conformance", type=Path, default=ROOT / "conformance", metavar="DIR")
    add("--cublas", metavar="FILE|none", help="default: the one in JAX's wheels, or the system's")
    add("--minutes", type=float, default=9, help="when to stop and print what there is")
    add("--json", type=Path, metavar="FILE", help="also write every figure and failure here")
    add("--rehearse", action="store_true", help="use small sizes, a few files, and XLA on the CPU")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CASES]:
        parser.error(f"no program {', '.join(unknown)}; choose from {', '.join(CASES)}")
    return options


def main() -> int:
    options = parse_options()
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # or the driver would remember what it assembled
    seconds = 60 * options.minutes
    deadline = Deadline(seconds, seconds * STEP_SHARE)
    kiln = Kiln(options.build.resolve(), "gpu:0", options.cublas or find_cublas())
    try:
        device = describe_device(kiln, deadline)
    except StepError as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return 1
    is_rehearsal = options.rehearse or "simulated" in device.lower()

    print("conformance...", file=sys.stderr, flush=True)
    suite = check_suite(
        kiln,
        options.conformance.resolve(),
        ROOT / "docs" / "conformance.md",
        REHEARSAL_STRIDE if is_rehearsal else 1,
        Deadline(seconds * CONFORMANCE_SHARE, deadline.step_seconds),
    )
    xlas = [Xla("cpu")] if is_rehearsal else [Xla("cuda"), Xla("cpu")]
    rows = [measure(name, kiln, xlas, is_rehearsal, deadline) for name in options.names or CASES]
    for xla in xlas:
        xla.stop()

    heading = f"{device}; jax {jax.__version__}; cuBLAS: {kiln.cublas or 'not in the wheels'}"
    if is_rehearsal:
        heading += "\nREHEARSAL, at small sizes against XLA:CPU. These times say nothing of a GPU."
    problems = table.format_problems(rows, suite)
    print(heading, "", *table.format_rows(rows), table.format_conformance(suite), "", sep="\n")
    print(*([] if is_rehearsal else table.format_goals(rows)), *problems, sep="\n")
    if options.json:
        figures = [dataclasses.asdict(row) for row in rows]
        whole = {"heading": heading, "programs": figures, "conformance": suite._asdict()}
        options.json.write_text(json.dumps(whole, indent=1))
    return 1 if problems else 0
