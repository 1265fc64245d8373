"""`kiln cache`, `kiln compile`, the log of misses and the trace."""

import json
import os
import re
import time
from pathlib import Path

import pytest


def test_looking_at_a_missing_cache_does_not_make_it(report, cache_dir):
    stats = report("cache", "stats")
    assert (stats["directory"], stats["entries"], stats["bytes"]) == (str(cache_dir), 0, 0)
    assert report("cache", "list") == []
    for command in ("verify", "prune", "clear"):
        assert report("cache", command)["entries"] == 0
    assert report("cache", "explain", "axpy.mlir")["reason"] == "nothing like it is cached"
    assert not cache_dir.exists()


def test_stats_and_list_agree(kiln, report, layers):
    kiln("compile", "axpy.mlir", layers("a.mlir"), "--target=x86-64-v3")
    entries, stats = report("cache", "list"), report("cache", "stats", "--cache-max-bytes=3M")
    assert (stats["entries"], stats["max_bytes"]) == (len(entries), 3 << 20)
    assert stats["bytes"] == sum(entry["bytes"] for entry in entries)
    assert {entry["summary"] for entry in entries} - {""} == {
        "axpy.mlir @main(f32[], f32[3], f32[3]) for x86-64-v3",
        "a.mlir @main(f32[8,64], f32[64,64]) for x86-64-v3",
    }
    assert len(kiln("cache", "list").stdout.splitlines()) == len(entries)
    assert f"entries    {len(entries)} of " in kiln("cache", "stats").stdout


def test_verify_finds_and_removes_damage(kiln, report, files):
    kiln("compile", "axpy.mlir")
    count = report("cache", "verify")["entries"]
    victim = max(files(), key=lambda path: path.stat().st_size)
    data = victim.read_bytes()
    victim.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert "DAMAGED" in kiln("cache", "verify", "--cache-read-only", status=1).stdout
    (damaged,) = report("cache", "verify", status=1)["damaged"]
    assert damaged["key"] == victim.stem
    after = report("cache", "verify")
    assert (after["entries"], after["damaged"]) == (count - 1, [])


def test_prune_goes_by_last_use(kiln, report, layers, run, files):
    kiln("compile", layers("used.mlir"), layers("idle.mlir", "sine"))
    long_ago = time.time() - 10 * 24 * 3600
    for path in files():
        os.utime(path, (long_ago, long_ago))
    run("used.mlir")
    assert report("cache", "prune", "--max-idle-days=11")["entries"] == 0
    assert report("cache", "prune", "--max-idle-days=9")["entries"] > 0
    assert [run(name)["cache"] for name in ("used.mlir", "idle.mlir")] == ["disk", "compiled"]
    kiln("cache", "prune", "--cache-max-files=2")
    assert report("cache", "stats")["entries"] == 2


def test_stores_keep_to_the_cap(kiln, report, layers, traced):
    programs = [layers(f"{i}.mlir", scale=i + 0.5) for i in range(40)]
    kiln("compile", *programs, "--cache-max-bytes=64K", "--trace=trace.json")
    assert 0 < report("cache", "stats")["bytes"] <= 64 << 10
    assert "disk_eviction" in [event["name"] for event in traced("trace.json")]


def test_clear_removes_only_entries(kiln, report, run, cache_dir):
    run("axpy.mlir")
    (cache_dir / "notes.txt").write_text("mine")
    kiln("cache", "clear", "--cache-read-only", status=2)
    stats = report("cache", "stats")
    assert report("cache", "clear") == {"entries": stats["entries"], "bytes": stats["bytes"]}
    assert (cache_dir / "notes.txt").exists()
    assert run("axpy.mlir")["cache"] == "compiled"


def test_a_bundle_warms_another_cache(report, run):
    cold = run("axpy.mlir")
    exported = report("cache", "export", "bundle")
    assert report("cache", "import", "bundle", "--cache-dir=other") == exported
    warm = run("axpy.mlir", "--cache-dir=other")
    assert (warm["cache"], warm["result"]) == ("disk", cold["result"])


def test_bad_bundles_are_refused(kiln):
    kiln("compile", "axpy.mlir")
    kiln("cache", "export", "bundle")
    Path("cut").write_bytes(Path("bundle").read_bytes()[:-20])
    for path in ("cut", "axpy.mlir", "absent"):
        assert path in kiln("cache", "import", path, "--cache-dir=other", status=1).stderr
    kiln("cache", "verify", "--cache-dir=other")
    kiln("cache", "export", "absent/bundle", status=1)


