"""Every name, size, offset and number in launcher/pjrt/abi.h is that of the published header."""

import os
import re
import subprocess

import pytest

CC = os.environ.get("CC", "cc")
DEFINITION = re.compile(r"typedef (struct|enum) (PJRT_\w+) \{(.*?)\} \2;", re.DOTALL)


def facts(header):
    """C expressions that between them describe everything that the header defines."""
    text = subprocess.check_output([CC, "-E", "-P", "-xc", "-w", header], text=True)
    yield "PJRT_API_MAJOR"
    for kind, name, body in DEFINITION.findall(text):
        yield f"sizeof({name})"
        if kind == "enum":
            yield from re.findall(r"PJRT_\w+", body)
            continue
        for declaration in filter(None, map(str.strip, re.sub(r"union|[{}]", "", body).split(";"))):
            function = re.search(r"\(\*(\w+)\)", declaration)
            field = function[1] if function else re.findall(r"\w+", declaration)[-1]
            yield f"offsetof({name}, {field})"
            yield f"sizeof((({name} *)0)->{field})"


def evaluate(header, expressions, folder):
    lines = "".join(f'printf("%zu\\n", (size_t){e});\n' for e in expressions)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{\n{lines}}}\n'
    subprocess.run([CC, "-xc", "-", "-o", folder / "facts"], input=source, text=True, check=True)
    values = subprocess.check_output([folder / "facts"], text=True).split()
    return dict(zip(expressions, map(int, values), strict=True))


@pytest.fixture
def published(request):
    """The header in $KILN_PJRT_HEADER, or else the one that comes with XLA's plugin."""
    named = os.environ.get("KILN_PJRT_HEADER")
    return named or request.getfixturevalue("xla_plugin").parent / "include" / "pjrt_c_api.h"


def test_kiln_declares_what_is_published(root, published, tmp_path):
    own = root / "launcher" / "pjrt" / "abi.h"
    expressions = ["PJRT_API_MINOR", *facts(own)]
    assert "offsetof(PJRT_Api, PJRT_LoadedExecutable_Execute)" in expressions
    assert "offsetof(PJRT_NamedValue, int64_value)" in expressions
    assert "PJRT_Buffer_Type_BF16" in expressions
    ours, theirs = (evaluate(header, expressions, tmp_path) for header in (own, published))
    if theirs["PJRT_API_MINOR"] > ours["PJRT_API_MINOR"]:  # structs may have grown at their ends
        for grows in ("PJRT_API_MINOR", *filter(re.compile(r"sizeof\(\w+\)").match, expressions)):
            assert theirs.pop(grows) >= ours.pop(grows)
    assert ours == theirs
