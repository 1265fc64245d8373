"""The arrays of NumPy, JAX and any library that speaks DLPack."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from samples import binary, function, identity

import kiln

X = np.arange(8, dtype=np.float32)
NARROW = ["4_e2m1fn", "6_e2m3fn", "6_e3m2fn", "8_e3m4", "8_e4m3", "8_e4m3b11fnuz", "8_e4m3fn"]
NARROW += ["8_e4m3fnuz", "8_e5m2", "8_e5m2fnuz", "8_e8m0fnu"]
TYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{name[0]}{name[2:].upper()}": f"float{name}" for name in NARROW},
}


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_every_type_keeps_its_values(context):
    numbers = {name: [0.5, 1] if "float" in name else [0, 1] for name in TYPES.values()}
    numbers |= {name: [-2, 1] for name in numbers if name.startswith("int")}
    arrays = [np.array(values).astype(name) for name, values in numbers.items()]
    types = [f"2x{type_}" for type_ in TYPES]
    for result, array in zip(context.compile(identity(*types))(*arrays), arrays, strict=True):
        assert result.dtype == result.numpy().dtype.name == array.dtype.name
        assert result.numpy().tolist() == array.tolist()


def test_bfloat16_is_computed_on(context):
    x = X.astype(ml_dtypes.bfloat16)
    assert context.compile(binary(type_="8xbf16"))(x, x)[0].numpy().tolist() == (2 * X).tolist()


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, Unversioned])
def test_an_argument_is_not_copied(context, wrap):
    """kiln sees that it overlaps the output, which a copy would not."""
    x = X.copy()
    with pytest.raises(kiln.InvalidArgumentError, match="share memory"):
        context.compile(binary())(wrap(x), X, out=[x])


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, Unversioned])
def test_any_strides_are_read(context, wrap):
    same = context.compile(identity("3x4xf32"))
    numbers = np.arange(48, dtype=np.float32)
    for view in (numbers[:12].reshape(4, 3).T, numbers.reshape(6, 8)[::-2, 1::2]):
        np.testing.assert_array_equal(same(wrap(view))[0], view)


def test_odd_arrays_are_read(context):
    class HasArray:
        def __array__(self, dtype=None, copy=None):
            return X

    misaligned = np.frombuffer(b"?" + X.tobytes(), np.float32, offset=1)
    add = context.compile(binary())
    for array in (misaligned, Foreign(np.frombuffer(X.data.toreadonly(), "f")), HasArray()):
        np.testing.assert_array_equal(add(array, X.view(np.recarray))[0], 2 * X)
    np.testing.assert_array_equal(add(np.broadcast_to(X[1], 8), X)[0], X + 1)


def test_an_output_by_dlpack_must_say_that_it_is_writable(context):
    add, out = context.compile(binary()), np.zeros_like(X)
    with pytest.raises(ValueError, match="Unversioned does not say so"):
        add(X, X, out=[Unversioned(out)])
    add(X, X, out=[Foreign(out)])
    np.testing.assert_array_equal(out, 2 * X)
    out.flags.writeable = False
    with pytest.raises(kiln.InvalidArgumentError, match="read-only"):
        add(X, X, out=[Foreign(out)])


def test_numbers_take_their_arguments_types(context):
    same = context.compile(identity("f32", "bf16", "ui8", "i1", "complex<f32>"))
    results = same(0.5, 3, 255, True, 2j)
    assert [result.numpy().item() for result in results] == [0.5, 3, 255, True, 2j]
    assert (float(results[0]), int(results[2]), bool(results[3])) == (0.5, 255, True)
    assert not same(np.float32(1), 1, 1, False, 1)[3]
    with pytest.raises(TypeError, match=r"expected uint8, not the float 1\.5"):
        same(1, 1, 1.5, True, 1)
    with pytest.raises(OverflowError):
        same(1, 1, 256, True, 1)
    with pytest.raises(kiln.InvalidArgumentError, match="got f64"):
        same(np.float64(1), 1, 1, True, 1)


def test_a_tensor_is_shared_unless_a_copy_is_asked_for(context):
    tensor = context.tensor(X)
    view = tensor.numpy()
    assert not np.shares_memory(view, X)
    shared = [np.asarray(tensor), np.from_dlpack(tensor), np.from_dlpack(Unversioned(tensor))]
    copies = [np.array(tensor), np.from_dlpack(tensor, copy=True), np.asarray(tensor, np.int8)]
    assert [np.shares_memory(array, view) for array in shared + copies] == [True] * 3 + [False] * 3
    np.testing.assert_array_equal(shared + copies, [X] * 6)
    with pytest.raises(BufferError):
        tensor.__dlpack__(dl_device=(2, 0))


def test_a_producer_is_asked_to_order_its_work_before_the_default_stream(context):
    streams = []

    class Unordered(Foreign):
        def __dlpack__(self, *, stream=-1):
            streams.append(stream)
            return self.array.__dlpack__()

    class UnorderedAndVersioned(Unordered):
        def __dlpack__(self, *, max_version=None, **options):
            return super().__dlpack__(**options)

    context.compile(binary())(Unordered(X), UnorderedAndVersioned(X))
    assert streams == [None, None]


def test_a_capsule_that_nobody_takes_lets_go_of_its_tensor(context):
    tensor = context.tensor(X)
    tensor.__dlpack__()
    tensor.__dlpack__(max_version=(1, 0))
    np.testing.assert_array_equal(context.compile(binary(), donate=[0])(tensor, X)[0], 2 * X)


def test_a_tensor_prints_and_pickles(context):
    tensor = context.tensor(X[:2])
    assert repr(tensor).startswith("Tensor([0, 1], f32[2]")
    copy = pickle.loads(pickle.dumps(tensor))
    assert isinstance(copy, kiln.Tensor)
    np.testing.assert_array_equal(copy, X[:2])
    assert context.tensor(np.zeros((2, 0), bool)).numpy().shape == (2, 0)
    with pytest.raises(TypeError):
        kiln.Tensor()


def test_a_tensor_of_another_context_is_an_array_like_any_other(context):
    np.testing.assert_array_equal(context.compile(binary())(kiln.tensor(X), X)[0], 2 * X)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int4"])
def test_jax_exports_and_arrays_are_taken(context, dtype):
    import jax

    x = jax.device_put(np.arange(-4, 4).astype(dtype))
    exported = jax.export.export(jax.jit(jax.numpy.negative))(x)
    for source in (exported.mlir_module(), exported.mlir_module_serialized):
        (result,) = context.compile(source)(x)
        assert result.numpy().tolist() == list(range(4, -4, -1))
    if dtype != "int4":
        array = jax.numpy.from_dlpack(result)
        assert array.unsafe_buffer_pointer() == result.numpy().ctypes.data
        with pytest.raises(ValueError, match=r"writable|read-only"):
            context.compile(source)(result, out=[x])


def test_static_arguments_may_give_an_open_result(context):
    body = "%r = stablehlo.negate %a0 : (tensor<8xf32>) -> tensor<?xf32>\nreturn %r"
    np.testing.assert_array_equal(context.compile(function(["8xf32"], ["?xf32"], body))(X)[0], -X)
