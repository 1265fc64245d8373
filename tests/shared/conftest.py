"""Services, ranks and programs for the tests of the shared cache."""

import contextlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from tests.shared import servers

# No outcome may depend on how busy the machine is, so a test that is about a deadline sets its own.
PATIENT = ["--shared-cache-timeout-ms=60000", "--shared-cache-lease-ms=60000"]
PATIENT += ["--shared-cache-flush-ms=120000", "--threads=1"]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Nothing in the environment may lead a request anywhere but to a test's own server."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    servers.write_key("key")


@pytest.fixture
def start(tmp_path_factory, monkeypatch):
    """start(servers.redis_server, ...) gives a server that lasts as long as the test."""
    with contextlib.ExitStack() as stack:

        def start_server(kind, *arguments, **options):
            folder = tmp_path_factory.mktemp("server")
            server = stack.enter_context(kind(folder, *arguments, **options))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield start_server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """seaweed() gives the S3 server. It is slow to start, so it lasts until a test kills it."""
    try:
        servers.find("weed")
    except servers.MissingServerError as missing:
        pytest.skip(str(missing))
    with contextlib.ExitStack() as stack:
        started = []

        def living_server():
            if not started or started[-1].process.poll() is not None:
                stack.close()
                folder = tmp_path_factory.mktemp("s3")
                started.append(stack.enter_context(servers.s3_server(folder)))
            return started[-1]

        yield living_server


@pytest.fixture
def s3(seaweed, monkeypatch):
    """The one S3 server, under a prefix that is new."""
    server = seaweed()
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    return servers.Server(f"{server.url}/{os.urandom(4).hex()}", server.port, server.process)


@pytest.fixture(params=["file", "redis", "nginx", "s3"])
def service(request, start):
    """Each kind of service in turn, empty."""
    if request.param == "s3":
        return request.getfixturevalue("s3")
    return start(getattr(servers, f"{request.param}_server"))


@pytest.fixture
def folder(start):
    return start(servers.file_server)


def write_program(number, size=4):
    """Adds `number` to its argument. A large one holds `size` distinct constants."""
    tensor = f"tensor<{size}xf32>"
    values = number + np.arange(size, dtype=np.float32) * (size > 4)
    path = Path(f"add{number}.mlir")
    path.write_text(f"""func.func @main(%x: tensor<f32>) -> {tensor} {{
      %c = stablehlo.constant dense<"0x{values.tobytes().hex()}"> : {tensor}
      %b = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> {tensor}
      %r = stablehlo.add %b, %c : {tensor}
      return %r : {tensor}
    }}""")
    return path, values + 1


@dataclass
class Rank:
    """A process with a disk of its own. Once it has ended right, it has a report and warnings."""

    process: subprocess.Popen
    name: str
    expected: np.ndarray

    def finish(self):
        self.output, self.errors = self.process.communicate(timeout=300)
        assert self.process.returncode == 0, self.errors
        np.testing.assert_array_equal(np.load(f"{self.name}.npy"), self.expected)
        self.cache = json.loads(self.output)["cache"]
        self.warnings = (self.errors or "").splitlines()
        return self

    @property
    def trace(self):
        path = Path(f"{self.name}.trace")
        return path.read_text() if path.exists() else ""

    def events(self, name):
        """The messages of those so far."""
        lines = [line.removesuffix(",") for line in self.trace.splitlines() if "}}" in line]
        return [e["args"]["message"] for e in map(json.loads, lines[1:]) if e["name"] == name]

    @property
    def requests(self):
        return [message.split(",")[0] for message in self.events("shared_request")]


@pytest.fixture
def shared_flags():
    """What a command needs to use a server."""
    return lambda server, key="key": [
        f"--shared-cache={server.url}",
        *server.flags,
        *PATIENT,
        *([f"--shared-cache-key-file={key}"] if key else []),
    ]


@pytest.fixture
def program():
    return write_program


@pytest.fixture
def launch(kiln_path, shared_flags):
    """launch(server, *flags) starts a rank."""
    programs, ranks = {}, []

    def launch_rank(server, *flags, number=1, size=4, key="key", **options):
        if number not in programs:
            programs[number] = write_program(number, size)
        path, expected = programs[number]
        name = f"rank{len(ranks)}"
        command = [kiln_path, "run", path, "-i", "1", "-o", f"{name}.npy", "--json"]
        command += [f"--cache-dir={name}", f"--trace={name}.trace", *shared_flags(server, key)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        ranks.append(Rank(subprocess.Popen([*command, *flags], **pipes | options), name, expected))
        return ranks[-1]

    yield launch_rank
    for rank in ranks:
        rank.process.kill()
        rank.process.wait()


@pytest.fixture
def run(launch):
    """The same, to its end."""
    return lambda *arguments, **options: launch(*arguments, **options).finish()