def test_explain_says_hit_and_changes_nothing(kiln, report, layers, files):
    kiln("compile", layers("a.mlir"))
    before = files()
    assert kiln("cache", "explain", "a.mlir").stdout == "hit: disk\n"
    assert report("cache", "explain", layers("b.mlir", name="y")) == {"hit": True, "cache": "disk"}
    assert not report("cache", "explain", layers("c.mlir", "sine"))["hit"]
    assert files() == before


@pytest.mark.parametrize(
    ("activation", "change", "reason"),
    [
        ("tanh", {"rows": 9}, "argument 0 was f32[8,64], now f32[9,64]"),
        ("tanh", {"scale": 0.25}, "the same ops have other constants, attributes or inner types"),
        ("sine", {}, "the ops differ"),
    ],
)
def test_explain_names_the_difference_from_the_nearest(kiln, layers, activation, change, reason):
    kiln("compile", layers("a.mlir"), layers("far.mlir", "abs", "abs", rows=9), "axpy.mlir")
    explained = kiln("cache", "explain", layers("b.mlir", activation, **change)).stdout
    assert explained.startswith(f"miss: {reason} (nearest: a.mlir @main(f32[8,64], f32[64,64]) for")


def test_many_differences_are_cut_short(kiln, report):
    def write(path, size):
        arguments = ", ".join(f"%a{i}: tensor<{size}xf32>" for i in range(7))
        Path(path).write_text(f"func.func @main({arguments}) {{ return }}")
        return path

    kiln("compile", write("a.mlir", 1))
    reason = report("cache", "explain", write("b.mlir", 2))["reason"]
    assert "argument 3 was f32[1], now f32[2]; and 3 more (nearest" in reason


@pytest.mark.parametrize("flags", [[], ["--no-disk-cache"]])
def test_a_flag_logs_why_each_compile_was_needed(kiln, layers, flags):
    programs = [layers("a.mlir"), layers("b.mlir", rows=9)]
    first, second = kiln("compile", *programs, "--explain-misses", *flags).stderr.splitlines()
    assert re.fullmatch(r"kiln: cache miss: a.mlir .*: nothing like it is cached", first)
    assert second.startswith("kiln: cache miss: b.mlir @main(f32[9,64], f32[64,64])")
    assert ": argument 0 was f32[8,64], now f32[9,64] (nearest: a.mlir" in second


def test_the_log_is_silent_on_a_hit(kiln):
    kiln("compile", "axpy.mlir")
    assert kiln("run", "axpy.mlir", "--random", "--explain-misses").stderr == ""


def test_compile_shows_progress_and_goes_on_past_a_bad_program(kiln, layers, run):
    Path("bad.mlir").write_text("?")
    done = kiln("compile", "axpy.mlir", "bad.mlir", layers("a.mlir"), "axpy.mlir", status=1)
    assert re.findall(r"^\[(\d)/4\] (\S+): .*cache (\w+)", done.stdout, re.MULTILINE) == [
        ("1", "axpy.mlir", "compiled"),
        ("3", "a.mlir", "compiled"),
        ("4", "axpy.mlir", "disk"),
    ]
    assert "bad.mlir:1:1" in done.stderr
    assert done.stderr.endswith("1 of 4 programs failed\n")
    assert run("a.mlir")["cache"] == "disk"


def test_the_trace_has_every_counted_event(layers, run):
    counts = run(layers("a.mlir", "tanh", "sine"), "--repeat=3", "--trace=trace.json")["events"]
    _, *events = json.loads(Path("trace.json").read_text())
    names = [event["name"] for event in events]
    assert {kind: names.count(kind) for kind in counts} == counts
    assert (counts["compile"], counts["memory_hit"]) == (1, 2)
    whole = events[names.index("compile")]
    assert whole["ph"] == "X"
    assert re.fullmatch("[0-9a-f]{32}", whole["args"]["key"])
    for kernel in (event for event in events if event["name"] == "kernel_compile"):
        assert whole["ts"] <= kernel["ts"] < kernel["ts"] + kernel["dur"]
        assert kernel["ts"] + kernel["dur"] <= whole["ts"] + whole["dur"] + 0.01


def test_any_file_name_stays_text(kiln, report, layers):
    name = layers(os.fsdecode('a"\\\n\té'.encode() + b"\xff\xed\xa0\x80.mlir"))
    kiln("compile", name, "--trace=trace.json")
    (miss,) = [e for e in json.loads(Path("trace.json").read_bytes()) if e["name"] == "miss"]
    assert miss["args"]["message"].startswith('a"\\??é????.mlir @main')
    assert any(entry["summary"].startswith('a"\\??') for entry in report("cache", "list"))


def test_a_trace_that_cannot_be_created_is_refused(kiln):
    assert "absent/t.json" in kiln("devices", "--trace=absent/t.json", status=1).stderr
