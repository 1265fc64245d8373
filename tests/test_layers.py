"""Holds every #include to the order of the layers."""

import re
from pathlib import PurePosixPath

import pytest

# What each folder may include besides itself. "kiln" is the public API.
LAYERS = {
    "include": {"kiln"},
    "base": {"kiln"},
    "devices": {"kiln", "base"},
    "jit": {"kiln", "base", "llvm"},
    "cache": {"kiln", "base"},
    "launcher": {"kiln", "base", "devices", "jit", "cache"},
    "cli": {"kiln"},
    "python": {"kiln"},
    "bench": {"kiln"},
    "examples": {"kiln"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)[>"]', re.MULTILINE)


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".c", ".cc", ".h")]


def includes(path):
    """Each header of the project or of LLVM that a file names, with its layer."""
    for quote, header in INCLUDE.findall(path.read_text()):
        parts = PurePosixPath(header).parts
        if ".." in parts:
            yield header, "unrooted"
        elif parts[0] in ("llvm", "llvm-c"):
            yield header, "llvm"
        elif quote == '"' or parts[0] in LAYERS:
            yield header, parts[0]


def reaches_llvm(root, header, seen):
    if header in seen or not header.startswith("jit/"):
        return False
    seen.add(header)
    named = includes(root / header)
    return any(layer == "llvm" or reaches_llvm(root, inner, seen) for inner, layer in named)


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_includes_only_what_lies_below_it(root, folder):
    files = sources(root / folder)
    assert files
    allowed = LAYERS[folder] | {folder}
    found = [(path, *include) for path in files for include in includes(path)]
    assert [f"{path}: {header}" for path, header, layer in found if layer not in allowed] == []


def test_llvm_does_not_leak_through_the_headers_of_jit(root):
    headers = {header for path in sources(root / "launcher") for header, _ in includes(path)}
    assert "jit/jit.h" in headers
    assert [header for header in headers if reaches_llvm(root, header, set())] == []


def test_every_folder_of_c_has_its_place_in_the_order(root):
    folders = [path for path in root.iterdir() if not path.name.startswith((".", "build"))]
    assert {folder.name for folder in folders if sources(folder)} == {*LAYERS, "tests"}
