"""Inputs by name, of other types, and for open dimensions."""

from pathlib import Path

import numpy as np
import pytest

X, Y = np.float32([1, 2, 3]), np.float32([10, 20, 30])


def write_identity(*types, names=None):
    names = names or [f"a{i}" for i in range(len(types))]
    tensors = ", ".join(f"tensor<{t}>" for t in types)
    arguments = (
        f'%{i}: tensor<{t}> loc("{n}")' for i, (t, n) in enumerate(zip(types, names, strict=True))
    )
    values = ", ".join(f"%{i}" for i in range(len(types)))
    Path("id.mlir").write_text(
        f"func.func @main({', '.join(arguments)}) -> ({tensors}) {{ return {values} : {tensors} }}"
    )
    return "id.mlir"


def test_members_go_to_the_arguments_of_their_names_and_the_rest_by_position(kiln, results):
    np.savez_compressed("in.npz", y=Y, unused=X, x=X)
    assert results("axpy.mlir", "-i", "in.npz", "-i", "2")[0].tolist() == [12, 24, 36]
    done = kiln("run", "axpy.mlir", "-i", "in.npz", status=2)
    assert "1 of its 3 arrays have the name of no argument" in done.stderr
    assert "The first one missing is argument 0 (a)" in done.stderr


def test_a_name_may_differ_in_punctuation(results):
    np.savez("in.npz", **{"params/größe": X, "params.b": Y})
    program = write_identity("3xf32", "3xf32", names=["params['b']", "params['größe']"])
    assert [a.tolist() for a in results(program, "-i", "in.npz")] == [Y.tolist(), X.tolist()]


def test_a_wide_array_is_refused_with_its_cause_unless_it_is_to_be_converted(kiln, results):
    np.savez("in.npz", np.array([0.1, 2]), np.array([-7, 2**31 - 1]))
    program = write_identity("2xf32", "2xi32")
    message = kiln("run", program, "-i", "in.npz", status=2).stderr
    assert "expected f32[2], but arr_0.npy in in.npz holds f64[2]" in message
    assert "64-bit" in message
    assert "--convert" in message
    floats, integers = results(program, "-i", "in.npz", "--convert")
    assert (floats.tobytes(), integers.tolist()) == (
        np.float32([0.1, 2]).tobytes(),
        [-7, 2**31 - 1],
    )


@pytest.mark.parametrize(
    ("array", "to", "words"),
    [
        (np.array([1, 2**31]), "2xi32", "element 1 is 2147483648, which does not fit in i32"),
        (np.array([-1, 0]), "2xui64", "element 0 is -1"),
        (np.uint64([0, 2**63]), "2xi64", "element 1"),
        (np.array([0.5, 1]), "2xi32", "holds f64[2]"),
        (np.array([1j, 1]), "2xf32", "holds c128[2]"),
    ],
)
def test_converting_loses_no_integer_fraction_or_imaginary_part(kiln, array, to, words):
    np.save("in.npy", array)
    assert words in kiln("run", write_identity(to), "-i", "in.npy", "--convert", status=2).stderr


@pytest.mark.parametrize(
    ("element", "literal"),
    [
        ("bf16", "[0.1, -300, inf]"),
        ("f16", "[0.3333, 6e-08, nan]"),
        ("f8E4M3FN", "[0.5, 450, -0]"),
        ("i4", "[-8, 0, 7]"),
        ("complex<f32>", "[1+2j, 0-0.1j, 3+0j]"),
    ],
)
def test_literals_of_every_kind_print_as_they_were_typed(kiln, element, literal):
    assert (
        kiln("run", write_identity(f"3x{element}"), "-i", literal).stdout.splitlines()[1] == literal
    )


@pytest.mark.parametrize(
    ("element", "literal"), [("i4", "8"), ("f16", "1e6"), ("1xcomplex<f32>", "[1+2]")]
)
def test_a_literal_must_fit_its_type(kiln, element, literal):
    done = kiln("run", write_identity(element), "-i", literal, status=2)
    assert done.stdout == ""


def test_an_open_dimension_comes_from_the_input_or_from_shape(kiln, report, results):
    program = write_identity("?x2xi32", "?xf32")
    got = results(program, "-i", "[[1,2], [3,4], [5,6],]", "--random", "--shape", "f32[7]")
    assert [a.shape for a in got] == [(3, 2), (7,)]
    assert "--shape" in kiln("run", program, "--random", status=2).stderr
    assert "does not fit" in kiln("compile", program, "--shape=4,3", status=2).stderr
    kiln("compile", program, "--shape=4x2", "--shape=0")
    assert report("run", program, "-i", "[[1,2],[1,2],[1,2],[1,2]]", "-i", "[]")["cache"] == "disk"


def test_a_constant_argument_enters_the_signature(report, results):
    def run(a, run=report):
        inputs = ["-i", a, "-i", "[1,2,3]", "-i", "10"]
        return run("axpy.mlir", *inputs, "--constant=a", "--donate=2")

    def cache(a):
        return run(a, lambda *arguments: report("run", *arguments))["cache"]

    assert [cache(2), cache(3), cache(2)] == ["compiled", "compiled", "disk"]
    assert run(3, results)[0].tolist() == [13, 16, 19]


def test_a_saved_model_folder_is_told_apart(kiln):
    Path("model").mkdir()
    Path("model/saved_model.pb").write_bytes(b"\x08\x01\x12\x20\x0a\x1e\x22\x05serve\x2a\x062.19.1")
    assert "SavedModel" in kiln("run", "model", status=1).stderr


def test_a_tensor_too_large_for_memory_is_an_error(kiln):
    done = kiln("run", write_identity("1000000x1000000xf64"), "--random", status=1)
    assert "out of memory" in done.stderr
