"""Every workload agrees with XLA, at each vector width that the host runs."""

from pathlib import Path

import numpy as np
import pytest

import harness
from fields import FIELDS
from workloads import WORKLOADS

# What the host's CPU must list in /proc/cpuinfo to run each target.
TARGETS = {"host": set(), "x86-64": {"sse2"}, "x86-64-v3": {"avx2", "bmi2", "fma"}}


@pytest.fixture(scope="module", params=WORKLOADS)
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    harness.run_xla(request.param, folder)
    yield folder
    for archive in folder.glob("*.npz"):  # pytest keeps the folders of its last runs
        archive.unlink()


@pytest.mark.parametrize("target", TARGETS)
def test_workload_agrees_with_xla(kiln, exported, target):
    if not TARGETS[target] <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU does not run {target}")
    got = exported / f"{target}.npz"
    kiln("run", "program.mlir", "-i", "inputs.npz", "-o", got, "--target", target, cwd=exported)
    assert harness.disagreement(got, exported / "expected.npz") is None


@pytest.mark.parametrize("name", FIELDS)
def test_the_small_form_of_a_further_workload_agrees_with_xla(kiln, tmp_path, name):
    harness.run_xla(name, tmp_path, small=True)
    kiln("run", "program.mlir", "-i", "inputs.npz", "-o", "got.npz", cwd=tmp_path)
    assert harness.disagreement(tmp_path / "got.npz", tmp_path / "expected.npz") is None


def test_cold_and_warm_results_are_bit_equal(report, exported):
    results = {}
    for source in ("compiled", "disk"):
        got = exported / f"{source}.npz"
        run = report("run", "program.mlir", "-i", "inputs.npz", "-o", got, cwd=exported)
        assert run["cache"] == source
        with np.load(got) as arrays:
            results[source] = {name: array.tobytes() for name, array in arrays.items()}
    assert results["compiled"]
    assert results["compiled"] == results["disk"]


@pytest.mark.parametrize(
    ("got", "problem"),
    [
        ([[1.0, 2.001], [7]], "arr_0 is off by"),
        ([[1.0, np.nan], [7]], "arr_0 is off by nan"),
        ([[1.0, 2.0], [8]], "arr_1 differs"),
        ([[1.0, 2.0], 7], "arr_1 is int64()"),
        ([[1.0, 2.0]], "outputs ['arr_0']"),
    ],
)
def test_the_comparison_notices_differences(tmp_path, got, problem):
    np.savez(tmp_path / "expected.npz", [1.0, 2.0], [7])
    np.savez(tmp_path / "got.npz", *got)
    assert problem in harness.disagreement(tmp_path / "got.npz", tmp_path / "expected.npz")
