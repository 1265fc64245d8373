"""The extension's slow paths for arrays. It is imported late, since NumPy takes a while to load."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln._native import Tensor

DLPACK_VERSION = (1, 1)


def dtype_named(name: str) -> np.dtype[Any]:
    if hasattr(np, name):
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise TypeError(f"NumPy has no {name} without a recent ml_dtypes package") from None
    return np.dtype(scalar)


def convert(tensor: Tensor, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    """Tensor.__array__, when it is given options."""
    if copy is False and tensor.device.type != "CPU":
        raise ValueError(f"a tensor on {tensor.device} cannot be an array without a copy")
    return np.array(tensor.numpy(), dtype, copy=copy)


def for_reading(array: Any, number_type: str | None) -> object:
    """A DLPack capsule, or a row-major ndarray."""
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array, order="C")
    if isinstance(array, int | float | complex):
        return _scalar(array, number_type)
    if hasattr(array, "__dlpack__"):
        try:
            return _capsule(array)
        except (BufferError, RuntimeError):
            # JAX has no capsules for some types and platforms, and has arrays for all.
            if not hasattr(array, "__array__"):
                raise
    if hasattr(array, "__array__"):
        return np.asarray(array, order="C")
    raise TypeError(f"expected an array or a number, not {type(array).__name__}")


def for_writing(array: Any) -> object:
    """The same, over the array's own memory."""
    if isinstance(array, np.ndarray):
        if not array.flags.writeable or not array.flags.c_contiguous:
            raise ValueError("an output must be writable and C-contiguous")
        return np.asarray(array)
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"an output must be an array, not {type(array).__name__}")
    capsule = _capsule(array)
    # The older capsule cannot say that an array is immutable, as JAX's are.
    if '"dltensor_versioned"' not in repr(capsule):
        raise ValueError(f"an output must be writable, and {type(array).__name__} does not say so")
    return capsule


def _capsule(array: Any) -> object:
    """None asks for the legacy default stream, which kiln follows. PyTorch's default is no wait."""
    try:
        return array.__dlpack__(stream=None, max_version=DLPACK_VERSION)
    except TypeError:
        return array.__dlpack__(stream=None)


def _scalar(number: complex, name: str | None) -> NDArray[Any]:
    """A number may be rounded to its argument's type, but not cut down to a lesser kind."""
    if name is None:
        return np.asarray(number)
    kinds = (bool, int, float, complex)
    kind = next(kind for kind in reversed(kinds) if kind.__name__ in name)
    if not isinstance(number, kinds[: kinds.index(kind) + 1]):
        raise TypeError(f"expected {name}, not the {type(number).__name__} {number!r}")
    return np.asarray(number, dtype_named(name))
