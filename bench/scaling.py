#!/usr/bin/env python3
"""Shows how the time and memory of a cold compile grow with the program.

Each kind of program is compiled at two sizes, ten times apart. The figures are those of a whole
`kiln compile` process, less those of one that compiles a single op.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROLL_CHAIN = ROOT.parent / "shared" / "workloads" / "stress" / "roll_chain.mlir"
GROWTH_LIMIT = 15


def floats(*dims: int) -> str:
    return "tensor<" + "".join(f"{d}x" for d in dims) + "f32>"


VECTOR, MATRIX, SCALAR = floats(4096), floats(64, 64), floats()


class Function:
    """The text of a function of two arguments of one type, %x and %y."""

    def __init__(self, argument: str) -> None:
        self.argument = argument
        self.lines: list[str] = []

    def op(self, text: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def map(self, name: str, *operands: str) -> str:
        return self.op(f"stablehlo.{name} {', '.join(operands)} : {self.argument}")

    def splat(self, value: float, kind: str = "") -> str:
        return self.op(f"stablehlo.constant dense<{value:e}> : {kind or self.argument}")

    def returning(self, *results: str, kind: str = "", name: str = "main") -> str:
        types = ", ".join([kind or self.argument] * len(results))
        head = f"func.func @{name}(%x: {self.argument}, %y: {self.argument}) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"return {', '.join(results)} : {types}", "}\n"])


def chain(ops: int) -> str:
    """Element-wise ops in a row, in an order that never repeats."""
    f, x, rng = Function(VECTOR), "%x", random.Random(0)
    while len(f.lines) < ops:
        x = f.map(rng.choice(["add", "subtract", "multiply", "maximum"]), x, "%y")
    return f.returning(x)


def tangle(ops: int) -> str:
    """Each op reads the one before it, and one from anywhere earlier."""
    f, values, rng = Function(VECTOR), ["%x", "%y"], random.Random(0)
    while len(f.lines) < ops:
        values.append(f.map(rng.choice(["add", "multiply"]), values[-1], rng.choice(values)))
    return f.returning(values[-1])


def layers(ops: int) -> str:
    """An unrolled network: a product, a softmax and a residual in each layer."""
    f, x, row = Function(MATRIX), "%x", floats(64)
    zero = f.splat(0, SCALAR)
    while len(f.lines) < ops:
        types = f"({MATRIX}, {MATRIX}) -> {MATRIX}"
        e = f.map(
            "exponential",
            f.op(f"stablehlo.dot_general {x}, %y, contracting_dims = [1] x [0] : {types}"),
        )
        total = f.op(
            f"stablehlo.reduce({e} init: {zero}) applies stablehlo.add across dimensions = [1]"
            f" : ({MATRIX}, {SCALAR}) -> {row}"
        )
        total = f.op(f"stablehlo.broadcast_in_dim {total}, dims = [0] : ({row}) -> {MATRIX}")
        x = f.map("add", x, f.map("divide", e, total))
    return f.returning(x)


def results(ops: int) -> str:
    """Many independent results, as an optimiser has."""
    f, outputs = Function(VECTOR), list[str]()
    while len(f.lines) < ops:
        outputs.append(f.map("add", "%x", f.map("multiply", "%y", f.splat(len(outputs) + 2))))
    return f.returning(*outputs)


def stack(ops: int) -> str:
    """One concatenation of many computed slices."""
    f, pieces, piece = Function(floats(ops + 8)), list[str](), floats(8)
    while len(f.lines) < ops:
        at = len(pieces)
        x = f.op(f"stablehlo.slice %x [{at}:{at + 8}] : ({f.argument}) -> {piece}")
        pieces.append(f.op(f"stablehlo.tanh {x} : {piece}"))
    whole, types = floats(8 * len(pieces)), ", ".join([piece] * len(pieces))
    joined = f.op(f"stablehlo.concatenate {', '.join(pieces)}, dim = 0 : ({types}) -> {whole}")
    return f.returning(joined, kind=whole)


def unstack(ops: int) -> str:
    """One concatenation of many pieces, which is taken apart again."""
    f, count = Function(VECTOR), ops // 2
    whole, types = floats(4096 * count), ", ".join([VECTOR] * count)
    pieces = ", ".join(["%x", "%y"][i % 3 == 0] for i in range(count))
    joined, x = f.op(f"stablehlo.concatenate {pieces}, dim = 0 : ({types}) -> {whole}"), "%x"
    for at in range(0, 4096 * count, 4096):
        piece = f.op(f"stablehlo.slice {joined} [{at}:{at + 4096}] : ({whole}) -> {VECTOR}")
        x = f.map("add", x, piece)
    return f.returning(x)


def tape(ops: int) -> str:
    """Values kept for later, as for a gradient, and freed in an order that leaves holes."""
    f, x, kept = Function(floats(16384)), "%x", []
    for _ in range(ops // 2):
        kept.append(x := f.map("tanh", x))
    for value in kept[::2] + kept[1::2]:
        x = f.map("divide", value, x)
    return f.returning(x)


def updates(ops: int) -> str:
    """An array that is read and updated in place, element by element."""
    f, x, one = Function(floats(ops)), "%x", floats(1)
    while len(f.lines) < ops:
        at = len(f.lines) // 4
        old = f.op(f"stablehlo.slice {x} [{at}:{at + 1}] : ({f.argument}) -> {one}")
        new = f.op(f"stablehlo.multiply {old}, {old} : {one}")
        place = f.op(f"stablehlo.constant dense<{at + 1}> : tensor<i32>")
        types = f"({f.argument}, {one}, tensor<i32>) -> {f.argument}"
        x = f.op(f"stablehlo.dynamic_update_slice {x}, {new}, {place} : {types}")
    return f.returning(x)


def loops(ops: int) -> str:
    """Small while loops, one after another."""
    f, x = Function(SCALAR), "%x"
    for _ in range(ops // 5):
        x = f.op(f"""stablehlo.while(%s = {x}) : {SCALAR}
            cond {{
              %c = stablehlo.compare LT, %s, %y : ({SCALAR}, {SCALAR}) -> tensor<i1>
              stablehlo.return %c : tensor<i1>
            }} do {{
              %n = stablehlo.add %s, %x : {SCALAR}
              stablehlo.return %n : {SCALAR}
            }}""")
    return f.returning(x)


def calls(ops: int) -> str:
    """Many functions, each called once."""
    main, x, callees = Function(VECTOR), "%x", []
    for i in range(ops // 4):
        f = Function(VECTOR)
        scaled = f.map("multiply", f.map("add", "%x", "%y"), f.splat(i + 2))
        callees.append(f.returning(scaled, name=f"f{i}"))
        x = main.op(f"call @f{i}({x}, %y) : ({VECTOR}, {VECTOR}) -> {VECTOR}")
    return main.returning(x) + "".join(callees)


def large_constant(elements: int) -> str:
    f = Function(floats(elements))
    digits = random.Random(0).randbytes(4 * elements).hex().upper()
    return f.returning(
        f.map("add", "%x", f.op(f'stablehlo.constant dense<"0x{digits}"> : {f.argument}'))
    )


def contraction(rank: int) -> str:
    """Two tensors of a quantum circuit, which share half of their indices, in scrambled order."""
    f, rng = Function(floats(*[2] * rank)), random.Random(0)
    left, right = (rng.sample(range(rank), rank // 2) for _ in range(2))
    types = f"({f.argument}, {f.argument}) -> {f.argument}"
    return f.returning(
        f.op(f"stablehlo.dot_general %x, %y, contracting_dims = {left} x {right} : {types}")
    )


KINDS: list[Callable[[int], str]] = [
    chain,
    tangle,
    layers,
    results,
    stack,
    unstack,
    tape,
    updates,
    loops,
    calls,
]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def compile_once(kiln: Path, program: Path) -> Cost:
    command = [str(kiln), "compile", str(program), "--no-cache"]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(kiln, command, os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def measure(options: argparse.Namespace, text: str) -> Cost:
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        costs = [compile_once(options.kiln, Path(file.name)) for _ in range(options.repeats)]
    return min(costs, key=lambda cost: cost.cpu_seconds)


def show_growth(options: argparse.Namespace, kind: Callable[[int], str], base: Cost) -> bool:
    small, large = (measure(options, kind(ops)) for ops in (options.ops, 10 * options.ops))
    times = [max(cost.cpu_seconds - base.cpu_seconds, 0.001) for cost in (small, large)]
    sizes = [max(cost.megabytes - base.megabytes, 1) for cost in (small, large)]
    ratios = [times[1] / times[0], sizes[1] / sizes[0]]
    print(
        f"{kind.__name__:12}{times[0]:10.3f}{times[1]:9.3f}{ratios[0]:7.1f}"
        f"{sizes[0]:12.1f}{sizes[1]:9.1f}{ratios[1]:7.1f}",
        flush=True,
    )
    return max(ratios) <= GROWTH_LIMIT


def show_time(options: argparse.Namespace, name: str, text: str, limit: float) -> bool:
    cost = measure(options, text)
    print(f"{name:28}{cost.seconds:6.2f} s (limit {limit}), {cost.cpu_seconds:.2f} s of CPU")
    return cost.seconds < limit


def main() -> int:
    names = [kind.__name__ for kind in KINDS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(names)} (default: all)")
    add("--no-extremes", action="store_true", help="leave out the three extreme programs")
    add("--kiln", type=Path, default=ROOT / "build" / "kiln", help="the command")
    add("--ops", type=int, default=5000, help="the smaller size")
    add("--repeats", type=int, default=3, help="the cheapest of so many compiles counts")
    add("--check", action="store_true", help="fail if a figure is past its limit")
    options = parser.parse_args()
    wanted = options.kinds or names
    if unknown := set(wanted) - set(names):
        parser.error(f"no kind {', '.join(unknown)}")

    base = measure(options, chain(1))
    print(f"{'':8}CPU s: {options.ops:7}{10 * options.ops:9}  ratio    MB: small    large  ratio")
    met = [show_growth(options, kind, base) for kind in KINDS if kind.__name__ in wanted]
    if not options.no_extremes:
        met.append(show_time(options, "10-million-element constant", large_constant(10**7), 1))
        met.append(show_time(options, "rank-20 contraction", contraction(20), 1))
        if ROLL_CHAIN.is_file():
            met.append(show_time(options, "roll_chain", ROLL_CHAIN.read_text(), 5))
        else:
            print(f"{ROLL_CHAIN} is absent")
    return int(options.check and not all(met))


if __name__ == "__main__":
    sys.exit(main())
