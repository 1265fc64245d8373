"""Fixtures for the tests on a simulated GPU."""

import numpy as np
import pytest


@pytest.fixture
def stand_in(kiln_path, monkeypatch):
    """Has kiln find the stand-in for the driver."""
    folder = kiln_path.parent / "stand-in"
    assert (folder / "libcuda.so.1").is_file(), f"{folder} has not been built"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def simulate(kiln, report, stand_in, tmp_path):
    """simulate(function, arguments) runs JAX's export on the GPU and in the interpreter, and
    returns the files of their results."""
    import jax

    def run(function, arguments, cublas=False):
        program, inputs = tmp_path / "program.mlir", tmp_path / "inputs.npz"
        got, expected = tmp_path / "got.npz", tmp_path / "expected.npz"
        program.write_text(jax.jit(function, keep_unused=True).lower(*arguments).as_text())
        np.savez(inputs, *jax.tree.leaves(arguments))
        kiln("run", program, "-i", inputs, "-o", expected, "--interpret")
        flags = ["--device=gpu:0", "--no-cache", *([] if cublas else ["--cublas=none"])]
        ran = report("run", program, "-i", inputs, "-o", got, *flags)
        assert "GPU:0" in ran["device"]
        assert ran["clusters"] == 1, "some of it ran on the CPU"
        return got, expected

    return run
