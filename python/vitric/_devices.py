"""onnxruntime's descriptions of devices and of their memory. Values lie on the CPU, in vitric's own memory."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from vitric._errors import Unsupported
from vitric._providers import CPU


class OrtHardwareDeviceType(IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtMemoryInfoDeviceType(IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class ArenaExtendStrategy(IntEnum):
    kNextPowerOfTwo = 0
    kSameAsRequested = 1


class OrtDevice:
    """Clients make these for every kind of device as they are imported, so only a use is refused."""

    def __init__(self, kind: int, memory: int, *ids: int) -> None:
        """The last of `ids` is the device's. The vendor's may come before it."""
        self._kind, self._id = kind, ids[-1]

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        require_cpu(ort_device_name)
        return cls(cls.cpu(), cls.default_memory(), device_id)

    @staticmethod
    def cpu() -> int:
        return OrtMemoryInfoDeviceType.CPU

    @staticmethod
    def cuda() -> int:
        return OrtMemoryInfoDeviceType.GPU

    @staticmethod
    def default_memory() -> int:
        return OrtDeviceMemoryType.DEFAULT

    def device_type(self) -> int:
        return self._kind

    def device_id(self) -> int:
        return self._id

    def __repr__(self) -> str:
        return f"OrtDevice(type={self._kind}, id={self._id})"


def require_cpu(device: str | OrtDevice) -> None:
    if not (device.lower() == "cpu" if isinstance(device, str) else device.device_type() == OrtDevice.cpu()):
        raise Unsupported(f"there is no device {device!r}: vitric's values lie on the CPU")


@dataclass(frozen=True)
class OrtHardwareDevice:
    """The CPU. Its vendor is not looked up."""

    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    device_id: int = 0
    vendor: str = ""
    vendor_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    """A provider, with the hardware that it runs on."""

    ep_name: str = CPU
    ep_vendor: str = "vitric"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)


def get_hardware_devices() -> list[OrtHardwareDevice]:
    return [OrtHardwareDevice()]


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        """vitric plans its own memory."""


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None, /) -> None:
    """vitric plans its own memory."""
    require_cpu(memory.name)


def create_and_register_allocator_v2(
    provider: str, memory: OrtMemoryInfo, options: dict[str, str], arena: OrtArenaCfg | None, /
) -> None:
    create_and_register_allocator(memory, arena)
