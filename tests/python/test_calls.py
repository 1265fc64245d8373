"""Compiling and calling."""

import gc
import pickle
import sys
import weakref

import numpy as np
import pytest
from samples import binary, function, identity

import kiln

X = np.arange(8, dtype=np.float32)


def test_the_module_compiles_and_calls_in_its_default_context():
    add = kiln.compile(binary())
    (result,) = add(X, kiln.tensor(X + 1))
    assert (result.shape, result.dtype, result.device) == ((8,), "float32", kiln.devices()[0])
    np.testing.assert_array_equal(result, 2 * X + 1)
    np.testing.assert_array_equal(add(result, result)[0].wait(), 4 * X + 2)
    assert kiln.default_context() is kiln.default_context()
    assert kiln.flags() == kiln.default_context().flags()


def test_a_program_is_text_bytes_or_a_path(context, tmp_path):
    path = tmp_path / "add.mlir"
    path.write_text(binary())
    for source in (binary(), binary().encode(), bytearray(binary().encode()), path):
        np.testing.assert_array_equal(context.compile(source)(X, X)[0], 2 * X)
    with pytest.raises(kiln.InvalidArgumentError, match="for a file, pass Path"):
        context.compile(str(path))
    with pytest.raises(FileNotFoundError):
        context.compile(tmp_path / "absent.mlir")
    with pytest.raises(TypeError, match="not int"):
        context.compile(3)


def test_an_executable_describes_itself(context):
    text = binary().replace("main", "plus") + identity("2x?xbf16", "i1").replace("main", "same")
    plus, same = (context.compile(text, entry=name) for name in ("plus", "same"))
    assert plus.arguments == (kiln.Value("", "float32", (8,)),) * 2
    assert (plus.info.cache, plus.info.kernels, plus.info.compile_ms > 0) == ("compiled", 1, True)
    assert [value.shape for value in same.results] == [(2, None), ()]
    assert same.info is None
    signature = "(bfloat16[2,?], bool[])"
    assert repr(same) == f"<kiln.Executable same{signature} -> {signature} on cpu:0>"


def test_scratch_is_reported_as_part_of_the_temporaries(context):
    t = "tensor<256x256xf32>"
    body = f"%r = stablehlo.dot %a0, %a1 : ({t}, {t}) -> {t}\nreturn %r"
    info = context.compile(function(["256x256xf32"] * 2, ["256x256xf32"], body)).info
    assert 0 < info.scratch_bytes <= info.temporary_bytes
    assert context.compile(binary()).info.scratch_bytes == 0


def test_each_size_of_an_open_dimension_is_compiled_once(context):
    add = context.compile(binary(type_="?xf32"))
    for size in (3, 8, 3, 0, 8):
        np.testing.assert_array_equal(add(X[:size], X[:size])[0], 2 * X[:size])
    assert context.cache_stats().compiles == 3


@pytest.mark.parametrize("mode", ["launch", "on_demand", "auto_jit"])
def test_every_mode_runs(context, mode):
    np.testing.assert_array_equal(context.compile(binary(), mode=mode)(X, X)[0], 2 * X)


def test_the_pjrt_path_runs():
    add = kiln.Context(pjrt_allow=["CPU"], use_device_api=True).compile(binary())
    out = np.zeros_like(X)
    add(add(X, X)[0], X, out=[out])
    assert add.info.path == "pjrt"
    np.testing.assert_array_equal(out, 3 * X)
    np.testing.assert_array_equal(add(X, X)[0], 2 * X)


def test_a_call_may_have_many_values_or_none(context):
    arrays = [X + i for i in range(40)]
    np.testing.assert_array_equal(context.compile(identity(*["8xf32"] * 40))(*arrays), arrays)
    assert context.compile("func.func @main() { return }")() == ()


