"""Runs kiln's commands so that no failure, crash or hang ends the check."""

import contextlib
import importlib.util
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class StepError(Exception):
    """One step failed. The others go on."""


class Deadline:
    """The time for a part of the check, of which no one step may take too much."""

    def __init__(self, seconds: float, step_seconds: float) -> None:
        self.end = time.monotonic() + seconds
        self.step_seconds = step_seconds

    def for_step(self) -> float:
        left = self.end - time.monotonic()
        if left <= 0:
            raise StepError("no time was left")
        return min(left, self.step_seconds)


def find_in_package(package: str, pattern: str) -> str | None:
    """The file with the last name, which is the newest version."""
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations or [] if spec else []
    found = [file for folder in folders for file in Path(folder).glob(pattern)]
    return str(max(found, key=lambda file: (file.name, file))) if found else None


def find_cublas() -> str | None:
    """Among NVIDIA's wheels, on which JAX's CUDA plugin depends."""
    return find_in_package("nvidia", "*/lib/libcublas.so.??")


def find_xla_plugin() -> str | None:
    return find_in_package("jax_plugins", "xla_cuda*/xla_cuda_plugin.so")


@dataclass
class Kiln:
    """The programs in `folder`, beside any libraries that were packed with them."""

    folder: Path
    device: str
    cublas: str | None

    def environment(self) -> dict[str, str]:
        libraries = [self.folder, os.environ.get("LD_LIBRARY_PATH")]
        flags = [os.environ.get("KILN_FLAGS", ""), "--no-cache"]
        if self.cublas:
            flags.append(f'--cublas="{self.cublas}"')
        return os.environ | {
            "LD_LIBRARY_PATH": ":".join(str(folder) for folder in libraries if folder),
            "KILN_FLAGS": " ".join(flags),
            "HWLOC_PLUGINS_PATH": str(self.folder / "none"),  # this host's are for another hwloc
        }

    def call(self, deadline: Deadline, program: str, *arguments: str | Path) -> Any:  # noqa: ANN401
        """What the program prints, as JSON. Only `kiln check` may fail and still report."""
        what = " ".join(map(str, [program, *arguments[:1]]))
        try:
            done = subprocess.run(
                [self.folder / program, *arguments],
                env=self.environment(),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=deadline.for_step(),
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise StepError(f"{what} timed out") from None
        except OSError as error:
            raise StepError(f"{what}: {error}") from None
        with contextlib.suppress(ValueError):
            report = json.loads(done.stdout)
            if done.returncode == 0 or (done.returncode == 1 and "cases" in report):
                return report
        raise StepError(f"{what} exited {done.returncode}: {done.stderr.strip()}")

    def command(self, deadline: Deadline, *arguments: str | Path) -> Any:  # noqa: ANN401
        return self.call(deadline, "kiln", *arguments, "--device", self.device, "--json")
