"""onnxruntime's functions for the whole process, and its providers."""

import warnings
from collections.abc import Sequence
from typing import Any

from vitric import _native
from vitric._errors import InvalidArgument

CPU = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, dict[Any, Any]]]

# For the sessions that are given none.
seed: int | None = None
winograd = True


def check_providers(providers: Providers | None, options: Sequence[dict[Any, Any]] | None) -> None:
    if providers is None:
        return
    if options is not None and len(options) != len(providers):
        raise InvalidArgument("providers and provider_options must have the same length")
    for provider in [providers] if isinstance(providers, str) else providers:
        match provider:
            case str(name) | (str(name), dict()):
                if name != CPU:
                    warnings.warn(f"vitric has no provider {name!r}; the model runs on the CPU", stacklevel=3)
            case _:
                raise InvalidArgument(f"a provider is a name, or a name and a dict of options, but not {provider!r}")


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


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
