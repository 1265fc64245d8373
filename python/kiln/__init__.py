"""Compiles StableHLO programs just in time, caches them, and runs them on arrays.

>>> softmax = kiln.compile(Path("softmax.mlir"))
>>> (y,) = softmax(x)
>>> y.numpy()
"""

from kiln._context import (
    CacheStats,
    Context,
    Device,
    cache_stats,
    compile,
    default_context,
    devices,
    flags,
    tensor,
)
from kiln._errors import (
    Error,
    ExternalError,
    FailedPreconditionError,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidProgramError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from kiln._executable import CompileInfo, Executable, Value
from kiln._native import Tensor
from kiln._native import version as __version__

__all__ = [
    "CacheStats",
    "CompileInfo",
    "Context",
    "Device",
    "Error",
    "Executable",
    "ExternalError",
    "FailedPreconditionError",
    "FileError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidProgramError",
    "NotFoundError",
    "OutOfMemoryError",
    "Tensor",
    "UnsupportedError",
    "Value",
    "__version__",
    "cache_stats",
    "compile",
    "default_context",
    "devices",
    "flags",
    "tensor",
]
