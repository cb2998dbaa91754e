"""Float weights that are rounded to 8 or 4 bits, for a user who asks."""

import json
import pickle
import re

import numpy as np
import pytest
from chat.tiny_model import greedy, make
from harness import assert_same, parse, run, run_counting, save, vitric
from test_compile import compiled, run_library
from vitric import InferenceSession, InvalidArgument, LanguageModel

# For normal weights: a step is about 4.5 deviations over the number of codes, and the error a step over the root of 12.
# That makes 0.5% and 9%, and activations of 8 bits add another 0.5%.
ERRORS = {"int8": 0.012, "int4": 0.12}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def rounded(counters):
    return sum(count for name, count in counters.items() if name.endswith(".weights_quantized"))


def named(graph, **weights):
    model = parse(graph, **weights)
    for node in model.graph.node:
        node.name = f"/layer/{node.output[0]}"
    return model


def product(weights, node="MatMul(x, w)"):
    return named(f"(float[] x) => (float[] y) {{ y = {node} }}", w=weights)


X, W, V = normal(5, 128), normal(128, 160), normal(128, 161)[:, 1:]
TWO_PRODUCTS = named(
    """(float[n, 128] x) => (float[n, 160] y, int64[n] best) {
        loud = MatMul(x, w)  faint = MatMul(x, v)  y = Add(loud, faint)
        best = ArgMax <axis = 1, keepdims = 0> (y) }""",
    w=W,
    v=V / 32,
)
Y = X @ (W + V / 32)


def outcome(model, x, **keywords):
    session = InferenceSession(model.SerializeToString(), **keywords)
    return session.run(None, {"x": x})[0], rounded(session.stats())


@pytest.mark.parametrize("bits", ERRORS)
@pytest.mark.parametrize(
    ("node", "x", "weights"),
    [
        ("MatMul(x, w)", (1, 256), (256, 64)),
        ("MatMul(x, w)", (2, 19, 144), (144, 131)),
        ("MatMul(x, w)", (2, 3, 128), (2, 128, 128)),
        ("Gemm <transB = 1, alpha = 0.5> (x, w)", (7, 160), (129, 160)),
    ],
)
def test_a_product_loses_no_more_than_its_bits_allow(node, x, weights, bits):
    model = product(normal(*weights), node)
    (expected, none), (actual, count) = outcome(model, normal(*x)), outcome(model, normal(*x), quantize=bits)
    assert (none, count) == (0, 1)
    assert ERRORS[bits] / 10 < error(actual, expected) < ERRORS[bits]


@pytest.mark.parametrize("bits", ERRORS)
def test_columns_and_rows_of_any_scale_keep_their_accuracy(bits):
    weights, x = (
        W * np.float32(10) ** np.linspace(-12, 12, 160, dtype=np.float32),
        X * np.float32([[1e-9], [1], [1e9], [0], [1]]),
    )
    weights[:, 0], weights[:, 1], weights[:, 2] = 0, 3, np.abs(W[:, 2]) + 1
    actual, _ = outcome(product(weights), x, quantize=bits)
    lengths = np.outer(np.linalg.norm(np.float64(x), axis=1), np.linalg.norm(np.float64(weights), axis=0))
    # Each element's own error has a deviation of that share of its lengths over the root of the depth.
    assert (np.abs(actual - x @ weights) <= 5 * ERRORS[bits] * lengths / np.sqrt(128)).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_a_number_that_is_not_finite_still_shows_and_only_in_its_row_or_column(odd):
    weights, x = W.copy(), X.copy()
    weights[7, 3] = x[2, 40] = odd
    actual, _ = outcome(product(weights), x, quantize="int8")
    assert_same(np.isfinite(actual), np.outer(np.arange(5) != 2, np.arange(160) != 3), 0, 0)


@pytest.mark.parametrize(
    ("node", "x", "weights"),
    [("MatMul(x, w)", X, normal(128, 8)), ("MatMul(x, w)", normal(2, 131), normal(131, 160)), ("Mul(x, w)", W, W)],
    ids=["small", "odd depth", "no product"],
)
def test_other_weights_stay_as_they_are(node, x, weights):
    (expected, _), (actual, count) = (outcome(product(weights, node), x, quantize=it) for it in (None, "int4"))
    assert count == 0
    assert_same(actual, expected, 0, 0)


