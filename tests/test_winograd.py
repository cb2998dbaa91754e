"""Where Winograd's transform is used, and where its rounding would show."""

import numpy as np
import pytest
from harness import assert_same, parse, run_counting
from test_traps import bordered, convolve

RANDOM = np.random.default_rng(0)
SHAPE, FILTERS = (1, 48, 16, 16), (48, 48, 3, 3)
TRAINED = RANDOM.normal(0, 0.05, FILTERS).astype(np.float32)
WHOLE = RANDOM.integers(-3, 4, FILTERS).astype(np.float32)
# Most windows hold only zeros.
MASK = np.float32(RANDOM.random(SHAPE) < 0.001)
WEIGHTS = {
    "w": TRAINED,
    "zero": np.float32(0),
    "one": np.float32(1),
    "tiny": np.float32(1e-8),
    "channels": np.float32(1 + RANDOM.random((48, 1, 1))),
    "flat": np.float32(1 + RANDOM.random(48)),
    "zeros": np.zeros(48, np.float32),
    "mixer": TRAINED[:, :, :1, :1],
    "first": np.int64([1]),
    "two": np.int64(2),
}


def compiled(folder, before, after, x=MASK, *flags, **weights):
    """`before` makes `image` from `x`, and `after` makes `y` from `sums`. Gives `y`, and what became of the layer."""
    graph = f"""(float[1, 48, 16, 16] x, bool yes) => (float[] y) {{
        {before}  sums = Conv<pads = [1, 1, 1, 1]>(image, filters)  {after}
    }}"""
    model = parse(
        graph, **WEIGHTS | weights | ({} if "filters =" in before else {"filters": weights.get("w", TRAINED)})
    )
    [[y]], counters = run_counting(model, [[x, np.True_]], folder, *flags)
    verdicts = ["transformed", "whole_weights", "raw_input", "feeds_jump"]
    return y, [name for name in verdicts if counters.get(f"use-winograd.{name}")]


def compared(value):
    return f"above = Greater({value}, zero)  y = Cast<to = 1>(above)"


BOUNDED, PLAIN = "image = Tanh(x)", "y = Identity(sums)"

SMOOTH = {
    "relu and pool": "t = Relu(sums)  y = MaxPool<kernel_shape = [2, 2]>(t)",
    "activations": "t = LeakyRelu(sums)  u = PRelu(t, channels)  v = Selu(u)  s = Mish(v)  y = HardSwish(s)",
    "maximum by a select": "t = Greater(sums, image)  y = Where(t, sums, image)",
    "division by constants": "t = Div(sums, channels)  y = Softsign(t)",
    "norm": "y = InstanceNormalization(sums, flat, flat)",
    "softmax": "y = Softmax<axis = 1>(sums)",
    "a jump behind a trained layer": f"t = Conv(sums, mixer, flat)  {compared('t')}",
}

JUMPS = {
    "comparison": compared("sums"),
    "rounding": "y = Ceil(sums)",
    "cast": "t = Cast<to = 9>(sums)  y = Cast<to = 1>(t)",
    "quantisation": "t = QuantizeLinear(sums, one)  y = DequantizeLinear(t, one)",
    "divisor": "t = Add(sums, tiny)  y = Div(one, t)",
    "dividend": "y = Div(sums, x)",
    "times a reciprocal": "t = Reciprocal(x)  y = Mul(sums, t)",
    "root": "y = Sqrt(sums)",
    "logarithm": "y = Log(sums)",
    "length": "y = LpNormalization<axis = 1>(sums)",
    "sign": "y = Sign(sums)",
    "threshold": "y = ThresholdedRelu(sums)",
    "argmax": "t = ArgMax<axis = 1>(sums)  y = Cast<to = 1>(t)",
    "sort": "y, places = TopK(sums, first)",
    "behind a bias, a pool and views": f"""t = Add(sums, channels)  u = AveragePool<kernel_shape = [2, 2]>(t)
        v = Transpose(u)  s = Concat<axis = 0>(v, v)  {compared("s")}""",
    "behind a product with no bias": f"t = Conv(sums, mixer, zeros)  {compared('t')}",
    "behind a branch": f"""t = If(yes) <
        then_branch = a () => (float[] p) {{ p = Neg(sums) }}, else_branch = b () => (float[] q) {{ q = Neg(x) }}
    >  {compared("t")}""",
    "in a later trip": """unused, y = Loop(two, yes, x, x) <
        body = shift (int64 i, bool on, float[] a, float[] b) => (bool on, float[] c, float[] d) {
            c = Identity(sums)  d = Floor(a)
        }
    >""",
}


