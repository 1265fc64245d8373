"""The shared tier on each real service."""

import json
import os
import stat
import time
from dataclasses import replace
from pathlib import Path

import pytest
from tests.shared import servers
from tests.shared.servers import redis_cli


def with_user(server, user, rest=""):
    return replace(server, url=server.url.replace("://", f"://{user}@") + rest)


def assert_shares(run, server, *flags, **options):
    first, second = run(server, *flags, **options), run(server, *flags, **options)
    assert (first.cache, first.warnings) == ("compiled", [])
    assert (second.cache, second.warnings) == ("shared", [])
    return first, second


def assert_unused(rank, words):
    assert rank.cache == "compiled"
    assert len(rank.warnings) == 1
    assert words in rank.warnings[0]


def test_one_rank_compiles_and_the_next_loads_in_one_request(run, service):
    first, second = assert_shares(run, service)
    assert len(first.events("shared_store")) == 1
    assert len(first.requests) <= 7
    assert second.requests == ["get entry: done"]
    assert len(second.events("shared_hit")) == 1
    assert second.events("compile") == second.events("kernel_compile") == []

    again = run(service, f"--cache-dir={second.name}")
    assert (again.cache, again.requests, again.events("parse")) == ("disk", [], [])


def test_a_large_entry_arrives_whole(run, service):
    assert_shares(run, service, size=600_000)


def test_stats_cover_the_tier(run, report, kiln, service, shared_flags):
    sent = [run(service, number=number).events("shared_request") for number in (1, 2)]
    size = sum(int(m.split()[-2]) for each in sent for m in each if m.startswith("put entry"))
    shared = report("cache", "stats", *shared_flags(service))["shared"]
    is_listed = not service.url.startswith("http")
    assert shared.pop("round_trip_ms") > 0
    assert shared == {
        "url": service.url,
        "usable": True,
        "can_lease": True,
        "read_only": False,
        "keys": 1,
        "entries": 2 if is_listed else None,
        "bytes": size if is_listed else None,
    }
    text = kiln("cache", "stats", "--no-disk-cache", *shared_flags(service)).stdout
    assert text.startswith(f"shared     {service.url}\n")
    assert "leases     yes" in text


def test_read_only_writes_nothing(run, service):
    reader = run(service, "--shared-cache-read-only")
    assert (reader.cache, reader.requests) == ("compiled", ["get entry: absent"])
    assert run(service).cache == "compiled"
    assert run(service, "--shared-cache-read-only").cache == "shared"


# How it meets the rest of kiln


def entries(server):
    return sorted(server.folder.rglob("*.kiln"))


def test_it_works_without_a_disk(run, folder):
    first, _ = assert_shares(run, folder, "--no-disk-cache")
    assert not Path(first.name).exists()


@pytest.mark.parametrize(
    "flag", ["--mode=on_demand", "--mode=auto_jit", "--pjrt-allow=CPU", "--compile-policy=lazy"]
)
def test_every_mode_and_path_shares(run, folder, flag):
    assert_shares(run, folder, flag)


def test_no_cache_and_an_empty_url_turn_it_off(run, folder):
    assert run(folder, "--no-cache").requests == run(folder, "--shared-cache=").requests == []
    assert entries(folder) == []


def test_another_spelling_hits(run, report, folder, shared_flags):
    run(folder)
    Path("other.mlir").write_text(Path("add1.mlir").read_text().replace("%x", "%renamed"))
    assert report("run", "other.mlir", "-i", "1", *shared_flags(folder))["cache"] == "shared"


def test_another_target_misses(run, folder):
    run(folder)
    assert run(folder, "--flush-subnormals").cache == "compiled"


def test_compile_fills_it_even_from_the_disk(kiln, run, folder, program, shared_flags):
    path, _ = program(1)
    kiln("compile", path)
    assert "(cache disk)" in kiln("compile", path, *shared_flags(folder)).stdout
    assert run(folder, "--require-cached").cache == "shared"


def test_compile_says_whether_a_tier_took_the_code(kiln, folder, program, shared_flags):
    command = ["compile", program(1)[0], "--no-disk-cache", *shared_flags(folder)]
    assert "(cache none)" in kiln(*command, "--shared-cache-max-entry-bytes=100").stdout
    assert "(cache compiled)" in kiln(*command).stdout
    assert "(cache shared)" in kiln(*command).stdout


def test_explain_and_require_cached_see_it(kiln, run, folder, program, shared_flags):
    path, _ = program(1)
    assert kiln("cache", "explain", path, *shared_flags(folder)).stdout.startswith("miss")
    kiln("run", path, "-i", "1", "--require-cached", *shared_flags(folder), status=1)
    run(folder)
    assert kiln("cache", "explain", path, *shared_flags(folder)).stdout == "hit: shared\n"


def test_no_library_is_loaded_until_a_request_is_made(run, start):
    server, env = start(servers.nginx_server), os.environ | {"LD_DEBUG": "files"}
    cold = run(server, env=env)
    warm = run(server, f"--cache-dir={cold.name}", env=env)
    for library in ("libcurl", "libsodium"):
        assert library in cold.errors
        assert library not in warm.errors
    assert "libhiredis" not in cold.errors


# file://


def test_files_take_the_permissions_of_the_folder(run, folder):
    folder.folder.chmod(0o2770)
    run(folder, umask=0o077)
    (entry,) = entries(folder)
    assert stat.S_IMODE(entry.stat().st_mode) == 0o660
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o2770
    assert list(entry.parent.iterdir()) == [entry]


def test_a_hit_marks_an_old_entry_as_used(run, folder):
    run(folder)
    (entry,) = entries(folder)
    os.utime(entry, (1000, 1000))
    run(folder, "--shared-cache-read-only")
    assert entry.stat().st_mtime == 1000
    run(folder)
    assert entry.stat().st_mtime > time.time() - 3600


