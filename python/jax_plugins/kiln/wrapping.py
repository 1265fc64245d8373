"""Puts kiln in front of the plugin that --pjrt-wrap names, under that plugin's own name.

Packages such as JAX's for CUDA load their library by a fixed path, before or after this runs. So
that library stays registered, with all its handlers and lowerings, and only its client is made
through kiln's table.
"""

import ctypes
import os
import re

from . import private

WRAP_EXTENSION = int.from_bytes(b"wrap", "big")


class Mark(ctypes.Structure):
    """wrap_mark, of launcher/pjrt/wrap/wrap.h."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("type", ctypes.c_int),
        ("next", ctypes.c_void_p),
        ("wrapped", ctypes.c_void_p),
    )


class Table(ctypes.Structure):
    """The start of a PJRT_Api."""

    _fields_ = (("struct_size", ctypes.c_size_t), ("extension_start", ctypes.POINTER(Mark)))


def table_in(capsule: object) -> int:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"pjrt_c_api"))


def is_asked_for() -> bool:
    """Whether flags might name a plugin to wrap. If not, the library need not be loaded to ask."""
    return bool(re.search("pjrt.wrap|flag.file", os.environ.get("KILN_FLAGS", "")))


def front(library: str) -> bool:
    """Returns whether kiln is wrapping a plugin, and so is no platform of its own."""
    if not is_asked_for():
        return False
    get_table = ctypes.CDLL(library).GetPjrtApi
    get_table.restype = ctypes.POINTER(Table)
    mark = get_table().contents.extension_start
    if not mark or mark.contents.type != WRAP_EXTENSION:
        return False
    if wrapped := mark.contents.wrapped:  # or else the library has warned
        private.make_clients_through(library, lambda capsule: table_in(capsule) == wrapped)
    return True
