"""The command on the pjrt path: with kiln's own client, and with XLA's real CPU plugin."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import harness
from workloads import WORKLOADS

# Several results, a loop and a reduction.
SAMPLE = ["adam", "pendulum", "softmax"]
FULL = os.environ.get("KILN_TEST_FULL") == "1"
STRICT = ("--pjrt-allow", "CPU", "--no-pjrt-fallback")


@pytest.fixture(scope="module", params=WORKLOADS if FULL else SAMPLE)
def exported(request):
    with tempfile.TemporaryDirectory() as folder:
        harness.run_xla(request.param, Path(folder))
        yield Path(folder)


@pytest.fixture
def run_workload(report, exported):
    """Runs it in a new process, checks its results against JAX's, and returns the report."""

    def run(*flags):
        got = exported / "got.npz"
        got.unlink(missing_ok=True)
        said = report("run", "program.mlir", "-i", "inputs.npz", "-o", got, *flags, cwd=exported)
        assert harness.disagreement(got, exported / "expected.npz") is None
        assert said["path"] == "pjrt"
        assert said["events"]["pjrt_launch"] > 0
        assert said["events"]["direct_launch"] == 0
        return said

    return run


@pytest.mark.parametrize("mode", ["launch", "auto_jit"])
def test_workload_agrees_on_kilns_own_client(run_workload, mode):
    assert run_workload(*STRICT, "--mode", mode)["kernels"] > 0


def test_xla_runs_a_workload_and_later_processes_load_it(run_workload, xla_plugin):
    as_cpu = ("--pjrt-plugin", f"CPU={xla_plugin}", *STRICT)
    first = run_workload(*as_cpu)
    assert (first["cache"], first["events"]["kernel_compile"]) == ("compiled", 0)
    assert run_workload(*as_cpu, "--require-cached")["cache"] == "disk"
    # As another type's, its devices have buffers of their own and launch asynchronously.
    as_xpu = ("--pjrt-plugin", f"xpu={xla_plugin}", "--device", "xpu:1", "--require-cached")
    last = run_workload(*as_xpu)
    assert (last["cache"], last["device_id"]) == ("disk", 2)


def test_the_rules_of_a_call_hold_on_xla(kiln_path, xla_plugin):
    calls = kiln_path.parent / "tests" / "launcher" / "pjrt" / "pjrt_calls"
    subprocess.run([calls, xla_plugin], check=True, timeout=300)


ELEMENTS = """i1 i2 ui2 i4 ui4 i8 ui8 i16 ui16 i32 ui32 i64 ui64 f4E2M1FN f8E3M4 f8E4M3 f8E4M3FN
f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ f8E8M0FNU bf16 f16 f32 f64 complex<f32> complex<f64>"""


@pytest.mark.parametrize("device", ["CPU", "XPU"])
def test_every_element_type_passes_through_xla(kiln, xla_plugin, tmp_path, device):
    """Reversed: donated and not, with an odd number of elements, and with none."""
    types = [f"tensor<{s}x{e}>" for e in ELEMENTS.split() for s in ("3x5", "7", "0x2")]
    program = tmp_path / "reverse.mlir"
    program.write_text(
        f"func.func @main({', '.join(f'%a{i}: {t}' for i, t in enumerate(types))})"
        f" -> ({', '.join(types)}) {{\n"
        + "".join(
            f"%r{i} = stablehlo.reverse %a{i}, dims = [0] : {t}\n" for i, t in enumerate(types)
        )
        + f"return {', '.join(f'%r{i}' for i in range(len(types)))} : {', '.join(types)}\n}}"
    )

    def results(*flags):
        kiln("run", program, "--random", "-o", tmp_path / "got.npz", *flags)
        return [array.tobytes() for array in np.load(tmp_path / "got.npz").values()]

    donations = [f"--donate={i}" for i in range(0, len(types), 2)]
    on_xla = (f"--pjrt-plugin={device}={xla_plugin}", f"--device={device}:0", *STRICT)
    assert results(*on_xla, *donations) == results("--interpret")


def test_a_custom_call_falls_back_from_xla(kiln, report, xla_plugin, tmp_path):
    program = tmp_path / "factor.mlir"
    program.write_text("""
    func.func @main(%a: tensor<1x1xf32>) -> tensor<1x1xf32> {
      %0:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a) {mhlo.backend_config = {uplo = 76 : ui8}}
          : (tensor<1x1xf32>) -> (tensor<1x1xf32>, tensor<i32>)
      return %0#0 : tensor<1x1xf32>
    }""")
    call = ("run", program, "-i", "[[9]]", f"--pjrt-plugin=CPU={xla_plugin}", "--pjrt-allow=CPU")
    said = report(*call)
    assert (said["path"], said["events"]["pjrt_fallback"]) == ("direct", 1)
    refusal = kiln(*call, "--no-pjrt-fallback", status=1).stderr
    assert "cannot run stablehlo.custom_call @lapack_spotrf_ffi" in refusal


def test_a_missing_plugin_is_named(kiln, tmp_path):
    missing = tmp_path / "missing.so"
    said = kiln("devices", "--pjrt-plugin", f"GPU={missing}", status=2).stderr
    assert f"GPU={missing}: No such file" in said
