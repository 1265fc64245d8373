"""kiln flags, kiln rollout, the modes, and Ctrl-C."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

INPUTS = ["-i", "2", "-i", "[1,2,3]", "-i", "10"]


def test_flags_shows_each_value_and_what_set_it(report, kiln, monkeypatch):
    Path("site.flags").write_bytes(b"\xef\xbb\xbf# site\r\n--pjrt-allow cpu@25\r\n--threads 1\r\n")
    monkeypatch.setenv("TF_XLA_FLAGS", "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit")
    monkeypatch.setenv("KILN_FLAGS", "--flag-file site.flags --no-cache")
    flags = report("flags", "--threads", "2", "--tf_xla_min_cluster_size=3")
    found = {flag["name"]: (flag["value"], flag["origin"]) for flag in flags}
    assert found["mode"] == ("auto_jit", "TF_XLA_FLAGS")
    assert found["pjrt-allow"] == ("cpu@25", "flag file")
    assert found["no-cache"] == ("true", "KILN_FLAGS")
    assert found["threads"] == ("2", "command line")
    assert found["min-cluster-size"] == ("3", "command line")
    assert found["target"] == ("host", "default")
    assert ["pjrt-allow", "flag", "file", "cpu@25"] in map(
        str.split, kiln("flags").stdout.splitlines()
    )
    assert report("run", "axpy.mlir", *INPUTS)["mode"] == "auto_jit"


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("--pjrt-alow=CPU", "--pjrt-allow"),
        ("--devcie=cpu:0", "--device"),
        ("--mode=autojit", "auto_jit"),
    ],
)
def test_a_slip_gets_a_suggestion(kiln, word, meant):
    assert f"did you mean {meant}?" in kiln("run", "axpy.mlir", word, status=2).stderr


def test_rollout_gives_each_decision_and_its_reason(report):
    flags = ["--cpu-device-count=2", "--pjrt-allow-auto-jit=cpu", "--pjrt-deny=CPU:1"]
    assert [
        (d["device_id"], d["mode"], d["path"], d["reason"]) for d in report("rollout", *flags)
    ] == [
        (0, "launch", "direct", "no allow-list has it"),
        (0, "on_demand", "direct", "no allow-list has it"),
        (0, "auto_jit", "pjrt", "--pjrt-allow-auto-jit has cpu"),
        *[
            (1, mode, "direct", "--pjrt-deny has CPU:1")
            for mode in ("launch", "on_demand", "auto_jit")
        ],
    ]


@pytest.mark.parametrize("mode", ["launch", "on_demand", "auto_jit"])
@pytest.mark.parametrize("path", ["direct", "pjrt"])
def test_run_takes_the_mode_and_the_path_and_counts_its_launches(report, results, mode, path):
    arguments = ["axpy.mlir", *INPUTS, "--mode", mode, f"--use-device-api={path == 'pjrt'}"]
    assert results(*arguments, "--donate", "y")[0].tolist() == [12, 14, 16]
    found = report("run", *arguments)
    assert (found["mode"], found["path"]) == (mode, path)
    assert (
        found["events"][f"{path}_launch"] == found["clusters"] == (3 if mode == "on_demand" else 1)
    )


@pytest.mark.parametrize("mode", ["launch", "auto_jit"])
def test_compile_fills_the_cache_for_the_mode_and_the_path(kiln, report, mode):
    flags = ["--mode", mode, "--max-cluster-size=2", "--pjrt-allow=CPU"]
    assert not report("cache", "explain", "axpy.mlir", *flags)["hit"]
    kiln("compile", "axpy.mlir", *flags)
    assert report("cache", "explain", "axpy.mlir", *flags)["hit"]
    found = report("run", "axpy.mlir", *INPUTS, *flags, "--require-cached")
    assert (found["path"], found["cache"]) == ("pjrt", "disk")
    assert (
        "the path was pjrt, now direct" in kiln("cache", "explain", "axpy.mlir", *flags[:-1]).stdout
    )


def test_compare_runs_both_paths(report):
    found = report("rollout", "--compare", "axpy.mlir", "--seconds=0")
    assert [found[path]["path"] for path in ("direct", "pjrt")] == ["direct", "pjrt"]
    assert found["direct"]["run_us"] > 0
    assert found["results"] == [{"unequal": 0, "beyond_tolerance": 0, "largest_difference": 0}]
    assert found["agree"]


ENDLESS = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.while(%y = %x) : tensor<f32> cond {
    %t = stablehlo.compare EQ, %y, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %t : tensor<i1>
  } do {
    %z = stablehlo.negate %y : tensor<f32>
    stablehlo.return %z : tensor<f32>
  }
  return %0 : tensor<f32>
}
"""


@pytest.mark.parametrize(
    "way", ["--mode=launch", "--mode=auto_jit", "--pjrt-allow=CPU", "--interpret"]
)
def test_ctrl_c_ends_an_endless_loop_cleanly(kiln_path, way):
    os.mkfifo("endless.mlir")
    command = [
        kiln_path,
        "run",
        "endless.mlir",
        "-i",
        "1",
        "-o",
        "out.npz",
        "--trace=trace.json",
        way,
    ]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        Path("endless.mlir").write_text(ENDLESS)  # so it has begun to catch the signal
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (None, b"kiln: interrupted\n")
    assert process.returncode == 130
    assert not Path("out.npz").exists()
    assert Path("trace.json").read_text().rstrip().endswith(("]", "}"))
