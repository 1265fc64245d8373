"""Runs the workloads on XLA:CPU and on kiln, checks that they agree, and prints the ratios.

Ratios are XLA's time over kiln's, so above 1 means that kiln is ahead. XLA's run times include
Python's dispatch and the allocation of results. Exits 1 if a result differs or a ratio is under
its --need-* value.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import jax

from harness import (
    EVERY_WORKLOAD,
    RUN_CAP,
    KilnError,
    Timing,
    is_counted,
    mean_ratios,
    parse_workloads,
    run_kiln,
    run_xla,
    start_jax,
    workload_parser,
)


def compare(name: str, options: argparse.Namespace) -> Timing:
    """Prints one row of the table, and returns its ratios."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.export or Path(scratch)) / name
        xla = run_xla(name, folder, options.seed, options.seconds)
        kiln = run_kiln(options.kiln, folder, options.seconds)
    ratios = xla.over(kiln)
    print(
        f"{name:20}{EVERY_WORKLOAD[name].kind:8}"
        f"{xla.compile_ms:16.1f}{kiln.compile_ms:9.1f}{ratios.compile_ms:7.2f}"
        f"{xla.run_us:14.1f}{kiln.run_us:10.2f}{ratios.run_us:7.2f}",
        flush=True,
    )
    return ratios


def summarise(ratios: dict[str, Timing], options: argparse.Namespace) -> bool:
    """Prints the means, and says whether they reach what the options ask for."""
    compile_mean, run_mean = mean_ratios(ratios)
    worst = min((r.run_us for name, r in ratios.items() if is_counted(name)), default=0)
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
    parser = workload_parser(__doc__)
    add = parser.add_argument
    add("--export", type=Path, metavar="DIR", help="keep programs and arrays in DIR/NAME")
    add("--seed", type=int, default=0, help="the seed of the inputs")
    for bar in ("compile", "run", "worst"):
        add(f"--need-{bar}", type=float, default=0, metavar="RATIO")
    return parse_workloads(parser)


def main() -> int:
    options = parse_options()
    start_jax()
    print(
        f"jax {jax.__version__:24} compile ms: XLA     kiln  ratio   run us: XLA      kiln  ratio"
    )
    ratios, failed = {}, False
    for name in options.names:
        try:
            ratios[name] = compare(name, options)
        except KilnError as error:
            failed = True
            print(f"{name:20}FAILED: {error}")
    return 0 if summarise(ratios, options) and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
