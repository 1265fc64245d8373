"""The benchmarks run. Their times are not judged here."""

import json
import os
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


@pytest.fixture
def table(root, kiln_path):
    """table(script, *options) runs a benchmark, and returns the cells of its table by row."""

    def run(script, *options):
        environment = os.environ | {"PYTHONPATH": str(kiln_path.with_name("python"))}
        command = [sys.executable, root / "bench" / script, *options]
        lines = subprocess.check_output(command, text=True, env=environment).splitlines()
        rows = [[cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in lines]
        return {row[0]: row[1:] for row in rows if row}

    return run


@pytest.mark.parametrize("names", [["convnet", "nucleus", "mlp_train"], ["spectrogram"]])
def test_temporaries_are_within_xlas_and_one_intermediate(table, kiln_path, names):
    rows = table("temporaries.py", *names, "--kiln", kiln_path)
    assert set(names) < set(rows)


def test_the_largest_intermediate_is_one_that_is_computed():
    from temporaries import largest_intermediate

    program = """func.func @main(%x: tensor<999xf32>) -> tensor<3xi1> {
      %0 = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<999xf32>) -> tensor<9x999xf32>
      %1 = call @f(%0) : (tensor<9x999xf32>) -> tensor<2x5xcomplex<f64>>
      %2 = stablehlo.not %y : tensor<3xi1>
    """
    assert largest_intermediate(program) == 2 * 5 * 16


def test_threads_are_compared(table, kiln_path):
    rows = table("threads.py", "nbody", "--kiln", kiln_path, "--seconds=0", "--rounds=1")
    assert [float(cell.replace(",", "")) > 0 for cell in rows["nbody"]] == [True] * 3


def test_floors_say_what_bounds_a_workload(table, kiln_path):
    rows = table("floors.py", "matmul", "adam", "--kiln", kiln_path, "--seconds=0")
    assert (rows["matmul"][1], rows["adam"][1]) == ("arithmetic", "memory")


def test_the_controller_reports_percentiles(table):
    percentiles = [float(cell) for cell in table("controller.py", "--ticks=50")["kiln"]]
    assert len(percentiles) == 4
    assert percentiles == sorted(percentiles)


def test_products_are_compared(table, kiln_path):
    rows = table("matmul.py", "--kiln", kiln_path, "--seconds=0", "--rounds=1", "--only=100 x")
    assert [float(cell) > 0 for cell in rows["100 x 100 x 100 NN"][2:]] == [True] * 2


def test_rivals_get_a_table_and_a_chart(table, kiln_path, tmp_path):
    options = ["--old-python", sys.executable, "--chart", tmp_path / "chart.svg", "--seconds=0"]
    rows = table("rivals.py", "pendulum", "--kiln", kiln_path, *options)
    assert [float(cell.replace(",", "")) > 0 for cell in rows["pendulum"]] == [True] * 6
    assert ">pendulum<" in (tmp_path / "chart.svg").read_text()
