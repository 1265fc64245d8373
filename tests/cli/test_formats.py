"""Arrays survive the way in and the way out, in every form that NumPy or a person writes."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]


def noise(dtype, *shape):
    rng = np.random.default_rng(0)
    if dtype == "?":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype[0] == "f":
        return (rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape)).astype(dtype)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))


def save_each(arrays, version=None):
    names = [f"in{i}.npy" for i in range(len(arrays))]
    for name, array in zip(names, arrays, strict=True):
        with Path(name).open("wb") as file:
            np.lib.format.write_array(file, array, version)
    return names


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(assert_read_as, version):
    arrays = [noise(dtype, 3, 5) for dtype in DTYPES]
    assert_read_as(save_each(arrays, version), arrays)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (70_001,), (1,) * 31 + (2,)])
def test_npy_shapes(assert_read_as, shape):
    arrays = [noise("f4", *shape), noise("u1", *shape)]
    assert_read_as(save_each(arrays), arrays)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_npy_orders(assert_read_as, order, byte_order):
    arrays = [noise(dtype, 2, 3, 1, 5) for dtype in DTYPES]
    stored = [a.astype(a.dtype.newbyteorder(byte_order), order=order) for a in arrays]
    assert_read_as(save_each(stored), arrays)


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,1),"fortran_order":False,"descr":"<i2"}',
        "{'descr': '=i2', 'fortran_order': False, 'shape': (2L, 1L), }\n",
        "{ 'descr' : 'i2' ,\r\n 'fortran_order' : True , 'shape' : ( 2 , 1 , ) }  ",
    ],
)
def test_npy_headers_of_other_writers(assert_read_as, header):
    array = np.array([[1], [-2]], np.int16)
    length = len(header).to_bytes(2, "little")
    Path("in.npy").write_bytes(b"\x93NUMPY\1\0" + length + header.encode() + array.tobytes())
    assert_read_as(["in.npy"], [array])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(assert_read_as, save):
    arrays = [noise(dtype, 40, 300) for dtype in DTYPES] + [noise("f4"), noise("f4", 0)]
    save("in.npz", *arrays)
    assert_read_as(["in.npz"], arrays)


def test_npz_members_go_in_numeric_order(assert_read_as):
    arrays = [np.int32(i) for i in range(12)]
    np.savez("in.npz", **{f"arr_{i}": arrays[i] for i in sorted(range(12), key=str, reverse=True)})
    assert_read_as(["in.npz"], arrays)


def test_no_arrays_at_all(identity, results):
    np.savez("in.npz")
    assert results(identity(), "-i", "in.npz") == []


def test_kinds_of_input_mix_and_files_are_known_by_content(assert_read_as):
    arrays = [np.int32(i) for i in range(4)]
    np.savez("pair.npz", *arrays[1:3])
    np.save("last.npy", arrays[3])
    Path("pair.npz").rename("pair")
    Path("last.npy").rename("7")
    assert_read_as(["0", "pair", "./7"], arrays)


def test_arrays_through_pipes(kiln, identity):
    array, piped = noise("f8", 4), io.BytesIO()
    np.savez(piped, array)
    done = kiln("run", identity(array), "-i", "-", "-o", "-", input=piped.getvalue(), text=False)
    assert np.array_equal(np.load(io.BytesIO(done.stdout))["arr_0"], array)


def test_a_lone_result_as_npy(kiln, identity):
    kiln("run", identity(np.zeros((2, 1), "u2")), "-i", "[[1], [2]]", "-o", "out.npy")
    assert np.load("out.npy", mmap_mode="r").tolist() == [[1], [2]]


def test_an_archive_is_replaced_whole_and_carries_no_date(identity, results):
    np.savez("out.npz", *range(5))
    assert results(identity(np.int8(0)), "-i", "3") == [3]
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.getinfo("arr_0.npy").date_time == (1980, 1, 1, 0, 0, 0)


def test_literals(assert_read_as):
    cases = {
        "-2.5e3": np.float32(-2500),
        "True": np.bool(True),
        "[true, False, 1, 0]": np.array([True, False, True, False]),
        "[-128, +127]": np.array([-128, 127], "i1"),
        "[-9223372036854775808, 9007199254740993]": np.array([-(2**63), 2**53 + 1], "i8"),
        "18446744073709551615": np.uint64(2**64 - 1),
        "[-0.0, inf, -inf, nan, 1e-45]": np.array([-0.0, np.inf, -np.inf, np.nan, 1e-45], "f4"),
        " [ [1,2,],\n[3 , 4] ] ": np.array([[1, 2], [3, 4]], "f8"),
        "7": np.full((2, 3), 7, "u2"),
        "[[], []]": np.zeros((2, 0), "f4"),
    }
    assert_read_as(cases, list(cases.values()))


def test_what_is_printed_reads_back_exactly(kiln, identity, assert_read_as):
    arrays = [noise(dtype, 2, 3, 9) for dtype in DTYPES] + [noise("f4"), noise("i4", 2, 0)]
    np.savez("in.npz", *arrays)
    printed = kiln("run", identity(*arrays), "-i", "in.npz").stdout
    assert_read_as([part.split("\n", 1)[1] for part in printed.split("arr_")[1:]], arrays)


def test_floats_print_short(kiln, identity):
    literal = "[0.1, 100, -0, 1e+20, inf, nan]"
    assert kiln("run", identity(np.zeros(6, "f4")), "-i", literal).stdout.endswith(f"{literal}\n")


def test_a_large_array_prints_its_edges(kiln, identity):
    array = np.arange(2000, dtype="i4").reshape(20, 100)
    printed = kiln("run", identity(array), "-i", *save_each([array])).stdout
    rows = json.loads(printed.split("\n", 1)[1].replace("...", "null"))
    assert rows[2:5] == [
        [200, 201, 202, None, 297, 298, 299],
        None,
        [1700, 1701, 1702, None, 1797, 1798, 1799],
    ]
