"""Starts real ranks on this host. They talk through shared memory and the loopback interface."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass

import pytest
from tests.launcher.pjrt.conftest import xla_plugin  # noqa: F401

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",  # containers often forbid the others
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


@dataclass
class Launcher:
    name: str
    command: list
    variables: dict

    def __call__(self, ranks, *command, options=(), fails=False, **variables):
        """Runs a job. One that hangs is killed with all its ranks, and fails the test."""
        assert shutil.which(self.command[0]), f"install {self.command[0]}"
        # MPI leaks, and its plugins are gone before a sanitizer could tell whose leaks they are.
        leaks = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
        # Jobs of Open MPI that share a folder race to make and remove it.
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            subprocess.Popen(
                [*self.command, *options, "-n", str(ranks), *map(str, command)],
                env=os.environ | self.variables | leaks | {"TMPDIR": folder} | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            ) as job,
        ):
            try:
                out, errors = job.communicate(timeout=240)
            except subprocess.TimeoutExpired:
                job.send_signal(signal.SIGTERM)
                pytest.fail(f"the job hung: {job.communicate()}")
        assert (job.returncode != 0) == fails, out + errors
        return subprocess.CompletedProcess(job.args, job.returncode, out, errors)


LAUNCHERS = {
    "ompi": Launcher("ompi", ["mpirun.openmpi"], OPEN_MPI),
    "mpich": Launcher(
        "mpich",
        ["mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"],
        {"UCX_TLS": "self,posix"},
    ),
}


@pytest.fixture(params=LAUNCHERS)
def mpirun(request):
    """mpirun(ranks, *command, fails=False, **variables), with each MPI in turn."""
    return LAUNCHERS[request.param]


@pytest.fixture
def open_mpi():
    return LAUNCHERS["ompi"]
