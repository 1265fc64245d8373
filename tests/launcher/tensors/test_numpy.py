"""NumPy, JAX and libkiln take each other's DLPack tensors."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p, py_object

import numpy as np
import pytest

CAPSULE, USED = c_char_p(b"dltensor_versioned"), c_char_p(b"used_dltensor_versioned")
OLD_CAPSULE, OLD_USED = c_char_p(b"dltensor"), c_char_p(b"used_dltensor")


def python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


open_capsule = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = python_function("PyCapsule_SetName", ctypes.c_int, py_object, c_char_p)
make_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)


class Exported:
    def __init__(self, managed, name=CAPSULE):
        self.managed, self.name = managed, name

    def __dlpack_device__(self):
        return (1, 0)

    def __dlpack__(self, **_):
        return make_capsule(self.managed, self.name, None)


VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "backwards": lambda a: a[::-1, 1::2],
    "scalar": lambda a: a[1, 2, ...],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex128"])
def test_an_array_goes_through_kiln_with_no_copy(kiln_path, view, dtype):
    library = ctypes.CDLL(kiln_path.with_name("libkiln.so"))
    array = view((np.arange(12).reshape(3, 4) % 5).astype(dtype))
    context, tensor, managed = c_void_p(), c_void_p(), c_void_p()
    assert library.kiln_context_create(None, byref(context), None) == 0
    capsule = array.__dlpack__(max_version=(1, 0))
    source = c_void_p(open_capsule(capsule, CAPSULE))
    assert library.kiln_tensor_from_dlpack(context, 0, source, byref(tensor), None) == 0
    rename_capsule(capsule, USED)

    read = np.empty(array.shape, dtype)
    assert (
        library.kiln_tensor_read(tensor, c_void_p(read.ctypes.data), c_size_t(read.nbytes), None)
        == 0
    )
    np.testing.assert_array_equal(read, array)

    assert library.kiln_tensor_to_dlpack(tensor, byref(managed), None) == 0
    library.kiln_tensor_release(tensor)
    library.kiln_context_release(context)
    back = np.from_dlpack(Exported(managed))
    assert (back.dtype, back.strides, back.ctypes.data) == (
        array.dtype,
        array.strides,
        array.ctypes.data,
    )


@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "float8_e4m3fn", "complex64"])
def test_an_array_of_jax_goes_through_kiln_with_no_copy(kiln_path, dtype):
    import jax  # here, since it is slow to load

    library = ctypes.CDLL(kiln_path.with_name("libkiln.so"))
    array = jax.device_put(np.arange(12).reshape(3, 4).astype(dtype))
    context, tensor, managed = c_void_p(), c_void_p(), c_void_p()
    assert library.kiln_context_create(None, byref(context), None) == 0
    capsule = array.__dlpack__()
    source = c_void_p(open_capsule(capsule, OLD_CAPSULE))
    assert library.kiln_tensor_from_dlpack_unversioned(context, 0, source, byref(tensor), None) == 0
    rename_capsule(capsule, OLD_USED)

    assert library.kiln_tensor_to_dlpack_unversioned(tensor, byref(managed), None) == 0
    library.kiln_tensor_release(tensor)
    library.kiln_context_release(context)
    back = jax.dlpack.from_dlpack(Exported(managed, OLD_CAPSULE))
    assert (back.dtype, back.shape) == (array.dtype, array.shape)
    assert back.unsafe_buffer_pointer() == array.unsafe_buffer_pointer()
