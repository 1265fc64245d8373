"""The package under test is the one that the build leaves beside $KILN."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PACKAGES = Path(os.environ.get("KILN", HERE.parents[1] / "build/kiln")).resolve().parent / "python"

# Only for these imports, so that other tests' JAX does not find the plugin by accident.
sys.path[:0] = [str(PACKAGES), str(HERE)]
import samples  # noqa: E402, F401

import kiln  # noqa: E402

del sys.path[:2]
assert Path(kiln.__file__).is_relative_to(PACKAGES)


@pytest.fixture
def context():
    return kiln.Context(cpu_device_count=2)


@pytest.fixture
def python():
    """python(*arguments, status=0) runs a new interpreter that can import the package."""

    def run(*arguments, status=0, **options):
        environment = os.environ | {"PYTHONPATH": f"{PACKAGES}:{HERE}", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=300, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def script(python):
    """script(*parts) runs them after the usual imports, and returns the words that they print."""
    imports = (
        "import os, signal, threading, time\nimport kiln, numpy as np\nfrom samples import *\n"
    )
    return lambda *parts: python(
        "-c", imports + "".join(map(textwrap.dedent, parts))
    ).stdout.split()
