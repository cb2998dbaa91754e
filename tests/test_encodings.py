"""Weights that are exactly 16-bit floats are stored as such, and no bit of a result shows it."""

import ml_dtypes
import numpy as np
import pytest
from harness import parse, run_counting
from test_compile import compiled, run_library

RANDOM = np.random.default_rng(0)
PLAINLY = ("--disable-pass", "encode-weights")
HALVES = [np.float16, ml_dtypes.bfloat16]


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def exactly(half, *shape):
    """Floats that fit one 16-bit type and not the other, with zeros of both signs and subnormal numbers among them."""
    numbers = floats(*shape).astype(half).astype(np.float32)
    numbers.flat[:3] = [0.0, -0.0, 3 * float(ml_dtypes.finfo(half).smallest_subnormal)]
    return numbers


def assert_same_bits(model, calls, folder, *flags):
    """Gives the counters with encodings, and those without."""
    encoded, counters = run_counting(model, calls, folder, *flags)
    plain, plain_counters = run_counting(model, calls, folder, *flags, *PLAINLY)
    assert [[it.tobytes() for it in call] for call in encoded] == [[it.tobytes() for it in call] for call in plain]
    return counters, plain_counters


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("is_narrow_in_file", [False, True])
@pytest.mark.parametrize("rows", [[1], [2], [7], [70], [3, 1, 50]], ids=str)
def test_a_product_has_half_the_weights_and_the_same_bits(tmp_path, half, is_narrow_in_file, rows):
    weights = exactly(half, 1100, 75)
    graph = "(float[n, 1100] x) => (float[n, 75] y) { wide = Cast<to = 1>(w)  y = MatMul(x, wide) }"
    model = parse(graph, w=weights.astype(half) if is_narrow_in_file else weights)
    encoded, plain = assert_same_bits(model, [[floats(count, 1100)] for count in rows], tmp_path)
    assert 2 * encoded["weights.prepared_bytes"] == plain["weights.prepared_bytes"]


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("channels", [30, 200])
def test_so_has_a_convolution(tmp_path, half, channels):
    graph = f"(float[1, {channels}, 15, 15] x) => (float[] y) {{ y = Conv<strides = [2, 2]>(x, w) }}"
    model = parse(graph, w=exactly(half, 70, channels, 3, 3))
    encoded, plain = assert_same_bits(model, [[floats(1, channels, 15, 15)]], tmp_path)
    assert 2 * encoded["weights.prepared_bytes"] == plain["weights.prepared_bytes"]


@pytest.mark.parametrize("odd", [0.1, 1e30, 2.0**-25 * 1.001953125, np.nan])
def test_one_value_that_does_not_fit_keeps_a_weight_wide(tmp_path, odd):
    weights = exactly(np.float16, 3000, 384)
    weights[-1, -1] = odd
    model = parse("(float[2, 3000] x) => (float[2, 384] y) { y = MatMul(x, w) }", w=weights)
    encoded, _ = assert_same_bits(model, [[floats(2, 3000)]], tmp_path)
    assert encoded["weights.prepared_bytes"] == weights.nbytes


def test_a_weight_that_is_scaled_stays_wide(tmp_path):
    graph = "(float[2, 256] x) => (float[2, 256] y) { v = Mul(w, third)  y = MatMul(x, v) }"
    model = parse(graph, w=exactly(np.float16, 256, 256), third=np.float32(1 / 3))
    encoded, _ = assert_same_bits(model, [[floats(2, 256)]], tmp_path)
    assert encoded["weights.prepared_bytes"] == 4 * 256 * 256


@pytest.mark.parametrize("half", HALVES)
def test_a_tied_table_stays_narrow(tmp_path, half):
    graph = """(int64[3] ids) => (float[3, 1024] y) {
        wide = Cast<to = 1>(table)  rows = Gather(wide, ids)  head = Transpose(wide)  y = MatMul(rows, head)
    }"""
    table = exactly(half, 1024, 96).astype(half)
    encoded, _ = assert_same_bits(parse(graph, table=table), [[np.int64([5, 0, 1023])]], tmp_path)
    assert encoded["weights.prepared_bytes"] <= 2 * table.nbytes


@pytest.mark.parametrize("half", HALVES)
def test_a_compiled_file_holds_a_table_in_16_bits(tmp_path, half):
    table, ids = exactly(half, 4096, 96), np.int64([0, 4095, 7])
    model = parse("(int64[3] ids) => (float[3, 96] y) { y = Gather(table, ids) }", table=table)
    # A session reads the rows that it needs where they lie in the model's file.
    assert not run_counting(model, [[ids]], tmp_path)[1].get("weights.prepared_bytes")
    library = compiled(model, tmp_path)
    assert library.stat().st_size < 0.55 * table.nbytes
    assert run_library(library, [ids])[0].tobytes() == table[ids].tobytes()
