"""Portable artifacts, as jaxlib and jax.export write them, mean what their text does."""

import json
import pickle
import random
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from jaxlib.mlir.dialects import stablehlo

TANH = """
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.tanh %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""


def artifact(text, version=None):
    return stablehlo.serialize_portable_artifact_str(
        text, version or stablehlo.get_current_version()
    )


@pytest.fixture
def saved(tmp_path):
    def save(data, name="program.bin"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.fixture
def run(kiln, saved, tmp_path):
    def run(data, *arrays):
        np.savez(tmp_path / "in.npz", *arrays)
        kiln("run", saved(data), "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
        return list(np.load(tmp_path / "out.npz").values())

    return run


def model(params, x):
    mask = np.arange(5 * 40).reshape(5, 40) % 3 == 0
    image = jax.lax.conv_general_dilated(
        x[None, None], params["w"][None, None, :2, :3], (1, 2), "SAME"
    )
    _, rows = jax.lax.scan(lambda c, row: (c + row, jnp.sort(c * row)), x[0], x)
    noise = jax.random.uniform(jax.random.key(3), (5, 40))
    return (
        jnp.where(mask, noise, -0.5).astype(jnp.bfloat16).astype(jnp.float32),
        jax.lax.reduce_window(image, -np.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 1, 1), "VALID"),
        rows.at[jnp.array([2, 0])].add(x[jnp.array([1, 1])] @ params["w"]),
        jax.lax.top_k(x, 2)[1],
        jnp.linalg.cholesky(params["w"] @ params["w"].T + 4 * jnp.eye(4)),
        jnp.fft.rfft(x).imag,
        jax.lax.cond(x[0, 0] > 0, jnp.exp2, jnp.log2, jnp.abs(x)),
    )


@pytest.mark.parametrize("whole", [True, False], ids=["serialize", "mlir_module_serialized"])
def test_an_export_agrees_with_jax(run, whole):
    w, x = np.random.default_rng(0).normal(size=(2, 4, 4)).astype(np.float32)
    exported = export.export(jax.jit(model))({"w": w}, x)
    got = run(exported.serialize() if whole else exported.mlir_module_serialized, w, x)
    for a, b in zip(got, jax.jit(model)({"w": w}, x), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5)


def test_names_and_open_dimensions_survive(report, run, saved):
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("b, 3"), np.float32)
    data = export.export(jax.jit(lambda größe: {"mean": größe.mean(0)}))(spec).serialize()
    found = report("inspect", saved(data))
    assert found["arguments"] == [
        {"name": "größe", "dtype": "f32", "shape": [None, 3], "dimension_names": ["b", None]}
    ]
    assert found["results"][0]["name"].endswith("['mean']")
    x = np.arange(15, dtype=np.float32).reshape(5, 3)
    np.testing.assert_allclose(run(data, x)[0], x.mean(0), rtol=1e-6)


def test_custom_calls_find_their_shape_operands(run):
    def solve(x):
        return jnp.linalg.solve(x @ x.mT + jnp.eye(3), x)

    spec = jax.ShapeDtypeStruct(export.symbolic_shape("b, 3, 3"), np.float32)
    x = np.random.default_rng(0).normal(size=(5, 3, 3)).astype(np.float32)
    got = run(export.export(jax.jit(solve))(spec).serialize(), x)
    np.testing.assert_allclose(got[0], solve(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("platforms", [("cuda", "cpu"), ("cpu", "tpu", "cuda")])
def test_the_container_says_which_platform_is_the_cpu(run, platforms):
    def which(x):
        return jax.lax.platform_dependent(x, cpu=lambda v: v + 1, default=lambda v: v + 2)

    data = export.export(jax.jit(which), platforms=platforms)(np.float32(0)).serialize()
    assert run(data, np.float32(10)) == [11]


def test_conformance_programs_fare_alike_as_artifacts_of_old_and_new_versions(
    root, full, kiln_path, saved
):
    folder = root.parent / "shared" / "conformance" / "programs"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    plain = [path for path in sorted(folder.iterdir()) if "chlo." not in path.read_text()]
    versions = ["0.15.0", "1.0.0", "1.9.0", "1.13.0", stablehlo.get_current_version()]
    texts, artifacts = plain if full else plain[::20], []
    for number, path in enumerate(texts):
        try:
            data = artifact(path.read_text(), versions[number % len(versions)])
        except ValueError:  # it uses something newer than that version
            data = artifact(path.read_text())
        artifacts.append(saved(data, path.name))

    def verdicts(paths):
        command = [kiln_path, "check", "--interpret", "--json", *paths]
        cases = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)[
            "cases"
        ]
        return {Path(case["file"]).name: (case["verdict"], case.get("checks")) for case in cases}

    expected = verdicts(texts)
    assert len(expected) == len(texts)
    assert verdicts(artifacts) == expected


def test_groups_along_axes_and_parts_of_axes(kiln, saved):
    text = """
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<
    mesh = #stablehlo.mesh<axes=[<name = "a", size = 2>, <name = "b", size = 4>],
                           device_ids=dense<[7, 6, 5, 4, 3, 2, 1, 0]> : tensor<8xi64>>,
    axes = [#stablehlo.axis_ref<name = "b", sub_axis_info = (1)2>, #stablehlo.axis_ref<name = "a">]
  >} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""
    for data in text.encode(), artifact(text):
        printed = kiln("compile", "--emit", "ir", saved(data)).stdout
        assert "[[7, 3, 5, 1], [6, 2, 4, 0]]" in printed


def test_a_newer_version_is_refused_with_both_named(kiln, saved):
    data = artifact(TANH, "1.13.0").replace(b"StableHLO_v1.13.0", b"StableHLO_v1.99.0")
    message = kiln("inspect", saved(data), status=1).stderr
    assert re.search(r"StableHLO 1\.99\.0, and kiln reads up to 1\.\d+", message)


def test_an_older_version_and_other_bytecode_say_how_to_export_again(kiln, saved):
    assert "0.9.0" in kiln("inspect", saved(artifact(TANH, "0.9.0")), status=1).stderr
    other = artifact(TANH, "1.13.0").replace(b"StableHLO_v1.13.0", b"MLIR21.0.0git-abc")
    assert "not a portable artifact" in kiln("inspect", saved(other), status=1).stderr


def test_files_that_went_wrong_on_the_way_are_named(kiln, saved):
    data = export.export(jax.jit(jnp.sin))(np.float32(0)).serialize()
    for content, words in [
        (data[: data.index(b"ML\xefR") + 50], "cut short"),
        (pickle.dumps(data), "as by pickle"),
        (str(data).encode(), "Python's spelling of some bytes"),
        (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite"),
        (b'\x40\0\0\0\0\0\0\0{"w":{"dtype":"F32"}}', "a binary file"),
    ]:
        assert words in kiln("inspect", saved(content), status=1).stderr


def test_damage_is_an_error_or_another_program_and_never_a_crash(kiln, saved):
    data, choices = artifact(TANH), random.Random(0)
    cut = [saved(data[:size], f"cut{size}") for size in range(4, len(data), 5)]
    done = kiln("compile", *cut, status=1)
    assert f"{len(cut)} of {len(cut)} programs failed" in done.stderr
    flipped = []
    for number in range(200):
        at = choices.randrange(4, len(data))
        flipped.append(saved(data[:at] + choices.randbytes(1) + data[at + 1 :], f"flip{number}"))
    assert "the bytecode is damaged" in kiln("compile", *flipped, status=1).stderr
