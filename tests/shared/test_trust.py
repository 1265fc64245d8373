"""Nothing is loaded that a key does not vouch for, and no secret is shown."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

import pytest
from tests.shared import servers

SECRET = "hunter2"


def entry_of(server, rank):
    key = rank.trace.split('"name":"shared_store"')[1].split('"key":"')[1][:32]
    return server.folder / key[:2] / f"{key}.02.kiln"


def assert_rejected(rank):
    """The only code that it linked is what it compiled, and that gave the right result."""
    assert rank.cache == "compiled"
    assert len(rank.events("damage")) == len(rank.events("load")) == 1
    assert ["is not loaded" in warning for warning in rank.warnings] == [True]


def test_an_entry_is_signed_as_documented(run, folder):
    sealed = entry_of(folder, run(folder)).read_bytes()
    key = hashlib.blake2b(Path("key").read_bytes().strip(), digest_size=32).digest()
    assert sealed[:8] == b"kils\1\0\2\0"
    assert sealed[-32:] == hashlib.blake2b(sealed[:-32], key=key, digest_size=32).digest()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: b"",
    ],
    ids=["changed", "cut", "extended", "emptied"],
)
def test_a_tampered_entry_is_replaced(run, folder, tamper):
    entry = entry_of(folder, run(folder))
    entry.write_bytes(tamper(entry.read_bytes()))
    assert_rejected(run(folder))
    assert run(folder).cache == "shared"


def test_a_tampered_entry_in_redis(run, start):
    redis = start(servers.redis_server)
    run(redis)
    (key,) = servers.redis_cli(redis, "KEYS", "*")
    servers.redis_cli(redis, "SETRANGE", key, "500", "tampered")
    assert_rejected(run(redis))
    servers.redis_cli(redis, "DEL", key)
    servers.redis_cli(redis, "LPUSH", key, "a list")
    assert_rejected(run(redis))
    assert run(redis).cache == "shared"


@pytest.mark.parametrize("renames", [False, True])
def test_an_entry_moved_to_another_key(run, folder, renames):
    one, two = (entry_of(folder, run(folder, number=number)) for number in (1, 2))
    moved = one.read_bytes()
    two.write_bytes(two.read_bytes()[:40] + moved[40:] if renames else moved)
    assert_rejected(run(folder, number=2))


def test_an_entry_signed_with_another_key_or_with_none(run, service):
    run(service, key=servers.write_key("other"))
    assert_rejected(run(service))
    run(service, "--shared-cache-trust", key=None, number=2)
    assert_rejected(run(service, "--shared-cache-trust", number=2))


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")])
def test_what_is_no_plain_file_is_not_read(run, folder, make):
    entry = entry_of(folder, run(folder))
    entry.unlink()
    make(entry)
    assert_rejected(run(folder))


def test_an_entry_over_the_limit_is_not_read(run, service):
    run(service, size=10_000)
    reader = run(service, "--shared-cache-max-entry-bytes=20K", "--shared-cache-read-only")
    assert_rejected(reader)
    assert reader.requests == ["get entry: unfit"]


def test_a_lease_that_no_key_vouches_for_holds_nobody_up(run, folder):
    entry = entry_of(folder, run(folder))
    entry.rename(entry.with_suffix(".0.lease"))
    rank = run(folder)
    assert rank.cache == "compiled"
    assert rank.requests.count("get lease: done") == 1


def test_keys_rotate_without_a_recompile(run, folder):
    old, new = Path("key").read_text(), Path(servers.write_key("new")).read_text()
    Path("announced").write_text(old + new)
    Path("promoted").write_text(new + old)
    run(folder)
    assert run(folder, key="promoted").cache == "shared"
    run(folder, key="promoted", number=2)
    assert run(folder, key="announced", number=2).cache == "shared"
    assert run(folder, key="new", number=2).cache == "shared"
    assert_rejected(run(folder, key="new"))


@pytest.mark.parametrize(
    ("key", "words"), [(None, "--shared-cache-key-file"), ("absent", "No such"), ("short", "32")]
)
def test_without_a_key_it_is_refused(run, report, shared_flags, folder, key, words):
    Path("short").write_text(SECRET)
    run(folder)
    rank = run(folder, key=key)
    assert (rank.cache, rank.requests) == ("compiled", [])
    assert [words in warning for warning in rank.warnings] == [True]
    assert SECRET not in rank.errors + rank.trace
    shared = report("cache", "stats", *shared_flags(folder, key), status=1)["shared"]
    assert not shared["usable"]
    assert words in shared["error"]


def test_trust_does_without_a_key(run, folder):
    trusting = [run(folder, "--shared-cache-trust", key=None) for _ in range(2)]
    assert [(rank.cache, rank.warnings) for rank in trusting] == [("compiled", []), ("shared", [])]


# Secrets


@pytest.mark.parametrize("user", [f"me:{SECRET}", f":{SECRET}", SECRET, f"me:a/b?{SECRET}@#"])
def test_a_password_is_never_shown(run, kiln, start, shared_flags, user):
    # Without AUTH, Redis repeats the command in its error.
    redis = start(servers.redis_server, "--rename-command", "AUTH", "")
    server = replace(redis, url=redis.url.replace("://", f"://{user}@"))
    rank = run(server)
    assert len(rank.warnings) == 1
    shown = [rank.output, rank.errors, rank.trace]
    for command, status in [("flags", 0), ("flags --json", 0), ("cache stats --json", 1)]:
        done = kiln(*command.split(), *shared_flags(server), status=status)
        assert f"redis://***@{servers.HOST}" in done.stdout
        shown += [done.stdout, done.stderr]
    assert [text for text in shown if SECRET in text] == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"--shared-cache=redis://:{SECRET}@localhost:0", "port"),
        (f"--shared-cache=redis://:{SECRET}", "port"),
        (f"--shared-cache=redis://:{SECRET}%zz@localhost:1", "escape"),
        (f"--shared-cache=redis://:{SECRET}@localhost:1/x", "database"),
        (f"--shared-cache=redis:/:{SECRET}@localhost:1", "scheme"),
        (f"--shared-cache=ftp://me:{SECRET}@localhost:1", "must start with"),
        (f"--shared-cache=http://localhost:1/?token={SECRET}", "only these options: layout"),
        (f"--shared-cache=http://:a%0d%0a{SECRET}@localhost:1", "control character"),
        (f"--shared-cache=s3://me:{SECRET}@bucket", "AWS's variables"),
        (f"--shared-cache=file://{SECRET}/relative", "whole path"),
        (f"--shared-cache='redis://:{SECRET}@localhost:1", "quote"),
        (f"--shared-cache= redis://:{SECRET}@localhost:1", "not a flag"),
        (f"--shared-cache=redis://:a {SECRET}@localhost:1", "not a flag"),
        (f"--shared-cache-trust redis://:{SECRET}@localhost:1", "true or false"),
    ],
)
def test_a_mistake_is_explained_without_the_password(kiln, flags, words):
    done = kiln("flags", status=2, env=os.environ | {"KILN_FLAGS": flags})
    assert words in done.stderr
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize("words", ["--shared-cache={} flags", "cache stats {}"])
def test_a_misplaced_url_is_quoted_without_the_password(kiln, words):
    done = kiln(*words.format(f"redis://me:{SECRET}@localhost:1").split(), status=2)
    assert "redis://***@localhost:1" in done.stderr
    assert SECRET not in done.stderr
