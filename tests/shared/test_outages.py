"""A real server goes wrong in the middle of a run of a hundred compiles."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from tests.shared import servers

BEFORE, AFTER = 5, 100


@pytest.fixture
def survives(kiln_path):
    """Does the damage while the run pauses. The deadlines are the defaults."""

    def run_through(server, damage):
        flags = f"--shared-cache={server.url} --shared-cache-key-file=key --trace=trace --threads=1"
        command = [kiln_path.parent / "tests/shared/shared_compiles", str(BEFORE), str(AFTER)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | {"KILN_FLAGS": flags}, **pipes) as process:
            assert process.stdout.readline() == "paused\n"
            so_far = Path("trace").read_text().count("\n") + 1
            damage()
            process.communicate("\n", timeout=300)
        assert process.returncode == 0

        events = json.loads(Path("trace").read_text())
        names = [event["name"] for event in events]
        assert (names.count("compile"), names.count("warning")) == (BEFORE + AFTER, 1)
        assert "shared_request" in names[:so_far]
        requests = [event for event in events[so_far:] if event["name"] == "shared_request"]
        in_the_way = [event for event in requests if event["tid"] == event["pid"]]
        was_given_up_already = "warning" in names[:so_far]  # on a very busy machine
        assert len(in_the_way) == 1 or (was_given_up_already and not in_the_way)
        assert sum(event["dur"] for event in in_the_way) < 1e6

    return run_through


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stalled"])
@pytest.mark.parametrize("kind", [servers.redis_server, servers.nginx_server])
def test_a_server_that_dies_or_stalls(survives, start, kind, fate):
    server = start(kind)
    survives(server, lambda: server.signal(fate))


def test_s3_stalls(survives, s3):
    try:
        survives(s3, lambda: s3.signal(signal.SIGSTOP))
    finally:
        s3.signal(signal.SIGCONT)


def test_s3_returns_errors(survives, s3):
    assert servers.s3_put(os.environ, "doomed")
    server = servers.Server("s3://doomed")
    survives(server, lambda: servers.s3_put(os.environ, "doomed", "-X", "DELETE"))


def test_s3_dies(survives, s3):
    survives(s3, lambda: s3.signal(signal.SIGKILL))


def test_redis_returns_errors(survives, start):
    server = start(servers.redis_server)
    survives(server, lambda: servers.redis_cli(server, "ACL", "SETUSER", "default", "-@all"))


def test_nginx_returns_errors(survives, start):
    broken = Path("broken").resolve()
    server = start(servers.nginx_server, f"{servers.WEBDAV} if (-f {broken}) {{ return 503; }}")
    survives(server, broken.touch)


def test_the_folder_goes_away(survives, start):
    mount = start(servers.file_server).folder
    survives(servers.Server(f"{mount.as_uri()}/kiln"), lambda: mount.rename("unmounted"))
