"""Runs the main job with an installed package: by itself, and as JAX's back end.

It is run in a folder that has spirals.mlir and points.npz, under JAX_PLATFORMS=kiln.
"""

import sys
from pathlib import Path

import jax
import numpy as np

import kiln

package = Path(kiln.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").is_file()
assert (package / "_native.pyi").is_file()

points = np.load("points.npz")["arr_0"]
arms, _ = kiln.compile(Path("spirals.mlir"))(points)
assert arms.numpy().tolist() == [0, 1, 2, 0]

gradient = jax.jit(jax.grad(lambda x: (x**3).sum()))(points)
assert gradient.device.client.platform == "kiln"
np.testing.assert_allclose(gradient, 3 * points**2, rtol=1e-6)

mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
assert [path for path in mapped if "libkiln" in path] == [str(package.resolve() / "libkiln.so")]
assert [path for path in mapped if "libLLVM" in path] == []
