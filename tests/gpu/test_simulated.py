"""Whole programs on the simulated GPU: the workloads, and StableHLO's test programs."""

import numpy as np
import pytest

import harness
from gpu_check.conformance import check_suite
from gpu_check.steps import Deadline, Kiln
from workloads import WORKLOADS


@pytest.mark.parametrize("name", harness.EVERY_WORKLOAD)
def test_a_small_workload_agrees_with_the_interpreter(simulate, name):
    function, arguments = harness.EVERY_WORKLOAD[name].build(np.random.default_rng(0), small=True)
    with harness.precision_of(arguments):
        assert harness.disagreement(*simulate(function, arguments)) is None


@pytest.mark.parametrize("name", ["matmul", "mlp_train"])
def test_it_also_agrees_through_cublas(simulate, name):
    case = WORKLOADS[name].build(np.random.default_rng(0), small=True)
    assert harness.disagreement(*simulate(*case, cublas=True)) is None


def test_all_conformance_cases_pass_but_the_listed_ones(root, kiln_path, stand_in, full):
    suite = root.parent / "shared" / "conformance"
    if not suite.is_dir():
        pytest.skip(f"{suite} is absent")
    kiln = Kiln(kiln_path.parent, "gpu:0", "none")
    manual = root / "docs" / "conformance.md"
    found = check_suite(kiln, suite.resolve(), manual, 1 if full else 17, Deadline(3000, 3000))
    assert found.others == []
    assert found.passed > 10 * found.listed
