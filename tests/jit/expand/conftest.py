import jax
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


@pytest.fixture
def lowered():
    return lambda function, *arguments: (
        jax.jit(function, keep_unused=True).lower(*arguments).as_text()
    )


@pytest.fixture
def run(kiln, lowered, tmp_path):
    """run(program, *arguments) compiles text or a JAX function, and returns a list of results."""

    def run(program, *arguments):
        text = program if isinstance(program, str) else lowered(program, *arguments)
        np.savez(tmp_path / "in.npz", *arguments)
        inputs = ("-i", tmp_path / "in.npz") if arguments else ()
        kiln("run", "-", *inputs, "-o", tmp_path / "out.npz", "--no-cache", input=text)
        with np.load(tmp_path / "out.npz") as results:
            return [results[f"arr_{i}"] for i in range(len(results))]

    return run


@pytest.fixture
def noise():
    """noise(dtype, *shape) is normally distributed, in both parts if it is complex."""
    generator = np.random.default_rng(0)

    def noise(dtype, *shape):
        x = generator.standard_normal(shape)
        if np.dtype(dtype).kind == "c":
            x = x + 1j * generator.standard_normal(shape)
        return np.asarray(x).astype(dtype)

    return noise


@pytest.fixture
def agrees(run):
    """Checks that each of a function's results is within `tolerance` of XLA's, in norm."""

    def agrees(function, *arguments, tolerance=0):
        expected = jax.tree.leaves(jax.jit(function)(*arguments))
        for i, (x, y) in enumerate(zip(run(function, *arguments), expected, strict=True)):
            y = np.asarray(y)
            assert (x.dtype, x.shape) == (y.dtype, y.shape)
            if tolerance and y.dtype.kind in "fc":
                assert np.linalg.norm(x - y) <= tolerance * np.linalg.norm(y), f"result {i}"
            else:
                np.testing.assert_array_equal(x, y, f"result {i}")

    return agrees
