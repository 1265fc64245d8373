"""Real JAX processes, on XLA's CPU plugin with kiln in front of it."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from tests.shared import servers

JOB = Path(__file__).with_name("jax_job.py")
PATIENT = "--shared-cache-timeout-ms=60000 --shared-cache-lease-ms=60000"


class Cluster:
    """Starts JAX jobs, each with a disk cache of its own."""

    def __init__(self, folder, library, wrapped):
        self.folder, self.library, self.wrapped = folder, library, wrapped
        self.flags = ""
        self.count = 0

    def registering(self, library):
        """The variables that give JAX this library as a plugin with three devices."""
        file = self.folder / f"{library.name}.json"
        settings = {"library_path": str(library), "create_options": {"cpu_device_count": 3}}
        file.write_text(json.dumps(settings))
        return {"PJRT_NAMES_AND_LIBRARY_PATHS": f"xla:{file}", "JAX_PLATFORMS": "xla"}

    def start(self, *arguments, **variables):
        self.count += 1
        own = self.folder / str(self.count)
        flags = f"--pjrt-wrap={self.wrapped} --cache-dir={own} --trace={own}.json {self.flags}"
        job = subprocess.Popen(
            [sys.executable, JOB, *map(str, arguments)],
            env=os.environ | {"KILN_FLAGS": flags} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        job.trace = own.with_suffix(".json")
        return job

    def finish(self, *jobs, status=0):
        """Counts the events of all."""
        events = Counter()
        for job in jobs:
            job.out, job.errors = job.communicate(timeout=600)
            assert job.returncode == status, job.errors
            lines = job.trace.read_text().splitlines()[1:] if job.trace.exists() else []
            events.update(json.loads(line.rstrip(","))["name"] for line in lines if "}" in line)
        return events


@pytest.fixture
def cluster(tmp_path, kiln_path, xla_plugin):
    return Cluster(tmp_path, kiln_path.with_name("libkiln.so"), xla_plugin)


def test_jobs_on_different_devices_compile_once(cluster, tmp_path):
    key = servers.write_key(tmp_path / "key")
    with servers.redis_server(tmp_path) as server:
        cluster.flags = f"--shared-cache={server.url} --shared-cache-key-file={key} {PATIENT}"
        variables = cluster.registering(cluster.library)
        jobs = [
            cluster.start(
                rank,
                "one_device",
                "all_devices",
                XLA_FLAGS=f"--xla_gpu_cuda_data_dir=/rank/{rank}",
                **variables,
            )
            for rank in range(3)
        ]
        events = cluster.finish(*jobs)
    assert [job.out for job in jobs] == ["cpu done\n"] * 3
    assert (events["compile"], events["shared_hit"]) == (2, 4)


def test_a_plugin_that_registers_itself_keeps_its_name(cluster, root, kiln):
    """As JAX's package for CUDA does. Here the environment stands in for that package."""
    variables = cluster.registering(cluster.wrapped)
    variables |= {"PYTHONPATH": str(root / "python"), "KILN_LIBRARY": str(cluster.library)}
    job = cluster.start(1, "one_device", "callbacks", **variables)
    events = cluster.finish(job)
    assert "No FFI handler" in job.out
    assert events["miss"] == events["store"] == 1
    listed = kiln("cache", "list", "--cache-dir", job.trace.with_suffix("")).stdout
    assert "--pjrt-wrap @main(...) for cpu" in listed


def test_the_variable_for_tpus_and_a_service_that_is_gone(cluster, tmp_path):
    with servers.redis_server(tmp_path) as server:
        cluster.flags = f"--shared-cache={server.url} --shared-cache-trust"
    job = cluster.start(0, "one_device", TPU_LIBRARY_PATH=str(cluster.library), JAX_PLATFORMS="tpu")
    assert cluster.finish(job)["compile"] == 1
    assert job.errors.count("kiln: warning") == 1


TABLES = """
import ctypes, sys
words = ctypes.POINTER(ctypes.c_size_t)
def table(path):
    get = ctypes.CDLL(path).GetPjrtApi
    get.restype = words
    return get()[: get()[0] // 8]
front, back = table(sys.argv[1]), table(sys.argv[2])
print([i for i, pair in enumerate(zip(front, back, strict=True)) if pair[0] != pair[1]])
print(ctypes.cast(front[1], words)[2] == back[1] != 0)
"""


def test_all_of_the_table_but_one_function_is_the_plugins(cluster):
    command = [sys.executable, "-c", TABLES, cluster.library, cluster.wrapped]
    environment = os.environ | {"KILN_FLAGS": f"--pjrt-wrap={cluster.wrapped}"}
    output = subprocess.check_output(command, env=environment, text=True)
    extensions, client_compile = 1, 25
    assert output == f"[{extensions}, {client_compile}]\nTrue\n"


def test_a_missing_plugin_is_not_replaced_by_kilns_own(cluster):
    cluster.wrapped = "/absent/plugin.so"
    job = cluster.start(0, **cluster.registering(cluster.library))
    cluster.finish(job, status=1)
    assert "NOT_FOUND: --pjrt-wrap /absent/plugin.so: No such file" in job.errors
