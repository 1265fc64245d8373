"""The benchmarks run. Their times are not judged here."""

import json
import subprocess
import sys

import pytest


def test_a_launch_with_its_outputs_given_allocates_nothing(kiln_path):
    options = ["--benchmark_format=json", "--benchmark_min_time=0.01"]
    report = json.loads(subprocess.check_output([kiln_path.with_name("kiln_bench"), *options]))
    allocations = {run["name"].split("/")[0]: run["allocations"] for run in report["benchmarks"]}
    assert allocations["device_id_lookup"] == 0
    assert allocations["launch"] == 0
    assert allocations["lookup_and_launch"] == 0
    # These show that the counter counts.
    assert allocations["launch_new_output"] >= 1
    assert allocations["compile"] > 100


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [("disk-hit examples/spirals.mlir", 2), ("store 500", 3), ("memory-hit 3", 3)],
)
def test_the_benchmarks_of_the_cache_leave_nothing_behind(
    root, kiln_path, tmp_path, monkeypatch, cache_dir, arguments, rows
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [kiln_path.with_name("kiln_cache_bench"), *arguments.split()]
    _, *table = subprocess.check_output(command, cwd=root, text=True).splitlines()
    assert [float(row.split()[1]) > 0 for row in table] == [True] * rows
    assert not list(tmp_path.iterdir())
    assert not cache_dir.exists()


@pytest.mark.parametrize(("need", "status"), [("0", 0), ("inf", 1)])
def test_the_comparison_with_xla_holds_ratios_to_a_bar(root, kiln_path, need, status):
    options = ["--kiln", kiln_path, "--seconds=0", "--need-run", need]
    command = [sys.executable, root / "bench" / "compare.py", "pendulum", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    _, row, summary = done.stdout.splitlines()
    assert row.split()[:2] == ["pendulum", "loop"]
    assert summary.startswith("geometric mean")
