"""The benchmark of compile time runs. Its figures are not judged here."""

import subprocess
import sys


def test_every_kind_of_growing_program_compiles(root, kiln_path):
    options = ["--kiln", kiln_path, "--ops=20", "--repeats=1", "--no-extremes"]
    command = [sys.executable, root / "bench" / "scaling.py", *options]
    _, *rows = subprocess.check_output(command, text=True).splitlines()
    assert [len(row.split()) for row in rows] == [7] * 10
