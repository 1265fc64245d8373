"""Fixtures for every Python test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # tests that want GPUs bring their own
os.environ.pop("KILN_FLAGS", None)
os.environ.pop("TF_XLA_FLAGS", None)
# By default a sanitizer exits with 1, which would pass for a refused program.
for sanitizer in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
    os.environ[sanitizer] = os.environ.get(sanitizer, "") + ":exitcode=99"


@pytest.fixture(scope="session", autouse=True)
def private_cache_home(tmp_path_factory):
    """Keeps fixtures that outlive a test away from the user's cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch):
    """Every test starts cold. This is where its cache is, once something has been stored."""
    home = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    yield home / "kiln"
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def full():
    """Whether slow suites should run every case rather than a sample."""
    return os.environ.get("KILN_TEST_FULL") == "1"


@pytest.fixture(scope="session")
def kiln_path():
    path = Path(os.environ.get("KILN", ROOT / "build" / "kiln")).resolve()
    assert path.is_file(), f"{path} is missing: build it, or name the command in $KILN"
    return path


@pytest.fixture(scope="session")
def kiln(kiln_path):
    """kiln(*arguments, status=0, **subprocess_options) runs the command and checks its status."""

    def run(*arguments, status=0, text=True, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if text:  # a message may quote a file that is not UTF-8
            defaults |= {"encoding": "utf-8", "errors": "backslashreplace"}
        command = [kiln_path, *map(str, arguments)]
        done = subprocess.run(command, check=False, timeout=300, **defaults | options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def report(kiln):
    """The same with --json, returning the report."""
    return lambda *arguments, **options: json.loads(kiln(*arguments, "--json", **options).stdout)


@pytest.fixture
def run_jax(kiln, tmp_path):
    """run_jax(function, *arrays, flags=()) runs JAX's export in kiln, and returns a list."""
    import jax  # here, since it is slow to load and many tests do without

    def run(function, *arrays, flags=()):
        program = jax.jit(function, keep_unused=True).lower(*arrays).as_text()
        np.savez(tmp_path / "in.npz", *arrays)
        files = ["-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
        kiln("run", "-", *files, *flags, input=program)
        return list(np.load(tmp_path / "out.npz").values())

    return run


@pytest.fixture
def agree(run_jax):
    """The same, and compares with JAX. The tolerance scales with each result's largest."""
    import jax

    def check(function, *arrays, tolerance, flags=()):
        results = zip(
            run_jax(function, *arrays, flags=flags),
            jax.tree.leaves(jax.jit(function)(*arrays)),
            strict=True,
        )
        for number, (got, expected) in enumerate(results):
            largest = np.max(np.abs(expected), initial=0, where=np.isfinite(expected))

            assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
            if got.dtype.kind in "fc":
                np.testing.assert_allclose(
                    got, expected, 0, tolerance * largest, err_msg=str(number)
                )
            else:
                np.testing.assert_array_equal(got, expected, err_msg=str(number))

    return check
