"""NVIDIA's assembler accepts every workload's PTX, and spills no registers in any kernel."""

import re
import shutil
import subprocess

import jax
import numpy as np
import pytest

from workloads import WORKLOADS

PTXAS = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")
pytestmark = pytest.mark.skipif(not PTXAS, reason="ptxas is not installed")


def export(name):
    function, arguments = WORKLOADS[name].build(np.random.default_rng(0))
    return jax.jit(function, keep_unused=True).lower(*arguments).as_text()


def modules(kiln, program, target):
    ptx = kiln("compile", "-", "--target", target, "--emit", "ptx", input=program).stdout
    found = re.split(r"^(?=\.version )", ptx, flags=re.MULTILINE)[1:]
    assert found
    assert all(f".target {target}\n" in module for module in found)
    return found


def spilled_bytes(module, target, folder):
    (folder / "kernel.ptx").write_text(module)
    command = [PTXAS, f"--gpu-name={target}", "--verbose", "--warning-as-error", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    spills = re.findall(r"(\d+) bytes spill", done.stdout + done.stderr)
    assert spills, done.stderr
    return sum(map(int, spills))


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_assembles_without_spills(kiln, tmp_path, name):
    program = export(name)
    for target in ("sm_80", "sm_90"):
        for module in modules(kiln, program, target):
            assert spilled_bytes(module, target, tmp_path) == 0, (target, module[:200])


def test_a_spill_is_noticed(kiln, tmp_path):
    largest = max(modules(kiln, export("matmul"), "sm_90"), key=len)
    cramped = re.sub(r"^\.maxntid .*", ".maxnreg 24", largest, flags=re.MULTILINE)
    assert spilled_bytes(cramped, "sm_90", tmp_path) > 0
