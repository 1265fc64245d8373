"""Collectives over MPI give the bits that they give on a parallel device."""

import re

import numpy as np
import pytest

TYPES = [
    *["i1", "i2", "i4", "i8", "i16", "i32", "i64", "ui2", "ui4", "ui8", "ui16", "ui32", "ui64"],
    *["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3FN", "f8E4M3FNUZ"],
    *["f8E4M3B11FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU", "bf16", "f16", "f32", "f64"],
    *["complex<f32>", "complex<f64>"],
]
CHANNEL = ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"


def tensor(shape, element):
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def ids(rows, name="replica_groups"):
    shape = np.shape(rows) if rows else (0, 0)
    return f"{name} = dense<{rows or ''}> : {tensor(shape, 'i64')}"


def combiner(element, *ops):
    """Applies the ops in turn, each to the outcome so far and the right operand."""
    scalar = tensor((), element)
    steps = [f"%c{i + 1} = stablehlo.{op} %c{i}, %q : {scalar}\n" for i, op in enumerate(ops)]
    body = f"{''.join(steps)} stablehlo.return %c{len(ops)} : {scalar}"
    return f"({{ ^bb0(%c0: {scalar}, %q: {scalar}):\n{body} }})"


class Program:
    """Has no arguments, and returns the results of its collectives."""

    def __init__(self):
        self.lines, self.results = [], []

    def op(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def data(self, shape, element):
        """Numbers of either sign that differ by place and by process, and whose sums round."""
        count = int(np.prod(shape))
        flat, real = tensor([count], "f32"), tensor(shape, "f32")
        x = self.op(f"stablehlo.iota dim = 0 : {flat}")
        for source in "replica_id", "partition_id":
            n = self.op(f"stablehlo.{source} : tensor<ui32>")
            n = self.op(f"stablehlo.convert {n} : (tensor<ui32>) -> tensor<f32>")
            n = self.op(f"stablehlo.broadcast_in_dim {n}, dims = [] : (tensor<f32>) -> {flat}")
            x = self.op(f"stablehlo.add {x}, {n} : {flat}")
            x = self.op(f"stablehlo.tan {x} : {flat}")
        x = self.op(f"stablehlo.reshape {x} : ({flat}) -> {real}")
        kind = tensor(shape, element)
        if element == "i1":
            zero = self.op(f"stablehlo.constant dense<0.0> : {real}")
            return self.op(f"stablehlo.compare GT, {x}, {zero} : ({real}, {real}) -> {kind}"), kind
        return self.op(f"stablehlo.convert {x} : ({real}) -> {kind}"), kind

    def collective(self, name, operands, results, attributes, region=""):
        names = [f"%r{len(self.results) + i}" for i in range(len(results))]
        values, kinds = (", ".join(column) for column in zip(*operands, strict=True))
        self.lines.append(
            f'{", ".join(names)} = "stablehlo.{name}"({values}) {region} {{{attributes}}}'
            f" : ({kinds}) -> ({', '.join(results)})"
        )
        self.results += zip(names, results, strict=True)

    def text(self):
        names, kinds = (", ".join(column) for column in zip(*self.results, strict=True))
        body = "\n".join(self.lines)
        return f"func.func @main() -> ({kinds}) {{\n{body}\nreturn {names} : {kinds}\n}}"


def every_op(element, groups, members, suffix="", pairs=((0, 1),)):
    """`members` is the size of a group in the ops that span partitions."""
    p = Program()
    rows = ids(groups) + suffix
    fold = combiner(element, "add", "multiply")  # neither commutative nor associative
    shape = (3, 2 * members, 5)
    x = p.data(shape, element)
    p.collective("all_reduce", [x], [x[1]], rows, fold)
    for dim in range(3):
        grown = [size * (members if d == dim else 1) for d, size in enumerate(shape)]
        p.collective("all_gather", [x], [tensor(grown, element)], f"{rows}, all_gather_dim = {dim}")
    part = [tensor((3, 2, 5), element)]
    p.collective("reduce_scatter", [x], part, f"{rows}, scatter_dimension = 1", fold)
    if "global" in suffix:
        return p
    count = len(groups[0]) if groups else members
    for dim in range(3):
        moved = [3, shape[1] // count, 5]
        moved[dim] *= count
        how = f"split_count = {count}, split_dimension = 1, concat_dimension = {dim}"
        p.collective("all_to_all", [x], [tensor(moved, element)], f"{rows}, {how}")
    p.collective("collective_broadcast", [x], [x[1]], rows)
    p.collective("collective_reduce", [x], [x[1]], rows, fold)
    links = ids([list(pair) for pair in pairs], "source_target_pairs")
    p.collective("collective_permute", [x], [x[1]], links + suffix)
    return p


def odd_cases():
    """On four replicas."""
    p = Program()
    add, everyone = combiner("f32", "add"), ids([[2, 0, 3, 1]])
    sizes = [(10007,), (), (0, 4), (3, 100000), (5,)]  # shared out or not, in one op
    mixed = [p.data(shape, "f32") for shape in sizes]
    kinds = [kind for _, kind in mixed]
    p.collective("all_reduce", mixed, kinds, everyone, add)
    p.collective("all_reduce", mixed, kinds, ids([[3, 0, 1], [2, -1, -1]]), add)
    narrow = p.data((20000,), "bf16")
    p.collective("all_reduce", [narrow], [tensor((20000,), "f32")], everyone, add)
    for pairs in [[0, 1], [1, 2], [2, 3], [3, 0]], [[3, 3], [0, 2]]:
        p.collective(
            "collective_permute", mixed[3:4], kinds[3:4], ids(pairs, "source_target_pairs")
        )
    p.collective("collective_broadcast", mixed[:1], kinds[:1], ids([[3, 1]]))
    roots = p.op("stablehlo.constant dense<[3, 1]> : tensor<2xi32>"), "tensor<2xi32>"
    for name, region in ("collective_broadcast", ""), ("collective_reduce", add):
        p.collective(name, [*mixed[:2], roots], kinds[:2], everyone + ", has_dynamic_root", region)
    return p


@pytest.fixture
def compare(kiln_path, tmp_path):
    def check(mpirun, ranks, programs, partitions=1, way="interpret", **variables):
        files = [tmp_path / f"{number}.mlir" for number in range(len(programs))]
        for file, program in zip(files, programs, strict=True):
            file.write_text(program.text())
        driver = kiln_path.parent / "tests" / "ranks" / "ranks_compare"
        job = mpirun(ranks, driver, partitions, way, *files, **variables)
        assert job.stdout.split() == [str(sum(len(p.results) for p in programs))] * ranks

    return check


def test_every_op_on_every_type(compare, mpirun):
    pairs = ((3, 1), (1, 0), (0, 3))
    compare(mpirun, 4, [every_op(element, [[2, 0, 3, 1]], 4, pairs=pairs) for element in TYPES])


def test_groups_of_a_grid_with_partitions(compare, open_mpi):
    programs = [
        every_op("f32", [[1, 0]], 2),
        every_op("f32", [[1, 0]], 4, CHANNEL),
        every_op("f32", [[0, 3], [2, 1]], 2, CHANNEL + ", use_global_device_ids"),
    ]
    compare(open_mpi, 4, programs, partitions=2)


def test_compiled_code(compare, open_mpi, full):
    for way in ["launch", "on_demand", "auto_jit"] if full else ["launch"]:
        compare(open_mpi, 4, [odd_cases(), every_op("f32", [[0, 2], [3, 1]], 2)], way=way)


def test_over_tcp(compare, open_mpi):
    compare(open_mpi, 4, [odd_cases()], way="launch", OMPI_MCA_btl="self,tcp")


def test_a_large_group_shares_out_even_a_small_sum(compare, open_mpi):
    p = Program()
    operands = [p.data(shape, "f32") for shape in [(), (130,)]]
    p.collective("all_reduce", operands, [k for _, k in operands], ids([]), combiner("f32", "add"))
    compare(open_mpi, 9, [p])


def test_training_on_four_ranks_matches_one_process(mpirun, kiln_path):
    example = kiln_path.parent / "examples" / "data_parallel"
    alone, together = (
        [
            np.array(re.findall(r" (\S+)", line), float)
            for line in mpirun(n, example).stdout.splitlines()
        ]
        for n in (1, 4)
    )
    assert [len(row) for row in alone] == [1, 1, 1, 1, 24, 8]
    assert alone[3] < alone[0] / 10
    for got, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)