def test_only_the_last_folder_is_made(run, folder):
    assert_shares(run, replace(folder, url=f"{folder.url}/a%20b@c"))
    assert (folder.folder / "a b@c").is_dir()
    assert_unused(run(replace(folder, url=f"{folder.url}/not/mounted")), "No such file")


# Redis


def test_redis_takes_a_password_a_database_a_prefix_and_a_lifetime(run, start):
    server = start(servers.redis_server, "--requirepass", "p@ss/w:rd")
    assert_shares(run, with_user(server, ":p%40ss%2Fw:rd", "/3?prefix=team/&ttl=5000"))
    login = ["--no-auth-warning", "-a", "p@ss/w:rd", "-n", "3"]
    (key,) = redis_cli(server, *login, "KEYS", "*")
    assert key.startswith("team/")
    assert 4000 < int(redis_cli(server, *login, "TTL", key)[0]) <= 5000
    assert run(with_user(server, "p%40ss%2Fw%3Ard", "/3?prefix=team/")).cache == "shared"
    assert_unused(run(server), "NOAUTH")


def test_redis_needs_only_get_set_and_del(run, start):
    server = start(servers.redis_server)
    redis_cli(server, "ACL", "SETUSER", "job", "on", ">one", "~kiln:*", "+get", "+set", "+del")
    redis_cli(server, "ACL", "SETUSER", "guest", "on", ">two", "~kiln:*", "+get")
    assert_shares(run, with_user(server, "job:one"))
    assert len(redis_cli(server, "KEYS", "*")) == 1
    assert run(with_user(server, "guest:two")).cache == "shared"
    assert_unused(run(with_user(server, "guest:two"), number=2), "NOPERM")
    assert_unused(run(with_user(server, "job:two")), "WRONGPASS")


def test_a_full_redis_still_serves_what_it_has(run, start):
    server = start(servers.redis_server)
    run(server)
    redis_cli(server, "CONFIG", "SET", "maxmemory", "1")
    assert_unused(run(server, number=2), "OOM")
    assert run(server).cache == "shared"


def test_stats_count_every_page_of_redis(report, start, shared_flags):
    server = start(servers.redis_server)
    pairs = [word for i in range(2500) for word in (f"kiln:{i}.kiln", "abc")]
    redis_cli(server, "MSET", *pairs, "other.kiln", "x", "kiln:0.lease", "x")
    shared = report("cache", "stats", *shared_flags(server))["shared"]
    assert (shared["entries"], shared["bytes"]) == (2500, 7500)


# TLS


@pytest.mark.parametrize("kind", [servers.redis_server, servers.nginx_server])
def test_tls_is_verified(run, start, kind):
    server = start(kind, tls=True)
    assert_shares(run, server, size=100_000)
    assert_unused(run(replace(server, flags=[])), "certificate")


def test_tls_checks_the_name(run, start):
    server = start(servers.nginx_server, tls=True, certified_name="DNS:other.invalid")
    assert_unused(run(server), "certificate")


# HTTP


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("flat", "[0-9a-f]" * 32 + ".02.kiln"),
        ("subdirs", "??/" + "[0-9a-f]" * 30 + ".02.kiln"),
        ("bazel", "ac/" + "[0-9a-f]" * 64),
    ],
)
def test_layouts_on_an_nginx_that_makes_no_folders(run, start, layout, pattern):
    server = start(servers.nginx_server, "dav_methods PUT DELETE MKCOL;")
    assert_shares(run, replace(server, url=f"{server.url}?layout={layout}"))
    files = [path for path in server.folder.rglob("*") if path.is_file()]
    assert len(files) == 1
    assert files == list(server.folder.glob(pattern))


def test_basic_and_bearer_credentials(run, start):
    Path("users").write_text("me:{PLAIN}s@cret\n")
    basic = f"auth_basic kiln; auth_basic_user_file {Path('users').resolve()};"
    server = start(servers.nginx_server, servers.WEBDAV + basic)
    assert_shares(run, with_user(server, "me:s%40cret"))
    assert_unused(run(with_user(server, "me:wrong")), "401")

    bearer = 'if ($http_authorization != "Bearer abc") { return 401; }'
    server = start(servers.nginx_server, servers.WEBDAV + bearer)
    assert_shares(run, with_user(server, ":abc"))


def test_a_server_without_delete_holds_nobody_up(run, start):
    server = start(servers.nginx_server, "dav_methods PUT; create_full_put_path on;")
    assert_shares(run, server)
    entries(server)[0].unlink()
    after_eviction = run(server)
    assert (after_eviction.cache, after_eviction.events("wait")) == ("compiled", [])


def test_a_server_that_only_reads_or_takes_small_files(run, start):
    assert_unused(run(start(servers.nginx_server, "")), "cannot write")
    small = "dav_methods PUT DELETE; create_full_put_path on; client_max_body_size 200;"
    assert_unused(run(start(servers.nginx_server, small)), "413")


# S3


def test_s3_refuses_a_wrong_secret_and_a_missing_bucket(run, s3, monkeypatch):
    assert_unused(run(replace(s3, url="s3://absent/kiln")), "NoSuchBucket")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert_unused(run(s3), "SignatureDoesNotMatch")


def test_s3_signs_any_prefix_and_region(run, kiln, s3, shared_flags, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    odd = replace(s3, url=f"{s3.url}/a b+c=é")
    assert_shares(run, odd)
    done = kiln("cache", "stats", "--json", *shared_flags(odd))
    assert json.loads(done.stdout)["shared"]["entries"] == 1
