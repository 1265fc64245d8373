"""The scripts of docs/exporting.md, as they are printed there."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

PYTHONS = {"JAX": sys.executable} | {
    name: python
    for name in ("TensorFlow", "PyTorch")
    if (python := os.environ.get(f"KILN_TEST_{name.upper()}"))
}


@pytest.mark.parametrize("framework", PYTHONS)
def test_the_c_program_prints_the_frameworks_results(root, kiln_path, tmp_path, framework):
    guide = (root / "docs/exporting.md").read_text()
    script = re.search(rf"^## {framework}$.*?```python\n(.*?)```", guide, re.M | re.S)[1]
    expected = subprocess.check_output([PYTHONS[framework], "-c", script], cwd=tmp_path, text=True)
    command = [kiln_path.parent / "examples/exported", "model.mlir", "inputs.npz"]
    type_, *values = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert type_ == "f32[2,3]:"
    np.testing.assert_allclose(np.float32(values), np.float32(expected.split()), rtol=2e-5)
