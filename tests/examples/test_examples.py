"""The examples do what the README says."""

import subprocess
import sys

import numpy as np

POINTS = "[[-0.5, 0], [0.25, -0.43], [0.25, 0.43], [0, -0.75]]"
ARMS = [0, 1, 2, 0]  # arm k passes radius r at an angle of r + k / 3 turns


def assert_classifies(kiln, program, folder):
    kiln("run", program, "-i", POINTS, "-o", folder / "out.npz")
    arms, probabilities = dict(np.load(folder / "out.npz")).values()
    assert arms.tolist() == ARMS
    assert (probabilities[range(4), ARMS] > 0.8).all()
    np.testing.assert_allclose(probabilities.sum(-1), 1, rtol=1e-6)


def test_embedding(kiln_path):
    assert subprocess.check_output([kiln_path.parent / "examples" / "embed"]) == b"2 6 12 20\n"


def test_the_model_finds_the_arms(kiln, root, tmp_path):
    assert_classifies(kiln, root / "examples" / "spirals.mlir", tmp_path)


def test_the_script_trains_such_a_model(kiln, root, tmp_path):
    program = tmp_path / "spirals.mlir"
    program.write_bytes(subprocess.check_output([sys.executable, root / "examples" / "spirals.py"]))
    assert_classifies(kiln, program, tmp_path)


def test_a_staged_rollout_only_adds_jobs_and_loses_no_step(kiln_path):
    *stages, counter = subprocess.check_output(
        [kiln_path.parent / "examples" / "rollout"], text=True
    ).splitlines()
    fleets = [line.split()[1] for line in stages]
    members = [{job for job, mark in enumerate(fleet) if mark == "2"} for fleet in fleets[:4]]
    assert set() == members[0] <= members[1] < members[2] < members[3] == set(range(20))
    assert fleets[4] == "1" * 20
    on_pjrt = sum(2 * len(jobs) for jobs in members) + 20
    assert stages[-1].endswith(f"direct {200 - on_pjrt} pjrt {on_pjrt} errors 0 fallbacks 0")
    assert counter.startswith("Tensor(5, i32[]")
