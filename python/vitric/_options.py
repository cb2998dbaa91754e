"""`SessionOptions`, `RunOptions` and their enums. What cannot matter here is kept, and otherwise ignored."""

import copy
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

from vitric._devices import OrtEpDevice, OrtExecutionProviderDevicePolicy
from vitric._errors import Fail, InvalidArgument, Unsupported
from vitric._providers import Offload, choose
from vitric._values import OrtValue

_LARGEST = {"threads": 1024, "opt_level": 2, "seed": 2**64 - 1, "max_memory": 2**63 - 1, "device": 2**31 - 1}

# Entries that would change the results, or the meaning of the file, with the value that asks for it.
_LACKING = {
    "session.set_denormal_as_zero": "1",
    "optimization.enable_gelu_approximation": "1",
    "optimization.enable_cast_chain_elimination": "1",
    "session.enable_quant_qdq_cleanup": "1",
    "session.load_model_format": "ORT",
    "ep.context_enable": "1",
}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _lacks(what: str) -> NoReturn:
    raise Unsupported(f"vitric does not support {what}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise Fail(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    """Settings for an `InferenceSession`, which takes a copy."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _named_sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _external_files: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)
    _external_values: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _offload: Offload | None = field(default=None, init=False, repr=False)
    _has_providers: bool = field(default=False, init=False, repr=False)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """An older pickle lacks the newer fields."""
        SessionOptions.__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        if key in _LACKING and _LACKING[key] == value:
            _lacks(f"the entry {key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Shows in `get_inputs` and `get_outputs`. The compiler takes its sizes from the calls in any case."""
        self._named_sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """The compiler takes its sizes from the calls in any case."""

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        """External data, which is then not looked for on disk."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._external_files[name] = bytes(memoryview(buffer))[:length]

    def add_provider(self, name: str, options: dict[str, str], /) -> None:
        chosen = choose([(name, options)], None)
        if not self._has_providers:
            self._offload = chosen
        self._has_providers = True

    def add_provider_for_devices(self, devices: Sequence[OrtEpDevice], options: dict[str, str], /) -> None:
        for device in devices:
            self.add_provider(device.ep_name, options)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy, /) -> None:
        """Every policy ends at the CPU."""
        self._has_providers = True

    def has_providers(self) -> bool:
        return self._has_providers

    def add_initializer(self, name: str, value: object, /) -> NoReturn:
        _lacks("replacing an initializer; list it among the graph's inputs, and feed it")

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue], /) -> None:
        """Only for onnxruntime's tools, which hand a model to its optimiser in this way. A session refuses them."""
        self._external_values.update(zip(names, values, strict=True))

    def register_custom_ops_library(self, path: object, /) -> NoReturn:
        _lacks("libraries of custom operators")

    def _checked_copy(self) -> "SessionOptions":
        if self._external_values:
            _lacks("replacing initializers; list them among the graph's inputs, and feed them")
        return copy.deepcopy(self)


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions:
    """Setting `terminate`, from any thread, stops the runs that use these options. `timeout` gives each run seconds."""

    terminate: bool = False
    timeout: float | None = None

    only_execute_path_to_fetches: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object, /) -> NoReturn:
        _lacks("LoRA adapters")


class Settings(NamedTuple):
    """What reaches the compiler."""

    threads: int
    opt_level: int
    target: str
    symbolic: bool
    seed: int | None
    max_memory: int | None
    winograd: bool = True
    quantize: str | None = None
    keep_float: str | None = None
    device: int | None = None

    def checked(self) -> "Settings":
        for name, largest in _LARGEST.items():
            value = getattr(self, name)
            if value is not None and not 0 <= operator.index(value) <= largest:
                raise InvalidArgument(f"{name} must lie between 0 and {largest}, but it is {value}")
        return self
