"""Every workload agrees with XLA in each mode, on both paths."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import harness
from workloads import WORKLOADS

NAMES = list(WORKLOADS) if os.environ.get("KILN_TEST_FULL") == "1" else ["softmax", "lstm"]
PATHS = {"direct": [], "pjrt": ["--pjrt-allow", "CPU"]}
WAYS = {
    "launch": ["--mode", "launch"],
    "auto_jit": ["--mode", "auto_jit"],
    "small_clusters": ["--mode", "auto_jit", "--max-cluster-size", "7"],
}


@pytest.fixture(scope="module", params=NAMES)
def exported(request):
    with TemporaryDirectory() as name:  # pytest would keep these large files
        harness.run_xla(request.param, Path(name))
        yield Path(name)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("way", WAYS)
def test_workload_agrees_with_xla(report, exported, way, path):
    got = exported / f"{way}-{path}.npz"
    options = ["-i", "inputs.npz", "-o", got, *WAYS[way], *PATHS[path]]
    run = report("run", "program.mlir", *options, cwd=exported)
    assert (run["mode"], run["path"]) == (WAYS[way][1], path)
    assert way == "small_clusters" or run["clusters"] == 1
    assert harness.disagreement(got, exported / "expected.npz") is None
