"""StableHLO's public test programs. docs/conformance.md lists the cases that do not pass."""

import json
import re
import subprocess
from collections import Counter

import pytest

PATHS = {"compiled": [], "interpreted": ["--interpret"]}
LEAST_PASSING_PROGRAMS = 1755


@pytest.fixture
def suite(root):
    folder = root.parent / "shared" / "conformance"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture
def listed(root):
    """The (file, verdict) of each case that the manual's table has for a path."""
    row = r"^\| `(\S+\.mlir)` \| (\d+) (failed|skipped) \| (\w+) \|"
    rows = re.findall(row, (root / "docs/conformance.md").read_text(), re.MULTILINE)
    return lambda path: [
        (file, verdict)
        for file, count, verdict, where in rows
        for _ in range(int(count) if where in ("both", path) else 0)
    ]


@pytest.fixture
def check(kiln_path, suite, full):
    """Checks every `step`th file of a folder, or all in a full run."""

    def run(folder, step, options):
        files = sorted(str(f.relative_to(suite)) for f in (suite / folder).glob("*.mlir"))
        files = files if full else files[::step]
        command = [kiln_path, "check", "--json", *options, *files]
        done = subprocess.run(command, cwd=suite, capture_output=True, check=False, timeout=3000)
        assert done.returncode in (0, 1), done.stderr
        report = json.loads(done.stdout)
        assert {case["file"] for case in report["cases"]} == set(files)
        return report

    return run


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("folder", "step"), [("programs", 13), ("ops", 7)])
def test_all_cases_pass_but_the_listed_ones(check, listed, full, path, folder, step):
    report = check(folder, step, PATHS[path])
    others = [case for case in report["cases"] if case["verdict"] != "passed"]
    found = Counter((case["file"], case["verdict"]) for case in others)
    assert not found - Counter(listed(path)), [(case["file"], case["reason"]) for case in others]
    if folder == "ops":
        assert report["failed"] == 0
    elif full:
        assert report["passed"] >= LEAST_PASSING_PROGRAMS


def test_dynamic_programs_parse_and_verify(check):
    report = check("dynamic", 7, [])
    assert [case for case in report["cases"] if case["reason"] != "it takes arguments"] == []
