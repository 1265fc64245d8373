"""Runs the scripts of bench/scripts, unchanged, on kiln and on XLA."""

import json
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def on_both(root, plugin_environment):
    """on_both(name) gives what a script printed on kiln, and what it printed on XLA."""

    def run(name):
        command = [sys.executable, root / "bench" / "scripts" / f"{name}.py"]
        processes = [
            subprocess.Popen(
                command,
                env=plugin_environment | {"JAX_PLATFORMS": platforms},
                stdout=subprocess.PIPE,
            )
            for platforms in ("kiln,cpu", "cpu")
        ]
        printed = [process.communicate(timeout=900)[0] for process in processes]
        assert [process.returncode for process in processes] == [0, 0]
        reports = [json.loads(text) for text in printed]
        assert [report.pop("platform") for report in reports] == ["kiln", "cpu"]
        return [{key: np.array(value) for key, value in r.items()} for r in reports]

    return run


def test_flax_and_optax_train_a_model_step_for_step_as_on_xla(on_both):
    kiln, xla = on_both("train_classifier")
    np.testing.assert_allclose(kiln["losses"], xla["losses"], 0, 1e-3)
    assert kiln["losses"][-20:].mean() < kiln["losses"][:20].mean() / 2


def test_diffrax_solves_and_differentiates_as_on_xla(on_both):
    kiln, xla = on_both("solve_equations")
    for name in ("prey", "gradient", "stiff"):
        np.testing.assert_allclose(kiln[name], xla[name], 1e-6, err_msg=name)


def test_numpyro_finds_the_posterior_that_it_finds_on_xla(on_both):
    # A chain magnifies rounding until two runs are independent, so only their statistics agree.
    kiln, xla = on_both("sample_posterior")
    assert kiln["effective_draws"].min() > xla["effective_draws"].min() / 3
    spread = np.sqrt(1 / kiln["effective_draws"] + 1 / xla["effective_draws"])
    assert (abs(kiln["means"] - xla["means"]) < 5 * spread * xla["deviations"]).all()
    assert (abs(kiln["deviations"] / xla["deviations"] - 1) < 5 * spread).all()
