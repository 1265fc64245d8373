"""The eager example fits its line, and compiles each kind of op once."""

import re
import subprocess

import numpy as np
import pytest


@pytest.mark.parametrize("flags", ["", "--pjrt-allow-on-demand=CPU"])
def test_the_eager_example_fits_a_line(kiln_path, monkeypatch, flags):
    monkeypatch.setenv("KILN_FLAGS", flags)
    said = subprocess.check_output([kiln_path.parent / "examples" / "eager"], text=True, timeout=60)
    slope, intercept, ran, compiled = map(float, re.findall(r"[\d.]+", said))
    best = np.polyfit([-2, -1, 0, 1, 2], [-5.1, -1.8, 1, 3.8, 7.1], 1)
    np.testing.assert_allclose([slope, intercept], best, atol=0.005)
    assert ran > 1000
    assert 0 < compiled < 10
