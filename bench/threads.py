"""Times each workload on one thread, on two, and on two while a second process does the same.

The three take turns, round after round, and each keeps its best median. On two cores, a fair share
of the machine is one thread's speed.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import call_kiln, exported, parse_workloads, start_jax, workload_parser


def time_all(kiln: Path, folder: Path, seconds: float) -> list[float]:
    def time_on(threads: int) -> float:
        report = call_kiln(kiln, "bench", folder, f"--seconds={seconds}", f"--threads={threads}")
        return float(report["run_us"])

    with ThreadPoolExecutor(2) as processes:
        return [time_on(1), time_on(2), max(processes.map(time_on, (2, 2)))]


def main() -> int:
    parser = workload_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.set_defaults(seconds=0.1)
    options = parse_workloads(parser)
    start_jax()
    print("| Workload | One thread, µs | Speed of two | Of two in each of two processes |")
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
