"""What each command does when it is called well."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

COMMANDS = ["run", "bench", "compile", "check", "inspect", "devices", "flags", "rollout"]
PAGES = ["cli.md", "cache.md", "flags.md", "rollout.md"]
CACHE_COMMANDS = ["stats", "list", "verify", "prune", "clear", "explain", "export", "import"]
AXPY = ["axpy.mlir", "-i", "2", "-i", "[1, 2, 3]", "-i", "[0.5, 0.25, -7]"]
PRINTED = "arr_0: f32[3] sum\n[2.5, 4.25, -1]\n"
DEVICE = "/job:localhost/replica:0/task:0/device:CPU:"


def test_version(kiln):
    assert re.fullmatch(r"kiln \d+\.\d+\.\d+\n", kiln("--version").stdout)


@pytest.mark.parametrize(
    ("words", "commands"), [([], [*COMMANDS, "cache"]), (["cache"], CACHE_COMMANDS)]
)
def test_help_lists_the_commands(kiln, words, commands):
    assert re.findall(r"^  (\w+)", kiln(*words, "--help").stdout, re.MULTILINE) == commands


@pytest.mark.parametrize("command", COMMANDS + [f"cache {name}" for name in CACHE_COMMANDS])
def test_help_lists_each_option_once_and_the_manual_has_them_all(kiln, root, command):
    text = kiln(*command.split(), "--help").stdout
    assert text.startswith(f"Usage: kiln {command}")
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)
    assert {"--json", "--threads", "--target"} <= set(options)
    assert len(options) == len(set(options))
    manual = "".join((root / "docs" / page).read_text() for page in PAGES)
    assert [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.parametrize(
    "options", [[], ["--interpret"], ["--mode", "launch"], ["--mode=launch"], ["--device", "cpu:0"]]
)
def test_run_prints_results(kiln, options):
    done = kiln("run", *AXPY, *options)
    assert (done.stdout, done.stderr) == (PRINTED, "")


def test_run_reads_the_program_from_stdin(kiln):
    assert kiln("run", "-", *AXPY[1:], input=Path("axpy.mlir").read_text()).stdout == PRINTED


def test_options_end_at_two_dashes(kiln):
    Path("axpy.mlir").rename("--json")
    assert kiln("run", *AXPY[1:], "--", "--json").stdout == PRINTED


def test_run_takes_another_entry(kiln):
    done = kiln("run", "axpy.mlir", "--entry", "flip", "-i", "[3, -4]")
    assert done.stdout == "arr_0: i32[2]\n[-3, 4]\n"


def test_run_reports_a_compile(report):
    run = report("run", *AXPY)
    expected = {"device": DEVICE + "0", "device_id": 0, "mode": "launch", "path": "direct"}
    expected |= {"cache": "compiled", "clusters": 1, "kernels": 1}
    assert {key: run[key] for key in expected} == expected
    assert min(run["compile_ms"], run["load_ms"], run["run_us"]) > 0


def test_the_interpreter_is_not_passed_off_as_compiled_code(report):
    run = report("run", *AXPY, "--interpret")
    assert (run["path"], run["cache"], run["kernels"]) == ("interpreter", "none", 0)


def test_json_and_a_file_of_results_go_together(report):
    assert report("run", *AXPY, "-o", "sum.npy")["kernels"] == 1
    assert np.load("sum.npy").tolist() == [2.5, 4.25, -1]


def test_repeat_asks_the_cache_each_time(kiln, report):
    runs = report("run", *AXPY, "--repeat", 3)["runs"]
    assert [run["cache"] for run in runs] == ["compiled", "memory", "memory"]
    assert [run["compile_ms"] > 0 for run in runs] == [True, False, False]
    done = kiln("run", *AXPY, "--repeat", 2, "--no-cache")
    assert done.stdout == PRINTED
    assert re.findall(r"run (\d): cache (\w+)", done.stderr) == [("1", "none"), ("2", "none")]


def test_random_inputs_follow_the_seed_and_fill_what_is_left(identity, results):
    program = identity(np.int32(0), *(np.zeros(500, dtype) for dtype in ("f4", "i2", "?")))
    first, same, other = (results(program, "-i", 9, "--random", "--seed", s) for s in (1, 1, 2))
    given, floats, integers, bools = first
    assert given == 9
    assert -1 <= floats.min() < -0.9
    assert 0.9 < floats.max() < 1
    assert set(integers) == set(range(8))
    assert set(bools.view(np.uint8)) == {0, 1}
    assert np.array_equal(floats, same[1])
    assert not np.array_equal(floats, other[1])


def test_bench_reports_percentiles_of_an_uncached_compile(report):
    bench = report("bench", *AXPY, "--seconds", 0.05)
    assert bench["cache"] == "none"
    assert bench["compile_ms"] > bench["parse_ms"] + bench["load_ms"]
    times = [bench[f"{name}_us"] for name in ("min", "p10", "run", "p90", "p99", "max")]
    assert times == sorted(times)
    assert times[0] > 0
    assert bench["samples"] >= 5


def test_bench_says_when_it_makes_up_the_inputs(kiln):
    done = kiln("bench", "axpy.mlir", "--seconds=0")
    assert "inputs are random" in done.stderr
    assert re.fullmatch(r"device .*\ncompile +[\d.]+ ms .*\nrun +[\d.]+ us .*\n", done.stdout)


def test_compile_takes_several_programs(kiln, report):
    compiles = report("compile", "axpy.mlir", "axpy.mlir")
    assert [(c["program"], c["cache"]) for c in compiles] == [
        ("axpy.mlir", "compiled"),
        ("axpy.mlir", "disk"),
    ]
    assert kiln("compile", "axpy.mlir").stdout.startswith("axpy.mlir: 1 kernel for ")


def test_emitted_ir_is_a_program(kiln):
    ir = kiln("compile", "axpy.mlir", "--emit", "ir").stdout
    assert kiln("run", "-", *AXPY[1:], input=ir).stdout.endswith("\n[2.5, 4.25, -1]\n")


@pytest.mark.parametrize(
    ("stage", "target", "pattern"),
    [
        ("plan", "host", r"kernel"),
        ("llvm", "host", r"define .*void @"),
        ("asm", "x86-64", r"\smul[ps]s\s"),
        ("asm", "x86-64-v4", r"\sv(mul|fmadd\d+)[ps]s\s"),
        ("asm", "aarch64", r"\s(fmul|fmla|fmadd)\s"),
    ],
)
def test_emit(kiln, stage, target, pattern):
    done = kiln("compile", "axpy.mlir", "--emit", stage, "--target", target)
    assert re.search(pattern, done.stdout)


def test_inspect(kiln, report):
    assert kiln("inspect", "axpy.mlir").stdout.splitlines() == [
        "entry: @main",
        "argument 0: f32[] a",
        "argument 1: f32[3] x",
        "argument 2: f32[3] y (aliases result 0)",
        "result 0: f32[3] sum",
    ]
    assert report("inspect", "axpy.mlir") == {
        "entry": "main",
        "arguments": [
            {"name": "a", "dtype": "f32", "shape": []},
            {"name": "x", "dtype": "f32", "shape": [3]},
            {"name": "y", "dtype": "f32", "shape": [3], "alias": 0},
        ],
        "results": [{"name": "sum", "dtype": "f32", "shape": [3]}],
    }


@pytest.mark.parametrize(
    ("written", "meant"), [(r"a\22b\5C\0A", 'a"b\\\n'), ("größe", "größe"), (r"x\FF", "x?")]
)
def test_any_name_stays_text_in_json(report, written, meant):
    text = f'func.func @main(%x: tensor<f32> loc("{written}")) {{ return }}'
    assert report("inspect", "-", input=text)["arguments"][0]["name"] == meant


def test_devices(kiln, report):
    (device,) = report("devices")
    assert (device["id"], device["name"], device["type"]) == (0, DEVICE + "0", "CPU")
    header, row = kiln("devices").stdout.splitlines()
    assert header.split()[:4] == ["ID", "NAME", "TARGET", "THREADS"]
    assert row.split()[:4] == ["0", device["name"], device["target"], str(device["threads"])]


@pytest.mark.parametrize(
    "flag", [["--cpu-device-count", "2"], ["--cpu-device-count=2"], ["--cpu_device_count=2"]]
)
def test_library_flags_reach_the_context(report, flag):
    run = report("run", *AXPY, *flag, "--device", "/cpu:1")
    assert (run["device"], run["device_id"]) == (DEVICE + "1", 1)


def test_the_command_line_overrides_the_environment(report):
    env = os.environ | {"KILN_FLAGS": "--cpu-device-count=3"}
    assert len(report("devices", env=env)) == 3
    assert len(report("devices", "--cpu-device-count=2", env=env)) == 2
