"""Compiled files as linkers, loaders and other programs see them."""

import ctypes
import json
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from c_caller import cc
from harness import ROOT, Refusal, parse, save, vitric

DIGITS = ROOT / "examples/digits"
HERE = ROOT / "tests/linking"
LINKERS = [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]


def output_of(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True, timeout=300).stdout


def compile_digits(folder, name, *flags):
    vitric("compile", DIGITS / "model.onnx", "-o", folder / name, "--name=digits", *flags)
    return folder / name


def test_the_examples_commands_read_pi(tmp_path):
    shutil.copytree(DIGITS, tmp_path, dirs_exist_ok=True)
    lines = re.search(r"```console\n(.*?)```", (DIGITS / "README.md").read_text(), re.DOTALL)[1].splitlines()
    compiling, building, running = (line.split()[1:] for line in lines[:3])
    vitric(*compiling[1:], cwd=tmp_path)
    cc(*building[1:], cwd=tmp_path)
    assert output_of(*running, cwd=tmp_path).split() == lines[3:] == ["3141592653"]


@pytest.mark.parametrize("linker", LINKERS)
def test_every_linker_takes_both_kinds_of_file(tmp_path, linker):
    library, object_file = (compile_digits(tmp_path, name) for name in ("digits.so", "digits.o"))
    output_of("strip", library, cwd=tmp_path)
    cc("-std=c99", "-fPIE", "-I.", "-c", DIGITS / "main.c", cwd=tmp_path)
    for flags in [[library], [library, "-no-pie"], [object_file, "-pie"], [object_file, "-no-pie"]]:
        cc(f"-fuse-ld={linker}", "-Wl,--fatal-warnings,-z,text", "main.o", *flags, cwd=tmp_path)
        assert output_of("./a.out", DIGITS / "pi.npy", cwd=tmp_path) == "3141592653\n"
        assert re.search(r"GNU_STACK.* RW  ", output_of("readelf", "-lW", "a.out", cwd=tmp_path))


def test_a_library_imports_nothing_and_survives_strip(tmp_path):
    library = compile_digits(tmp_path, "libdigits.so")
    assert library.stat().st_size < (DIGITS / "model.onnx").stat().st_size + 32 * 1024
    output_of("strip", library, cwd=tmp_path)
    assert not re.search("NEEDED|REL|INIT", output_of("readelf", "-dW", library, cwd=tmp_path))
    symbols = [line.split()[1:] for line in output_of("nm", "-D", library, cwd=tmp_path).splitlines()]
    kinds = {"messages": "R", "run": "T", "signature": "R", "workspace": "T"}
    assert symbols == [[kind, f"digits_{name}"] for name, kind in kinds.items()]

    start = ctypes.c_char.in_dll(ctypes.CDLL(library), "digits_signature")
    signature = json.loads(ctypes.string_at(ctypes.addressof(start)))
    assert (signature["format"], signature["inputs"]) == (
        1,
        [{"name": "images", "type": "u8", "shape": ["batch", 8, 8]}],
    )
    library = library.rename(tmp_path / "libdigits.so.1")
    assert "[3, 1, 4, 1, 5, 9" in vitric("run", library, f"--input=images={DIGITS / 'pi.npy'}").stdout


def build_two_models(folder, source, *flags, compiler=None):
    models = {
        "sum": "(float[n, 2] a, float[n, 2] b) => (float[n, 2] y) { y = Add(a, b) }",
        "rows": "(float[n, 64] x, int64[k] at) => (float[k, 64] y) { r = Gather(x, at)  y = MatMul(r, w) }",
    }
    for name, graph in models.items():
        model = save(parse(graph, w=np.eye(64, dtype=np.float32)), folder)
        vitric("compile", model, "-o", folder / f"{name}.o", "--name", name, "--abi=onnx-mlir")
    cc("-pthread", "-I.", *flags, HERE / source, "-xnone", "sum.o", "rows.o", "-lm", cwd=folder, compiler=compiler)


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_two_models_serve_many_threads_of_a_cpp_program(tmp_path):
    build_two_models(tmp_path, "two_models.cpp", "-std=c++11", "-xc++", "vitric_host.c", compiler="c++")
    assert output_of("./a.out", cwd=tmp_path) == ""


