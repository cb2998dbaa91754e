"""onnxruntime's providers, as targets."""

import ctypes
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from vitric import _native
from vitric._errors import InvalidArgument

CPU = "CPUExecutionProvider"
VULKAN = "VulkanExecutionProvider"
Providers = Sequence[str | tuple[str, dict[Any, Any]]]


class Offload(NamedTuple):
    """A wish for the GPU."""

    device: int | None
    is_optional: bool


def choose(providers: Providers | None, options: Sequence[dict[Any, Any]] | None) -> Offload | None:
    """The first provider that vitric has decides. The CPU, listed after the GPU, stands in where there is none."""
    if providers is None:
        return None
    if options is not None and len(options) != len(providers):
        raise InvalidArgument("providers and provider_options must have the same length")
    named: dict[str, dict[Any, Any]] = {}
    for number, provider in enumerate([providers] if isinstance(providers, str) else providers):
        match provider:
            case str(name):
                own = options[number] if options else {}
            case (str(name), dict(own)):
                pass
            case _:
                raise InvalidArgument(f"a provider is a name, or a name and a dict of options, but not {provider!r}")
        named.setdefault(name, own)
    offloads = next((name for name in named if name in (CPU, VULKAN)), CPU) == VULKAN
    for name in named:
        if name not in (CPU, VULKAN):
            side = "GPU" if offloads else "CPU"
            warnings.warn(f"vitric has no provider {name!r}; the model runs on the {side}", stacklevel=3)
    return Offload(_device(named[VULKAN]), CPU in named) if offloads else None


def _device(options: dict[Any, Any]) -> int | None:
    device = options.get("device_id")
    if set(options) - {"device_id"} or not (device is None or str(device).isdecimal()):
        raise InvalidArgument(f"{VULKAN} takes only a device_id, which is a number, but was given {options!r}")
    return None if device is None else int(device)


def get_available_providers() -> list[str]:
    """The CPU comes first, so that passing this list on never picks a GPU.

    It looks only for Vulkan's loader: to start the drivers would take long, and keep forked processes from using them.
    """
    try:
        ctypes.CDLL(_native.VULKAN_LOADER)
    except OSError:
        return [CPU]
    return [CPU, VULKAN]


def get_all_providers() -> list[str]:
    return [CPU, VULKAN]
