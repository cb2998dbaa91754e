"""`InferenceSession`."""

import json
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from vitric import _environment, _fork, _installed, _native, _preparing, _profiles, _source
from vitric._binding import IOBinding
from vitric._errors import Error, InvalidArgument
from vitric._options import GraphOptimizationLevel, RunOptions, SessionOptions, Settings
from vitric._profiles import Explanation, ProfileRow
from vitric._providers import CPU, VULKAN, Offload, Providers, choose
from vitric._types import ModelMetadata, NodeArg, Port
from vitric._values import OrtValue

Feeds = Mapping[str, Any]

# Before this version of the format, every weight had to be listed as an input, which did not make it one.
_FIRST_WITH_OVERRIDES = 4

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


class InferenceSession:
    """Compiles an ONNX model as its calls require, and runs it. Any number of threads may share a session.

    Beyond onnxruntime's arguments:

    - `keep` makes further outputs of values inside the model. Each entry is a value's name, a node's name or a regex.
    - `opt_level` is 0, 1 or 2, as on the command line. By default it follows `graph_optimization_level`.
    - `target` names the instructions to use, as on the command line. "vulkan" is a GPU, and `device` its number.
    - `symbolic` treats open sizes as symbols from the first call, not from their first change.
    - `seed` is for the random operators that have no seed of their own. By default, each session has another.
    - `max_memory` limits the bytes of packed weights and of the tensors of running calls.
    - `winograd=False` keeps Winograd's transform, and so its rounding, out of convolutions.
    - `quantize`, "int8" or "int4", rounds the float weights of matrix products, which costs accuracy.
    - `keep_float` is a regex for the names of the nodes that `quantize` spares.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        *,
        keep: str | Iterable[str] = (),
        opt_level: int | None = None,
        target: str = "native",
        device: int | None = None,
        symbolic: bool = False,
        seed: int | None = None,
        max_memory: int | None = None,
        winograd: bool | None = None,
        quantize: str | None = None,
        keep_float: str | None = None,
        **kwargs: Any,
    ) -> None:
        # Other keywords are ignored, as onnxruntime ignores them.
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be a vitric.SessionOptions, not {type(sess_options)}")
        if sess_options and sess_options.optimized_model_filepath and _installed.has_code_of(sys._getframe(1)):
            # One of onnxruntime's tools wants the work of its optimiser, and drops the session.
            _installed.write_optimized(path_or_bytes, sess_options, providers, kwargs)
            return
        offload = choose(providers, provider_options)
        self._sess_options = options = (sess_options or SessionOptions())._checked_copy()
        if target == "native" and not _native.has_back_end():
            warnings.warn("there is no back end for this machine, so vitric interprets, slowly", RuntimeWarning, 2)
        if opt_level is None:
            opt_level = 0 if options.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL else 2
        # Like onnxruntime, it takes a negative count for the default.
        threads = max(options.intra_op_num_threads, 0)
        seed = _environment.seed if seed is None else seed
        winograd = _environment.winograd if winograd is None else winograd
        settings = Settings(
            threads, opt_level, target, bool(symbolic), seed, max_memory, bool(winograd), quantize, keep_float
        )
        # Clients pass a `device` of their own among the keywords that are ignored.
        self._settings = settings._replace(device=device if target == "vulkan" else None).checked()
        self._keep = [keep] if isinstance(keep, str) else list(keep)
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        source: str | bytes
        if isinstance(path_or_bytes, str | os.PathLike):
            self._model_path = source = os.fsdecode(path_or_bytes)
        elif isinstance(path_or_bytes, bytes):
            self._model_bytes = source = path_or_bytes
        else:
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes)}")
        self._open(*_source.load(source, options._external_files, options._entries.get(_DATA_FOLDER, "")))
        if offload := offload or options._offload:
            self._move_to(offload)
        if options.optimized_model_filepath:
            self._save_unchanged(Path(options.optimized_model_filepath))

    def _save_unchanged(self, path: Path) -> None:
        """Callers load the "optimised" model later, so it must be one that vitric runs."""
        size, external = self._loaded.file_sizes()
        as_ort = path.suffix == ".ort" or self._sess_options._entries.get("session.save_model_format") == "ORT"
        is_source = self._model_path and path.exists() and path.samefile(self._model_path)
        can_write = size and os.access(path.parent, os.W_OK) and not (external or as_ort or is_source)
        if can_write:
            path.write_bytes(self._loaded.files()[0])
        written = "the model unchanged" if can_write else "nothing"
        warnings.warn(f"vitric compiles in memory, and writes {written} to optimized_model_filepath", stacklevel=3)

    def _open(self, model: _native.Model, mapped: list[_source.Mapped]) -> None:
        for pattern in self._keep:
            model = model.keep(pattern)
        self._loaded, self._mapped = model, mapped
        self._model_meta = ModelMetadata(**model.metadata())
        inputs = model.inputs()
        overridable = inputs if self._model_meta.ir_version >= _FIRST_WITH_OVERRIDES else []
        self._inputs_meta = self._node_args(port for port in inputs if not port.has_default)
        self._overridable_initializers = self._node_args(port for port in overridable if port.has_default)
        self._outputs_meta = self._node_args(model.outputs())
        self._profiling_start_time_ns = time.time_ns() if self._sess_options.enable_profiling else 0
        self._start_engine(profile=bool(self._sess_options.enable_profiling))

    def _node_args(self, ports: Iterable[Port]) -> list[NodeArg]:
        return [port.node_arg(self._sess_options._named_sizes) for port in ports]

    def _start_engine(self, profile: bool) -> None:
        self._sess, self._is_profiling = _native.Session(self._loaded, self._settings, profile), profile
        _fork.engines.add(self._sess)

    def _move_to(self, offload: Offload | None) -> None:
        before = self._settings
        self._settings = before._replace(target="vulkan" if offload else "native", device=offload and offload.device)
        try:
            self._start_engine(self._is_profiling)
        except Error as error:
            self._settings = before
            if not (offload and offload.is_optional):
                raise
            warnings.warn(f"{error}; the model runs on the CPU", RuntimeWarning, 3)

    def _check_files(self) -> None:
        for file in self._mapped:
            file.check()

    def run(
        self, output_names: Iterable[str] | None, input_feed: Feeds, run_options: RunOptions | None = None
    ) -> list[Any]:
        """The named outputs, or all of them. It compiles first if no program fits these inputs."""
        if self._mapped:
            self._check_files()
        return self._sess.run(output_names, input_feed, run_options)

    # The other ways to run do not pass through a subclass's `run`, which may have another meaning.
    _run = run

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(result) for result in self._run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, then calls `callback(outputs, user_data, error)`. On success, `error` is empty."""
        names, feeds = list(output_names or ()), dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._run(names, feeds, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work, name="vitric-async").start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise InvalidArgument("the binding belongs to another session")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    @property
    def _providers(self) -> list[str]:
        return [VULKAN, CPU] if self._settings.target == "vulkan" else [CPU]

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        device = {} if self._settings.device is None else {"device_id": str(self._settings.device)}
        return {name: device if name == VULKAN else {} for name in self._providers}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[dict[Any, Any]] | None = None
    ) -> None:
        offload = choose(providers, provider_options)
        if offload or VULKAN in self._providers:
            self._move_to(offload)

    def enable_fallback(self) -> None:
        """A run that fails is never tried on another provider."""

    def disable_fallback(self) -> None:
        """A run that fails is never tried on another provider."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def end_profiling(self) -> str:
        """Writes the trace that `enable_profiling` asked for, and returns the file's name. Otherwise it is empty."""
        if not self._is_profiling:
            return ""
        path = f"{self._sess_options.profile_file_prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        with open(path, "w", encoding="utf-8") as file:
            json.dump(_profiles.onnxruntime_events(self._sess.take_trace(), self._providers[0]), file)
        self._start_engine(profile=False)
        return path

    def prepare(self, shapes: _preparing.Shapes | None = None) -> None:
        """Compiles now for inputs of these shapes, and runs nothing.

        A size of `None` stands for any, and an input that is left out has its declared shape. Where an input's values
        steer the model, as a sample rate may, give an array in place of its shape.
        """
        self._check_files()
        wanted = self._loaded.inputs(), shapes or {}, self._sess_options._named_sizes
        if not self._sess.prepare_shapes(*_preparing.outlines(*wanted)):
            for feeds in _preparing.examples(*wanted):
                self._sess.prepare(feeds)

    def stats(self) -> dict[str, int]:
        """The compiler's counters so far, under keys such as `session.compilations`."""
        return self._sess.counters()

    def profile(self, feeds: Feeds, runs: int = 10) -> list[ProfileRow]:
        """A row for each step, with its median time over `runs`. The session's own programs stay free of probes."""
        if runs < 1:
            raise InvalidArgument(f"runs must be at least 1, but it is {runs}")
        self._check_files()
        probed = _native.Session(self._loaded, self._settings, True)
        probed.run(None, feeds, None)
        probed.take_trace()
        for _ in range(runs):
            probed.run(None, feeds, None)
        return _profiles.rows(probed.take_trace())

    def explain(self, feeds: Feeds, *later: Feeds) -> Explanation:
        """What `vitric explain` finds. It compiles the model anew, and runs it on `feeds` for about a second.

        Each of the `later` calls that would compile it again is a finding too.
        """
        # The page's own runs cannot be interrupted, so these show that they end.
        for call in (feeds, *later):
            self._run(None, call)
        path = self._model_path and Path(*Path(self._model_path).absolute().parts[-3:])
        page, text, findings, nodes = self._sess.explain([feeds, *later], str(path or self._model_meta.graph_name))
        return Explanation(
            page, text, [_profiles.finding(*it) for it in findings], [_profiles.node_time(*it) for it in nodes]
        )

    def __getstate__(self) -> dict[str, Any]:
        """The model travels with its external data. Machine code does not, since the next processor may differ:
        a compiled library is opened again by its path."""
        self._check_files()
        state = {name: value for name, value in vars(self).items() if name not in ("_sess", "_loaded", "_mapped")}
        file, external = self._loaded.files()
        # One object is pickled once.
        return state | {"_files": (self._model_bytes or file, external | self._sess_options._external_files)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        file, external = vars(self).pop("_files")
        if file or self._model_path is None:
            self._open(_source.from_bytes(file, external), [])
        else:
            self._open(*_source.from_path(self._model_path))