def test_a_program_for_onnx_mlir_links_unchanged(tmp_path):
    build_two_models(tmp_path, "onnx_mlir.c", "-std=c99", "sum_onnx_mlir.c", "rows_onnx_mlir.c", "vitric_host.c")
    signature, printed = output_of("./a.out", cwd=tmp_path).split("\n\n]\n")
    assert json.loads(signature + "]") == [{"type": "f32", "dims": [-1, 2], "name": name} for name in "ab"]
    assert printed.splitlines() == [
        "y: 3x2xfloat = 11, 22, 33, 44, 55, 66",
        "halves:",
        "\trank = 2",
        "\tdataType = _Float16",
        "\tnumElems = 4",
        "\tshape: [2][2]",
        "\tstrides: [2][1]",
        "\ttype: 2x2x_Float16",
        "\tdata: ([[1.000000, -2.500000], [0.000061, inf]])",
        "",
    ]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("session")
    cc("-std=c99", HERE / "onnx_mlir_session.c", "-ldl", cwd=folder)
    return folder / "a.out"


def library_for_onnx_mlir(folder, name, factor, *flags):
    folder.mkdir()
    model = parse("(float[n, 2] x) => (float[n, 2] y) { y = Mul(x, w) }", w=np.float32([factor, -factor]))
    vitric("compile", save(model, folder), "-o", name, "--abi=onnx-mlir", *flags, cwd=folder)
    stem = name.rpartition(".")[0]
    cc("-O2", "-pthread", "-shared", "-fPIC", f"{stem}_onnx_mlir.c", name, "-lm", "-o", f"{stem}.so", cwd=folder)
    return folder / f"{stem}.so"


@pytest.mark.parametrize("moment", ["while-loading", "after-loading"])
def test_a_session_of_onnx_mlir_runs_libraries_side_by_side(tmp_path, session, moment):
    """They all have the default prefix, and two have files of weights with one name and size."""
    builds = [("model.o", "--weights=w.bin"), ("ResNet-50.v2.o", "--weights=w.bin"), ("other.c", "-O0")]
    libraries = [library_for_onnx_mlir(tmp_path / str(at), name, at, flag) for at, (name, flag) in enumerate(builds, 1)]
    lines = output_of(session, moment, *libraries, cwd=tmp_path).splitlines()
    assert lines[1::2] == ["1 -2 3 -4", "2 -4 6 -8", "3 -6 9 -12"]
    assert [json.loads(line)["op_stats"] for line in lines[::2]] == [{"onnx.Mul": 1}] * 3

    exported = output_of("nm", "-D", "--defined-only", libraries[1], cwd=tmp_path).split()
    calls = ["run_main_graph", "omQueryEntryPoints", "omInputSignature", "omOutputSignature", "omCompilationInfo"]
    assert {call + tag for call in calls for tag in ("", "_model", "_resnet-50.v2")} < set(exported)
    assert {"model_run", "model_workspace", "model_signature", "model_messages"} < set(exported)


