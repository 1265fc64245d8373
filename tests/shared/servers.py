"""Real servers for the shared cache, on free loopback ports. scripts/install-servers installs them.

    with redis_server(folder) as server:
        run(["kiln", "run", ..., "--shared-cache", server.url], env=os.environ | server.env)

Each keeps its files in `folder`, and is stopped when the block ends.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
START_SECONDS = 180


class MissingServerError(Exception):
    pass


@dataclass
class Server:
    url: str
    port: int = 0
    process: subprocess.Popen | None = None
    folder: Path | None = None  # where its entries are, if they are plain files
    env: dict[str, str] = field(default_factory=dict)  # what a client needs
    flags: list[str] = field(default_factory=list)  # likewise

    def signal(self, number):
        """Returns once the server has stopped or died, if that is what the signal does."""
        os.killpg(self.process.pid, number)
        if number in (signal.SIGSTOP, signal.SIGKILL):
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def write_key(path):
    """Writes a key file with a new key, and returns its path."""
    Path(path).write_text(secrets.token_hex(32) + "\n")
    return path


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [s.getsockname()[1] for s in sockets]


def make_certificate(folder, name=f"IP:{HOST}"):
    """Returns the files of a self-signed certificate and of its key."""
    certificate, key = folder / "certificate.pem", folder / "certificate.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=kiln test", "-addext", f"subjectAltName={name}"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


def find(program):
    folders = [os.environ["PATH"], "/usr/sbin", str(ROOT / "build" / "servers" / "bin")]
    path = shutil.which(program, path=os.pathsep.join(folders))
    if not path:
        raise MissingServerError(f"{program} is missing; scripts/install-servers installs it")
    return path


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextlib.contextmanager
def running(command, folder, is_ready):
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.05)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def file_server(folder):
    yield Server(folder.as_uri(), folder=folder)


@contextlib.contextmanager
def redis_server(folder, *options, tls=False, port=None):
    """`options` are more of redis-server's."""
    port = port or free_ports(1)[0]
    command = [find("redis-server"), "--bind", HOST, "--save", "", "--port", 0 if tls else port]
    flags = []
    if tls:
        certificate, key = make_certificate(folder)
        command += ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
        command += ["--tls-auth-clients", "no"]
        flags = [f"--shared-cache-ca-file={certificate}"]
    with running([*command, *options], folder, lambda: is_listening(port)) as process:
        yield Server(f"redis{'s' * tls}://{HOST}:{port}", port, process, flags=flags)


def redis_cli(server, *words):
    command = ["redis-cli", "-h", HOST, "-p", str(server.port), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


NGINX_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 512; }}
http {{
  access_log access.log;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{ listen {listen}; root data; {directives} }}
}}
"""
WEBDAV = "dav_methods PUT DELETE; create_full_put_path on; client_max_body_size 0;"


@contextlib.contextmanager
def nginx_server(folder, directives=WEBDAV, tls=False, certified_name=f"IP:{HOST}"):
    (port,) = free_ports(1)
    (folder / "data").mkdir()
    flags = []
    if tls:
        certificate, key = make_certificate(folder, certified_name)
        directives += f"ssl_certificate {certificate}; ssl_certificate_key {key};"
        flags = [f"--shared-cache-ca-file={certificate}"]
    listen = f"{HOST}:{port}{' ssl' * tls}"
    text = NGINX_CONFIGURATION.format(listen=listen, directives=directives)
    (folder / "nginx.conf").write_text(text)
    command = [find("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    with running(command, folder, lambda: is_listening(port)) as process:
        url = f"http{'s' * tls}://{HOST}:{port}/kiln"
        yield Server(url, port, process, folder / "data" / "kiln", flags=flags)


def s3_put(server_env, path, *options):
    """Whether a PUT, signed with a server's credentials, succeeds. `options` are curl's."""
    user = f"{server_env['AWS_ACCESS_KEY_ID']}:{server_env['AWS_SECRET_ACCESS_KEY']}"
    command = ["curl", "-q", "-sf", "--noproxy", "*", "-m", "60", "-X", "PUT", "-u", user, *options]
    command += [
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "-H",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD",
    ]
    address = f"{server_env['AWS_ENDPOINT_URL']}/{path}"
    return subprocess.run([*command, address], check=False, capture_output=True).returncode == 0


@contextlib.contextmanager
def s3_server(folder):
    """SeaweedFS, which checks signatures, with a bucket named `bucket`."""
    parts = ["master", "volume", "filer", "s3"]
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    credentials = {"accessKey": "kilntest", "secretKey": secrets.token_hex(16)}
    identity = {"name": "kiln", "credentials": [credentials], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [find("weed"), "server", "-s3", "-s3.config=s3.json", "-dir=.", f"-ip={HOST}"]
    command += [f"-ip.bind={HOST}", "-master.telemetry=false", "-master.peers=none"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=32", "-volume.minFreeSpace=1MiB"]
    command += ["-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    env = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": credentials["accessKey"],
        "AWS_SECRET_ACCESS_KEY": credentials["secretKey"],
    }

    def is_ready():
        if not is_listening(ports["s3.port"]):
            return False
        s3_put(env, "bucket")
        # One of its first writes stalls for a dozen seconds, which must not fall in a test.
        paths = (f"bucket/{secrets.token_hex(4)}" for _ in range(4))
        return all(s3_put(env, path, "-d", "x", "-H", "If-None-Match: *") for path in paths)

    with running(command, folder, is_ready) as process:
        yield Server("s3://bucket/kiln", ports["s3.port"], process, env=env)
