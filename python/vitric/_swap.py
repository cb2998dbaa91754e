"""Has other packages use vitric where they ask for onnxruntime."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from vitric import _environment, _installed, _native

# The release whose interface this package follows.
INTERFACE_VERSION = "1.32.0"

# The packages within onnxruntime that only use its engine.
TOOLS = {"onnxruntime.datasets", "onnxruntime.quantization", "onnxruntime.tools", "onnxruntime.transformers"}


def stands_in() -> bool:
    return sys.modules.get("onnxruntime") is sys.modules["vitric"]


def get_version_string() -> str:
    """vitric's version. While it stands in for onnxruntime, whose clients compare versions, that of the interface."""
    return INTERFACE_VERSION if stands_in() else _native.VERSION


def replace_onnxruntime(*, winograd: bool | None = None) -> None:
    """From now on, `import onnxruntime` gives vitric. Call it before importing the packages that use onnxruntime.

    Those cannot pass `winograd` to their sessions, so it sets the default here.
    """
    if winograd is not None:
        _environment.winograd = winograd
    if not stands_in():
        _installed.take_modules()
        sys.modules["onnxruntime"] = sys.modules["vitric"]
    if _TOOL_FINDER not in sys.meta_path:
        sys.meta_path.append(_TOOL_FINDER)
    _stand_in_for_distribution()


class _ToolFinder:
    """Finds an installed onnxruntime's tools, or else the little of them that vitric has."""

    def find_spec(self, name: str, *arguments: object) -> ModuleSpec | None:
        if name not in TOOLS:
            return None
        return PathFinder.find_spec(name, [*_installed.folders(), str(Path(__file__).with_name("_stand_ins"))])


_TOOL_FINDER = _ToolFinder()


def _stand_in_for_distribution() -> None:
    """Some packages ask `importlib.metadata` whether onnxruntime is installed before they import it."""
    # Slow to import, and needed only here.
    from importlib import metadata

    if any(metadata.distributions(name="onnxruntime")):
        return

    class Distribution(metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return f"Name: onnxruntime\nVersion: {INTERFACE_VERSION}\n" if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Any:
            return path

    class Finder(metadata.DistributionFinder):
        def find_spec(self, *arguments: Any) -> None:
            return None

        def find_distributions(self, context: Any = None) -> Iterator[Distribution]:
            if context and context.name == "onnxruntime":
                yield Distribution()

    sys.meta_path.append(Finder())