@pytest.mark.parametrize("flags", [[], ["--seed=3"]])
def test_draws_go_on_through_the_interface_of_onnx_mlir(tmp_path, session, flags):
    model = parse("(float[n, 2] x) => (float[n, 2] y) { y = RandomUniformLike(x) }")
    vitric("compile", save(model, tmp_path), "-o", "model.o", "--abi=onnx-mlir", *flags, cwd=tmp_path)
    cc("-pthread", "-shared", "-fPIC", "model_onnx_mlir.c", "model.o", "-o", "model.so", cwd=tmp_path)
    twice = [tmp_path / "model.so"] * 2
    first, again = (output_of(session, "after-loading", *twice, cwd=tmp_path).splitlines()[1::2] for _ in range(2))
    assert first[0] != first[1] and (first == again) == bool(flags)


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")
@pytest.mark.parametrize(("cpu", "target"), [("Nehalem", "x86-64-v3"), ("max,-avx512f", "x86-64-v4")])
def test_an_older_processor_gets_a_status(tmp_path, cpu, target):
    cc("-I.", DIGITS / "main.c", compile_digits(tmp_path, "digits.o", "--target", target), cwd=tmp_path)
    command = ["qemu-x86_64", "-cpu", cpu, "./a.out", DIGITS / "pi.npy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (1, f"this processor cannot run the target {target}\n")


@pytest.mark.parametrize("name", ["format_1.so", "format_1_apart.so"])
def test_a_library_of_the_first_format_still_opens(name):
    """Each was compiled for x86-64-v3 from `(float[n, 2] x) => (float[n, 2] y) { y = Mul(x, {2, 3}) }`."""
    stored = HERE / name
    assert vitric("inspect", stored).stdout.startswith("inputs\n  x: f32[n, 2]\noutputs\n  y: f32[n, 2]\n")
    if platform.machine() == "x86_64":
        assert vitric("run", stored, "--shape=x=3x2").stdout.startswith("y: f32[3, 2] = ")
    else:
        with pytest.raises(Refusal, match="compiled for x86-64-v3, which this processor cannot run"):
            vitric("run", stored)


def replaced(contents, at, new):
    return contents[:at] + new + contents[at + len(new) :]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        *[("a.so", lambda it, end=end: it[:end], "damaged, or cut off") for end in (8, 100, 1000, 20000, -1)],
        ("a.so", lambda it: replaced(it, 3000, bytes([it[3000] ^ 1])), "damaged, or cut off"),
        ("a.so", lambda it: replaced(it, it.index(b"vitric\0\0") + 8, b"\4"), "has format 4.*use a newer one"),
        ("a.so", lambda it: it.replace(b"vitric\0\0", b"others\0\0"), "not one that `vitric compile` wrote"),
        ("a.so", lambda _: (DIGITS / "model.onnx").read_bytes(), "no shared library"),
        ("a.so", lambda _: b"", "no shared library"),
        ("a.onnx", lambda it: it, r"only if its name ends in \.so"),
    ],
)
def test_a_bad_library_is_refused(tmp_path, name, change, message):
    (tmp_path / name).write_bytes(change(compile_digits(tmp_path, "digits.so").read_bytes()))
    with pytest.raises(Refusal, match=message):
        vitric("run", tmp_path / name)


def flipped(contents, at):
    return replaced(contents, at, bytes([contents[at] ^ 4]))


@pytest.mark.parametrize("apart", [False, True])
def test_damage_to_any_loaded_section_is_refused(tmp_path, apart):
    library = compile_digits(tmp_path, "digits.so", *(["--weights", tmp_path / "w.bin"] if apart else []))
    contents, listing = library.read_bytes(), output_of("readelf", "-SW", library, cwd=tmp_path)
    sections = re.findall(r"\] (\.\S+) +[A-Z]+ +\w{16} (\w+) (\w+) \w\w +W?AX? ", listing)
    assert len(sections) == 9
    for name, offset, size in sections:
        start, end = int(offset, 16), int(offset, 16) + int(size, 16)
        # A note begins with its name and the format, which have messages of their own.
        for at in (start + 28 * (name == ".note.vitric"), (start + end) // 2, end - 1):
            library.write_bytes(flipped(contents, at))
            with pytest.raises(Refusal, match="damaged"):
                vitric("inspect", library)


def test_any_zeroed_block_of_a_file_of_weights_is_refused(tmp_path):
    weights = tmp_path / "w.bin"
    library, contents = compile_digits(tmp_path, "digits.so", "--weights", weights), weights.read_bytes()
    for at in range(0, len(contents), 4096):
        weights.write_bytes(replaced(contents, at, bytes(4096))[: len(contents)])
        with pytest.raises(Refusal, match='its weights in "w.bin" are damaged'):
            vitric("inspect", library)


@pytest.mark.parametrize(
    ("name", "holder"), [("format_1.so", "format_1.so"), ("format_1_apart.so", "format_1.weights")]
)
def test_the_weights_of_the_first_format_are_checked_too(tmp_path, name, holder):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    contents = (HERE / holder).read_bytes()
    (tmp_path / holder).write_bytes(flipped(contents, contents.rindex(np.float32([2, 3]).tobytes())))
    with pytest.raises(Refusal, match=r"its weights .*are damaged"):
        vitric("inspect", tmp_path / name)


@pytest.mark.parametrize(
    "command",
    [["run", "--profile"], ["run", "--keep=images"], ["check"], ["explain", "-o", "x"], ["compile", "-ox.so"]],
)
def test_what_needs_the_graph_refuses_a_library(tmp_path, command):
    with pytest.raises(Refusal, match="already compiled"):
        vitric(*command, compile_digits(tmp_path, "digits.so"), cwd=tmp_path)
