"""What is past a limit is refused, under a cap on memory and processor time; what is within one works."""

import resource
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from harness import BINARY, ROOT, parse, run, save
from onnx import helper
from test_bad_input import npy_with_header, refused

ONE = np.float32([1])
MILLION = 10**6


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def assert_refused(phrase, *arguments):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 1 and phrase in done.stderr, done.stderr[:2000]


def of_x(nodes, **weights):
    return parse(f"(float[1] x) => (y) {{ {nodes} }}", **{name: np.asarray(it) for name, it in weights.items()})


def huge_tensors(n):
    """Each gives n * n elements."""
    return {
        "constant": of_x("c = ConstantOfShape(s)  y = Add(c, x)", s=[n, n]),
        "expand": of_x("y = Expand(x, s)", s=[n, n]),
        "range": of_x("y = Range(a, b, c)", a=0, b=min(n * n, 2**63 - 1), c=1),
        "tile": of_x("m = Unsqueeze(x, zero)  y = Tile(m, s)", zero=[0], s=[n, n]),
        "pad": of_x("m = Unsqueeze(x, zero)  y = Pad(m, s)", zero=[0], s=[0, 0, n - 1, n - 1]),
        "resize": of_x("m = Unsqueeze(x, zero)  y = Resize(m, , , s)", zero=[0], s=[n, n]),
        "one-hot": of_x("i = Expand(x, s)  y = OneHot(i, n, v)", s=[n], n=n, v=[0, 1]),
    }


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("n", "phrase"), [(30_000, "not enough memory"), (MILLION, "not enough"), (2**32, "too large")]
)
@pytest.mark.parametrize("name", huge_tensors(1))
def test_a_small_model_that_asks_for_a_huge_tensor(tmp_path, name, n, phrase, level):
    assert_refused(phrase, "run", save(huge_tensors(n)[name], tmp_path), level)


def nested_branches(depth):
    node = helper.make_node("Neg", ["x"], ["y0"])
    for level in range(1, depth + 1):
        then = helper.make_graph([node], "then", [], [onnx.ValueInfoProto(name=f"y{level - 1}")])
        otherwise = helper.make_graph([], "else", [], [onnx.ValueInfoProto(name="x")])
        node = helper.make_node("If", ["c"], [f"y{level}"], then_branch=then, else_branch=otherwise)
    model = of_x(f"n = Neg(x)  c = Less(n, x)  y = Identity(y{depth})")
    model.graph.node.insert(2, node)
    return model


# Whole fields: of an attribute, and of a model.
GRAPH_KIND, OPSET = b"\xa0\x01\x05", b"\x42\x02\x10\x15"


def nested_messages(tags, depth):
    """A model whose graph holds these fields within each other. Python's protobuf would refuse to build it."""
    inner = b""
    for tag in reversed([7, *tags[0], *tags[1] * depth]):
        inner += GRAPH_KIND * (tag == 5)
        length, size = len(inner), b""
        while length >= 128:
            length, size = length >> 7, size + bytes([length & 127 | 128])
        inner = bytes([tag << 3 | 2]) + size + bytes([length]) + inner
    return inner + OPSET


def functions(count, body):
    """`body` is each function's, with NEXT for the next one's name. The last is `Neg`."""
    model = of_x("y = f.F0(x)")
    model.opset_import.append(helper.make_opsetid("f", 1))
    for number in range(count):
        nodes = body.replace("NEXT", f"f.F{number + 1}" if number + 1 < count else "Neg")
        text = f'<domain: "f", opset_import: ["" : 21, "f" : 1]> F{number} (a) => (b) {{ {nodes} }}'
        model.functions.append(onnx.parser.parse_function(text))
    return model


OVER_LIMITS = {
    "recursion": (functions(1, "b = f.F0(a)"), "nested more than 64 deep"),
    "deep calls": (functions(65, "b = NEXT(a)"), "nested more than 64 deep"),
    "doubling calls": (functions(50, "t = NEXT(a)  b = NEXT(t)"), "over 1048576 nodes"),
    "rank": (of_x("y = Reshape(x, s)", s=[1] * 65), "65 axes is over the limit of 64"),
    "added axes": (of_x("y = Unsqueeze(x, s)", s=range(60_000)), "axes is over the limit of 64"),
    "long list": (of_x("s = Expand(one, n)  y = Reshape(x, s)", one=1, n=[10**10]), "over the limit of 65536"),
    "costly size": (
        of_x("r = Range(zero, n, one)  s = ReduceMax(r)  y = ReduceSum(x, s)", zero=0, one=1, n=10**12),
        "takes over 16777216 elements",
    ),
    "costly constant": (
        of_x("r = Range(zero, n, one)  s = ReduceMax(r)  t = Cast<to = 1>(s)  y = Add(x, t)", zero=0, one=1, n=10**12),
        "folding its constants is too much work",
    ),
    "long kernel": (
        of_x(
            "i = Reshape(x, r)  w = Expand(i, s)  y = ConvTranspose<strides = [2000000000]>(i, w)", r=[1] * 3, s=[2**31]
        ),
        "taps along one axis",
    ),
    "long polynomial": (
        parse(
            "(uint8[20, 9] x) => (y) { m = ReduceMax<keepdims = 0>(x, one)  s = Cast<to = 7>(m)"
            "  c = ConstantOfShape(s)  y = Pad(c, p) }",
            one=[1],
            p=[1] * 40,
        ),
        "too many sizes that are sums",
    ),
    "padding that cancels": (of_x("y = Pad(x, s)", s=[2**63 - 1, 1 - 2**63]), "too large"),
    "empty but vast": (of_x("e = Expand(x, z)  y = Reshape<allowzero = 1>(e, s)", z=[0], s=[0, 2**62, 8]), "too large"),
}


