"""Damage, a full disk and a missing or unsafe directory never cost the run."""

import resource
from pathlib import Path

import pytest


def truncated(data, at):
    return data[:at]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


@pytest.mark.parametrize("damage", [truncated, flipped])
def test_damage_gives_the_right_result_and_the_next_run_hits(run, files, full, damage):
    """Every file is damaged at once, so that the repair meets the damage in each of them."""
    expected = run("axpy.mlir")["result"]
    sound = {path: path.read_bytes() for path in files()}
    longest = max(map(len, sound.values()))
    sample = [*range(0, 64, 7), *range(64, longest, longest // 8), longest - 1]
    for at in range(longest) if full else sample:
        for path, data in sound.items():
            path.write_bytes(damage(data, min(at, len(data) - 1)))
        repair, after = run("axpy.mlir"), run("axpy.mlir")
        assert (repair["cache"], after["cache"]) == ("compiled", "disk"), at
        assert repair["result"] == after["result"] == expected, at


def test_damage_to_any_one_file_is_repaired(layers, run, cache_dir):
    programs = [layers("a.mlir"), layers("b.mlir", name="y")]
    expected = [run(program)["result"] for program in programs]
    sound = {path: path.read_bytes() for path in cache_dir.rglob("*") if path.is_file()}
    damage_seen = 0
    for victim in sound:
        for path, data in sound.items():
            path.write_bytes(flipped(data, len(data) - 1) if path == victim else data)
        repairs = [run(program) for program in reversed(programs)]
        assert [repair["result"] for repair in repairs] == expected
        assert [run(program)["cache"] for program in programs] == ["disk"] * 2
        damage_seen += any(repair["events"]["damage"] for repair in repairs)
    assert damage_seen >= 2


def test_an_entry_under_another_key_is_a_miss(layers, run, files):
    run(layers("a.mlir"), "--cache-dir=other")
    stranger = max(files(Path("other")), key=lambda path: path.stat().st_size)
    expected = run(layers("b.mlir", "sine"))["result"]
    for path in files():
        path.write_bytes(stranger.read_bytes())
    again = run("b.mlir")
    assert (again["cache"], again["result"]) == ("compiled", expected)


@pytest.fixture
def warning(kiln, layers):
    """Checks that a run and many compiles each succeed with one warning, and returns it."""

    def check(*flags, **options):
        arguments = ["axpy.mlir", "-i", 2, "-i", 3, "-i", 1]
        ran = kiln("run", *arguments, *flags, **options)
        assert "[7, 7, 7]" in ran.stdout
        for done in (ran, kiln("compile", *programs, *flags, **options)):
            (line,) = done.stderr.splitlines()
            assert line.startswith("kiln: warning: ")
        return line

    programs = [layers("a.mlir"), layers("b.mlir", "sine", "abs")]
    return check


@pytest.mark.parametrize("room", [0, 100])
def test_a_full_disk_costs_one_warning(warning, kiln, report, run, room):
    """A limit on the size of files fails writes where a full disk would, and needs no mount."""
    line = warning(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "too large" in line
    assert report("cache", "verify")["damaged"] == []
    assert [run("axpy.mlir")["cache"] for _ in range(2)] == ["compiled", "disk"]


def test_no_home_costs_one_warning(warning, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    assert "HOME" in warning()


def test_a_home_that_cannot_hold_a_cache_costs_one_warning(warning, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(Path("axpy.mlir").resolve()))
    assert "axpy.mlir" in warning()


def test_the_default_is_private_and_under_the_home(run, monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    run("axpy.mlir", umask=0)
    directory = tmp_path / ".cache" / "kiln"
    assert {path.stat().st_mode & 0o077 for path in [directory, *directory.rglob("*")]} == {0}


def test_a_directory_that_others_can_write_is_refused_unless_trusted(warning, run, cache_dir):
    run("axpy.mlir")
    cache_dir.chmod(0o777)
    assert "--cache-trust-dir" in warning()
    assert run("axpy.mlir")["cache"] == "compiled"
    assert run("axpy.mlir", "--cache-trust-dir")["cache"] == "disk"


def test_a_trace_that_cannot_be_written_costs_one_warning(warning):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))}
    assert "trace" in warning("--trace=trace.json", "--no-disk-cache", **limit)


@pytest.mark.parametrize(
    "flag",
    ["--cache-read-only", "--no-disk-cache", "--cache-device-types=cpus", "--cache-max-bytes=100"],
)
def test_compile_says_if_the_disk_does_not_take_the_code(kiln, layers, flag):
    assert "(cache none)" in kiln("compile", layers("model.mlir", "tanh"), flag).stdout
