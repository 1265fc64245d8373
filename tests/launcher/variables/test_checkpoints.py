"""NumPy opens checkpoints, and the training example resumes from them."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np


def test_the_layout_is_as_documented():
    with np.load(Path(__file__).with_name("version_1.npz")) as saved:
        members = dict(saved)
    assert members.pop("#version").item() == 1
    assert members.pop("narrow").view(ml_dtypes.float8_e4m3fn) == 1
    fills = {"seed#0": 3, "seed#1": 4, "w": 1, "adam:dense/k%C3%A9%3A0%23%25": 2}
    assert {name: array.tolist() for name, array in members.items()} == {
        name: [value] * 8 for name, value in fills.items()
    }


def test_training_learns_the_weights_and_resumes(kiln_path, tmp_path):
    checkpoint = tmp_path / "model.npz"
    command = [kiln_path.parent / "examples" / "training", checkpoint]
    first = subprocess.check_output(command, text=True).splitlines()
    with np.load(checkpoint) as saved:
        assert list(saved) == ["#version", "step", "weights"]  # so all replicas agree in each bit
        assert saved["step"] == 100
        np.testing.assert_allclose(saved["weights"], [2, -3, 0.5], atol=1e-2)
    second = subprocess.check_output(command, text=True).splitlines()
    assert np.load(checkpoint)["step"] == 200
    assert (
        float(second[0].split()[-1]) <= float(first[-1].split()[-1]) < float(first[0].split()[-1])
    )
