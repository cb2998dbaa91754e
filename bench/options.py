"""Arguments that several scripts take."""

import argparse
from pathlib import Path


def count(text: str) -> int:
    """An argument that must be at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def arguments(description: str, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("vitric", type=lambda path: Path(path).absolute(), help="a release build of the command")
    parser.add_argument("folders", type=lambda path: Path(path).resolve(), nargs="+")
    parser.add_argument("--rounds", type=count, default=5, help="processes for each figure (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=seconds, help="of calls in each (default: %(default)s)")
    return parser.parse_args()
