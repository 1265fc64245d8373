"""What hits and what misses, from one process to the next."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

FOREIGN = "x86-64-v3" if platform.machine() == "aarch64" else "aarch64"


def test_a_warm_start_neither_parses_nor_compiles(layers, run):
    cold, warm = run(layers("a.mlir")), run("a.mlir")
    assert (cold["cache"], warm["cache"]) == ("compiled", "disk")
    assert cold["result"] == warm["result"]
    assert (cold["events"]["parse"], cold["events"]["miss"], cold["events"]["store"]) == (1, 1, 1)
    assert {kind: n for kind, n in warm["events"].items() if n} == {
        "disk_hit": 1,
        "load": 1,
        "direct_launch": 1,
    }


def test_a_warm_hit_opens_one_file(layers, run, kiln_path, files, monkeypatch):
    layers("a.mlir", "tanh", "sine", "cosine")
    run(layers("b.mlir", "tanh", "sine", "abs"))
    assert run("a.mlir")["events"]["kernel_hit"] > 0
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # which cannot run under a tracer
    tracer = ["strace", "-f", "-y", "-o", "calls", "-e", "trace=/^open"]
    command = [kiln_path, "run", "a.mlir", "--random", "--require-cached"]
    subprocess.run([*tracer, *command], check=True, capture_output=True)
    opened = re.findall(r"= \d+<(.*)>$", Path("calls").read_text(), re.MULTILINE)
    assert len([path for path in opened if Path(path) in files()]) == 1


def test_programs_that_differ_in_names_share_code_and_keep_their_names(layers, run, report, kiln):
    layers("images.mlir", name="images")
    layers("tokens.mlir", name="tokens")
    names = ["images", "tokens"] * 2
    assert [run(f"{name}.mlir")["cache"] for name in names] == ["compiled"] + ["disk"] * 3
    for name in names:
        assert report("inspect", f"{name}.mlir")["arguments"][0]["name"] == name
        refusal = kiln("run", f"{name}.mlir", "-i", "[1]", "-i", 1, status=2)
        assert f"({name})" in refusal.stderr


def test_spelling_paths_threads_and_ordinals_do_not_enter_the_key(layers, run):
    cold = run(layers("a.mlir"), "--threads=1")
    text = Path("a.mlir").read_text().replace("%v", "%value").replace("\n", "\n\n  ")
    Path("b.mlir").write_text("// a comment\n" + text.replace("@main", "@forward"))
    for program in ("a.mlir", "b.mlir"):
        warm = run(program, "--threads=3", "--cpu-device-count=2", "--device=cpu:1")
        assert (warm["cache"], warm["result"]) == ("disk", cold["result"])


@pytest.mark.parametrize("change", [{"scale": 0.25}, {"rows": 9}])
def test_an_edited_file_is_a_miss(layers, run, change):
    run(layers("a.mlir"))
    edited = run(layers("a.mlir", **change))
    assert (edited["cache"], edited["result"]) == (
        "compiled",
        run("a.mlir", "--no-cache")["result"],
    )


def test_each_entry_function_has_its_own_code(kiln):
    for _ in range(2):
        assert "[-1, -2]" in kiln("run", "axpy.mlir", "--entry=flip", "-i", "[1, 2]").stdout
        assert "[7, 7, 7]" in kiln("run", "axpy.mlir", "-i", 2, "-i", 3, "-i", 1).stdout


def test_an_avx512_entry_is_a_miss_for_avx2(layers, report, kiln):
    def fill(target):
        return report("compile", "a.mlir", "--target", target)[0]

    layers("a.mlir")
    assert [fill("x86-64-v4")["cache"] for _ in range(2)] == ["compiled", "disk"]
    explained = kiln("cache", "explain", "a.mlir", "--target=x86-64-v3").stdout
    assert explained.startswith("miss: the target was x86-64-v4, now x86-64-v3")
    kiln("compile", "a.mlir", "--target=x86-64-v3", "--require-cached", status=1)
    narrow = fill("x86-64-v3")
    assert (narrow["cache"], narrow["kernels_reused"]) == ("compiled", 0)
    assert fill("x86-64-v4")["cache"] == "disk"


def test_foreign_code_is_cached_but_never_run(layers, kiln, run):
    kiln("compile", layers("a.mlir"), "--target", FOREIGN)
    refusal = kiln("run", "a.mlir", "--random", "--target", FOREIGN, status=2)
    assert "cannot run" in refusal.stderr
    assert run("a.mlir")["cache"] == "compiled"


def test_changing_one_layer_compiles_one_kernel(layers, run):
    first = run(layers("a.mlir", "tanh", "sine", "cosine", "abs"))
    assert first["events"]["kernel_compile"] == first["kernels"] >= 4
    second = run(layers("b.mlir", "tanh", "sine", "logistic", "abs"))
    assert second["events"]["kernel_compile"] == 1
    assert second["events"]["kernel_hit"] == second["kernels"] - 1
    assert second["result"] == run("b.mlir", "--no-cache")["result"]


def test_the_directory_can_be_moved(layers, run, cache_dir):
    run(layers("a.mlir"))
    shutil.move(cache_dir, "elsewhere")
    assert run("a.mlir", "--cache-dir=elsewhere")["cache"] == "disk"


def test_a_read_only_cache_is_not_touched(layers, run, cache_dir):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in cache_dir.rglob("*")}

    run(layers("a.mlir"))
    before = snapshot()
    assert run("a.mlir", "--cache-read-only")["cache"] == "disk"
    assert run(layers("b.mlir", "sine"), "--cache-read-only")["cache"] == "compiled"
    assert snapshot() == before


@pytest.mark.parametrize("flag", ["--no-cache", "--no-disk-cache", "--cache-device-types=GPU"])
def test_flags_keep_a_run_off_the_disk(layers, run, cache_dir, flag):
    run(layers("a.mlir"), flag)
    assert not cache_dir.exists()
    run("a.mlir")
    assert run("a.mlir", flag)["events"]["compile"] == 1


def test_require_cached_makes_a_miss_an_error(layers, kiln, run):
    refusal = kiln("run", layers("a.mlir"), "--random", "--require-cached", status=1)
    assert "--require-cached" in refusal.stderr
    kiln("compile", "a.mlir")
    assert run("a.mlir", "--require-cached")["cache"] == "disk"


@pytest.mark.parametrize("by_environment", [False, True])
def test_an_async_run_is_interpreted_and_leaves_its_code_behind(run, monkeypatch, by_environment):
    flags = ["--compile-policy=async"]
    if by_environment:
        monkeypatch.setenv("KILN_FLAGS", flags.pop())
    first = run("axpy.mlir", *flags)
    assert (first["path"], first["cache"], first["events"]["fallback"]) == (
        "interpreter",
        "none",
        1,
    )
    runs = run("axpy.mlir", "--repeat=2", *flags)["runs"]
    assert [(r["path"], r["cache"]) for r in runs] == [("direct", "disk"), ("direct", "memory")]
