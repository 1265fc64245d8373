"""Programs and observations for the tests of the cache, which all use real processes and files."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def layers():
    """Writes a network with one layer for each activation, and so one kernel for each."""

    def write(path, *activations, rows=8, name="x", scale=0.5):
        x, w = f"tensor<{rows}x64xf32>", "tensor<64x64xf32>"
        lines = [
            f'func.func @main(%v0: {x} loc("{name}"), %w: {w} loc("w")) -> {x} {{',
            f"%scale = stablehlo.constant dense<{scale}> : {x}",
        ]
        for i, activation in enumerate(activations or ["tanh"]):
            lines += [
                f"%d{i} = stablehlo.dot_general %v{i}, %w, contracting_dims = [1] x [0]"
                f" : ({x}, {w}) -> {x}",
                f"%s{i} = stablehlo.multiply %d{i}, %scale : {x}",
                f"%v{i + 1} = stablehlo.{activation} %s{i} : {x}",
            ]
        Path(path).write_text("\n".join([*lines, f"return %v{i + 1} : {x}", "}\n"]))
        return path

    return write


@pytest.fixture
def run(report):
    """Runs a program on seeded inputs. The report gains the bytes of its result."""

    def run_program(program, *arguments, **options):
        done = report("run", program, "--random", "-o", "out.npy", *arguments, **options)
        return done | {"result": Path("out.npy").read_bytes()}

    return run_program


@pytest.fixture
def files(cache_dir):
    """The files of the entries that the cache has now."""
    return lambda directory=cache_dir: sorted(directory.glob("v1/??/" + "[0-9a-f]" * 32 + ".??"))


@pytest.fixture
def traced():
    """The events in a trace, which its process may not have closed."""

    def read(path):
        lines = Path(path).read_text().removesuffix("\n]\n").splitlines()
        return [json.loads(line.removesuffix(",")) for line in lines[1:]]

    return read
