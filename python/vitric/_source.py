"""Where a session's model comes from, and what keeps a changed file from ending the process."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from vitric import _native
from vitric._errors import Fail, InvalidGraph, InvalidProtobuf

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
    model = _loaded(_native.Model.open, path)
    size, external = model.file_sizes()
    # A compiled library has no ONNX file, and only its path opens it.
    if 0 < size + sum(external.values()) <= _LARGEST_COPIED:
        return _native.Model(*model.files()), []
    paths = [path, *(os.path.join(os.path.dirname(path), name) for name in external)]
    return model, [Mapped(os.path.realpath(it), os.stat(it)) for it in paths if os.path.isfile(it)]


def _loaded(load: Callable[..., _native.Model], *arguments: Any) -> _native.Model:
    try:
        return load(*arguments)
    except InvalidGraph as error:
        raise InvalidProtobuf(*error.args) from None
