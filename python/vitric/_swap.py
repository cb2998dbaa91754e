"""Has other packages use vitric where they ask for onnxruntime."""

import sys
from collections.abc import Iterator
from typing import Any

# The release whose interface this package follows.
INTERFACE_VERSION = "1.32.0"


def replace_onnxruntime() -> None:
    """From now on, `import onnxruntime` gives vitric. Call it before importing the packages that use onnxruntime."""
    own = sys.modules["vitric"]
    for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = own
    _stand_in_for_distribution()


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
