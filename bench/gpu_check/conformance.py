"""StableHLO's test programs, on all cores."""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gpu_check.steps import Deadline, Kiln, StepError

BATCH = 40  # files for each process, which pays once for starting the driver
MOST_PROCESSES = 16  # each has a context of some hundred megabytes on the GPU


class Outcome(NamedTuple):
    file: str
    verdict: str
    reason: str


class Conformance(NamedTuple):
    passed: int
    listed: int  # did not pass, as the manual says
    others: list[Outcome]


def listed_cases(manual: Path) -> Counter[tuple[str, str]]:
    """How many cases of each (file, verdict) the table in conformance.md allows on a GPU."""
    row = r"^\| `(\S+\.mlir)` \| (\d+) (failed|skipped) \| (?:both|compiled|gpu) \|"
    rows = re.findall(row, manual.read_text(encoding="utf-8"), re.MULTILINE)
    return Counter((file, verdict) for file, count, verdict in rows for _ in range(int(count)))


def check_files(kiln: Kiln, suite: Path, files: list[str], deadline: Deadline) -> list[Outcome]:
    """A fault spoils all that follows it in a process, so what fails is tried again in halves.

    A wrong result stands, since a second try might hide a race."""
    try:
        report = kiln.command(deadline, "check", "--threads=1", *(suite / file for file in files))
        outcomes = [
            Outcome(str(Path(c["file"]).relative_to(suite)), c["verdict"], c.get("reason", ""))
            for c in report["cases"]
        ]
    except StepError as error:
        outcomes = [Outcome(file, "failed", str(error)) for file in files]
    failed = sorted(
        {o.file for o in outcomes if o.verdict == "failed"}
        - {o.file for o in outcomes if "failed: wrong in" in o.reason}
    )
    if len(files) == 1 or not failed:
        return outcomes
    outcomes = [outcome for outcome in outcomes if outcome.file not in failed]
    for half in filter(None, (failed[: len(failed) // 2], failed[len(failed) // 2 :])):
        outcomes += check_files(kiln, suite, half, deadline)
    return outcomes


def check_suite(
    kiln: Kiln, suite: Path, manual: Path, every: int, deadline: Deadline
) -> Conformance:
    found = [file for folder in ("ops", "programs") for file in (suite / folder).glob("*.mlir")]
    files = sorted(str(file.relative_to(suite)) for file in found)[::every]
    if not files:
        return Conformance(0, 0, [Outcome(str(suite), "failed", "it holds no files")])
    num_batches = -(-len(files) // BATCH)
    batches = [files[i::num_batches] for i in range(num_batches)]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
        checked = pool.map(lambda batch: check_files(kiln, suite, batch, deadline), batches)
        outcomes = sorted(outcome for batch in checked for outcome in batch)

    allowed = listed_cases(manual)
    passed = sum(outcome.verdict == "passed" for outcome in outcomes)
    others = []
    for outcome in outcomes:
        allowed[outcome.file, outcome.verdict] -= 1
        if outcome.verdict != "passed" and allowed[outcome.file, outcome.verdict] < 0:
            others.append(outcome)
    return Conformance(passed, len(outcomes) - passed - len(others), others)
