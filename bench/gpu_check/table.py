"""The one table, and how its figures stand against kiln's goals."""

import statistics
from dataclasses import dataclass, field

from gpu_check.cases import CASES, COPY, STREAM
from gpu_check.conformance import Conformance

LEAST_SHARE, LEAST_COMPILE_RATIO, MOST_HOST_US = 80, 5, 4
MOST_PROBLEMS_SHOWN = 30


@dataclass
class Row:
    """A figure is None if its step failed."""

    name: str
    agrees: bool | None = None
    xla_compile_ms: float | None = None
    compile_ms: float | None = None
    xla_run_us: float | None = None
    run_us: float | None = None
    host_us: float | None = None
    bytes_moved: int | None = None
    problems: list[str] = field(default_factory=list)

    def gigabytes_per_second(self) -> float | None:
        is_stream = CASES[self.name].kind == STREAM
        return ratio(self.bytes_moved, self.run_us, 1e-3) if is_stream else None


def ratio(a: float | None, b: float | None, scale: float = 1) -> float | None:
    return scale * a / b if a and b else None


def cell(value: float | None, width: int, digits: int) -> str:
    return "-".rjust(width) if value is None else f"{value:{width}.{digits}f}"


def shares_of_copy(rows: list[Row]) -> dict[str, float | None]:
    copy = next((row.gigabytes_per_second() for row in rows if row.name == COPY), None)
    return {row.name: ratio(row.gigabytes_per_second(), copy, 100) for row in rows}


def format_rows(rows: list[Row]) -> list[str]:
    lines = [
        f"{'':23}{'compile, ms':^25}{'run, us':^28}{'host':>9}{'':8}{'% of':>6}",
        f"{'':17}agrees{'XLA':>9}{'kiln':>9}{'ratio':>7}{'XLA':>11}{'kiln':>10}{'ratio':>7}"
        f"{'us':>9}{'GB/s':>8}{'copy':>6}",
    ]
    shares = shares_of_copy(rows)
    for row in rows:
        agrees = {True: "yes", False: "NO", None: "-"}[row.agrees]
        lines.append(
            f"{row.name:17}{agrees:>6}{cell(row.xla_compile_ms, 9, 1)}{cell(row.compile_ms, 9, 1)}"
            f"{cell(ratio(row.xla_compile_ms, row.compile_ms), 7, 2)}"
            f"{cell(row.xla_run_us, 11, 1)}{cell(row.run_us, 10, 1)}"
            f"{cell(ratio(row.xla_run_us, row.run_us), 7, 2)}{cell(row.host_us, 9, 2)}"
            f"{cell(row.gigabytes_per_second(), 8, 0)}{cell(shares[row.name], 6, 0)}"
        )
    return lines


def goal(text: str, figure: float | None, least: float = 0, most: float = float("inf")) -> str:
    verdict = "unknown" if figure is None else "met" if least <= figure < most else "MISSED"
    return f"{verdict:9}{text}: {cell(figure, 0, 1)}"


def format_goals(rows: list[Row]) -> list[str]:
    """A goal is unknown unless every figure that it covers is there."""
    all_shares = shares_of_copy(rows)
    streams = [name for name in CASES if CASES[name].kind == STREAM]
    shares = [share for name in streams if (share := all_shares.get(name))]
    compiles = [
        figure
        for row in rows
        if row.name not in streams and (figure := ratio(row.xla_compile_ms, row.compile_ms))
    ]
    has_all_compiles = len(compiles) == len(CASES) - len(streams)
    return [
        goal(
            f"memory-bound kernels reach {LEAST_SHARE}% of the copy's bandwidth, the least",
            min(shares) if len(shares) == len(streams) else None,
            least=LEAST_SHARE,
        ),
        goal(
            f"compiles are {LEAST_COMPILE_RATIO}x faster, the workloads' geometric mean",
            statistics.geometric_mean(compiles) if has_all_compiles else None,
            least=LEAST_COMPILE_RATIO,
        ),
        goal(
            f"a launch takes under {MOST_HOST_US} us of the host, add_tiny",
            next((row.host_us for row in rows if row.name == "add_tiny"), None),
            most=MOST_HOST_US,
        ),
    ]


def format_conformance(suite: Conformance) -> str:
    return (
        f"{'conformance':17}{'NO' if suite.others else 'yes':>6}  {suite.passed} passed, "
        f"{suite.listed} known not to, {len(suite.others)} others"
    )


def format_problems(rows: list[Row], suite: Conformance) -> list[str]:
    problems = [f"{row.name}: {problem}" for row in rows for problem in row.problems]
    problems += [f"{o.file} {o.verdict}: {o.reason}" for o in suite.others[:MOST_PROBLEMS_SHOWN]]
    return [" ".join(problem.split())[:300] for problem in problems]
