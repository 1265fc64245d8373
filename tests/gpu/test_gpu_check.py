"""The check for real GPUs, rehearsed on the simulated one."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from gpu_check import table
from gpu_check.cases import CASES
from gpu_check.check import check_results
from gpu_check.conformance import check_suite
from gpu_check.steps import Deadline, Kiln, StepError, find_cublas

PASSING = """func.func @main() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %y = stablehlo.add %x, %x : tensor<2xi32>
  check.expect_eq_const %y, dense<[2, 4]> : tensor<2xi32>
  return
}
"""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite" / "ops").mkdir(parents=True)
    (tmp_path / "suite" / "ops" / "add.mlir").write_text(PASSING)
    return tmp_path / "suite"


@pytest.fixture
def rehearse(root, stand_in, suite, tmp_path):
    """rehearse(build, *names) returns the finished process and its figures."""

    def run(build, *names):
        figures = tmp_path / "figures.json"
        options = ["--build", build, "--conformance", suite, "--json", figures, "--cublas=none"]
        command = [sys.executable, "-m", "gpu_check", *names, *options, "--minutes=60"]
        done = subprocess.run(
            command, cwd=root / "bench", capture_output=True, text=True, check=False
        )
        assert figures.exists(), done.stderr
        return done, {row["name"]: row for row in json.loads(figures.read_text())["programs"]}

    return run


def test_a_rehearsal_fills_its_rows_and_outlives_a_crash(rehearse, kiln_path, tmp_path):
    build = tmp_path / "build"
    build.mkdir()
    (build / "kiln").symlink_to(kiln_path)
    crash = 'if grep -q stablehlo.add "$2"; then kill -SEGV $$; fi'
    script(build / "kiln_gpu_bench", f'{crash}\nexec "{kiln_path.parent}/kiln_gpu_bench" "$@"')
    done, rows = rehearse(build, "add_tiny", "copy")

    assert done.returncode == 1
    assert "REHEARSAL" in done.stdout
    assert "1 passed, 0 known not to, 0 others" in done.stdout
    assert "add_tiny: kiln_gpu_bench gpu:0 exited -11" in done.stdout
    assert rows["add_tiny"]["agrees"]
    assert rows["add_tiny"]["run_us"] is None
    assert rows["copy"].pop("problems") == []
    assert all(rows["copy"].values())


@pytest.fixture
def mlp_train(simulate, tmp_path):
    """A folder as XLA's side leaves it."""
    simulate(*CASES["mlp_train"].build(np.random.default_rng(0), small=True))
    return tmp_path


def test_each_way_to_run_is_compared(mlp_train, kiln_path):
    def check(kiln, plugin):
        row = table.Row("mlp_train")
        assert check_results(row, Kiln(kiln, "gpu:0", None), mlp_train, plugin, Deadline(3e3, 3e3))
        return row.agrees, [problem.split(":")[0] for problem in row.problems]

    assert check(kiln_path.parent, kiln_path.parent / "libkiln.so") == (True, [])
    spoil = f'cp "{mlp_train}/inputs.npz" "{mlp_train}/got.npz"'
    script(mlp_train / "kiln", f'"{kiln_path}" "$@" && case "$*" in *cublas=none*) {spoil}; esac')
    assert check(mlp_train, "absent.so") == (False, ["without cuBLAS", "through XLA's plugin"])


@pytest.mark.parametrize(
    ("cublas", "change"),
    [(None, "cuGraphExecUpdate_v2"), ("none", "cuGraphExecKernelNodeSetParams_v2")],
)
def test_the_benchmark_checks_a_changed_graph(mlp_train, kiln_path, monkeypatch, cublas, change):
    monkeypatch.setenv("STAND_IN_COUNTS", str(mlp_train / "counts"))
    monkeypatch.setenv("STAND_IN_FAIL", "cuGraphLaunch 6 2")  # which ends it before the timing
    files = mlp_train / "program.mlir", mlp_train / "inputs.npz"
    with pytest.raises(StepError, match="launch the graph"):
        Kiln(kiln_path.parent, "", cublas).call(
            Deadline(3e3, 3e3), "kiln_gpu_bench", "gpu:0", *files
        )
    assert change in (mlp_train / "counts").read_text()


def test_a_file_that_crashes_costs_only_itself(root, kiln_path, suite, tmp_path):
    for name in ("before", "crash", "later"):
        shutil.copy(suite / "ops" / "add.mlir", suite / "ops" / f"{name}.mlir")
    (suite / "ops" / "wrong.mlir").write_text(PASSING.replace("[2, 4]", "[2, 5]"))
    script(tmp_path / "kiln", f'case "$*" in */crash.mlir*) exit 9; esac\nexec "{kiln_path}" "$@"')
    kiln, manual = Kiln(tmp_path, "cpu:0", None), root / "docs" / "conformance.md"
    found = check_suite(kiln, suite, manual, 1, Deadline(3000, 3000))
    assert found.passed == 3
    assert [outcome.file for outcome in found.others] == ["ops/crash.mlir", "ops/wrong.mlir"]


def test_a_step_that_hangs_is_ended(tmp_path):
    script(tmp_path / "kiln", "exec sleep 3000")
    with pytest.raises(StepError, match="timed out"):
        Kiln(tmp_path, "gpu:0", None).command(Deadline(3000, 0.1), "run")


def test_cublas_is_found_in_the_wheels(tmp_path, monkeypatch):
    files = ["cublas/lib/libcublas.so.12", "cu13/lib/libcublas.so.13", "cu13/lib/libcublasLt.so.13"]
    for name in [*files, "__init__.py"]:
        (tmp_path / "nvidia" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "nvidia" / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    assert find_cublas() == str(tmp_path / "nvidia" / files[1])


def test_goals_are_met_missed_or_unknown():
    def verdicts():
        return [line.split()[0] for line in table.format_goals(list(rows.values()))]

    rows = {name: table.Row(name, True, 60, 10, 1, 100, 3, 10**8) for name in CASES}
    assert verdicts() == ["met", "met", "met"]
    rows["big_sum"].run_us, rows["gelu"].compile_ms, rows["add_tiny"].host_us = 130, None, 4.5
    assert verdicts() == ["MISSED", "unknown", "MISSED"]
