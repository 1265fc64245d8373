"""A wrong call exits with 2 and a bad file with 1, each with a message that names the cause."""

import io
import random
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

VALUES = np.array([3, -4], "<i4")
FLIP = ["axpy.mlir", "--entry=flip"]


@pytest.fixture
def refusal(kiln):
    def run(*arguments, status):
        done = kiln(*arguments, status=status)
        assert done.stdout == ""
        assert done.stderr.startswith("kiln: ")
        return done.stderr

    return run


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def npy(header, data=b"\0" * 8):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode("latin-1") + data


def npy_of(descr="'<i4'", order="False", shape="(2,)"):
    return npy(f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}")


def test_no_command_prints_the_usage(kiln):
    done = kiln(status=2)
    assert done.stdout == ""
    assert done.stderr.startswith("Usage: kiln")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("frobnicate", "'frobnicate' is not a command"),
        ("run", "needs a program"),
        ("compile --json", "needs a program"),
        ("cache", "'kiln cache --help'"),
        ("cache polish", "'polish' is not a command"),
        ("cache export", "needs a bundle"),
        ("cache export -", "a bundle is a file"),
        ("cache clear axpy.mlir", "unexpected 'axpy.mlir'"),
        ("cache clear --max-idle-days 3", "does not take"),
        ("cache prune --max-idle-days -1", "0 or more"),
        ("cache stats --no-disk-cache", "turned off"),
        ("run axpy.mlir x.npy", "unexpected 'x.npy'; each input needs its own -i"),
        ("devices axpy.mlir", "unexpected 'axpy.mlir'"),
        ("run axpy.mlir --colour", "unknown option --colour"),
        ("run axpy.mlir -x", "unknown option -x"),
        ("run axpy.mlir --emit ir", "does not take --emit"),
        ("run axpy.mlir -i", "--input needs a value"),
        ("run axpy.mlir --threads", "--threads needs a value"),
        ("run axpy.mlir --threads many", "'many'"),
        ("run axpy.mlir --json=yes", "--json takes no value"),
        ("run axpy.mlir --seed -1", "whole number, not '-1'"),
        ("run axpy.mlir --seed 18446744073709551616", "whole number"),
        ("run axpy.mlir --repeat 0", "1 or more"),
        ("run axpy.mlir --mode eager", "takes launch|on_demand|auto_jit, not 'eager'"),
        ("run axpy.mlir --device cpu:99", "99"),
        ("run axpy.mlir --device 'c p u'", "c p u"),
        ("run axpy.mlir --entry absent", "absent"),
        ("run axpy.mlir --json -o -", "both need the standard output"),
        ("run - -i -", "only one file"),
        ("bench axpy.mlir --seconds nan", "not 'nan'"),
        ("bench axpy.mlir --seconds=-1", "not '-1'"),
        ("bench axpy.mlir --seconds=", "not ''"),
        ("compile axpy.mlir --emit wasm", "wasm"),
        ("compile axpy.mlir --emit asm --target z80", "z80"),
        ("compile axpy.mlir --target z80", "z80"),
        ("compile axpy.mlir --emit ir --json", "both need the standard output"),
    ],
)
def test_wrong_call(refusal, call, cause):
    assert cause in refusal(*shlex.split(call), status=2)


@pytest.mark.parametrize("command", ["run", "bench", "compile", "inspect"])
def test_a_syntax_error_is_located(refusal, command):
    Path("bad.mlir").write_text("func.func @main() {\n  return ?!\n}\n")
    message = refusal(command, "bad.mlir", "--json", status=1)
    assert "bad.mlir:2:10" in message
    assert "return ?!" in message


def test_an_unsupported_op_is_named(refusal):
    Path("bad.mlir").write_text('func.func @main() {\n  "acme.warp"() : () -> ()\n  return\n}\n')
    assert "acme.warp" in refusal("run", "bad.mlir", status=1)


@pytest.mark.parametrize("contents", [b"\0\xff\xfe", saved(np.save, VALUES)], ids=["bytes", "npy"])
def test_a_file_that_is_no_program(refusal, contents):
    Path("bad.mlir").write_bytes(contents)
    assert "bad.mlir" in refusal("run", "bad.mlir", status=1)


