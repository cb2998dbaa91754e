"""Writes each target's first inputs under fuzz/corpus. The argument is a vitric binary."""

import hashlib
import io
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

ROOT = Path(__file__).resolve().parent.parent
LONGEST = 4096
MOST_ELEMENTS_STORED = 16


def models() -> Iterator[bytes]:
    """The node tests that tests/test_standard.py runs. Small inputs become initializers too, which can be mutated."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        assert case.model is not None and case.data_sets is not None
        yield case.model.SerializeToString()
        for port, value in list(zip(case.model.graph.input, case.data_sets[0][0], strict=True))[1:]:
            if isinstance(value, np.ndarray | np.generic) and value.size <= MOST_ELEMENTS_STORED:
                element = port.type.tensor_type.elem_type
                case.model.graph.initializer.append(
                    onnx.helper.make_tensor(port.name, element, value.shape, value.ravel())
                )
        yield case.model.SerializeToString()


def tabular_models() -> Iterator[bytes]:
    """The node tests have few of these operators."""
    heading = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1]> seed '
    for graph in (ROOT / "fuzz/tabular.txt").read_text().split("\n\n"):
        yield onnx.parser.parse_model(heading + graph).SerializeToString()


def tensor_files() -> Iterator[bytes]:
    for dtype in ["?", "u1", ">i2", "<f2", "<f4", ">f8", "<i8"]:
        array = np.arange(6).reshape(1, 2, 3).astype(dtype)
        for save in (np.save, np.savez, np.savez_compressed):
            for value in (array, array.T, array[:0], array[0, 0, 0]):
                file = io.BytesIO()
                save(file, value)
                yield file.getvalue()
        array = array.astype(array.dtype.newbyteorder("="))
        dense = numpy_helper.from_array(array)
        yield dense.SerializeToString()
        yield onnx.helper.make_tensor("x", dense.data_type, array.shape, array.ravel()).SerializeToString()
        yield numpy_helper.from_list([array, array]).SerializeToString()
        yield numpy_helper.from_optional([array]).SerializeToString()
    for text in (np.array(["a", "é"]), np.array([b"a", b""])):
        np.save(file := io.BytesIO(), text)
        yield file.getvalue()
        yield numpy_helper.from_array(text.astype(object)).SerializeToString()
    yield numpy_helper.from_dict({"a": np.array(1, np.float32)}).SerializeToString()


def ir_text(dump: Path) -> Iterator[bytes]:
    patterns = ["tests/passes/*", "crates/vitric-graph/tests/graph/cases/*"]
    for path in [*dump.glob("*.txt"), *(path for pattern in patterns for path in ROOT.glob(pattern))]:
        yield b"".join(line for line in path.read_bytes().splitlines(True) if not line.startswith((b"//", b"***")))


def logs(runtime: Path, decisions: Path) -> Iterator[bytes]:
    runs, verdicts = (path.read_bytes().splitlines(True) for path in (runtime, decisions))
    yield b"".join(runs[:5] * 4)
    yield b"".join(runs[:7] + verdicts[:6])
    yield b"".join(verdicts[:4]).replace(b"\n", b"\r\n")


def write(target: str, files: Iterator[bytes]) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if len(file) <= LONGEST:
            (folder / hashlib.sha1(file).hexdigest()).write_bytes(file)


with tempfile.TemporaryDirectory() as scratch:
    dump, runtime, decisions = (Path(scratch) / name for name in ("dump", "runtime", "decisions"))
    flags = [f"--dump-dir={dump}", f"--profile={runtime}", f"--opt-report={decisions}"]
    subprocess.run([sys.argv[1], "run", ROOT / "examples/digits/model.onnx", *flags], check=True, capture_output=True)
    write("logs", logs(runtime, decisions))
    write("ir_text", ir_text(dump))
write("tensor_files", tensor_files())
write("importer", models())
write("importer", tabular_models())
