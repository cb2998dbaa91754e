"""The exceptions, under onnxruntime's names where it has one."""


class Error(Exception):
    """The base of all that vitric raises. The message is the command line's."""


class Fail(Error, RuntimeError):
    """Something could not be done."""


class NoSuchFile(Error, OSError):
    """A model's file could not be read."""


class InvalidGraph(Fail):
    """The model is damaged, or cannot be compiled for these inputs."""


class InvalidProtobuf(InvalidGraph):
    """The file could not be loaded as an ONNX model."""


class Unsupported(Fail, NotImplementedError):
    """vitric lacks an operator, a device or a feature. onnxruntime calls this `NotImplemented`."""


class InvalidArgument(Error, ValueError):
    """An input, an output's name or a setting is wrong."""


class RuntimeException(Fail, InvalidArgument):
    """A check failed while the model ran: an index was out of range, say."""


class OutOfMemory(Fail, MemoryError):
    """A call needs more memory than the session may use."""


class Cancelled(Fail):
    """The run's `RunOptions` had it stopped."""


class EPFail(Fail):
    """The GPU or its driver has failed."""


class NeverRaised(Fail):
    """Stands for the other exceptions of onnxruntime that nothing here can cause."""


class InternalError(Fail):
    """A bug in vitric."""


_BY_KIND: dict[str, type[Error]] = {
    "Io": NoSuchFile,
    "Model": InvalidGraph,
    "Unsupported": Unsupported,
    "Value": InvalidArgument,
    "Options": InvalidArgument,
    "Run": RuntimeException,
    "Memory": OutOfMemory,
    "Cancelled": Cancelled,
    "Device": EPFail,
    "Internal": InternalError,
}


def from_kind(kind: str, message: str) -> Error:
    """`kind` is the name of one of the Rust library's `ErrorKind`s."""
    return _BY_KIND.get(kind, Fail)(message)