@pytest.mark.parametrize("flags", [[], ["-O0"], ["--symbolic"], ["--target=interpreter"]])
def test_every_way_to_run_rounds_alike(tmp_path, flags):
    [[y, _]], counters = run_counting(TWO_PRODUCTS, [[X]], tmp_path, "--quantize=int4", *flags)
    assert rounded(counters) == 2
    # They differ only in whether activations are rounded.
    assert error(y, outcome(TWO_PRODUCTS, X, quantize="int4")[0]) < ERRORS["int8"] < error(y, Y) < ERRORS["int4"]


def test_nodes_whose_names_match_are_spared(tmp_path):
    [[y, _]], counters = run_counting(TWO_PRODUCTS, [[X]], tmp_path, "--quantize=int4", "--keep-float=/lou.$")
    assert rounded(counters) == 1 and error(y, Y) < ERRORS["int4"] / 32
    assert_same(run(TWO_PRODUCTS, [[X]], tmp_path, "--quantize=int4", "--keep-float=layer")[0][0], Y, 1e-4, 1e-4)


@pytest.mark.parametrize(("bits", "share"), [("int8", 0.3), ("int4", 0.18)])
def test_a_compiled_library_holds_only_the_narrow_weights(tmp_path, bits, share):
    library = compiled(TWO_PRODUCTS, tmp_path, f"--quantize={bits}", "--stats-json", tmp_path / "stats.json")
    assert error(run_library(library, [X])[0], Y) < ERRORS[bits]
    assert json.loads((tmp_path / "stats.json").read_text())["ahead.weight_bytes"] < share * 2 * W.nbytes


def checked(folder, *flags):
    np.save(folder / "x.npy", X)
    return vitric("check", save(TWO_PRODUCTS, folder), f"--input=x={folder / 'x.npy'}", *flags).stdout


def test_a_check_says_what_each_output_loses_and_which_nodes_lose_most(tmp_path):
    report, (y, _) = checked(tmp_path, "--quantize=int4"), outcome(TWO_PRODUCTS, X, quantize="int4")
    figures = re.search(r'"y" has an error of (\S+)% and a cosine of (\S+); .* more than (\S+)', report).groups()
    percent, cosine, largest = map(float, figures)
    assert (percent, largest) == pytest.approx((100 * error(y, Y), np.abs(y - Y).max()), rel=0.01)
    assert cosine == pytest.approx(np.vdot(y, Y) / np.linalg.norm(y) / np.linalg.norm(Y), abs=1e-5)
    assert f'"best" differs in {100 * np.mean(y.argmax(1) != Y.argmax(1)):.3f}% of its elements' in report
    assert re.findall(r'%  "(.*)"', report) == ["/layer/loud", "/layer/faint"]


def test_a_check_leaves_out_what_is_spared(tmp_path):
    assert re.findall(r'%  "(.*)"', checked(tmp_path, "--quantize=int8", "--keep-float=loud")) == ["/layer/faint"]
    assert "no weights are quantised" in checked(tmp_path, "--quantize=int8", "--keep-float=.")


def test_a_node_that_a_check_names_can_be_spared_though_the_file_names_none(tmp_path):
    model = parse(
        "(float[5, 128] x) => (float[] y) { a = MatMul(x, w)  b = MatMul(x, v)  y = Add(a, b) }", w=W, v=V / 32
    )
    worst, other = re.findall(r'%  "(.*)"', vitric("check", save(model, tmp_path), "--quantize=int4").stdout)
    y, count = outcome(model, X, quantize="int4", keep_float=f"^{re.escape(worst)}$")
    assert worst != other and count == 1 and error(y, Y) < ERRORS["int4"] / 32


def test_a_pickled_session_keeps_both_settings():
    session = InferenceSession(TWO_PRODUCTS.SerializeToString(), quantize="int4", keep_float="loud")
    copy = pickle.loads(pickle.dumps(session))
    assert_same(copy.run(None, {"x": X}), session.run(None, {"x": X}), 0, 0)
    assert rounded(copy.stats()) == 1


def test_a_language_model_can_be_quantised_too(tmp_path):
    folder = make(tmp_path)
    flags = ["--raw", "--prompt=Once", "--max-tokens=60", "--quantize=int4"]
    text = "".join(LanguageModel(folder, quantize="int4").generate("Once", raw=True, max_tokens=60))
    assert vitric("generate", folder, *flags).stdout == text != greedy("genai", "Once", 60)


@pytest.mark.parametrize(
    ("keywords", "message"), [({"quantize": "int3"}, "int3"), ({"quantize": "int8", "keep_float": "("}, "unclosed")]
)
def test_a_wrong_setting_is_refused(keywords, message):
    with pytest.raises(InvalidArgument, match=message):
        outcome(TWO_PRODUCTS, X, **keywords)
