"""Servers that behave as the real ones here cannot be made to."""

import contextlib
import hashlib
import hmac
import http.server
import json
import os
import socketserver
import subprocess
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from tests.shared import servers


@pytest.fixture
def serve():
    """serve(handler, scheme) runs a server in this process."""
    with contextlib.ExitStack() as stack:

        def start_server(handler, scheme="http"):
            server = stack.enter_context(
                socketserver.ThreadingTCPServer((servers.HOST, 0), handler)
            )
            server.daemon_threads = True
            server.handle_error = lambda *_: None  # kiln hangs up on it
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            port = server.server_address[1]
            return servers.Server(f"{scheme}://{servers.HOST}:{port}", port)

        yield start_server


def http_cache(interfere):
    """A cache that honours If-None-Match, unless interfere(request) answers or gives a status."""
    objects = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def answer(self, status, body=b"", length=None):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)
            return True

        def keep(self, status):
            objects[self.path] = self.body
            return self.answer(status)

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.is_conditional = "If-None-Match" in self.headers
            if interfere(self):
                return
            is_there = self.path in objects
            if self.command == "PUT":
                self.answer(412) if self.is_conditional and is_there else self.keep(200)
            elif self.command == "GET" and is_there:
                self.answer(200, objects[self.path])
            else:
                self.answer(204 if objects.pop(self.path, None) else 404)

        do_PUT = do_DELETE = do_MKCOL = do_GET

        def log_message(self, *_):
            pass

    return Handler


def assert_plain_cache(run, server):
    first, second = run(server), run(server)
    assert (first.cache, first.warnings, first.events("wait")) == ("compiled", [], [])
    assert (second.cache, second.warnings) == ("shared", [])


@pytest.mark.parametrize(
    "interfere",
    [
        *[lambda r, s=s: r.command == "PUT" and r.keep(s) for s in (200, 201, 204)],
        *[lambda r, s=s: r.is_conditional and r.answer(s) for s in (400, 409, 500, 501)],
        lambda r: r.path.endswith(".lease") and r.answer(403),
    ],
    ids=["200", "201", "204", "400", "409", "500", "501", "no leases"],
)
def test_a_server_that_cannot_lease_is_a_plain_cache(run, report, shared_flags, serve, interfere):
    server = serve(http_cache(interfere))
    assert_plain_cache(run, server)
    assert report("cache", "stats", *shared_flags(server))["shared"]["can_lease"] is False


def test_a_passing_error_is_retried(run, serve):
    attempts = Counter()

    def fail_twice(request):
        attempts[request.command, request.path] += 1
        return attempts[request.command, request.path] % 3 and request.answer(503)

    assert_plain_cache(run, serve(http_cache(fail_twice)))


def test_retries_are_bounded_and_redirects_are_not_followed(run, serve):
    for status, attempts in [(503, 3), (403, 1), (302, 1)]:
        seen = []
        rank = run(serve(http_cache(lambda r, s=status, n=seen: n.append(r) or r.answer(s))))
        assert len(seen) == attempts
        assert [str(status) in warning for warning in rank.warnings] == [True]


def endless(request, piece, pause=0.0):
    request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        request.wfile.write(piece)
        request.wfile.flush()
        time.sleep(pause)


@pytest.mark.parametrize(
    "interfere",
    [lambda r: r.answer(200, b"x", length=1 << 60), lambda r: endless(r, bytes(65536))],
    ids=["claimed", "endless"],
)
def test_an_http_reply_of_hostile_size(run, serve, interfere):
    server = serve(http_cache(lambda r: r.command == "GET" and interfere(r)))
    rank = run(server, "--shared-cache-max-entry-bytes=1M")
    assert (rank.cache, rank.requests[0]) == ("compiled", "get entry: unfit")


def test_a_reply_that_trickles_is_given_up(run, serve):
    rank = run(serve(http_cache(lambda r: endless(r, b"x", 0.02))), "--shared-cache-timeout-ms=300")
    assert (rank.cache, rank.requests) == ("compiled", ["get entry: late"])


def test_a_server_that_is_slow_but_well_in_time_is_given_up(kiln_path, serve):
    server, programs = serve(http_cache(lambda r: time.sleep(0.22))), 20
    flags = f"--shared-cache={server.url} --shared-cache-trust --trace=trace --threads=1"
    command = [kiln_path.parent / "tests/shared/shared_compiles", "0", str(programs)]
    subprocess.run(command, input=b"\n", env=os.environ | {"KILN_FLAGS": flags}, check=True)
    names = Counter(event["name"] for event in json.loads(Path("trace").read_text()))
    assert (names["compile"], names["warning"]) == (programs, 1)
    assert names["shared_request"] < programs


