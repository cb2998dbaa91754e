"""Bad input ends with status 1 and a message that names the cause, and leaves no file behind."""

import contextlib
import io
import re
import subprocess

import numpy as np
import onnx
import pytest
from harness import BINARY, ROOT, Refusal, parse, run, save, vitric

DIGITS = ROOT / "examples/digits/model.onnx"
IMAGE = np.zeros((1, 8, 8), np.uint8)


def refused(*phrases):
    return pytest.raises(Refusal, match="(?s)" + ".*".join(map(re.escape, phrases)))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npy_with_header(text):
    return b"\x93NUMPY\1\0" + (len(text) + 1).to_bytes(2, "little") + text.encode() + b"\n"


def pb(array):
    return onnx.numpy_helper.from_array(array).SerializeToString()


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_a_model_that_is_cut_off(tmp_path, command):
    (tmp_path / "bad.onnx").write_bytes(DIGITS.read_bytes()[:9000])
    with refused("bad.onnx", "no ONNX model, or it is cut off"):
        vitric(command, tmp_path / "bad.onnx")


@pytest.mark.parametrize("name", ["absent.onnx", "."])
def test_a_model_that_cannot_be_read(tmp_path, name):
    with refused("cannot read", name):
        vitric("run", name, cwd=tmp_path)


def test_a_damaged_model_never_crashes(tmp_path):
    graph = "(float[n, 2] x) => (float[n, 2] y) { t = Gemm<transB = 1>(x, w)  y = Softmax<axis = 1>(t) }"
    whole = parse(graph, w=np.eye(2, dtype=np.float32)).SerializeToString()
    for at in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:at])
        with refused("error: "):
            vitric("run", tmp_path / "cut.onnx")
        (tmp_path / "flipped.onnx").write_bytes(whole[:at] + bytes([whole[at] ^ 3]) + whole[at + 1 :])
        with contextlib.suppress(Refusal):
            vitric("run", tmp_path / "flipped.onnx")


def test_all_unknown_operators_are_listed_at_once(tmp_path):
    path = save(parse("(float[1] x) => (float[1] y) { [first] t = Conjure(x)  [second] y = acme.Vanish(t) }"), tmp_path)
    with refused('Conjure, in node "first"', 'acme.Vanish, in node "second"'):
        vitric("run", path)
    assert re.search(r"unsupported\n  Conjure, .*\n  acme.Vanish, ", vitric("inspect", path).stdout)


