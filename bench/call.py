"""Times an 8-element add through the kiln package, beside NumPy's.

PYTHONPATH=build/python python bench/call.py
"""

import argparse
import json
import statistics
import timeit

import numpy as np

import kiln

PROGRAM = """func.func @main(%x: tensor<SIZExf32>, %y: tensor<SIZExf32>) -> tensor<SIZExf32> {
  %sum = stablehlo.add %x, %y : tensor<SIZExf32>
  return %sum : tensor<SIZExf32>
}"""

# Each statement's value is the sum, or a tuple of it.
CASES = {
    "arrays in, a new tensor out": "add(x, y)",
    "tensors in, a new tensor out": "add(tx, ty)",
    "arrays in, into an array": "add(x, y, out=out)",
    "arrays in, a new array out": "add(x, y)[0].numpy()",
    "a program with an open dimension": "add_any(x, y)",
    "numpy.add": "np.add(x, y)",
}
CALLS = 1000


def median_ns(statement: str, names: dict[str, object], seconds: float) -> float:
    timer = timeit.Timer(statement, globals=names)
    times = [timer.timeit(CALLS)]
    while sum(times) < seconds:
        times.append(timer.timeit(CALLS))
    return statistics.median(times) / CALLS * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="spent on each case")
    parser.add_argument("--json", action="store_true", help="print nanoseconds by case")
    options = parser.parse_args()

    context = kiln.Context(no_disk_cache=True)
    x, y = np.arange(16, dtype=np.float32).reshape(2, 8)
    names: dict[str, object] = {
        "np": np,
        "add": context.compile(PROGRAM.replace("SIZE", "8")),
        "add_any": context.compile(PROGRAM.replace("SIZE", "?")),
        "x": x,
        "y": y,
        "tx": context.tensor(x),
        "ty": context.tensor(y),
        "out": (np.zeros_like(x),),
    }
    times = {}
    for case, statement in CASES.items():
        np.testing.assert_array_equal(np.ravel(eval(statement, names)), x + y)
        times[case] = median_ns(statement, names, options.seconds)
    if options.json:
        print(json.dumps(times))
    else:
        for case, time in times.items():
            print(f"{case:34} {CASES[case]:22} {time:6.0f} ns")


if __name__ == "__main__":
    main()