def test_a_lease_whose_answer_is_lost_does_not_hold_up_its_own_rank(run, serve, monkeypatch):
    lost = []

    def lose_the_first(request):
        if request.is_conditional and not lost:
            lost.append(request.path)
            return request.keep(500)
        return False

    server = serve(http_cache(lose_the_first))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    rank = run(replace(server, url="s3://bucket"))
    assert rank.requests[1:3] == ["create lease: present", "get lease: done"]
    assert rank.requests.count("get lease: done") == 1
    assert (rank.cache, rank.warnings) == ("compiled", [])


def test_the_flush_has_a_deadline(run, serve):
    server = serve(http_cache(lambda r: r.body and r.path.endswith(".kiln") and time.sleep(1000)))
    rank = run(server, "--shared-cache-flush-ms=100")
    assert ["--shared-cache-flush-ms" in warning for warning in rank.warnings] == [True]


def test_the_proxy_variables_are_heeded(run, serve, monkeypatch):
    direct, proxied = [], []
    origin, proxy = serve(http_cache(direct.append)), serve(http_cache(proxied.append))
    monkeypatch.setenv("http_proxy", proxy.url)
    run(origin)
    assert (len(direct), len(proxied) > 0) == (0, True)
    monkeypatch.setenv("no_proxy", servers.HOST)
    proxied.clear()
    run(origin)
    assert (len(direct) > 0, len(proxied)) == (True, 0)


@pytest.mark.parametrize(
    ("reply", "repeated"),
    [
        (b"$9000000000000000\r\n", bytes(65536)),
        (b"*2147483647\r\n", b""),
        (b"", b"*65536\r\n"),
        (b"+", b"x" * 65536),
        (b":7\r\n", b""),
        (b"HTTP/1.1 400 Bad Request\r\n", b""),
        (b"-ERR \x1b[2J\r\n", b""),
        (b"", b""),
    ],
    ids=["string", "array", "nested", "line", "number", "http", "escape", "hangs up"],
)
def test_a_hostile_reply_from_redis(run, serve, reply, repeated):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(reply)
            while repeated:
                self.request.sendall(repeated)

    rank = run(serve(Handler, "redis"), "--shared-cache-max-entry-bytes=1M")
    assert rank.cache == "compiled"
    assert rank.warnings
    assert "\x1b" not in rank.errors


# S3


def is_signed(request, secret, region):
    """Signature Version 4, which must cover the host and every x-amz- header."""
    fields = dict(p.strip().split("=") for p in request.headers["Authorization"][17:].split(","))
    names = fields["SignedHeaders"].split(";")
    sent = {name.lower() for name in request.headers}
    if not {"host", *(name for name in sent if name.startswith("x-amz-"))} <= set(names) <= sent:
        return False
    path, query = urlsplit(request.path)[2:4]
    pairs = sorted((quote(k, safe=""), quote(v, safe="")) for k, v in parse_qsl(query))
    lines = [request.command, path, "&".join(map("=".join, pairs))]
    lines += [f"{name}:{request.headers[name]}" for name in sorted(names)]
    lines += ["", ";".join(sorted(names)), request.headers["x-amz-content-sha256"]]
    date = request.headers["x-amz-date"]
    scope = [date[:8], region, "s3", "aws4_request"]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    signature = f"AWS4{secret}".encode()
    for part in [*scope, "\n".join(["AWS4-HMAC-SHA256", date, "/".join(scope), digest])]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    return fields["Signature"] == signature.hex()


def test_s3_with_a_session_token_a_bucket_in_the_host_and_pages(
    run, report, shared_flags, serve, monkeypatch
):
    secret, token, page = "se/cr+et:=", "to/ken+=" * 200, "next/page+="
    item = "<Contents><Key>p/a.kiln</Key><Size>7</Size></Contents>"

    def check(request):
        is_right = request.headers["Host"].startswith("bucket.localhost:")
        is_right &= request.headers["x-amz-security-token"] == token
        if not (is_right and is_signed(request, secret, "ap-south-1")):
            echo = f"<Error><Code>InvalidToken</Code><Token-0>{token}</Token-0></Error>"
            return request.answer(400, echo.encode())
        query = dict(parse_qsl(urlsplit(request.path).query))
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{page}"
        rest = "" if query.get("continuation-token") == page else f"{more}</NextContinuationToken>"
        return query.get("prefix") == "p/" and request.answer(200, (item + rest).encode())

    server = replace(serve(http_cache(check)), url="s3://bucket/p?style=host")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://localhost:{server.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    monkeypatch.setenv("AWS_SESSION_TOKEN", token)
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    assert_plain_cache(run, server)
    shared = report("cache", "stats", *shared_flags(server))["shared"]
    assert (shared["entries"], shared["bytes"], shared["can_lease"]) == (2, 14, True)

    monkeypatch.setenv("AWS_REGION", "us-west-2")
    refused = run(server)
    assert "InvalidToken" in refused.errors
    assert "to/ken" not in refused.errors + refused.trace


def test_s3_without_credentials_is_anonymous(run, serve, monkeypatch):
    server = serve(http_cache(lambda r: "Authorization" in r.headers and r.answer(403)))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    assert_plain_cache(run, replace(server, url="s3://bucket"))
