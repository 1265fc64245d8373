"""Times each workload on one thread, on two, and on two while a second process does the same.

The three take turns, round after round, and each keeps its best median. On two cores, a fair share
of the machine is one thread's speed.
"""

import subprocess
import sys
import time
from pathlib import Path

from harness import call_kiln, exported, kiln_command, parse_workloads, start_jax, workload_parser


def time_all(kiln: Path, folder: Path, seconds: float) -> list[float]:
    def time_on(threads: int) -> float:
        report = call_kiln(kiln, "bench", folder, f"--seconds={seconds}", f"--threads={threads}")
        return float(report["run_us"])

    start = time.perf_counter()
    times = [time_on(1), time_on(2)]
    endless = kiln_command(kiln, "bench", folder, "--seconds=3600", "--threads=2")
    with subprocess.Popen(endless) as other:
        try:
            time.sleep((time.perf_counter() - start) / 2)  # by when it is launching
            return [*times, time_on(2)]
        finally:
            other.kill()


def main() -> int:
    parser = workload_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.set_defaults(seconds=0.1)
    options = parse_workloads(parser)
    start_jax()
    print("| Workload | One thread, µs | Speed of two | Of two, beside another process |")
    print("|---|--:|--:|--:|")
    for name in options.names:
        with exported(name) as (folder, _):
            rounds = [
                time_all(options.kiln, folder, options.seconds) for _ in range(options.rounds)
            ]
        one, two, crowded = map(min, zip(*rounds, strict=True))
        print(f"| `{name}` | {one:,.1f} | {one / two:.2f} | {one / crowded:.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
