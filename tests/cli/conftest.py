"""Small programs for the command's tests."""

import numpy as np
import pytest

AXPY = """
func.func public @main(%a: tensor<f32> loc("a"), %x: tensor<3xf32> loc("x"),
                       %y: tensor<3xf32> {tf.aliasing_output = 0 : i32} loc("y"))
    -> (tensor<3xf32> {jax.result_info = "sum"}) {
  %0 = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<f32>) -> tensor<3xf32>
  %1 = stablehlo.multiply %0, %x : tensor<3xf32>
  %2 = stablehlo.add %1, %y : tensor<3xf32>
  return %2 : tensor<3xf32>
}
func.func public @flip(%x: tensor<2xi32>) -> tensor<2xi32> {
  %0 = stablehlo.negate %x : tensor<2xi32>
  return %0 : tensor<2xi32>
}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Every test runs in a folder of its own, which holds axpy.mlir."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.mlir").write_text(AXPY)


def mlir_type(array):
    prefix = {"b": "i", "i": "i", "u": "ui", "f": "f"}[array.dtype.kind]
    bits = 1 if array.dtype == bool else 8 * array.itemsize
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{prefix}{bits}>"


@pytest.fixture
def identity(tmp_path):
    """Writes a program that returns its arguments, which are typed like the given arrays."""

    def write(*arrays):
        types = ", ".join(map(mlir_type, arrays))
        arguments = ", ".join(f"%a{i}: {mlir_type(a)}" for i, a in enumerate(arrays))
        values = ", ".join(f"%a{i}" for i in range(len(arrays)))
        body = f"return {values} : {types}" if arrays else "return"
        path = tmp_path / "identity.mlir"
        path.write_text(f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n")
        return path

    return write


@pytest.fixture
def results(kiln):
    """Runs `kiln run` with the given arguments, and returns the arrays that it saves."""

    def run(*arguments, **options):
        kiln("run", *arguments, "-o", "out.npz", **options)
        with np.load("out.npz") as archive:
            return [archive[f"arr_{i}"] for i in range(len(archive))]

    return run


@pytest.fixture
def assert_read_as(identity, results):
    """Checks that the given -i values reach a program, and come back, as the expected arrays."""

    def check(inputs, expected):
        got = results(identity(*expected), *(f"--input={word}" for word in inputs))
        for a, b in zip(got, expected, strict=True):
            assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())

    return check
