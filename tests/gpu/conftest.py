"""Fixtures for the tests on a simulated GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

PTXAS = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")


def compile_and_link(ptx, target):
    """As the driver's linker does, which gives a call the whole calling convention. Returns what
    ptxas says of each function."""
    part, whole = ptx.with_suffix(".o"), ptx.with_suffix(".cubin")
    said = []
    for command in (
        [PTXAS, "--compile-only", "--verbose", "--warning-as-error", ptx, "-o", part],
        [Path(PTXAS).resolve().with_name("nvlink"), part, "-o", whole],
    ):
        done = subprocess.run(
            [*command, f"-arch={target}"], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        said.append(done.stdout + done.stderr)
    return said[0]


@pytest.fixture
def assemble():
    """assemble(file, target) is compile_and_link."""
    if not PTXAS:
        pytest.skip("ptxas is not installed")
    return compile_and_link


@pytest.fixture(scope="session")
def assembled_opcodes():
    return set()


@pytest.fixture
def stand_in(kiln_path, monkeypatch, tmp_path_factory, assembled_opcodes):
    """Has kiln find the stand-in for the driver. The simulator may take what NVIDIA would not, so
    each kernel with a new opcode is then assembled too."""
    folder = kiln_path.parent / "stand-in"
    assert (folder / "libcuda.so.1").is_file(), f"{folder} has not been built"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    kept = tmp_path_factory.mktemp("ptx")
    monkeypatch.setenv("STAND_IN_PTX", str(kept))
    yield
    for file in sorted(kept.glob("*.ptx")) if PTXAS else []:
        opcodes = set(
            re.findall(r"^\s+(?:@\S+\s+)?([a-z][\w.]+)\s", file.read_text(), re.MULTILINE)
        )
        if not opcodes <= assembled_opcodes:
            compile_and_link(file, "sm_90")
            assembled_opcodes |= opcodes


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
