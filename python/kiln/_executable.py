"""Compiled programs."""

from dataclasses import dataclass

from kiln import _native


@dataclass(frozen=True)
class Value:
    """An argument or a result of a program."""

    name: str
    """As the exporter recorded it, or empty."""
    dtype: str
    shape: tuple[int | None, ...]
    """With None for a dimension that the program leaves open."""

    def __str__(self) -> str:
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}]"


@dataclass(frozen=True)
class CompileInfo:
    """How `compile` came by an executable, and what that is."""

    cache: str
    """'compiled', the tier that had it, or 'none' if the cache is off."""
    path: str
    clusters: int
    kernels: int
    temporary_bytes: int
    scratch_bytes: int
    """The part of `temporary_bytes` that the threads have for themselves."""
    compile_ms: float
    load_ms: float


class Executable(_native.Executable):
    """A program on one device, from `compile`. Threads may call it together.

    `executable(*arrays)` returns a tuple with a new `Tensor` for each result.
    `executable(*arrays, out=arrays)` writes the results into those, and returns them as a tuple.
    """

    __slots__ = ("__weakref__",)

    @property
    def arguments(self) -> tuple[Value, ...]:
        return tuple(Value(*value) for value in self._arguments)

    @property
    def results(self) -> tuple[Value, ...]:
        return tuple(Value(*value) for value in self._results)

    @property
    def info(self) -> CompileInfo | None:
        """None if the program has open dimensions, and so is compiled by its calls."""
        info = self._info
        return CompileInfo(*info) if info else None

    def __repr__(self) -> str:
        arguments, results = (", ".join(map(str, v)) for v in (self.arguments, self.results))
        return f"<kiln.Executable {self.name}({arguments}) -> ({results}) on {self.device}>"
