"""Contexts, and the functions that use the default one."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from kiln import _native
from kiln._errors import InvalidArgumentError
from kiln._executable import Executable
from kiln._native import Tensor

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
Mode: TypeAlias = Literal["launch", "on_demand", "auto_jit"]
FlagValue: TypeAlias = bool | int | str | os.PathLike[str] | Sequence[str] | None


@dataclass(frozen=True)
class Device:
    """One of a context's devices."""

    id: int
    type: str
    ordinal: int
    """Among the devices of its type."""
    name: str
    description: str
    target: str
    """What its code is compiled for."""
    threads: int

    def __str__(self) -> str:
        return f"{self.type.lower()}:{self.ordinal}"


@dataclass(frozen=True)
class CacheStats:
    """What a context has found in its cache so far, and what the disk holds now."""

    memory_hits: int
    disk_hits: int
    shared_hits: int
    misses: int
    compiles: int
    directory: Path | None
    entries: int
    bytes: int


class Context:
    """Flags, devices and a compilation cache. It lasts as long as anything made from it.

    Each keyword sets a flag, as in `Context(threads=4, no_cache=True)`, over $KILN_FLAGS.
    """

    def __init__(self, **flags: FlagValue) -> None:
        self._handle = _native.open_context(*map(os.fsencode, _spell_flags(flags)))
        self._devices = tuple(Device(*fields) for fields in _native.list_devices(self._handle))

    def compile(
        self,
        source: Source,
        *,
        device: Device | str | None = None,
        entry: str | None = None,
        donate: Iterable[int] = (),
        mode: Mode = "launch",
    ) -> Executable:
        """Compiles StableHLO text, bytecode or the file at a `Path`, or finds it in the cache.

        `entry` names the function. Each call consumes the arguments at the positions in `donate`.
        """
        positions = tuple(map(operator.index, donate))
        if min(positions, default=0) < 0:
            raise InvalidArgumentError(f"donate takes positions from 0, not {min(positions)}")
        return Executable(self._place(device), *_read(source), entry, positions, mode)

    def tensor(self, array: object, *, device: Device | str | None = None) -> Tensor:
        """Copies an array or a tensor to a device."""
        return _native.copy_to(self._place(device), array)

    def devices(self) -> tuple[Device, ...]:
        """The devices, of which the first is the default."""
        return self._devices

    def flags(self) -> dict[str, str]:
        """Each flag's value as it would be given, by its name as a keyword."""
        return {name.replace("-", "_"): value for name, value in _native.list_flags(self._handle)}

    def events(self) -> dict[str, int]:
        """How many events of each kind there have been."""
        return dict(_native.count_events(self._handle))

    def cache_stats(self) -> CacheStats:
        """What has been found in the cache so far, and what the disk holds now."""
        events = self.events()
        directory, entries, size = _native.measure_cache(self._handle)
        return CacheStats(
            memory_hits=events["memory_hit"],
            disk_hits=events["disk_hit"],
            shared_hits=events["shared_hit"],
            misses=events["miss"],
            compiles=events["compile"],
            directory=Path(os.fsdecode(directory)) if directory else None,
            entries=entries,
            bytes=size,
        )

    def flush_cache(self) -> bool:
        """Waits until the shared cache has what was compiled so far. False if it may lack some.

        An ordinary exit does this too. `os._exit`, which ends multiprocessing's children, does not.
        """
        return _native.flush_cache(self._handle)

    def _place(self, device: Device | str | None) -> tuple[object, Device]:
        if device is None:
            return self._handle, self._devices[0]
        if not isinstance(device, Device | str):
            raise TypeError(f"a device is a Device or a name such as 'cpu:0', not {device!r}")
        name = device.name if isinstance(device, Device) else device
        return self._handle, self._devices[_native.find_device(self._handle, name)]


def _spell_flags(flags: dict[str, FlagValue]) -> Iterator[str]:
    for name, value in flags.items():
        if isinstance(value, list | tuple):
            yield f"--{name}={','.join(value)}"
        elif value is not None:
            yield f"--{name}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _read(source: Source) -> tuple[str | bytes, str | None]:
    """The program, and a file's name for messages."""
    if isinstance(source, os.PathLike):
        path = Path(source)
        return path.read_bytes(), str(path).encode(errors="backslashreplace").decode()
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), None
    if not isinstance(source, str):
        raise TypeError(
            f"a program is StableHLO text, bytecode or a Path, not {type(source).__name__}; "
            "from JAX, pass jax.jit(f).lower(...).as_text()"
        )
    if "{" not in source and os.path.isfile(source):  # noqa: PTH113 - Path's raises for long text
        raise InvalidArgumentError(f"a str is a program's text; for a file, pass Path({source!r})")
    return source, None


_default: list[Context] = []


def default_context() -> Context:
    """The context of this module's functions. Its first use makes it, from $KILN_FLAGS."""
    # Threads that race all take the first. A lock could be left held by a fork.
    if not _default:
        _default.append(Context())
        del _default[1:]
    return _default[0]


def compile(
    source: Source,
    *,
    device: Device | str | None = None,
    entry: str | None = None,
    donate: Iterable[int] = (),
    mode: Mode = "launch",
) -> Executable:
    """`Context.compile` in the default context."""
    return default_context().compile(source, device=device, entry=entry, donate=donate, mode=mode)


def tensor(array: object, *, device: Device | str | None = None) -> Tensor:
    """`Context.tensor` in the default context."""
    return default_context().tensor(array, device=device)


def devices() -> tuple[Device, ...]:
    """`Context.devices` of the default context."""
    return default_context().devices()


def flags() -> dict[str, str]:
    """`Context.flags` of the default context."""
    return default_context().flags()


def cache_stats() -> CacheStats:
    """`Context.cache_stats` of the default context."""
    return default_context().cache_stats()
