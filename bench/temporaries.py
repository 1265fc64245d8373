"""Compares the memory that kiln and XLA:CPU plan for a launch, besides arguments and results.

kiln is allowed XLA's plus the program's largest intermediate, and 4 MB of scratch for each thread.
Exits 1 if it takes more.
"""

import math
import re
import sys

from harness import call_kiln, exported, parse_workloads, start_jax, workload_parser

MOST_SCRATCH = 4_000_000
# The last type on the line of an op that computes something, and does not merely rearrange it.
COMPUTED = re.compile(
    r"^(?!.*(?:func\.func|return|stablehlo\.(?:broadcast|constant|iota|reshape|transpose)))"
    r".*tensor<((?:\d+x)*)(complex<)?[a-z]+(\d+)",
    re.MULTILINE,
)


def largest_intermediate(program: str) -> int:
    return max(
        math.prod(map(int, dims.split("x")[:-1])) * math.ceil(int(bits) / 8) * (2 if pair else 1)
        for dims, pair, bits in COMPUTED.findall(program)
    )


def main() -> int:
    options = parse_workloads(workload_parser(__doc__))
    start_jax()
    print("| KiB | XLA | Largest intermediate | kiln | Scratch for a thread |")
    print("|---|--:|--:|--:|--:|")
    excessive = []
    for name in options.names:
        with exported(name) as (folder, lowered):
            analysis = lowered.compile().memory_analysis()
            report = call_kiln(options.kiln, "run", folder, "--threads=1")
        assert analysis is not None
        xla, largest = analysis.temp_size_in_bytes, largest_intermediate(lowered.as_text())
        scratch = report["scratch_bytes"]
        planned = report["temporary_bytes"] - scratch
        cells = " | ".join(f"{round(size / 1024):,}" for size in (xla, largest, planned, scratch))
        print(f"| `{name}` | {cells} |", flush=True)
        if planned > xla + largest or scratch > MOST_SCRATCH:
            excessive.append(name)
    print(f"over the allowance: {', '.join(excessive) or 'none'}")
    return int(bool(excessive))


if __name__ == "__main__":
    sys.exit(main())
