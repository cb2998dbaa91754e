"""Quantised weights stay the codes that their file has, and activations are rounded only where the file allows it."""

import ml_dtypes
import numpy as np
import pytest
from harness import Refusal, assert_same, parse, run, run_counting
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from peer import answers_of_onnxruntime

RANDOM = np.random.default_rng(0)
# As floats, such a matrix exceeds any processor's nearest cache.
DEPTH, COLUMNS = 512, 75
KEPT, ROUNDED = "keep-codes.kept", "quantize-activations.products"
UNROUNDED = ["--disable-pass", "quantize-activations"]
AS_FLOATS = ["--disable-pass", "keep-codes", *UNROUNDED]
NARROW_INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]


@pytest.fixture(autouse=True)
def _same_draws_in_any_order(request):
    RANDOM.bit_generator.state = np.random.default_rng(list(request.node.name.encode())).bit_generator.state


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def scales(bits, *shape):
    """With these, results are near 1."""
    return np.float32(RANDOM.uniform(0.05, 0.15, shape) * RANDOM.choice([-1, 1], shape) / 2**bits)


def rows(*counts, depth=DEPTH, dtype=np.float32):
    return [[floats(count, depth).astype(dtype)] for count in counts]


def with_microsoft(model):
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def low_bits(bits, block, zeros=None, level=0, depth=DEPTH, columns=COLUMNS, dtype=np.float32):
    """A model of one MatMulNBits. Its zero points are None, "packed" or "float"."""
    blocks, element = -(-depth // block), "float16" if dtype == np.float16 else "float"
    weights = {"codes": integers(np.uint8, columns, blocks, block * bits // 8)}
    weights["scales"] = scales(bits, columns, blocks).astype(dtype)
    if zeros == "packed":
        weights["zeros"] = integers(np.uint8, columns, -(-blocks * bits // 8))
    elif zeros == "float":
        weights["zeros"] = RANDOM.uniform(0, 2**bits - 1, (columns, blocks)).astype(dtype)
    attributes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
    node = f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(weights)})"
    return with_microsoft(parse(f"({element}[n, {depth}] x) => ({element}[n, {columns}] y) {{ {node} }}", **weights))


def matrix_of(model):
    """The weights that a model of `low_bits` stands for."""
    codes, factors, *zeros = map(numpy_helper.to_array, model.graph.initializer)
    depth, columns, bits, size, _ = (it.i for it in model.graph.node[0].attribute)

    def unpacked(octets):
        return (octets[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(columns, -1)

    [zeros], block = zeros or [np.full(factors.shape, 2.0 ** (bits - 1))], np.arange(depth) // size
    zeros = unpacked(zeros) if zeros.dtype == np.uint8 else np.float64(zeros)
    return ((unpacked(codes)[:, :depth] - zeros[:, block]) * factors[:, block]).T


def assert_kept(model, calls, expected, folder, *flags, tolerance=2e-5):
    """The codes are kept, and no bit of a result shows it. Gives the share of the floats' memory that they take."""
    coded, counters = run_counting(model, calls, folder, *flags)
    plain, plain_counters = run_counting(model, calls, folder, *flags, *AS_FLOATS)
    assert_same(coded, expected, tolerance, tolerance)
    assert_same(coded, plain, 0, 0)
    assert counters.get(KEPT) and not counters.get(ROUNDED) and not plain_counters.get(KEPT)
    return counters["weights.prepared_bytes"] / plain_counters["weights.prepared_bytes"]


@pytest.mark.parametrize(
    ("bits", "block", "zeros"),
    [(2, 16, None), (2, 64, "packed"), (4, 32, None), (4, 16, "packed"), (4, 128, "float"), (8, 256, None)]
    + [(8, 32, "packed")],
)
def test_a_product_keeps_its_codes(tmp_path, bits, block, zeros):
    model, calls = low_bits(bits, block, zeros), rows(1, 37)
    share = assert_kept(model, calls, answers_of_onnxruntime(model, calls), tmp_path)
    assert share <= (bits + 64 / block) / 32


@pytest.mark.parametrize(("bits", "block", "depth", "columns"), [(2, 32, 96, 401), (8, 64, 720, 49), (4, 32, 12000, 3)])
def test_so_does_one_of_awkward_sizes_for_any_number_of_rows(tmp_path, bits, block, depth, columns):
    model, calls = low_bits(bits, block, "float", depth=depth, columns=columns), rows(5, 1, 0, 2, 19, depth=depth)
    expected = [[np.float32(x @ matrix_of(model))] for [x] in calls]
    assert_kept(model, calls, expected, tmp_path, "--symbolic", tolerance=1e-6 * depth**0.5)


@pytest.mark.parametrize("zeros", [None, "float"])
def test_so_does_one_in_float16(tmp_path, zeros):
    model, calls = low_bits(4, 32, zeros, dtype=np.float16), rows(1, 9, dtype=np.float16)
    assert_kept(model, calls, answers_of_onnxruntime(model, calls), tmp_path, tolerance=4e-3)


@pytest.mark.parametrize(("depth", "columns"), [(64, 16), (DEPTH + 3, COLUMNS)], ids=["small", "ragged"])
def test_other_weights_become_floats(tmp_path, depth, columns):
    model, calls = low_bits(4, 32, "packed", depth=depth, columns=columns), rows(3, depth=depth)
    results, counters = run_counting(model, calls, tmp_path)
    assert_same(results, answers_of_onnxruntime(model, calls), 2e-5, 2e-5)
    assert not counters.get(KEPT)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes_keeps_its_codes(tmp_path, quant_type):
    attributes = f"K = {DEPTH}, N = {COLUMNS}, block_size = 64, quant_type = {quant_type}"
    graph = f"(float[n, {DEPTH}] x) => (float[] y) {{ y = com.microsoft.MatMulBnb4<{attributes}>(x, codes, scales) }}"
    weights = {"codes": integers(np.uint8, DEPTH * COLUMNS // 2), "scales": scales(0, DEPTH * COLUMNS // 64)}
    model, calls = with_microsoft(parse(graph, **weights)), rows(1, 14)
    assert assert_kept(model, calls, answers_of_onnxruntime(model, calls), tmp_path) < 0.15


@pytest.mark.parametrize(
    ("dtype", "axis", "has_zeros"),
    [(ml_dtypes.int4, 0, False), (ml_dtypes.int4, 1, True), (ml_dtypes.uint4, 0, True), (np.int8, 0, True)],
)
def test_the_standards_blocks_keep_their_codes(tmp_path, dtype, axis, has_zeros):
    bits = ml_dtypes.iinfo(dtype).bits
    shape, blocks = ((COLUMNS, size) if axis else (size, COLUMNS) for size in (DEPTH, DEPTH // 32))
    weights = {"codes": integers(dtype, *shape), "scales": scales(bits, *blocks)}
    weights |= {"zeros": integers(dtype, *blocks)} if has_zeros else {}
    graph = f"""(float[n, {DEPTH}] x) => (float[] y) {{
        w = DequantizeLinear<axis = {axis}, block_size = 32>({", ".join(weights)})
        turned = Transpose<perm = [{axis}, {1 - axis}]>(w)  y = MatMul(x, turned) }}"""
    model, calls = parse(graph, **weights), rows(1, 14)
    assert assert_kept(model, calls, answers_of_onnxruntime(model, calls), tmp_path) <= (bits + 2) / 32


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q8_0", "q4_k", "q6_k", "iq4_nl"])
def test_ggufs_blocks_keep_their_codes(tmp_path, name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    blocks = integers(np.uint8, DEPTH * COLUMNS // elements * size)
    # Any float16 among these bytes is then below 1/128.
    blocks[1::2] &= 0x9F
    graph = f"""(float[n, {DEPTH}] x) => (float[] y) {{
        w = DequantizePacked<format = "gguf:{name}", shape = [{COLUMNS}, {DEPTH}]>(blocks)
        turned = Transpose(w)  y = MatMul(x, turned) }}"""
    model, calls = parse(graph, opset=29, blocks=blocks), rows(1, 14)
    expected = [ReferenceEvaluator(model).run(None, {"x": x}) for [x] in calls]
    assert_kept(model, calls, expected, tmp_path, tolerance=4e-6 * np.abs(expected[1][0]).max())


def run_rounding(model, calls, folder, *flags):
    """Some processors gain nothing from bytes. The interpreter, which has the shape of AVX2, then stands in."""
    results, counters = run_counting(model, calls, folder, *flags)
    if not counters.get(ROUNDED):
        results, counters = run_counting(model, calls, folder, *flags, "--target=interpreter")
    assert counters.get(ROUNDED)
    return [y for [y] in results]


def assert_within_half_steps(y, x, weights, block):
    """An activation is off by at most half a step of its block's, and such errors mostly cancel."""
    x = np.float64(x)
    steps = np.repeat(np.abs(x).reshape(len(x), -1, block).max(2) / 127, block, 1)
    deviation = np.sqrt(steps**2 / 12 @ weights**2)
    assert np.all(np.abs(y - x @ weights) <= 6 * deviation)


@pytest.mark.parametrize(
    ("bits", "block", "zeros", "flags"),
    [(2, 128, "packed", []), (4, 32, None, []), (4, 16, "float", ["--symbolic"]), (4, 256, "packed", [])]
    + [(8, 32, None, ["--symbolic"]), (8, 128, "packed", [])],
)
def test_activations_are_rounded_at_accuracy_level_4(tmp_path, bits, block, zeros, flags):
    model, calls = low_bits(bits, block, zeros, level=4), rows(1, 14)
    for [x], y in zip(calls, run_rounding(model, calls, tmp_path, *flags), strict=True):
        assert_within_half_steps(y, x, matrix_of(model), block)
        assert np.abs(y - x @ matrix_of(model)).max() > 1e-4


@pytest.mark.parametrize(("level", "flags"), [(1, []), (3, []), (4, UNROUNDED)])
def test_activations_are_not_rounded_otherwise(tmp_path, level, flags):
    model, [[x]] = low_bits(4, 32, level=level), rows(3)
    [[y]], counters = run_counting(model, [[x]], tmp_path, *flags)
    assert_same(y, np.float32(x @ matrix_of(model)), 2e-5, 2e-5)
    assert counters.get(KEPT) and not counters.get(ROUNDED)


@pytest.mark.parametrize(("bits", "block"), [(2, 256), (4, 256), (8, 32)])
@pytest.mark.parametrize("zeros", [None, "packed"])
def test_the_largest_codes_and_activations_overflow_no_sum(tmp_path, bits, block, zeros):
    model = low_bits(bits, block, zeros, level=4)
    codes = numpy_helper.to_array(model.graph.initializer[0]).copy()
    codes[0::3], codes[1::3] = 255, 0
    model.graph.initializer[0].raw_data = codes.tobytes()
    x = np.float32([[1] * DEPTH, [-1] * DEPTH, RANDOM.choice([-1, 1], DEPTH)])
    assert_same(run_rounding(model, [[x]], tmp_path), [np.float32(x @ matrix_of(model))], 2e-5, 2e-5)


@pytest.mark.parametrize(("bits", "zeros"), [(4, None), (4, "packed"), (8, None)])
def test_odd_activations_stay_in_their_rows(tmp_path, bits, zeros):
    model, x = low_bits(bits, 32, zeros, level=4), floats(9, DEPTH)
    x[0], x[1, 32:96] = 0, 0
    x[2:5] *= np.float32([[1e35], [1e-30], [1e-42]])
    x[6, 5], x[7, 100], x[8, -1] = np.nan, np.inf, -np.inf
    [y] = run_rounding(model, [[x]], tmp_path)
    assert_within_half_steps(y[[0, 1, 2, 3, 5]], x[[0, 1, 2, 3, 5]], matrix_of(model), 32)
    assert np.abs(y[4]).max() < 1e-40
    assert np.isnan(y[6]).all() and not np.isfinite(y[7:]).any()


def stored(array, name, is_raw):
    if is_raw:
        return numpy_helper.from_array(array, name)
    tensor = helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.flatten())
    assert tensor.int32_data
    return tensor


@pytest.mark.parametrize("dtype", [*NARROW_INTEGERS, ml_dtypes.float4_e2m1fn])
@pytest.mark.parametrize(("is_raw", "flags"), [(True, []), (False, ["-O0"])])
def test_a_weight_whose_elements_share_bytes_can_be_read_in_any_way(tmp_path, dtype, is_raw, flags):
    graph = """(int64[3] ids, bool which) => (float[] all, float[] some, float[] inner) {
        all = Cast<to = 1>(w)  picked = Gather(w, ids)  some = Cast<to = 1>(picked)
        inner = If(which) <then_branch = a() => (float[] t) { t = Cast<to = 1>(own) },
            else_branch = b() => (float[] e) { turned = Transpose(w)  e = Cast<to = 1>(turned) }> }"""
    w, own = (integers(dtype if dtype in NARROW_INTEGERS else ml_dtypes.int4, *it) for it in [(45, 37), (37, 45)])
    w, own = (np.float32(it).astype(dtype) for it in (w, own))
    model, ids = parse(graph, opset=25), np.int64([44, 0, 7])
    model.graph.initializer.append(stored(w, "w", is_raw))
    model.graph.node[-1].attribute[0].g.initializer.append(stored(own, "own", is_raw))
    model.graph.output.append(helper.make_tensor_value_info("w", model.graph.initializer[0].data_type, w.shape))
    results = run(model, [[ids, np.True_], [ids, np.False_]], tmp_path, *flags)
    assert_same(results, [[*map(np.float32, (w, w[ids], inner)), w] for inner in (own, w.T)], 0, 0)


def test_such_a_weight_is_refused_if_it_is_cut_off(tmp_path):
    model = parse("() => (float[] y) { y = Cast<to = 1>(w) }", w=integers(ml_dtypes.int4, 45, 37))
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[:-1]
    with pytest.raises(Refusal, match="takes 833 bytes, but 832 are stored"):
        run(model, [[]], tmp_path)
