"""Where a session's model comes from, and what keeps a changed file from ending the process."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from vitric import _native
from vitric._errors import Error, Fail, InvalidGraph, InvalidProtobuf, NoSuchFile

# Scripts often export to one path many times, and a mapped file that is cut short is fatal to read. So a small model
# is copied. A larger one stays mapped, to save time and memory, and each call first looks whether it has changed.
_LARGEST_COPIED = 32 << 20


class Mapped(NamedTuple):
    path: str
    status: os.stat_result

    def check(self) -> None:
        """A file that is deleted, or replaced by another, keeps its contents for us."""
        try:
            now, then = os.stat(self.path), self.status
        except OSError:
            return
        if os.path.samestat(now, then) and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise Fail(f"{self.path!r} has been written to since the session was made; make a new session")


def from_bytes(file: bytes, external: dict[str, bytes]) -> _native.Model:
    return _loaded(_native.Model, file, external)


def from_path(path: str) -> tuple[_native.Model, list[Mapped]]:
    # Most small models are one file, which is then read only once. Any other gets its weights, or its error, below.
    with suppress(Error, OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COPIED:
            return from_bytes(_read(path), {}), []
    model = _loaded(_native.Model.open, path)
    return _copied_or_watched(model, [path, *(os.path.join(os.path.dirname(path), it) for it in model.file_sizes()[1])])


def load(source: str | bytes, given: dict[str, bytes], folder: str) -> tuple[_native.Model, list[Mapped]]:
    """External data is looked for among the `given` files, and then in `folder` or, if that is empty, by the model."""
    if isinstance(source, bytes):
        if not folder:
            return from_bytes(source, given), []
        file = source
    else:
        if not (folder or given):
            return from_path(source)
        file, folder = _read(source), folder or os.path.dirname(source)
    model = _loaded(_native.Model.in_folder, file, given, folder)
    return _copied_or_watched(model, [os.path.join(folder, it) for it in model.file_sizes()[1] if it not in given])


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise NoSuchFile(f"cannot read {path!r}: {error.strerror}") from None


def _copied_or_watched(model: _native.Model, paths: list[str]) -> tuple[_native.Model, list[Mapped]]:
    size, external = model.file_sizes()
    # A compiled library has no ONNX file, and only its path opens it.
    if 0 < size + sum(external.values()) <= _LARGEST_COPIED:
        return _native.Model(*model.files()), []
    return model, [Mapped(os.path.realpath(it), os.stat(it)) for it in paths if os.path.isfile(it)]


def _loaded(load: Callable[..., _native.Model], *arguments: Any) -> _native.Model:
    try:
        return load(*arguments)
    except InvalidGraph as error:
        raise InvalidProtobuf(*error.args) from None
