"""NVIDIA's assembler accepts every workload's PTX, and spills no registers in any kernel."""

import re

import jax
import numpy as np
import pytest

from workloads import WORKLOADS


def export(name):
    function, arguments = WORKLOADS[name].build(np.random.default_rng(0))
    return jax.jit(function, keep_unused=True).lower(*arguments).as_text()


def modules(kiln, program, target):
    ptx = kiln("compile", "-", "--target", target, "--emit", "ptx", input=program).stdout
    found = re.split(r"^(?=\.version )", ptx, flags=re.MULTILINE)[1:]
    assert found
    assert all(f".target {target}\n" in module for module in found)
    return found


@pytest.fixture
def spilled_bytes(assemble, tmp_path):
    def count(module, target):
        (tmp_path / "kernel.ptx").write_text(module)
        spills = re.findall(r"(\d+) bytes spill", assemble(tmp_path / "kernel.ptx", target))
        assert spills
        return sum(map(int, spills))

    return count


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_assembles_without_spills(kiln, spilled_bytes, name):
    program = export(name)
    for target in ("sm_80", "sm_90"):
        for module in modules(kiln, program, target):
            assert spilled_bytes(module, target) == 0, (target, module[:200])


def test_a_spill_is_noticed(kiln, spilled_bytes):
    largest = max(modules(kiln, export("matmul"), "sm_90"), key=len)
    cramped = re.sub(r"^\.maxntid .*", ".maxnreg 24", largest, flags=re.MULTILINE)
    assert spilled_bytes(cramped, "sm_90") > 0
