"""Finds XLA's CPU plugin."""

import importlib.metadata
import os
import platform
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def xla_plugin():
    """The library in $KILN_XLA_PLUGIN, or else that of the package xla-cpu-pjrt."""
    if named := os.environ.get("KILN_XLA_PLUGIN"):
        return Path(named)
    if platform.machine() != "x86_64":
        pytest.skip("xla-cpu-pjrt is built for x86-64 only")
    package = importlib.metadata.distribution("xla-cpu-pjrt")
    return Path(package.locate_file("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"))
