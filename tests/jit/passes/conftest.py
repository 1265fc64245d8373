"""Fixtures that show what the compiler makes of a JAX function."""

import re

import jax
import pytest


class Plan:
    def __init__(self, text):
        self.text = text
        head = text.split("\n\n")[0].splitlines()
        self.temporaries = int(re.search(r"(\d+) of temporaries", head[0])[1])
        self.scratch = int(re.search(r"(\d+) of scratch", head[0])[1])
        self.steps = [line.split()[0] for line in head[1:]]
        self.kinds = re.findall(r"^kernel \d+: (\w+)", text, re.MULTILINE)
        self.workers = max(map(int, re.findall(r"workers (\d+)", text)), default=1)
        self.items = [int(n) for n in re.findall(r"items (\d+)", text)]


@pytest.fixture
def emit(kiln):
    def run(stage, function, *arguments, target="x86-64-v3"):
        program = jax.jit(function, keep_unused=True).lower(*arguments).as_text()
        return kiln("compile", "-", "--emit", stage, "--target", target, input=program).stdout

    return run


@pytest.fixture
def plan(emit):
    return lambda function, *arguments, **where: Plan(emit("plan", function, *arguments, **where))
