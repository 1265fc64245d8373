"""Sets kiln beside this Python's jax, an older jax and IREE, in one table and one chart.

Each rival's cell is its time over kiln's, so above 1 means that kiln is ahead.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from harness import (
    Timing,
    disagreement,
    is_counted,
    mean_ratios,
    parse_workloads,
    run_kiln,
    run_xla,
    start_jax,
    workload_parser,
)

PATIENCE_SECONDS = 120
IREE_OPTIONS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-llvmcpu-fail-on-out-of-bounds-stack-allocation=false",
]
IREE_EFFORT = ["--iree-opt-level=O3", "--iree-opt-data-tiling"]
IN_OTHER_PYTHON = """
import json, pathlib, sys, harness
harness.start_jax()
print(json.dumps(harness.run_xla(sys.argv[1], pathlib.Path(sys.argv[2]), 0, float(sys.argv[3]))))
"""
Ratios = dict[str, dict[str, Timing]]  # by rival and workload, but for those that it cannot run


def output_of(*command: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        check=True,
        timeout=PATIENCE_SECONDS,
        env=environment,
    ).stdout


def run_other_jax(python: Path, name: str, folder: Path, seconds: float) -> Timing:
    answer = output_of(python, "-c", IN_OTHER_PYTHON, name, folder / "other", str(seconds))
    return Timing(*json.loads(answer))


def run_iree_with(tools: Path, options: list[str], folder: Path, seconds: float) -> Timing:
    start = time.perf_counter()
    output_of(tools / "iree-compile", folder / "program.mlir", *options, "-o", folder / "vmfb")
    compile_ms = 1e3 * (time.perf_counter() - start)

    call = [f"--module={folder}/vmfb", "--function=main"]
    for name, array in np.load(folder / "inputs.npz").items():
        np.save(folder / name, array)
        call.append(f"--input=@{folder}/{name}.npy")
    results = [folder / f"result_{name}.npy" for name in np.load(folder / "expected.npz")]
    outputs = [f"--output=@{path}" for path in results]
    output_of(tools / "iree-run-module", *call, "--device=local-task", *outputs)
    np.savez(folder / "iree.npz", *map(np.load, results))
    if problem := disagreement(folder / "iree.npz", folder / "expected.npz"):
        raise subprocess.SubprocessError(problem)

    def time_on(device: str) -> float:
        timing = [f"--benchmark_min_time={seconds}s", "--benchmark_format=json", "--time_unit=us"]
        report = output_of(tools / "iree-benchmark-module", *call, f"--device={device}", *timing)
        return float(json.loads(report)["benchmarks"][0]["real_time"])

    return Timing(compile_ms, min(time_on("local-task"), time_on("local-sync")))


def run_iree(tools: Path, folder: Path, seconds: float) -> Timing:
    """Some programs fail at its highest effort, and get its defaults."""
    try:
        return run_iree_with(tools, IREE_OPTIONS + IREE_EFFORT, folder, seconds)
    except subprocess.SubprocessError:
        return run_iree_with(tools, IREE_OPTIONS, folder, seconds)


def measure(name: str, rivals: list[str], options: argparse.Namespace) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        times = {rivals[0]: run_xla(name, folder, seconds=options.seconds)}
        times["kiln"] = run_kiln(options.kiln, folder, options.seconds)
        for rival in rivals[1:]:
            try:
                times[rival] = (
                    run_iree(options.iree, folder, options.seconds)
                    if rival == "IREE"
                    else run_other_jax(options.old_python, name, folder, options.seconds)
                )
            except subprocess.SubprocessError as error:
                print(
                    f"{name} on {rival}: {getattr(error, 'stderr', '') or error!s:.300}",
                    file=sys.stderr,
                )
    return times


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def print_row(label: str, kiln: Timing | None, ratios: list[Timing | None]) -> None:
    """Losses are bold."""
    cells = [label]
    for part in range(2):
        cells.append(figure(kiln[part]) if kiln else "")
        cells += [
            "fails" if r is None else f"**{r[part]:.2f}**" if r[part] < 1 else figure(r[part])
            for r in ratios
        ]
    print(f"| {' | '.join(cells)} |", flush=True)


def draw(ratios: Ratios, names: list[str], file: Path) -> None:
    from matplotlib import pyplot, rc_context  # only the chart needs it

    chart, panels = pyplot.subplots(
        1, 2, sharey=True, figsize=(9, 1 + len(names) / 4), layout="constrained"
    )
    for part, (panel, title) in enumerate(zip(panels, ("Compile", "Run"), strict=True)):
        for (rival, own), marker in zip(ratios.items(), "osD", strict=False):
            rows = [names.index(name) for name in own if name in names]
            panel.plot(
                [own[names[row]][part] for row in rows], rows, marker, label=rival, alpha=0.8
            )
        panel.set(xscale="log", title=f"{title} time over kiln's")
        panel.axvspan(0.25, 1, color="red", alpha=0.08, label="kiln is slower")
        panel.set_xlim(left=0.25)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        chart.savefig(file, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = workload_parser(__doc__)
    parser.add_argument("--old-python", type=Path, metavar="FILE", help="one that has another jax")
    parser.add_argument("--iree", type=Path, metavar="DIR", help="the folder of IREE's commands")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw one, with matplotlib")
    options = parse_workloads(parser)
    start_jax()
    rivals = [f"jax {jax.__version__}"]
    if options.old_python:
        version = output_of(options.old_python, "-c", "import jax; print(jax.__version__)").strip()
        rivals.append(f"jax {version}" + " again" * (version == jax.__version__))
    if options.iree:
        rivals.append("IREE")

    headings = ["Workload", "Compile: kiln, ms", *rivals, "Run: kiln, µs", *rivals]
    print(f"| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    ratios: Ratios = {rival: {} for rival in rivals}
    for name in options.names:
        times = measure(name, rivals, options)
        kiln = times.pop("kiln")
        for rival, own in times.items():
            ratios[rival][name] = own.over(kiln)
        print_row(f"`{name}`", kiln, [own.get(name) for own in ratios.values()])
    print_row("Mean", None, [mean_ratios(own) for own in ratios.values()])
    if options.chart:
        draw(ratios, list(filter(is_counted, options.names)), options.chart)


if __name__ == "__main__":
    main()
