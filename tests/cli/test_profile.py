"""`kiln bench --profile` and `--perf-map`. No time is judged here."""

import json
import subprocess
from pathlib import Path

import pytest

PRODUCT = """
func.func @main(%a: tensor<96x80xf32>, %b: tensor<80x64xf32>) -> tensor<96x64xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<96x80xf32>, tensor<80x64xf32>) -> tensor<96x64xf32>
  return %c : tensor<96x64xf32>
}
"""
QUICK = ("bench", "-", "--seconds", "0")
ROUNDING = 3 * 5e-6  # of a rate, an amount and a time, each of which JSON gives to six digits


def test_a_profile_counts_operations_and_bytes(report):
    (row,) = report(*QUICK, "--profile", input=PRODUCT)["profile"]
    assert (row["kernel"], row["runs"]) == (0, 1)
    assert row["operations"] == pytest.approx(2 * 96 * 80 * 64, rel=1e-4)
    assert row["bytes"] == 4 * (96 * 80 + 80 * 64 + 96 * 64)
    assert row["gflops"] == pytest.approx(row["operations"] / row["us"] / 1e3, rel=ROUNDING)
    assert row["gb_per_s"] == pytest.approx(row["bytes"] / row["us"] / 1e3, rel=ROUNDING)


def test_a_profile_counts_each_trip_of_a_loop_and_names_routines(report):
    import jax

    def sorted_often(x):
        return jax.lax.fori_loop(0, 9, lambda _, x: jax.numpy.sort(-x), x)

    program = jax.jit(sorted_often).lower(jax.numpy.zeros(5000)).as_text()
    rows = report(*QUICK, "--profile", input=program)["profile"]
    assert [(row["runs"], row["kernel"]) for row in rows if row["name"] == "sort"] == [(9, None)]
    assert [row["us"] for row in rows] == sorted((row["us"] for row in rows), reverse=True)


def test_a_profile_is_printed_as_a_table(kiln):
    *_, heading, row = kiln(*QUICK, "--profile", input=PRODUCT).stdout.splitlines()
    assert heading.split() == ["us", "share", "runs", "GFLOP/s", "GB/s", "kernel", "name"]
    assert row.split()[1:3] == ["100.0%", "1"]


def test_a_launch_with_no_steps_has_no_profile(kiln):
    done = kiln(*QUICK, "--profile", input="func.func @main() {\n  return\n}", status=2)
    assert "this launch has none" in done.stderr


@pytest.fixture
def waiting_bench(kiln_path):
    """A process that has yet to be given its program, and the name of its map."""
    command = [kiln_path, *QUICK, "--profile", "--perf-map", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        perf_map = Path(f"/tmp/perf-{process.pid}.map")
        perf_map.unlink(missing_ok=True)
        yield process, perf_map
    perf_map.unlink(missing_ok=True)


def test_a_perf_map_names_the_kernels_of_the_profile(waiting_bench):
    process, perf_map = waiting_bench
    (row,) = json.loads(process.communicate(PRODUCT)[0])["profile"]
    lines = [line.split() for line in perf_map.read_text().splitlines()]
    ((address, size),) = [line[:2] for line in lines if line[2] == row["name"]]
    assert int(address, 16) > 0
    assert 100 < int(size, 16) < 100_000
    assert perf_map.stat().st_mode & 0o077 == 0


def test_a_perf_map_is_not_written_through_a_link(waiting_bench, tmp_path):
    process, perf_map = waiting_bench
    (tmp_path / "precious").write_text("kept")
    perf_map.symlink_to(tmp_path / "precious")
    _, messages = process.communicate(PRODUCT)
    assert process.returncode == 0
    assert f"cannot write {perf_map}" in messages
    assert (tmp_path / "precious").read_text() == "kept"
