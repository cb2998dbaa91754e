"""Each kind of shader, at the edges of its tiles and teams."""

import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, parse, run, run_counting
from offloading import KEPT, VULKAN, check, expected, floats, need
from test_codes import low_bits, matrix_of

pytestmark = pytest.mark.usefixtures("each_size_of_device")


def side_by_side(nodes, inputs, opset=21, **weights):
    """One model with an output for each node, so that one process compiles them all."""
    ports = ", ".join(f"{element(it)}{list(it.shape)} {name}" for name, it in inputs.items())
    outputs = ", ".join(f"float[] y{number}" for number in range(len(nodes)))
    body = "  ".join(f"y{number} = {node}" for number, node in enumerate(nodes))
    model = parse(f"({ports}) => ({outputs}) {{ {body} }}", opset, **weights)
    for output in model.graph.output:
        output.ClearField("type")
    return model, [list(inputs.values())]


def element(array):
    return {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)


PRODUCTS = [(1, 300, 70), (3, 5, 2), (37, 129, 66), (130, 64, 132), (16, 1024, 16), (200, 12, 7)]


@pytest.mark.parametrize(("rows", "depth", "columns"), PRODUCTS)
def test_a_product(tmp_path, rows, depth, columns):
    inputs = {"x": floats(rows, depth), "across": floats(2, depth, rows), "batch": floats(2, depth, columns)}
    weights = {"w": floats(depth, columns) / depth**0.5, "bias": floats(columns)}
    nodes = ["Gemm(x, w, bias)", 'Einsum <equation = "bkm,bkn->bmn"> (across, batch)']
    check(*side_by_side(nodes, inputs, **weights), tmp_path, tolerance=3e-4)


def test_products_of_any_size(tmp_path):
    model = parse("(float[m, k] x, float[k, n] w) => (float[] y) { a = MatMul(x, w)  y = Relu(a) }")
    sizes = [(5, 9, 33), (2, 2, 2), (70, 65, 3), (3, 0, 4), (0, 3, 4), (1, 200, 129)]
    check(model, [[floats(m, k), floats(k, n)] for m, k, n in sizes], tmp_path, "--symbolic")


def test_an_infinity_stays_in_its_own_row_and_column(tmp_path):
    x, w = floats(9, 13), floats(13, 6)
    x[-1, -1], w[-1, -1] = np.inf, np.nan
    check(parse("(float[9, 13] x) => (float[] y) { y = MatMul(x, w) }", w=w), [[x]], tmp_path)


def test_convolutions_and_pools(tmp_path):
    nodes = [
        "Conv <pads = [3, 3, 3, 3], strides = [2, 2]> (image, wide)",
        "Conv <pads = [1, 0, 1, 2], dilations = [2, 1], group = 2> (x, grouped, bias)",
        "Conv <pads = [1, 1, 1, 1], group = 16> (x, depthwise)",
        "MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (y2)",
        "GlobalAveragePool(y1)",
    ]
    weights = {"wide": floats(10, 3, 7, 7), "grouped": floats(24, 8, 3, 3), "depthwise": floats(16, 1, 3, 3)}
    inputs = {"image": floats(1, 3, 20, 17), "x": floats(2, 16, 12, 11)}
    check(*side_by_side(nodes, inputs, bias=floats(24), **weights), tmp_path)


def test_products_of_bytes_are_exact(tmp_path):
    random = np.random.default_rng(0)
    x, w = random.integers(0, 256, (21, 67), np.uint8), random.integers(-128, 128, (67, 35), np.int8)
    check(*side_by_side(["MatMulInteger(x, w, zero)"], {"x": x}, w=w, zero=np.uint8(3)), tmp_path)


@pytest.mark.parametrize(
    ("bits", "block", "zeros"), [(4, 32, None), (4, 128, "packed"), (2, 64, "float"), (8, 16, "packed")]
)
def test_weights_stay_codes(tmp_path, bits, block, zeros):
    model, calls = low_bits(bits, block, zeros, level=4), [[floats(rows, 512)] for rows in (1, 19)]
    results, counters = run_counting(model, calls, tmp_path, VULKAN)
    assert_same(results, [[np.float32(x @ matrix_of(model))] for [x] in calls], 1e-4, 1e-4)
    assert counters["weights.device_bytes"] < 2 * matrix_of(model).size
    assert counters[KEPT] == 0


def shaders(model, calls, folder):
    """The results, the counters, and the text of all shaders, each of which must be valid."""
    results, counters = run_counting(model, calls, folder, VULKAN, "--dump-dir", folder / "dump")
    modules = list((folder / "dump").glob("*.spv"))
    for module in modules if shutil.which("spirv-val") else []:
        subprocess.run(["spirv-val", "--target-env", "vulkan1.3", module], check=True)
    return results, counters, "".join(it.with_suffix(".txt").read_text() for it in modules)