def test_results_go_into_the_arrays_that_are_given(context):
    same = context.compile(identity("8xf32", "8xf32"))
    array, tensor = np.zeros_like(X), context.tensor(X)
    view = tensor.numpy()
    first, second = same(X + 1, X + 2, out=[array, tensor])
    assert first is array
    assert second is tensor
    np.testing.assert_array_equal([array, view], [X + 1, X + 2])


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros(8, np.float32), TypeError, "a tuple or a list"),
        ([], kiln.InvalidArgumentError, "has 1 result, but got 0"),
        ([np.zeros(16, np.float32)[::2]], ValueError, "C-contiguous\nin output 0"),
        ([np.frombuffer(bytes(32), np.float32)], ValueError, "writable"),
        ([np.zeros(8)], kiln.InvalidArgumentError, r"expected f32\[8\], got f64\[8\]"),
        ([X], kiln.InvalidArgumentError, "share memory"),
        ([1.0], TypeError, "must be an array"),
    ],
)
def test_a_wrong_output_is_refused(context, out, error, message):
    with pytest.raises(error, match=message):
        context.compile(binary())(X, X, out=out)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([X], kiln.InvalidArgumentError, "takes 2 arguments, but got 1"),
        ([X, X, 1], kiln.InvalidArgumentError, "takes 2 arguments, but got 3"),
        ([X, X[:4]], ValueError, r"argument 1.*expected f32\[8\], got f32\[4\]"),
        ([X, X.astype(np.float64)], ValueError, r"got f64\[8\]"),
        ([X, X.astype(">f4")], TypeError, ">f4\nin argument 1"),
        ([X.astype(object), X], TypeError, "object\nin argument 0"),
        ([X, list(X)], TypeError, "not list"),
        ([X, None], TypeError, "not NoneType"),
        ([X, np.zeros((1,) * 33, np.float32)], kiln.Error, "rank"),
    ],
)
def test_a_wrong_argument_is_refused(context, arguments, error, message):
    with pytest.raises(error, match=message):
        context.compile(binary())(*arguments)


def test_wrong_options_are_refused(context):
    with pytest.raises(TypeError, match="'x' is no option"):
        context.compile(binary())(X, x=X)
    with pytest.raises(ValueError, match="not 'eager'"):
        context.compile(binary(), mode="eager")
    with pytest.raises(kiln.NotFoundError, match="other"):
        context.compile(binary(), entry="other")
    for position in (-1, 2):
        with pytest.raises(kiln.InvalidArgumentError, match=str(position)):
            context.compile(binary(), donate=[position])


def test_a_bad_program_is_refused_with_its_place(context, tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_bytes(binary("ad").encode() + b"\xff")
    with pytest.raises(kiln.Error, match=r"bad\.mlir:2:") as caught:
        context.compile(path)
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)
    with pytest.raises(kiln.InvalidProgramError):
        context.compile(function(["f32"], ["i32"], "return %a0"))


def test_a_donated_tensor_gives_its_memory_to_the_result(context):
    add = context.compile(binary(), donate=[0])
    state = context.tensor(X)
    address = state.numpy().ctypes.data
    (result,) = add(state, X)
    assert result.numpy().ctypes.data == address
    np.testing.assert_array_equal(result, 2 * X)
    for use in (state.numpy, lambda: add(state, X)):
        with pytest.raises(kiln.InvalidArgumentError, match="donated"):
            use()
    assert "donated" in repr(state)


def test_a_tensor_that_is_in_use_is_not_donated(context):
    add = context.compile(binary(), donate=[0])
    state = context.tensor(X)
    with pytest.raises(kiln.FailedPreconditionError, match="no other use"):
        add(state, state)
    view = state.numpy()
    with pytest.raises(kiln.FailedPreconditionError, match="shared"):
        add(state, X)
    del view
    np.testing.assert_array_equal(add(state, X)[0], 2 * X)


def test_a_donated_array_changes_only_if_it_is_also_the_output(context):
    add = context.compile(binary(), donate=[0])
    for state in (X.copy(), context.tensor(X)):
        add(state, X, out=[state])
        np.testing.assert_array_equal(state, 2 * X)
    array = X.copy()
    np.testing.assert_array_equal([*add(array, X), array], [2 * X, X])


def test_what_is_made_outlives_its_maker():
    add = kiln.Context().compile(binary())
    gone = weakref.ref(add)
    array = add(X, X)[0].numpy()
    del add
    gc.collect()
    assert gone() is None
    np.testing.assert_array_equal(array, 2 * X)


def test_calls_keep_no_references(context):
    add = context.compile(binary(), donate=[1])
    x, out, tensor = X.copy(), X.copy(), context.tensor(X)
    strided = np.repeat(X, 2)[::2]
    watched = [x, out, tensor, strided, strided.base, add, add.device, kiln.Tensor]

    def work():
        for array in (x, tensor, strided):
            np.from_dlpack(add(array, x)[0])
            add(array, x, out=[out])[0].sum()
            context.tensor(array).numpy()
            with pytest.raises(TypeError):
                add(array, None)

    def counts():
        gc.collect()
        return [sys.getrefcount(item) for item in watched]

    work()
    before = counts()
    work()
    assert counts() == before
