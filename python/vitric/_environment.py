"""onnxruntime's functions for the whole process."""

from vitric import _native

# For the sessions that are given none.
seed: int | None = None
winograd = True


def get_device() -> str:
    return "CPU"


def get_build_info() -> str:
    return f"vitric {_native.VERSION}"


def set_seed(value: int, /) -> None:
    """For the random operators of the sessions that are made from now on."""
    global seed
    seed = value % 2**64


def set_default_logger_severity(level: int, /) -> None:
    """vitric logs nothing."""


def set_default_logger_verbosity(level: int, /) -> None:
    """vitric logs nothing."""


def set_default_logger_callback(callback: object, severity: int = 2) -> None:
    """vitric logs nothing."""


def has_collective_ops() -> bool:
    return False


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Each session has threads of its own."""


def enable_telemetry_events() -> None:
    """vitric has no telemetry."""


def disable_telemetry_events() -> None:
    """vitric has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """vitric needs no other library."""