@pytest.mark.parametrize("node", ["MatMul(x, w)", "Gemm <transB = 1> (x, across)", "Conv(image, filters)"])
def test_only_float16_models_use_cooperative_matrices(tmp_path, device, node):
    need("float16 matrices" in device, "device with cooperative matrices")
    inputs = {"x": floats(75, 200), "image": floats(1, 24, 11, 12)}
    weights = {"w": floats(200, 90) / 14, "across": floats(90, 200) / 14, "filters": floats(90, 24, 3, 3) / 14}
    exact = None
    for dtype in (np.float32, np.float16):
        rounded = [{name: np.float16(it).astype(dtype) for name, it in arrays.items()} for arrays in (inputs, weights)]
        model, calls = side_by_side([node], rounded[0], **rounded[1])
        exact, folder = exact or expected(model, calls), tmp_path / dtype.__name__
        folder.mkdir()
        results, counters, text = shaders(model, calls, folder)
        assert ("OpCooperativeMatrixMulAddKHR" in text) == (dtype == np.float16)
        assert_same(results, [[exact[0][0].astype(dtype)]], np.finfo(dtype).eps, 1e-5)
        assert counters["encode-weights.encoded"] == 1


@pytest.mark.parametrize("shape", [(1, 5000), (3, 7), (70, 33), (300, 128), (5, 1000), (2, 20000)], ids=str)
@pytest.mark.usefixtures("subgroups_to_match")
def test_rows(tmp_path, shape):
    nodes = [
        "Softmax(x)",
        "LayerNormalization(x, scale)",
        "ReduceMax(x, last)",
        "ReduceSum(x, first)",
        "ArgMin <axis = 1> (x)",
        "ReduceL2(x)",
    ]
    constants = {"scale": floats(shape[1]), "last": np.int64([1]), "first": np.int64([0])}
    model, calls = side_by_side(nodes, {"x": floats(*shape)}, **constants)
    assert "OpGroupNonUniformShuffleXor" in shaders(model, calls, tmp_path)[2] or shape == (3, 7)
    check(model, calls, tmp_path)


@pytest.mark.usefixtures("subgroups_to_match")
def test_rows_of_any_length(tmp_path):
    model = parse("(float[n, m] x) => (float[] y) { a = Softmax(x)  y = LogSoftmax <axis = 0> (a) }")
    check(model, [[floats(*shape)] for shape in [(3, 300), (65, 2), (9, 31), (2, 1025)]], tmp_path, "--symbolic")


def test_teams_reduce_every_type(tmp_path, monkeypatch):
    # Subgroups of 4. With 16, lavapipe overruns its own stack as it narrows 64-bit lanes.
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "128")
    numbers = np.random.default_rng(0).integers(-100, 100, (2, 3000))
    with_nan = floats(2, 3000)
    with_nan[1, 1234] = np.nan
    inputs = {
        "long": numbers << 33,
        "bytes": np.int8(numbers),
        "truths": numbers > -100,
        "x": with_nan,
        "half": np.float16(numbers),
    }
    nodes = ["ReduceSum(long, last)", *(f"ReduceMin({name}, last)" for name in inputs)]
    check(*side_by_side(nodes, inputs, last=np.int64([1])), tmp_path, tolerance=0)


def test_scans_and_scatters_keep_their_order(tmp_path):
    inputs = {"x": floats(6, 200), "at": np.int64([[4], [1], [4], [-2]]), "rows": floats(4, 200)}
    nodes = ["CumSum(x, zero)", "ScatterND(x, at, rows)", 'ScatterND <reduction = "add"> (x, at, rows)']
    check(*side_by_side(nodes, inputs, zero=np.int64(0)), tmp_path)


def test_a_step_may_have_more_arguments_than_can_be_pushed(tmp_path):
    inputs = {f"x{number}": floats(50, seed=number) for number in range(40)}
    counters = check(*side_by_side([f"Sum({', '.join(inputs)})"], inputs), tmp_path)
    assert counters["place-steps.offloaded"] == 1


def test_a_step_may_have_more_workgroups_than_one_dispatch(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, 65535 * 256 + 777, np.uint8)
    check(*side_by_side(["BitwiseNot(x)"], {"x": x}), tmp_path)


def test_narrow_floats_round_as_on_the_cpu(tmp_path):
    """These are all float16 numbers, the ties between them, and the neighbours of both."""
    bits = (np.arange(1 << 20, dtype=np.uint32) << 12)[:, None] + np.uint32([0, 1, 0xFFF])
    inputs = {"x": bits.view(np.float32), "half": np.arange(1 << 16, dtype=np.uint16).view(np.float16)}
    model, calls = side_by_side(["Cast <to = 10> (x)", "Cast <to = 16> (x)", "Cast <to = 1> (half)"], inputs)
    with np.errstate(all="ignore"):
        wanted = [np.float16(inputs["x"]), inputs["x"].astype(ml_dtypes.bfloat16), np.float32(inputs["half"])]
    for result, want in zip(run(model, calls, tmp_path, VULKAN)[0], wanted, strict=True):
        np.testing.assert_array_equal(np.float32(result), np.float32(want))
