"""The command, and whatever the driver reads once for a process, on the stand-in driver."""

import os
import re

import numpy as np
import pytest

FIRST = "GPU-00112233-4455-6677-8899-aabbccddeeff"
SECOND = "MIG-00fedcba-9876-5432-10ab-cdef01234567"

CENTRE = """
func.func @centre(%a: tensor<96x96xf32>) -> tensor<96x96xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0, 1]
    : (tensor<96x96xf32>, tensor<f32>) -> tensor<f32>
  %all = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<96x96xf32>
  %r = stablehlo.subtract %a, %all : tensor<96x96xf32>
  return %r : tensor<96x96xf32>
}"""


@pytest.fixture
def driver(kiln_path):
    """driver(**variables) is an environment with the stand-in."""
    folder = kiln_path.parent / "stand-in"
    assert (folder / "libcuda.so.1").exists(), "build the target gpu_stand_in"
    inherited = {name: value for name, value in os.environ.items() if "CUDA_" not in name}
    return lambda **variables: inherited | {"LD_LIBRARY_PATH": str(folder)} | variables


@pytest.fixture
def centre(tmp_path):
    (tmp_path / "centre.mlir").write_text(CENTRE)
    return tmp_path / "centre.mlir"


def counts(path):
    return {name: int(calls) for name, calls in map(str.split, path.read_text().splitlines())}


@pytest.mark.parametrize(
    ("visible", "uuids"),
    [
        ("0,1", [FIRST, SECOND]),
        ("1,0", [SECOND, FIRST]),
        (SECOND, [SECOND]),
        ("0,7,1", [FIRST]),
        ("", []),
    ],
)
def test_visible_devices_are_numbered_from_zero(report, driver, visible, uuids):
    listed = report("devices", env=driver(CUDA_VISIBLE_DEVICES=visible))
    gpus = [(d["id"], d["ordinal"], d["uuid"]) for d in listed if d["type"] == "GPU"]
    assert gpus == [(1 + i, i, uuid) for i, uuid in enumerate(uuids)]


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "CUDA_VISIBLE_DEVICES is '-1', which leaves none"),
        ({"STAND_IN_RELEASE": "11080"}, "is for CUDA 11.8, and kiln needs 12"),
        ({"STAND_IN_FAIL": "cuInit 0 803"}, "(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)"),
    ],
)
def test_with_no_gpu_the_reason_is_given_and_all_else_works(
    kiln, driver, centre, variables, reason
):
    env = driver(**variables)
    listing = kiln("devices", env=env)
    assert "GPU" not in listing.stdout
    assert reason in listing.stderr
    assert reason in kiln("run", centre, "--random", "--device=gpu:0", env=env, status=2).stderr
    assert kiln("run", centre, "--random", env=env).stderr == ""


def test_a_driver_that_cannot_be_opened_is_explained(kiln, driver, tmp_path):
    (tmp_path / "libcuda.so.1").write_bytes(b"no library")
    said = kiln("devices", env=driver(LD_LIBRARY_PATH=str(tmp_path))).stderr
    assert said.startswith("There is no GPU, because the NVIDIA driver is missing: ")


def test_a_run_on_a_cpu_never_loads_the_driver(kiln, driver, centre, tmp_path):
    kiln("run", centre, "--random", env=driver(STAND_IN_COUNTS=str(tmp_path / "counts")))
    assert not (tmp_path / "counts").exists()


def test_a_cdi_name_runs_on_its_gpu(report, driver, centre, tmp_path):
    np.save(tmp_path / "a.npy", np.eye(96, dtype=np.float32))
    files = ["-i", tmp_path / "a.npy", "-o", tmp_path / "out.npz"]
    ran = report("run", centre, *files, f"--device=nvidia.com/gpu={SECOND}", env=driver())
    assert ran["device"].endswith("/device:GPU:1")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["arr_0"], np.eye(96) - 96)


def test_a_cache_filled_with_no_gpu_is_assembled_once(kiln, report, driver, centre, tmp_path):
    without = driver(CUDA_VISIBLE_DEVICES="")
    np.save(tmp_path / "a.npy", np.eye(96, dtype=np.float32))
    (filled,) = report("compile", centre, "-i", tmp_path / "a.npy", "--target=sm_90", env=without)
    assert (filled["target"], filled["cache"]) == ("sm_90", "compiled")
    refusal = kiln("run", centre, "--random", "--target=sm_90", env=without, status=2).stderr
    assert "can only be compiled for" in refusal

    def start(release):
        env = driver(STAND_IN_COUNTS=str(tmp_path / "counts"), STAND_IN_RELEASE=release)
        ran = report("run", centre, "--random", "--device=gpu:0", "--require-cached", env=env)
        assert ran["cache"] == "disk"
        return counts(tmp_path / "counts").get("cuLinkComplete", 0)

    assembled = [start(release) for release in ["13000", "13000", "12040", "12040"]]
    assert assembled == [filled["kernels"], 0, filled["kernels"], 0]


def test_ptx_is_printed_with_no_gpu(kiln, driver, centre):
    without = driver(CUDA_VISIBLE_DEVICES="")
    assert (
        ".target sm_80"
        in kiln("compile", centre, "--emit=ptx", "--target=sm_80", env=without).stdout
    )
    assert (
        ".target sm_90"
        in kiln("compile", centre, "--emit=ptx", "--device=gpu:1", env=driver()).stdout
    )
    assert "such as sm_90" in kiln("compile", centre, "--emit=ptx", status=2).stderr


def test_blocking_launches_find_the_kernel_at_fault(kiln, driver, centre):
    def blamed(number, **variables):
        env = driver(STAND_IN_FAIL=f"kernel {number} 700", **variables)
        said = kiln("run", centre, "--random", "--device=gpu:0", env=env, status=1).stderr
        return re.findall(r"kernel_[0-9a-f]{32}", said)

    suspects = blamed(0)
    assert len(suspects) > 1
    assert [blamed(i, CUDA_LAUNCH_BLOCKING="1") for i in range(len(suspects))] == [
        [k] for k in suspects
    ]


def test_bench_times_complete_launches(report, driver, centre, tmp_path):
    env = driver(STAND_IN_COUNTS=str(tmp_path / "counts"))
    timed = report("bench", centre, "--device=gpu:0", "--seconds=0.01", env=env)
    calls = counts(tmp_path / "counts")
    assert calls["cuEventSynchronize"] > calls["cuGraphLaunch"] >= timed["samples"] * timed["batch"]
    assert calls["cublasCreate_v2"] == 1, "the warm-up, since this program has no product"


@pytest.mark.parametrize("mode", ["launch", "auto_jit"])
def test_a_module_for_several_platforms_takes_the_cpus_branch(kiln, driver, root, tmp_path, mode):
    case = root.parent / "shared" / "exports" / "kalman_multi_platform"
    if not case.exists():
        pytest.skip(f"{case} is absent")
    files = [case / "program.mlir", "-i", case / "inputs.npz", "-o", tmp_path / "out.npz"]
    said = kiln("run", *files, "--device=gpu:0", f"--mode={mode}", env=driver()).stderr
    assert re.search(r"no GPU form, which run on the CPU: .*@lapack_", said)
    results = np.load(tmp_path / "out.npz")
    for name, expected in np.load(case / "expected.npz").items():
        np.testing.assert_allclose(results[name], expected, rtol=1e-4, atol=1e-5)
