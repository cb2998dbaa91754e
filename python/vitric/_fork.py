"""Keeps sessions usable in a forked child, which has none of the parent's other threads."""

import functools
import os
import weakref

from vitric import _native, _source
from vitric._options import Settings

# The ONNX model `y = Neg(x)`, on one float.
_SMALLEST_MODEL = bytes.fromhex(
    "080a3a2a0a0b0a017812017922034e65671201675a0b0a017812060a0408011200620b0a017912060a040801120042040a001015"
)

engines: weakref.WeakSet[_native.Session] = weakref.WeakSet()


@functools.cache
def _fill_tables() -> None:
    """A first compilation fills tables, also in libraries. A child would wait for ever on one that was half filled."""
    settings = Settings(threads=1, opt_level=2, target="native", symbolic=False, seed=0, max_memory=None)
    _native.Session(_source.from_bytes(_SMALLEST_MODEL, {}), settings, False).run(None, {"x": 0.0}, None)


def _before() -> None:
    if engines:
        _fill_tables()


def _after_in_child() -> None:
    for engine in list(engines):
        engine.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_after_in_child)
