"""Files as people have them: stand-ins, other formats, links, and arrays saved in other ways."""

import gzip
import io
import os
import pickle
import shutil
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from harness import parse, vitric
from test_bad_input import DIGITS, npy, refused

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 17000\n"
PAGE = b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>"


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, DIGITS.read_bytes())
    return file.getvalue()


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.add(DIGITS, "model.onnx")
    return file.getvalue()


NO_MODELS = {
    "pointer": (POINTER, "Git LFS pointer", "git lfs pull"),
    "page": (PAGE, "HTML page", "download it again"),
    "message": (b"Entry not found", "text, not an ONNX model", "error message"),
    "empty": (b"", "empty file", "again"),
    "zip": (zipped("model.onnx"), "zip archive", "unpack it"),
    "gzip": (gzip.compress(DIGITS.read_bytes()), "gzip file", "unpack it"),
    "tar": (tarred(), "tar archive", "unpack it"),
    "pytorch": (zipped("model/data.pkl"), "PyTorch file", "torch.onnx.export"),
    "older pytorch": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch file", "torch.onnx.export"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(64), "TFLite file", "tf2onnx"),
    "safetensors": (b'\x10\0\0\0\0\0\0\0{"a":{}}        ', "safetensors file", "export"),
    "wasm": (b"\0asm\1\0\0\0", "WebAssembly", ".js file"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(64), "GGUF file", "ONNX export"),
    "array": (npy(np.ones(3)), "NumPy array", "input"),
}


@pytest.mark.parametrize("name", NO_MODELS)
def test_a_file_that_is_no_model_is_told_for_what_it_is(tmp_path, name):
    content, what, remedy = NO_MODELS[name]
    (tmp_path / "model.onnx").write_bytes(content)
    with refused("model.onnx", what, remedy):
        vitric("inspect", tmp_path / "model.onnx")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pb"])
def test_an_input_that_was_never_fetched(tmp_path, name):
    (tmp_path / name).write_bytes(POINTER)
    with refused(name, "git lfs pull"):
        vitric("run", DIGITS, f"--input=images={name}", cwd=tmp_path)


def with_external_data(folder):
    folder.mkdir(parents=True)
    model = parse("() => (float[4] y) { y = Neg(w) }", w=np.float32([1, 2, 3, 4]))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx_data", size_threshold=0)
    return folder / "model.onnx", folder / "model.onnx_data"


def assert_runs(model, cwd=None):
    assert vitric("run", model, cwd=cwd).stdout == "y: f32[4] = [-1.0, -2.0, -3.0, -4.0]\n"


def replace_by_link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))


def test_external_data_that_is_missing_or_was_never_fetched(tmp_path):
    model, data = with_external_data(tmp_path / "m")
    for content, phrase in [(POINTER, "git lfs pull"), (PAGE, "HTML page"), (b"1234", "cut off")]:
        data.write_bytes(content)
        with refused("model.onnx_data", phrase):
            vitric("run", model)
    data.unlink()
    with refused("model.onnx_data", "is missing", "download or copy it"):
        vitric("run", model)
    os.mkfifo(data)
    with refused("no plain file"):
        vitric("run", model)


def test_a_hugging_face_cache_works(tmp_path):
    repository = tmp_path / "hub/models--a--b"
    model, data = with_external_data(repository / "snapshots/0123/onnx")
    for number, path in enumerate([data, model]):
        replace_by_link(path, repository / f"blobs/{number}")
        assert_runs(model)
        assert_runs("model.onnx", cwd=model.parent)


def test_links_may_lead_only_to_where_the_model_is(tmp_path):
    model, data = with_external_data(tmp_path / "m")
    replace_by_link(data, tmp_path / "m/weights/0")
    (tmp_path / "shortcut").symlink_to("m")
    assert_runs(tmp_path / "shortcut/model.onnx")

    shutil.move(tmp_path / "m/weights", tmp_path / "elsewhere")
    (tmp_path / "m/weights").symlink_to("../elsewhere")
    with refused("a link to", "elsewhere", "within the model's folder"):
        vitric("run", model)
    replace_by_link(model, tmp_path / "elsewhere/1")
    assert_runs(model)


def test_arrays_give_the_same_result_however_they_were_saved(tmp_path):
    folder = tmp_path / "modèles d'été 模型"
    folder.mkdir()
    model = parse("(float[2, 3, 4] a, int64[3, 4] b) => (y) { c = Cast<to = 1>(b)  y = Sub(a, c) }")
    onnx.save(model, folder / "mon modèle.onnx")
    a, b = np.arange(24, dtype=np.float32).reshape(2, 3, 4) ** 2, np.arange(12).reshape(3, 4)
    odd = [np.asfortranarray(it.astype(it.dtype.newbyteorder(">"))) for it in (a, b)]
    np.save(folder / "à.npy", odd[0])
    np.savez(folder / "only.npz", other=b)
    np.savez(folder / "named.npz", b=odd[1], a=a)
    np.savez_compressed(folder / "unnamed.npz", *odd)
    ways = [
        ["--input=a=à.npy", "--input=b=only.npz"],
        ["--input=a=named.npz", "--input=b=named.npz"],
        ["--inputs", folder / "named.npz"],
        ["--inputs=unnamed.npz"],
    ]
    for number, flags in enumerate(ways):
        vitric("run", folder / "mon modèle.onnx", *flags, f"--outputs=résultat {number}", cwd=folder)
        np.testing.assert_array_equal(np.load(folder / f"résultat {number}/output_0.npy"), a - b)


def test_an_archive_that_does_not_fit(tmp_path):
    np.savez(tmp_path / "x.npz", left=np.zeros(3), right=np.full(3, 7, np.uint8))
    with refused("none of its arrays", '["left", "right"]'):
        vitric("run", DIGITS, "--input=images=x.npz", cwd=tmp_path)
    with refused('no input "left"', "images: u8"):
        vitric("run", DIGITS, "--inputs=x.npz", cwd=tmp_path)
    (tmp_path / "x.npz").write_bytes((tmp_path / "x.npz").read_bytes().replace(b"\7\7\7", b"\7\6\7"))
    with refused("right.npy", "damaged"):
        vitric("run", DIGITS, "--inputs=x.npz", cwd=tmp_path)


def test_a_float64_array_is_told_how_to_become_float32(tmp_path):
    onnx.save(parse("(float[2] x) => (y) { y = Neg(x) }"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.ones(2))
    with refused("must be f32[2], but it is f64[2]", "array.astype(numpy.float32)"):
        vitric("run", "m.onnx", "--input=x=x.npy", cwd=tmp_path)
