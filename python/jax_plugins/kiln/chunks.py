"""A callback's arrays as one chunk of bytes, as launcher/pjrt/plugin/callbacks.h lays them out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 16

Chunk = NDArray[np.uint8]


@dataclass(frozen=True)
class Slot:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int

    def view(self, chunk: Chunk) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, chunk, self.offset)


class Layout:
    def __init__(self, types: Sequence[tuple[tuple[int, ...], np.dtype[Any]]]) -> None:
        self.slots: list[Slot] = []
        end = 0
        for shape, dtype in types:
            self.slots.append(Slot(shape, dtype, end))
            end += -(-math.prod(shape) * dtype.itemsize // ALIGNMENT) * ALIGNMENT
        self.size = end + ALIGNMENT

    def unpack(self, chunk: Chunk) -> list[NDArray[Any]]:
        return [slot.view(chunk) for slot in self.slots]

    def pack(self, arrays: Sequence[NDArray[Any]]) -> Chunk:
        """Its complaints are worded as JAX's are on other platforms."""
        if len(arrays) != len(self.slots):
            raise RuntimeError(
                "Mismatched number of outputs from callback. "
                f"Expected: {len(self.slots)}, Actual: {len(arrays)}"
            )
        chunk = np.zeros(self.size, np.uint8)
        for number, (array, slot) in enumerate(zip(arrays, self.slots, strict=True)):
            for aspect in ("shape", "dtype"):
                if getattr(array, aspect) != getattr(slot, aspect):
                    raise RuntimeError(
                        f"Incorrect output {aspect} for return value #{number}: "
                        f"Expected: {getattr(slot, aspect)}, Actual: {getattr(array, aspect)}"
                    )
            slot.view(chunk)[...] = array
        return chunk


def on_chunks(
    callback: Callable[..., Sequence[NDArray[Any]]], operands: Layout, results: Layout
) -> Callable[[Chunk], tuple[Chunk, ...]]:
    def call(chunk: Chunk) -> tuple[Chunk, ...]:
        packed = results.pack(callback(*operands.unpack(chunk)))
        return (packed,) if results.slots else ()

    return call


def on_tiles(callback: Callable[..., Sequence[Any]]) -> Callable[..., Sequence[Any]]:
    """A partitioned callback's last operand says how much of each other one the device has."""

    def call(*arrays: Any) -> Sequence[Any]:  # noqa: ANN401
        sizes = iter(arrays[-1])
        return callback(*(a[*(slice(next(sizes)) for _ in a.shape), ...] for a in arrays[:-1]))

    return call
