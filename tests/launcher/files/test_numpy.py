"""The library's array files, against those of NumPy and ml_dtypes."""

import io
import struct
import subprocess
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PLAIN = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
NARROW = {f"f8{name}": f"float8_{name}" for name in FLOAT8} | {
    "bf16": "bfloat16",
    "f6e2m3fn": "float6_e2m3fn",
    "f6e3m2fn": "float6_e3m2fn",
    "f4e2m1fn": "float4_e2m1fn",
    "i2": "int2",
    "i4": "int4",
    "u2": "uint2",
    "u4": "uint4",
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rewrite(kiln_path):
    def run(*arguments, status=0, **options):
        command = [kiln_path.parent / "tests" / "launcher" / "files" / "files_rewrite", *arguments]
        done = subprocess.run(command, capture_output=True, check=False, timeout=300, **options)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    return run


def counting(dtype, *shape):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return np.asarray(values - 3j * values if dtype[0] == "c" else values % 251).astype(dtype)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def assert_same(path, expected):
    with np.load(path) as saved:
        assert list(saved) == list(expected)
        for name, array in expected.items():
            np.testing.assert_array_equal(saved[name], array, strict=True)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_every_type_order_version_and_shape(rewrite, method):
    expected = {}
    with zipfile.ZipFile("in.npz", "w", method) as archive:
        for dtype in PLAIN:
            for i, shape in enumerate([(), (0,), (3, 0, 2), (2, 3, 1, 5), (130, 131)]):
                for order in ["<C", ">C", "<F", ">F"]:
                    array = expected[name := f"{dtype} {shape} {order}"] = counting(dtype, *shape)
                    stored = array.astype(array.dtype.newbyteorder(order[0]), order=order[1])
                    archive.writestr(f"{name}.npy", npy(stored, (i % 3 + 1, 0)))
    rewrite("in.npz", "out.npz")
    assert_same("out.npz", expected)


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_type_is_read_as_expected_and_then_keeps_its_name(rewrite, name):
    array = np.array([[1, 1], [0 if name[0] in "iu" else 2, 1]]).astype(
        getattr(ml_dtypes, NARROW[name])
    )
    np.save("in.npy", np.asfortranarray(array))
    assert rewrite("in.npy", "out.npy", name) == f"{name}\n"
    assert rewrite("out.npy", "out.npz") == f"{name}\n"
    assert np.load("out.npz")["arr_0"].view(array.dtype).tolist() == array.tolist()


def test_an_untyped_array_needs_a_type_that_it_can_be(rewrite):
    np.save("in.npy", np.zeros(2, ml_dtypes.int4))
    for expected in ["none", "u8", "bf16"]:
        assert "does not say which one-byte type" in rewrite("in.npy", "o.npy", expected, status=1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_names(rewrite, save):
    arrays = {name: np.int32(len(name)) for name in ["poids é", "重み", "a/b.c", "p['w']", "x.npy"]}
    save("in.npz", **arrays)
    rewrite("in.npz", "out.npz")
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.namelist() == [f"{name}.npy" for name in arrays]


def test_zip64_and_members_that_are_not_arrays(rewrite, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 8)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    arrays = {"a": counting("f4", 9), "b": counting("i8", 2, 2)}
    np.savez("in.npz", **arrays)
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("README", "notes")
    assert b"PK\6\6" in Path("in.npz").read_bytes()
    rewrite("in.npz", "out.npz")
    assert_same("out.npz", arrays)


def test_a_pipe_is_read(rewrite):
    rewrite("/dev/stdin", "out.npz", input=npy(counting("f8", 70_001)))
    assert_same("out.npz", {"arr_0": counting("f8", 70_001)})


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, None]), "holds Python objects"),
        (np.array(["text"]), "holds strings"),
        (np.array([b"text"]), "holds strings"),
        (np.zeros(1, "M8[ns]"), "holds dates"),
        (np.zeros(1, "i4,f4"), "structured arrays"),
        (np.zeros(1, ",".join(["i4"] * 2000)), "structured arrays"),
        (np.zeros(1, np.longdouble), "'<f16' is not supported"),
    ],
)
def test_what_is_not_numbers_is_refused_by_name(rewrite, array, message):
    np.savez("in.npz", good=1, bad=array)
    refusal = rewrite("in.npz", "out.npz", status=1)
    assert refusal.startswith("bad.npy: ")
    assert message in refusal


def archive_of(contents, method, name="a.npy"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(name, contents)
    return bytearray(file.getvalue())


def claiming(count, method, padding=b""):
    """An archive whose header and directory agree on far more bytes than it has."""
    header = io.BytesIO()
    facts = {"descr": "|u1", "fortran_order": False, "shape": (count,)}
    np.lib.format.write_array_header_1_0(header, facts)
    data = archive_of(header.getvalue() + padding, method)
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, header.tell() + count)
    return data


def overlapping():
    """An archive that lists its one member three times."""
    data = archive_of(npy(counting("u1", 5000)), zipfile.ZIP_STORED)
    start, end = data.rindex(b"PK\1\2"), data.rindex(b"PK\5\6")
    last = data[end:]
    struct.pack_into("<HHI", last, 8, 3, 3, 3 * (end - start))
    return data[:start] + 3 * data[start:end] + last


def flipped():
    data = archive_of(npy(counting("u1", 5000)), zipfile.ZIP_STORED)
    data[2000] ^= 1
    return data


DAMAGED = {
    "stored lie": (claiming(4 * 10**9, zipfile.ZIP_STORED), "size that it claims"),
    "deflated lie": (claiming(4 * 10**9, zipfile.ZIP_DEFLATED), "size that it claims"),
    "small lie": (claiming(1000, zipfile.ZIP_DEFLATED, bytes(999)), "a.npy: zip archive"),
    "long member": (claiming(1000, zipfile.ZIP_DEFLATED, bytes(10**6)), "a.npy: zip archive"),
    "overlap": (overlapping(), "size that it claims"),
    "checksum": (flipped(), "CRC"),
    "bzip2": (archive_of(npy(np.zeros(1)), zipfile.ZIP_BZIP2), "otherwise than by deflate"),
    "other zip": (archive_of("{}", zipfile.ZIP_STORED, "config.json"), "holds no .npy file"),
}


@pytest.mark.parametrize(("contents", "message"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_archive_is_refused(rewrite, contents, message):
    Path("in.npz").write_bytes(contents)
    assert message in rewrite("in.npz", "out.npz", status=1)


def test_a_file_is_replaced_behind_its_link_and_keeps_its_permissions(rewrite):
    np.savez("in.npz", a=np.int8(1))
    Path("real.npz").write_text("old")
    Path("real.npz").chmod(0o660)
    Path("link.npz").symlink_to("real.npz")
    with Path("real.npz").open() as reader:
        rewrite("in.npz", "link.npz")
        assert reader.read() == "old"
    assert Path("link.npz").is_symlink()
    assert Path("real.npz").stat().st_mode & 0o777 == 0o660
    assert_same("real.npz", {"a": np.int8(1)})
    assert sorted(path.name for path in Path().iterdir()) == ["in.npz", "link.npz", "real.npz"]
