"""The command on the pjrt path: with kiln's own client, and with XLA's real CPU plugin."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import compare
from workloads import WORKLOADS

# Several results, a loop and a reduction.
SAMPLE = ["adam", "pendulum", "softmax"]
FULL = os.environ.get("KILN_TEST_FULL") == "1"
STRICT = ("--pjrt-allow", "CPU", "--no-pjrt-fallback")


@pytest.fixture(scope="module", params=WORKLOADS if FULL else SAMPLE)
def exported(request):
    with tempfile.TemporaryDirectory() as folder:
        compare.run_xla(request.param, Path(folder))
        yield Path(folder)


@pytest.fixture
def run_workload(report, exported):
    """Runs it in a new process, checks its results against JAX's, and returns the report."""

    def run(*flags):
        got = exported / "got.npz"
        got.unlink(missing_ok=True)
        said = report("run", "program.mlir", "-i", "inputs.npz", "-o", got, *flags, cwd=exported)
        assert compare.disagreement(got, exported / "expected.npz") is None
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
