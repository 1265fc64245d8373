"""The benchmark of a job's start runs. Its times are not judged here."""

import json
import subprocess
import sys


def test_kiln_compiles_once_when_cold_and_never_when_warm(root, kiln_path, xla_plugin, full):
    options = ["--kiln", kiln_path, "--plugin", xla_plugin, "--ranks=2", "--layers=1", "--json"]
    options += [] if full else ["--only=kiln run"]
    output = subprocess.check_output([sys.executable, root / "bench" / "ranks.py", *options])
    rows = [json.loads(line) for line in output.splitlines()]
    assert len(rows) == (4 if full else 1)
    assert {row["cold_compiles"] for row in rows if "kiln" in row["system"]} == {1}
    assert {row["warm_compiles"] for row in rows} == {0}
