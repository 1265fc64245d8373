"""Writes inputs for the fuzzers to start from: seeds.py KILN FOLDER."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from jaxlib.mlir.dialects import stablehlo

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
LONGEST = 4096


def texts():
    files = [*ROOT.glob("tests/**/*.mlir"), *SHARED.glob("conformance/*/*.mlir")]
    cases = (case for path in sorted(files) for case in path.read_text().split("// -----"))
    return [case for case in cases if len(case) < LONGEST]


def sharded_artifacts():
    mesh = jax.sharding.AbstractMesh((2, 2), ("a", "b"), (jax.sharding.AxisType.Auto,) * 2)
    spec = jax.ShapeDtypeStruct(
        (4, 4), np.float32, sharding=jax.NamedSharding(mesh, jax.P("a", "b"))
    )
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "b"), mesh=mesh, in_specs=jax.P("a", "b"), out_specs=jax.P("a")
    )
    for f in total, jax.nn.softmax, lambda x: (x.T @ x).reshape(2, 8)[1:].cumsum():
        yield jax.export.export(jax.jit(f), platforms=["cpu"])(spec).mlir_module_serialized


def artifacts():
    for text in texts():
        if "chlo." not in text and "check.expect" not in text.replace("@check.expect", ""):
            try:
                yield stablehlo.serialize_portable_artifact_str(text, "1.13.0")
            except ValueError:
                continue
    yield from sharded_artifacts()
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b"), np.float32)
    yield jax.export.export(jax.jit(jax.nn.softmax), platforms=["cuda", "cpu"])(spec).serialize()


def array_files():
    for dtype in ["?", "<i2", ">u8", "<f2", ">f4", "<c8", "V2", "V1"]:
        array = np.zeros((2, 3), dtype, order="F")
        for save in (np.save, np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, array)
            yield file.getvalue()


def cache_entries(kiln):
    with tempfile.TemporaryDirectory() as folder:
        for text in texts()[::100]:
            command = [kiln, "compile", "-", "--cache-dir", folder]
            subprocess.run(command, input=text, text=True, capture_output=True, check=False)
        yield from (path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def main(kiln, folder):
    corpora = {
        "text": map(str.encode, texts()),
        "bytecode": artifacts(),
        "npy": array_files(),
        "cache_entry": cache_entries(kiln),
    }
    for name, inputs in corpora.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / name / f"seed{number}").write_bytes(data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
