"""No command writes over a file that it reads."""

import shutil

import numpy as np
import onnx
import pytest
from harness import Refusal, parse, vitric

MODEL, WEIGHTS, INPUT, TWICE = "is the model itself", "of the model's weights", "is an input", "two of the files"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    model = parse("(float[2] x) => (float[2] y) { y = Mul(x, w) }", w=np.float32([2, 3]))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.h", size_threshold=0)
    vitric("compile", "m.onnx", "-olib.so", "--weights=lib.bin", "--dump-dir=dump", cwd=folder)
    (folder / "in").mkdir()
    for name in ["x.npy", "in/input_0.npy", "in/output_0.npy"]:
        np.save(folder / name, np.float32([1, 2]))
    np.savez(folder / "x.npz", x=np.float32([1, 2]))
    next((folder / "dump").glob("00000-*.txt")).rename(folder / "dump/00001-simplify.txt")
    for path in (folder / "dump").glob("00000-*"):
        path.unlink()
    return folder


@pytest.fixture
def folder(originals, tmp_path):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    (tmp_path / "soft").symlink_to("m.onnx")
    (tmp_path / "hard").hardlink_to(tmp_path / "m.onnx")
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "in/vitric_host.c").symlink_to("../m.onnx")
    (tmp_path / "a_onnx_mlir.c").symlink_to("x.npy")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in [*folder.glob("*"), *folder.glob("[id]*/*")]}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *[(f"explain m.onnx -o {name}", MODEL) for name in ["m.onnx", "soft", "hard", "here/m.onnx", "in/../m.onnx"]],
        ("explain soft -o m.onnx", MODEL),
        ("explain m.onnx -o m.h", WEIGHTS),
        ("explain m.onnx --input=x=x.npy -o x.npy", INPUT),
        ("explain m.onnx -o page --stats-json here/page", TWICE),
        *[
            (f"{command} m.onnx --stats-json m.onnx", MODEL)
            for command in ["run", "bench", "inspect", "check", "layout", "explain -opage", "compile -oa.so"]
        ],
        *[
            (f"{command} m.onnx --inputs x.npz --stats-json x.npz", INPUT)
            for command in ["run", "bench", "inspect", "check", "layout"]
        ],
        *[
            (f"{command} m.onnx {flag}=m.onnx", MODEL)
            for command in ["run", "bench"]
            for flag in ["--trace", "--profile", "--opt-report"]
        ],
        ("run lib.so --stats-json lib.so", MODEL),
        ("run lib.so --stats-json lib.bin", WEIGHTS),
        ("run m.onnx --inputs in --trace in/input_0.npy", INPUT),
        ("run m.onnx --input=x=in/output_0.npy --outputs in", INPUT),
        ("run m.onnx --input=x=in/output_0.npy --outputs new/../in", INPUT),
        ("run m.onnx --outputs new --stats-json new/output_0.npy", TWICE),
        ("compile m.onnx -o m.so", WEIGHTS),
        ("compile m.onnx -o in/a.o", MODEL),
        ("compile m.onnx -o a.c --weights m.h", WEIGHTS),
        ("compile m.onnx -o a.so --value=x=x.npy --weights x.npy", INPUT),
        ("compile m.onnx -o a.so --value=x=x.npy --abi onnx-mlir", INPUT),
        ("compile m.onnx -o a.so --stats-json a.h", TWICE),
        ("opt dump/00001-simplify.txt --stats-json dump/00001-simplify.txt", MODEL),
        ("opt dump/00001-simplify.txt --dump-dir dump", MODEL),
    ],
)
def test_it_is_refused_before_any_work(folder, command, message):
    before = contents(folder)
    with pytest.raises(Refusal, match=rf"\Aerror: .*{message}"):
        vitric(*command.split(), "--print-after=all", cwd=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "flags",
    [
        "--inputs in --outputs in",
        "--inputs in --outputs in --inputs in --outputs in",
        "--inputs in --outputs in --profile=log --opt-report=log",
        "--inputs in --outputs in --trace /dev/null --stats-json /dev/null",
    ],
)
def test_what_loses_nothing_is_allowed(folder, flags):
    vitric("run", "m.onnx", *flags.split(), cwd=folder)
    assert np.load(folder / "in/output_0.npy").tolist() == [2, 6]