@pytest.mark.parametrize("after", SMOOTH)
def test_it_is_used_ahead_of_what_is_smooth(tmp_path, after):
    x = RANDOM.standard_normal(SHAPE, np.float32)
    y, verdicts = compiled(tmp_path, BOUNDED, SMOOTH[after], x)
    assert verdicts == ["transformed"]
    direct, verdicts = compiled(tmp_path, BOUNDED, SMOOTH[after], x, "--no-winograd")
    assert verdicts == []
    assert_same(y, direct, 1e-4, 1e-4)


@pytest.mark.parametrize("after", JUMPS)
def test_it_is_not_used_ahead_of_a_jump(tmp_path, after):
    assert compiled(tmp_path, BOUNDED, JUMPS[after])[1] == ["feeds_jump"]


@pytest.mark.parametrize("flags", [[], ["--symbolic"], ["-O1"], ["--disable-pass=fuse"]], ids=str)
def test_an_empty_window_of_a_mask_sums_to_zero(tmp_path, flags):
    y, _ = compiled(tmp_path, BOUNDED, compared("sums"), MASK, *flags, w=abs(TRAINED))
    assert_same(y, np.float32(convolve(bordered(MASK, 1, 0), abs(TRAINED)) > 0), 0, 0)


@pytest.mark.parametrize(
    ("filters", "w"),
    [
        ("Identity(w)", WHOLE),
        ("Identity(w)", WHOLE * 1000 + 1),
        ("Identity(w)", np.full(FILTERS, 1 / 9, np.float32)),
        ("Identity(w)", (abs(WHOLE) + 2) * np.float32(0.1)),
        ("Identity(w)", WHOLE * WEIGHTS["flat"].reshape(48, 1, 1, 1)),
        ("Transpose<perm = [1, 0, 3, 2]>(w)", WHOLE),
        ("Div(w, channels)", WHOLE),
        ("Cast<to = 1>(w)", np.float16(WHOLE)),
        ("Cast<to = 1>(w)", np.int32(WHOLE)),
        ("Expand(tiny, w)", np.int64(FILTERS)),
    ],
)
def test_it_is_not_used_on_whole_weights(tmp_path, filters, w):
    assert compiled(tmp_path, f"{BOUNDED}  filters = {filters}", PLAIN, w=w)[1] == ["whole_weights"]


def test_trained_weights_in_16_bits_are_not_taken_for_whole_ones(tmp_path):
    assert compiled(tmp_path, f"{BOUNDED}  filters = Cast<to = 1>(w)", PLAIN, w=np.float16(TRAINED))[1] == [
        "transformed"
    ]


@pytest.mark.parametrize("missing", [-3.4e38, np.nan])
@pytest.mark.parametrize(
    "before",
    ["image = Identity(x)", "t = Sub(x, channels)  image = Div(t, channels)", "t = Neg(x)  image = Relu(t)"]
    + ["image = Conv(x, same)"],
)
def test_a_missing_pixel_reaches_only_its_own_windows(tmp_path, before, missing):
    x, same = RANDOM.standard_normal(SHAPE, np.float32), np.eye(48, dtype=np.float32)[..., None, None]
    expected, _ = compiled(tmp_path, before, PLAIN, x, same=same)
    x[0, 5, 6, 9] = missing
    y, verdicts = compiled(tmp_path, before, PLAIN, x, same=same)
    elsewhere = np.ones(SHAPE, bool)
    elsewhere[..., 5:8, 8:11] = False
    assert verdicts == ["raw_input"]
    assert_same(y[elsewhere], expected[elsewhere], 0, 0)


@pytest.mark.parametrize("before", ["image = Conv(x, mixer)", "image = InstanceNormalization(x, flat, flat)"])
def test_it_is_used_behind_a_trained_layer_or_a_norm(tmp_path, before):
    assert compiled(tmp_path, before, PLAIN)[1] == ["transformed"]
