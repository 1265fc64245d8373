"""Flags, devices, the cache, the command, and the package as a whole."""

import json
import os
import re
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
from samples import binary

import kiln

X = np.arange(8, dtype=np.float32)


def test_keywords_override_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("KILN_FLAGS", "--threads=3 --cpu-device-count=2 --flush-subnormals")
    folder = tmp_path / os.fsdecode(b"a \xff cache")
    context = kiln.Context(threads=5, flush_subnormals=False, cache_dir=folder, target=None)
    flags = context.flags()
    assert (flags["threads"], flags["flush_subnormals"]) == ("5", "false")
    assert Path(flags["cache_dir"]) == context.cache_stats().directory == folder
    assert [device.threads for device in context.devices()] == [5, 5]


def test_a_wrong_flag_is_refused():
    with pytest.raises(kiln.InvalidArgumentError, match="did you mean --threads"):
        kiln.Context(thread=2)
    with pytest.raises(kiln.InvalidArgumentError, match="whole number"):
        kiln.Context(threads=1.5)
    with pytest.raises(ValueError, match="null"):
        kiln.Context(cache_dir="a\0b")


def test_devices_are_those_that_the_command_lists(context, report):
    listed = report("devices", "--cpu-device-count=2")
    assert [device.name for device in context.devices()] == [row["name"] for row in listed]
    assert [str(device) for device in context.devices()][:2] == ["cpu:0", "cpu:1"]


def test_work_goes_to_the_device_that_is_named(context):
    second = context.devices()[1]
    add = context.compile(binary(), device="/cpu:1")
    on_first = context.tensor(X)
    (result,) = add(X, context.tensor(on_first, device=second))
    assert add.device == result.device == second
    np.testing.assert_array_equal(result, 2 * X)
    with pytest.raises(kiln.InvalidArgumentError, match="CPU:1, got one on"):
        add(X, on_first)
    with pytest.raises(kiln.NotFoundError):
        context.compile(binary(), device="cpu:2")
    with pytest.raises(TypeError, match="a name such as"):
        context.compile(binary(), device=1)


def test_statistics_follow_a_program_through_the_tiers(context, cache_dir):
    assert [context.compile(binary()).info.cache for _ in range(2)] == ["compiled", "memory"]
    stats = context.cache_stats()
    assert (stats.compiles, stats.misses, stats.memory_hits, stats.disk_hits) == (1, 1, 1, 0)
    assert (stats.directory, stats.entries > 0, stats.bytes > 0) == (cache_dir, True, True)
    later = kiln.Context(require_cached=True)
    later.compile(binary())(X, X)
    assert (later.cache_stats().disk_hits, later.events()["direct_launch"]) == (1, 1)
    with pytest.raises(kiln.NotFoundError):
        later.compile(binary("multiply"))
    assert kiln.Context(no_cache=True).cache_stats() == kiln.CacheStats(0, 0, 0, 0, 0, None, 0, 0)


def test_the_command_and_the_package_share_a_cache(python, context, tmp_path):
    (tmp_path / "add.mlir").write_text(binary())
    context.compile(tmp_path / "add.mlir")
    done = python("-m", "kiln", "run", tmp_path / "add.mlir", "--random", "--json")
    assert json.loads(done.stdout)["cache"] == "disk"
    assert kiln.__version__ in python("-m", "kiln", "--version").stdout
    python("-m", "kiln", "--nonsense", status=2)


def test_a_warning_is_pythons(tmp_path):
    (tmp_path / "file").touch()

    def work():
        return kiln.Context(cache_dir=tmp_path / "file" / "cache").compile(binary())(X, X)

    with pytest.warns(RuntimeWarning, match="kiln: .*file/cache"):
        np.testing.assert_array_equal(work()[0], 2 * X)
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        work()


def test_every_status_but_cancellation_has_an_exception(root):
    header = (root / "include/kiln/status.h").read_text()
    for name, number in re.findall(r"KILN_(\w+) = ([1-9]\d*)", header):
        expected = {"CANCELLED": "", "IO_ERROR": "File"}.get(name, name.title().replace("_", ""))
        assert type(kiln._errors.of_status(int(number), "")) is getattr(kiln, expected + "Error")


def test_importing_loads_no_numpy(python):
    python("-c", "import kiln, sys; kiln.devices(); assert 'numpy' not in sys.modules")


def test_the_extension_exports_only_its_entry():
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", kiln._native.__file__]
    assert subprocess.check_output(command, text=True).split() == ["PyInit__native"]


def test_the_manual_names_all_that_is_public(root):
    manual = (root / "docs/python.md").read_text()
    classes = (kiln.Context, kiln.Executable, kiln.Tensor)
    members = [name for class_ in classes for name in dir(class_) if not name.startswith("_")]
    quoted = " ".join(re.findall(r"`[^`\n]+`", manual))
    assert [name for name in kiln.__all__ + members if not re.search(rf"\b{name}\b", quoted)] == []


def test_the_benchmark_runs(python, root):
    times = json.loads(python(root / "bench/call.py", "--seconds=0", "--json").stdout)
    assert min(times.values()) > 0


def test_a_child_flushes_what_it_compiled_to_the_shared_cache(script, tmp_path):
    printed = script(f"""
        shared = dict(shared_cache="file://{tmp_path}", shared_cache_trust=True, no_disk_cache=True)
        shared |= dict(shared_cache_timeout_ms=100_000, shared_cache_flush_ms=100_000)
        context = kiln.Context(**shared)
        context.compile(binary())
        if not os.fork():
            context.compile(binary("multiply"))
            os._exit(not context.flush_cache())
        print(os.wait()[1], context.flush_cache())
        later = kiln.Context(**shared)
        print(*(later.compile(binary(op)).info.cache for op in ("add", "multiply")))
        print(later.cache_stats().shared_hits)
    """)
    assert printed == ["0", "True", "shared", "shared", "2"]
