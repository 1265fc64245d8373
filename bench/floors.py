"""Sets each workload's time beside the least that this machine could take.

A kernel's floor is its operations at the peak, or its bytes at the speed of reading a block as
large as the program's arguments, whichever takes longer. A function such as exp counts as one
operation, and latency for nothing, so no code can reach the floors of most workloads.
"""

import json
import subprocess

from harness import call_kiln, exported, parse_workloads, start_jax, workload_parser


def main() -> None:
    options = parse_workloads(workload_parser(__doc__))
    machine = json.loads(
        subprocess.check_output(options.kiln.resolve().with_name("kiln_machine_bench"))
    )
    speeds = {int(size): speed for size, speed in machine["gb_per_s"].items()}
    reads = ", ".join(f"{speed:.0f} from {size / 2**20:g} MiB" for size, speed in speeds.items())
    print(f"{machine['threads']} threads: {machine['gflops']:.0f} GFLOP/s; GB/s: {reads}\n")
    start_jax()
    print("| Workload | Floor, µs | Bound by | kiln, µs | Floor over kiln |\n|---|--:|---|--:|--:|")
    for name in options.names:
        with exported(name) as (folder, _):
            report = call_kiln(
                options.kiln, "bench", folder, "--profile", f"--seconds={options.seconds}"
            )
            size = (folder / "inputs.npz").stat().st_size
        speed = speeds[max((block for block in speeds if block <= size), default=min(speeds))]
        computing = [step["operations"] / machine["gflops"] / 1e3 for step in report["profile"]]
        moving = [step["bytes"] / speed / 1e3 for step in report["profile"]]
        floor, run = sum(map(max, computing, moving)), report["run_us"]
        bound = "arithmetic" if sum(computing) > sum(moving) else "memory"
        print(f"| `{name}` | {floor:,.1f} | {bound} | {run:,.1f} | {floor / run:.0%} |", flush=True)


if __name__ == "__main__":
    main()