@pytest.mark.parametrize("name", OVER_LIMITS)
def test_a_model_past_a_limit(tmp_path, name):
    model, phrase = OVER_LIMITS[name]
    assert_refused(phrase, "run", save(model, tmp_path))


@pytest.mark.parametrize("tags", [([], [1, 5, 6]), ([11, 2], [4, 1])], ids=["graphs", "types"])
def test_deep_nesting_in_the_file(tmp_path, tags):
    (tmp_path / "deep.onnx").write_bytes(nested_messages(tags, 10_000))
    assert_refused("nested too deeply", "inspect", tmp_path / "deep.onnx")


@pytest.mark.parametrize("model", [nested_branches(30), functions(64, "b = NEXT(a)")], ids=["branches", "calls"])
def test_nesting_up_to_the_limit_works(tmp_path, model):
    assert run(model, [[ONE]], tmp_path) == [[-ONE]]


def test_the_highest_rank_works(tmp_path):
    x = np.float32([1, 2]).reshape([1] * 63 + [2])
    model = parse(f"(float[{', '.join(map(str, x.shape))}] x) => (y) {{ t = Tile(x, r)  y = Transpose(t) }}", r=x.shape)
    np.testing.assert_array_equal(run(model, [[x]], tmp_path)[0][0], np.tile(x, x.shape).T)


def test_files_that_claim_more_than_they_hold(tmp_path):
    header = npy_with_header(f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({3 << 30},)}}")
    with zipfile.ZipFile(tmp_path / "short.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", header)
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", header)
        archive.getinfo("images.npy").file_size += 3 << 30
    (tmp_path / "short.npy").write_bytes(header)
    (tmp_path / "axes.npy").write_bytes(
        npy_with_header(f"{{'descr': '|u1', 'fortran_order': False, 'shape': {(1,) * 65}}}")
    )
    cases = {"short.npz": "cut off", "bomb.npz": "unpacks to over 2 GiB", "short.npy": "cut off", "axes.npy": "65 axes"}
    for name, phrase in cases.items():
        assert_refused(phrase, "run", ROOT / "examples/digits/model.onnx", f"--input=images={tmp_path / name}")


def test_max_memory_counts_tensors_and_weights(tmp_path):
    weights = np.ones((512, 512), np.float32)
    model = parse("(float[n, 512] x) => (y) { [layer] y = MatMul(x, w) }", w=weights)
    small, large = ([np.ones((rows, 512), np.float32)] for rows in (2, 1024))
    assert run(model, [small, large], tmp_path, "--max-memory=4M", "--threads=1")[1][0][0, 0] == 512
    with refused("call_1", 'node "layer"', "not enough memory", "the limit is 2097152"):
        run(model, [small, large], tmp_path, "--max-memory=2M", "--threads=1")
    with refused("not enough memory", "the limit is 524288"):
        run(model, [small], tmp_path, "--max-memory=0.5MiB")


# Each of these products is 0 or small in 64 bits, or is so once it counts bytes.
WRAPPING = [[2**32, 2**32], [2**31, 2**31], [2**32 + 1, 2**32], [2**46, 2**18], [2**63 - 1, 2**63 - 1]]
SIZED = {
    "stored": "[big] y = Expand(x, s)",
    "summed": "[big] e = Expand(x, s)  f = Flatten<axis = 0>(e)  y = ReduceSum(f)",
    "padded": "m = Unsqueeze(x, zero)  p = Concat<axis = 0>(s, s)  [big] y = Pad(m, p)",
}


@pytest.mark.parametrize("shape", WRAPPING, ids=str)
@pytest.mark.parametrize(
    "source", ["s = Identity(given)", "g = Cast<to = 11>(given)  r = Sqrt(g)  s = Cast<to = 7>(r)"]
)
@pytest.mark.parametrize("name", SIZED)
def test_sizes_from_inputs_and_from_data_cannot_wrap(tmp_path, name, source, shape):
    from_data = "Sqrt" in source
    kind = "double" if from_data else "int64"
    model = parse(f"(float[1] x, {kind}[2] given) => (y) {{ {source}  {SIZED[name]} }}", zero=[0])
    given = [np.float64(it) ** 2 if from_data else np.int64(it) for it in ([2, 3], [4, 5], [6, 7], shape)]
    with pytest.raises(Exception, match=r"(?s)call_3.*node .*(too large|must not be negative)"):
        run(model, [[ONE, it] for it in given], tmp_path)
