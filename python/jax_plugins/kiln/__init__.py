"""kiln as JAX's platform "kiln". JAX finds this package by itself, and calls `initialize`."""

import importlib.util
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path

import jax

from . import private, wrapping


def package_folders(name: str) -> Iterator[Path]:
    """Finds a package without importing it."""
    spec = importlib.util.find_spec(name)
    return map(Path, (spec and spec.submodule_search_locations) or ())


def library_path() -> str:
    """$KILN_LIBRARY, or else the library of the package `kiln`, or else the system's."""
    packaged = (folder / "libkiln.so" for folder in package_folders("kiln"))
    found = next((str(path) for path in packaged if path.exists()), "libkiln.so.0")
    return os.environ.get("KILN_LIBRARY") or found


def scipy_lapack() -> Path | None:
    """The library behind XLA's own linear algebra, if SciPy came as a wheel."""
    folders = (folder.with_name("scipy.libs") for folder in package_folders("scipy"))
    return next((path for libs in folders for path in libs.glob("libscipy_openblas-*.so")), None)


def cpu_device_count() -> int:
    """As many as the script has asked XLA for."""
    count: int = jax.config.jax_num_cpu_devices  # type: ignore[attr-defined]
    flags = os.environ.get("XLA_FLAGS", "")
    forced = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
    return count if count > 0 else max(int(forced[-1]), 1) if forced else 1


def client_options() -> private.Options:
    platforms: str | None = jax.config.jax_platforms  # type: ignore[attr-defined]
    options: private.Options = {
        "default_cpu_device_count": cpu_device_count(),
        # A handler of the script's own may well want the work to go on.
        "interruptible": signal.getsignal(signal.SIGINT) is signal.default_int_handler,
        # Otherwise JAX makes a client whether or not the script has any use for one.
        "print_warnings": private.PLATFORM in (platforms or ""),
        # A rank that computes on another platform keeps all the CPUs that it was given.
        "default_no_rank_binding": (platforms or "").split(",")[0] != private.PLATFORM,
    }
    if lapack := scipy_lapack():
        options["lapack_library"] = str(lapack)
    return options


def initialize() -> None:
    if not wrapping.front(library_path()):
        private.register(library_path(), client_options)