BAD_FILES = {
    "wrong-type.npy": (npy(IMAGE.astype(float)), 'input "images" must be u8[batch, 8, 8], but it is f64[1, 8, 8]'),
    "wrong-rank.npy": (npy(IMAGE[0]), "must be u8[batch, 8, 8], but it is u8[8, 8]"),
    "wrong-size.pb": (pb(IMAGE[:, :7]), "must be u8[batch, 8, 8], but it is u8[1, 7, 8]"),
    "cut.npy": (npy(IMAGE)[:-1], "takes 64 bytes, but there are 63"),
    "cut-early.npy": (npy(IMAGE)[:40], "cut off inside its header"),
    "cut.pb": (pb(IMAGE)[:-1], "no ONNX TensorProto, or it is cut off"),
    "empty.npy": (b"", "no .npy file"),
    "empty.pb": (b"", "empty.pb"),
    "text.npy": (npy(np.array(["seven"])), "but it is string[1]"),
    "pickle.npy": (npy(np.array([None])), "holds pickled objects"),
    "records.npy": (npy(np.zeros(1, [("a", "u1")])), "holds records"),
    "nested.npy": (npy_with_header("[" * 5000), "not a plain array"),
    "garbled.npy": (npy_with_header("{'descr': "), "damaged header"),
    "vast.npy": (npy_with_header(f"{{'descr': '|u1', 'fortran_order': True, 'shape': {(2**40,) * 3}}}"), "too large"),
    "picture.png": (b"\x89PNG", "must end in .npy, .npz or .pb"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_input_file(tmp_path, name):
    content, message = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    with refused(message):
        vitric("run", DIGITS, "--input", f"images={name}", "--outputs", "out", cwd=tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input image=one/input_0.npy", 'no input "image"; it takes\n  images: u8[batch, 8, 8]'),
        ("--input images=one/input_0.npy --input images=one/input_0.npy", 'input "images" is given twice'),
        ("--input images=absent.npy", 'cannot read input "images" from "absent.npy"'),
        ("--inputs absent", 'cannot read the folder "absent"'),
        ("--inputs .", "has no input_0.pb or input_0.npy, for images"),
        ("--inputs two", '"two/input_1.npy" is one input too many'),
        ("--inputs rival", "remove one of them"),
        ("--inputs one --inputs one --outputs out", "one --outputs for each run"),
        ("--inputs one --outputs one/input_0.npy", "cannot create the folder"),
        ("--inputs one --stats-json absent/stats.json", 'cannot write "absent/stats.json"'),
        ("--shape image=1x8x8", 'no input "image"'),
        ("--shape images=1x9x8", "must be u8[batch, 8, 8], but it is u8[1, 9, 8]"),
        ("--shape images=99999999999x8x8", "over the limit"),
    ],
)
def test_arguments_that_do_not_fit(tmp_path, arguments, message):
    for name in ["one/input_0.npy", "two/input_0.npy", "two/input_1.npy", "rival/input_0.npy", "rival/input_0.pb"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(npy(IMAGE))
    with refused(message):
        vitric("run", DIGITS, *arguments.split(), cwd=tmp_path)


@pytest.mark.parametrize("flag", ["--threads=0", "-O3", "--target=z80", "--shape=images=1,8,8", "--input=a.npy"])
def test_a_malformed_command_line_has_its_own_status(flag):
    assert subprocess.run([BINARY, "run", DIGITS, flag], capture_output=True).returncode == 2


def test_a_missing_input_is_named(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([1]))
    path = save(parse("(float[1] a, float[1] b) => (float[1] y) { y = Add(a, b) }"), tmp_path)
    with refused('input "b" is missing; it must be f32[1]'):
        vitric("run", path, "--input=a=a.npy", cwd=tmp_path)


def test_sizes_that_clash_name_the_node(tmp_path):
    model = parse("(float[n] a, float[m] b) => (float[n] y) { [total] y = Add(a, b) }")
    with refused("call_2", 'node "total" (Add'):
        run(model, [[np.ones(n, np.float32), np.ones(m, np.float32)] for n, m in [(2, 2), (3, 3), (3, 4)]], tmp_path)


def test_an_index_out_of_range_names_the_node_and_spares_earlier_outputs(tmp_path):
    model = parse("(int64[1] i) => (float[1] y) { [lookup] y = Gather(table, i) }", table=np.float32([5, 6]))
    with refused("call_1", 'node "lookup" (Gather'):
        run(model, [[np.int64([1])], [np.int64([2])]], tmp_path)
    assert [path.parent.name for path in tmp_path.glob("*/output*")] == ["call_0"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("table", ["Identity(one)", "Expand(x, size)", "ConstantOfShape(size)"])
def test_an_index_into_a_repeated_value_is_checked(tmp_path, table, level):
    graph = f"(float[1] x, int64[70] i) => (float[70] y) {{ table = {table} y = Gather(table, i) }}"
    model, x = parse(graph, one=np.float32([0]), size=[3]), np.float32([0])
    np.testing.assert_array_equal(run(model, [[x, np.full(70, -1)]], tmp_path, level), np.zeros((1, 1, 70)))
    with refused("Gather", "out of range"):
        run(model, [[x, np.array([0] * 69 + [3])]], tmp_path, level)


def test_no_output_appears_unless_all_can_be_written(tmp_path):
    (tmp_path / "output_0.npy").write_text("earlier")
    (tmp_path / "output_1.npy").mkdir()
    with refused("cannot write", "output_1.npy"):
        vitric("run", DIGITS, "--outputs", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["output_0.npy", "output_1.npy"]
    assert (tmp_path / "output_0.npy").read_text() == "earlier"


def test_control_characters_in_names_stay_text(tmp_path):
    model = parse("(float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = "red\x1b[31m\nline"
    for command in ["run", "inspect"]:
        assert r"red\u{1b}[31m\nline: f32[1]" in vitric(command, save(model, tmp_path)).stdout
