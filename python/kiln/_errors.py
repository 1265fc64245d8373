"""An exception for each of the C API's statuses."""


class Error(Exception):
    """The base of kiln's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """A wrong call, flag, name or input."""


class InvalidProgramError(Error, ValueError):
    """A syntax or type error in the program."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond what kiln does."""


class NotFoundError(Error, LookupError):
    """No such device, function or cached code."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device has too little memory."""


class FileError(Error, OSError):
    """A file of kiln's could not be read or written."""


class InternalError(Error):
    """A fault in kiln or LLVM."""


class FailedPreconditionError(Error):
    """Such as a failed shape assertion, or the donation of a tensor that is in use."""


class ExternalError(Error):
    """A plugin or a device failed."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidProgramError,
    3: UnsupportedError,
    4: NotFoundError,
    5: OutOfMemoryError,
    6: FileError,
    7: InternalError,
    9: FailedPreconditionError,
    10: ExternalError,
}

# Tracebacks and pickles should have the public names.
for _error in (Error, *_BY_STATUS.values()):
    _error.__module__ = "kiln"


def of_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)