@pytest.mark.parametrize(("path", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_unreadable_file(refusal, path, cause):
    assert f"{path}: {cause}" in refusal("run", path, status=1)
    assert f"{path}: {cause}" in refusal("run", *FLIP, "-i", path, status=1)


@pytest.mark.parametrize("count", [0, 2, 4])
def test_a_wrong_count_comes_before_the_mismatch_that_it_causes(refusal, count):
    message = refusal("run", "axpy.mlir", *["-i", "[1, 2, 3]"] * count, status=2)
    assert f"@main takes 3 arguments, but got {count}" in message
    assert "JAX drops" in message


@pytest.mark.parametrize(
    ("array", "name"),
    [(np.zeros(3), "f64[3]"), (np.zeros(4, "f4"), "f32[4]"), (np.zeros((3, 1), "f4"), "f32[3,1]")],
)
def test_wrong_type(refusal, array, name):
    np.savez("in.npz", np.float32(1), array, array)
    message = refusal("run", "axpy.mlir", "-i", "in.npz", status=2)
    assert f"argument 1 (x): expected f32[3], but arr_1.npy in in.npz holds {name}" in message


@pytest.mark.parametrize(
    ("dtype", "shape", "literal", "cause"),
    [
        ("i1", (), "128", "'128' is not a value of type i8"),
        ("i1", (), "-129", "'-129' is not"),
        ("i8", (), "9223372036854775808", "is not a value of type i64"),
        ("u8", (), "-1", "'-1' is not"),
        ("u2", (), "65536", "'65536' is not"),
        ("i4", (), "1.5", "'1.5' is not"),
        ("f4", (), "1e39", "'1e39' is not"),
        ("?", (), "2", "'2' is not"),
        ("f4", (), "[1]", "expected an element at '[1]'"),
        ("f4", (2,), "1,2", "needs brackets"),
        ("f4", (2,), "[1]", "dimension 0 has size 2, but its list has length 1"),
        ("f4", (2,), "[]", "length 0"),
        ("f4", (1, 2), "[[1, 2, 3, 4]]", "dimension 1 has size 2, but its list has length 4"),
        ("f4", (1, 2), "[1, 2]", "expected '[' at '1, 2]'"),
        ("f4", (2,), "[1 2]", "expected ',' or ']' at '2]'"),
        ("f4", (2,), "[1, 2", "at the end"),
        ("f4", (2,), "[1, 2] 3", "expected nothing more at '3'"),
        pytest.param("f4", (2,), "[" * 50_000, "expected an element", id="deep"),
    ],
)
def test_bad_literal(refusal, identity, dtype, shape, literal, cause):
    message = refusal("run", identity(np.zeros(shape, dtype)), "-i", literal, status=2)
    assert "argument 0: expected " in message
    assert cause in message


BAD_ARRAYS = {
    "empty": (b"", "not a .npy or .npz file"),
    "text": (b"3,-4\n", "not a .npy or .npz file"),
    "magic alone": (b"\x93NUMPY", "ends inside the .npy header"),
    "version": (b"\x93NUMPY\4\0" + npy_of()[8:], "version 4.0"),
    "header length": (b"\x93NUMPY\2\0\xff\xff\xff\xff{}", "ends inside the .npy header"),
    "short data": (npy_of()[:-1], "takes 8 bytes, but 7 follow"),
    "long data": (npy_of() + b"\0", "takes 8 bytes, but 9 follow"),
    "missing key": (npy("{'descr': '<i4', 'shape': (2,)}"), "malformed"),
    "open string": (npy("{'descr': '<i4"), "malformed"),
    "long string": (npy_of(descr=repr("i" * 999)), "malformed"),
    "control bytes": (npy_of(descr="'\x1b[2J'"), "malformed"),
    "order": (npy_of(order="1"), "malformed"),
    "negative size": (npy_of(shape="(-2,)"), "malformed"),
    "long size": (npy_of(shape=(10**30,)), "malformed"),
    "count wraps": (npy_of(shape=(2**62 + 1, 4)), "too large"),
    "bytes wrap": (npy_of(shape=(2**62 + 2,)), "too large"),
    "terabytes": (npy_of(shape=(2**40,)), "but 8 follow"),
    "rank": (npy_of(shape=(1,) * 33), "more than 32 dimensions"),
    "no type": (npy_of(descr="''"), "'' is not supported"),
    "dates": (saved(np.save, VALUES.astype("<M8[s]")), "'<M8[s]'"),
    "objects": (saved(np.save, VALUES.astype(object)), "Python objects"),
    "structured": (saved(np.save, np.zeros(2, "i4,f4")), "structured"),
    "short archive": (saved(np.savez, VALUES)[:-30], "truncated or damaged"),
    "checksum": (saved(np.savez, VALUES).replace(VALUES.tobytes(), b"\1" * 8), "CRC"),
    "named member": (saved(np.savez, x=VALUES), "numpy.savez(file, *arrays)"),
    "gap": (saved(np.savez, arr_0=VALUES, arr_2=VALUES), "arr_1 is missing"),
    "bad member": (saved(np.savez, VALUES.astype("U3")), "arr_0.npy: "),
}


@pytest.mark.parametrize("name", BAD_ARRAYS)
def test_bad_array_file(refusal, name):
    contents, cause = BAD_ARRAYS[name]
    Path("input").write_bytes(contents)
    message = refusal("run", *FLIP, "-i", "input", status=1)
    assert message.startswith("kiln: input: ")
    assert cause in message


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_damage_never_crashes_or_changes_the_result(kiln_path, full, save):
    whole = saved(save, VALUES)
    # Nothing guards the elements of a bare .npy file.
    guarded = range(len(whole) - VALUES.nbytes if save is np.save else len(whole))
    for at in guarded if full else random.Random(0).sample(guarded, 12):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            command = [kiln_path, "run", *FLIP, "--interpret", "-i", "-"]
            done = subprocess.run(command, input=damaged, capture_output=True, timeout=60)
            outcomes = [(0, b"arr_0: i32[2]\n[-3, 4]\n"), (1, b""), (2, b"")]
            assert (done.returncode, done.stdout) in outcomes, (at, done.stderr)


def test_npy_cannot_hold_two_results(refusal, identity):
    message = refusal("run", identity(VALUES, VALUES), "--random", "-o", "out.npy", status=2)
    assert "name an .npz file" in message


@pytest.mark.parametrize(
    ("path", "cause"), [("absent/out.npz", "No such file"), ("/dev/full", "No space left")]
)
def test_failed_write(refusal, path, cause):
    message = refusal("run", "axpy.mlir", "--random", "-o", path, status=1)
    assert f"cannot write {path}: {cause}" in message


@pytest.mark.parametrize(
    "call", ["--version", "devices --json", "run axpy.mlir --random", "run axpy.mlir --random -o -"]
)
def test_failed_write_to_stdout(kiln, call):
    with Path("/dev/full").open("w") as full_disk:
        done = kiln(*call.split(), stdout=full_disk, status=1)
    assert "cannot write the standard output: No space left" in done.stderr
