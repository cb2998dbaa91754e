"""Strings: the operators on them, and their way in and out."""

import ctypes
import locale
import sys

import numpy as np
import onnx
import pytest
import vitric
from harness import Refusal, parse, save
from harness import run as run_command
from harness import vitric as command
from nodes import agree, agree_on, answers, result, session, single, strings
from onnx import TensorProto, helper, numpy_helper

TEXTS = strings("Hello, wörld_1!", "", "  a  bb\tccc ", "日本語 テキスト x", "ab-cd--ef", "aaa", "x\ny 12.5")
IDENTITY = parse("(string[N] x) => (string[N] y) { y = Identity(x) }")


@pytest.mark.parametrize(
    "body",
    [
        "y = Transpose(x)",
        "y = Concat<axis = 1>(x, x)",
        "i = Constant<value_ints = [1, -1, 0]>()  y = Gather<axis = 1>(x, i)",
        "n = Constant<value_ints = [2, 3]>()  y = Tile(x, n)",
        'c = Constant<value_string = "aaa">()  e = Equal(x, c)  y = Where(e, x, c)',
        'c = Constant<value_strings = ["é", "", "-"]>()  y = StringConcat(x, c)',
        "s = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 0>(s)",
        "y = Unique(x)",
        "y = Unique<sorted = 0>(x)",
    ],
)
def test_strings_move_as_numbers_do(body):
    model = parse(f"(string[N, 3] x) => (y) {{ {body} }}")
    agree(model, [TEXTS[:6].reshape(2, 3)], [TEXTS[[5, 5, 1, 3, 5, 0, 1, 6, 6]].reshape(3, 3)])


def test_a_made_string_equals_a_known_one_and_loops_carry_them():
    graph = """(string[N] x) => (string[N] y, bool[N] same) {
        y = Loop(trips, , x) <body = step (int64 trip, bool go, string[N] old) => (bool again, string[N] new) {
            again = Identity(go)
            new = StringConcat(old, old)
        }>
        same = Equal(y, known)
    }"""
    agree(parse(graph, trips=2, known=strings("abababab")), [strings("ab", "", "abab")])


@pytest.mark.parametrize(
    "pattern",
    [r"\w+", r"\PL*", r"[\w, !ö]+", r"(?i)HELLO.*", r".*\d\.\d", r"(?s).*", r"a{2,}|", r"\Qab-\E.*", r"[[:alpha:]-]+"]
    + [r"a|aa|aaa", r".*\bx\b.*", r"[^\s&&~]+", r"\s*a{,1}.*", r"\p{Han}+ .*", r"\x{61}\141a"],
)
def test_patterns_mean_what_they_do_in_re2(pattern):
    agree_on("RegexFullMatch", TEXTS, domain="", pattern=pattern)


@pytest.mark.parametrize(
    "rule",
    [{"tokenexp": it} for it in (r"[a-zA-Z0-9_]+", r"\b\w\w+\b", r"\pL+", "a|aa|b+", r"\S*")]
    + [{"separators": it} for it in ([" "], [" ", "-", r"\.", ","], ["-+", r"\s"], ["a|a "])],
    ids=str,
)
@pytest.mark.parametrize(("mark", "shortest"), [(0, 1), (1, 2)])
def test_tokens(rule, mark, shortest):
    model = single("Tokenizer", TEXTS, domain="com.microsoft", mark=mark, mincharnum=shortest, pad_value="#", **rule)
    agree(model, [TEXTS], [TEXTS[1:2]], [TEXTS[4:]])


def test_characters_as_tokens():
    settings = {"mark": 1, "mincharnum": 1, "pad_value": "", "separators": [""]}
    agree_on("Tokenizer", TEXTS[:6].reshape(3, 2), domain="com.microsoft", **settings)


@pytest.mark.parametrize("settings", [{"delimiter": "-"}, {"delimiter": "  ", "maxsplit": 1}, {"delimiter": "語"}])
def test_splitting(settings):
    agree_on("StringSplit", TEXTS, domain="", outputs=2, **settings)


def test_splitting_at_any_white_space():
    assert result("StringSplit", strings(" a\tb\nc "), domain="", outputs=2, maxsplit=1) == [[["a", "b\nc"]], [2]]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_ngrams_of_strings(mode):
    words = strings(*["the", "a", "cat", "dog", "sat", "on", "mat", "é"])
    pool = [*words[1:], "the", "cat", "cat", "sat", "on", "é", "a", "a"]
    settings = {"ngram_counts": [0, 7], "ngram_indexes": range(11), "weights": np.linspace(1, 2, 11).tolist()}
    settings |= {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "pool_strings": pool}
    x = np.random.default_rng(0).choice([*words, "other", ""], (5, 30)).astype(object)
    agree_on("TfIdfVectorizer", x, domain="", mode=mode, **settings)


@pytest.mark.parametrize(("action", "function"), [("LOWER", "towlower"), ("UPPER", "towupper")])
def test_each_character_changes_case_as_in_c(action, function):
    characters = "".join(chr(code) for code in range(1, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    [[changed]] = result("StringNormalizer", strings(characters), domain="", case_change_action=action)
    before = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    change = getattr(ctypes.CDLL(None), function)
    expected = [chr(change(ord(it))) for it in characters]
    locale.setlocale(locale.LC_CTYPE, before)
    # Each version of Unicode gives a few more letters a second case.
    differing = [(old, ours, its) for old, ours, its in zip(characters, changed, expected, strict=True) if ours != its]
    assert [it for it in differing if it[0] != it[2]] == []
    assert len(differing) < 100


def test_stop_words_and_locales():
    x, settings = strings("IŞIK", "The", "ß", "Él"), {"domain": "", "stopwords": ["the", "él"]}
    assert result("StringNormalizer", x, case_change_action="UPPER", **settings) == [["IŞIK", "ß"]]
    assert result("StringNormalizer", x, case_change_action="LOWER", locale="tr_TR", **settings) == [["ışık", "ß"]]


def test_casts():
    floats = np.float32([0, -0.0, 1.5, 1e-5, 123456789, 0.1, np.nan, np.inf, -np.inf, 3e38])
    for numbers in (floats, floats.astype(np.float64) / 7, np.array([0, -(2**63)]), np.uint64([2**64 - 1])):
        agree_on("Cast", numbers, domain="", to=TensorProto.STRING)
    agree_on("Cast", strings("1.5", " -2e3", "+INF", "nan", "7up", ".5e"), domain="", to=TensorProto.FLOAT)
    agree_on("Cast", strings("12", "-3.9", "+4"), domain="", to=TensorProto.INT32)
    with pytest.raises(vitric.Error, match='"node".*"seven" is no number'):
        result("Cast", strings("7", "seven"), domain="", to=TensorProto.FLOAT)


@pytest.mark.parametrize("positive", [0, 1])
def test_hashes(positive):
    numbers = np.array([0, -1, 7, 2**31 - 1])
    for x in (TEXTS, *(numbers.astype(it) for it in (np.int32, np.uint32, np.int64, np.float32, np.float64))):
        agree_on("MurmurHash3", x, domain="com.microsoft", seed=2**32 - 5, positive=positive)


def test_python_gives_strings_in_any_form():
    expected = ["a", "é\0x", ""]
    forms = [np.array(expected), np.array(expected, object), expected, np.array([it.encode() for it in expected])]
    forms += [np.array(expected, np.dtypes.StringDType()), np.array(expected, object).repeat(2)[::2]]
    for [actual] in answers(IDENTITY, [[form] for form in forms]):
        assert (actual.dtype, actual.tolist()) == (object, expected)
    assert [(it.type, it.shape) for it in session(IDENTITY).get_outputs()] == [("tensor(string)", ["N"])]


def test_the_command_reads_and_writes_both_kinds_of_file(tmp_path):
    assert run_command(IDENTITY, [[TEXTS]], tmp_path)[0][0].tolist() == TEXTS.tolist()
    for array in (TEXTS.astype(str), TEXTS.astype(">U20"), np.array([it.encode() for it in TEXTS])):
        np.save(tmp_path / "x.npy", array)
        printed = command("run", tmp_path / "model.onnx", f"--input=x={tmp_path}/x.npy").stdout
        assert printed.startswith('y: string[7] = ["Hello, wörld_1!", "", "  a  bb\\tccc "')
        command("run", tmp_path / "model.onnx", f"--input=x={tmp_path}/x.npy", "--outputs", tmp_path)
        assert np.load(tmp_path / "output_0.npy").tolist() == TEXTS.tolist()


def test_text_that_is_not_utf8_is_refused(tmp_path):
    for bad in (np.array([b"ok", b"caf\xe9"]), strings("ok", "\ud800")):
        with pytest.raises(vitric.Error, match='string 1 of input "x" is not UTF-8'):
            answers(IDENTITY, [[bad]])
    latin = TensorProto(name="x", data_type=TensorProto.STRING, dims=[1], string_data=[b"caf\xe9"])
    onnx.save_tensor(latin, tmp_path / "x.pb")
    np.save(tmp_path / "x.npy", np.array([b"caf\xe9"]))
    for name in ("x.pb", "x.npy"):
        with pytest.raises(Refusal, match="string 0 is not UTF-8"):
            command("run", save(IDENTITY, tmp_path), f"--input=x={tmp_path / name}")
    weighted = parse("() => (string[1] y) { y = Identity(x) }")
    weighted.graph.initializer.append(latin)
    for model in (weighted, single("OneHotEncoder", TEXTS, cats_strings=[b"caf\xe9"])):
        with pytest.raises(vitric.Error, match="not UTF-8"):
            answers(model, [[TEXTS] * len(model.graph.input)])


def test_maps_pass_through_files(tmp_path):
    model = single("DictVectorizer", {"a": np.float32(0)}, string_vocabulary=["b", "a"])
    model.graph.node.append(helper.make_node("ZipMap", ["y0"], ["z"], domain="ai.onnx.ml", classlabels_int64s=[4, 2]))
    maps = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    model.graph.output[0].CopyFrom(helper.make_value_info("z", helper.make_sequence_type_proto(maps)))
    (tmp_path / "x.pb").write_bytes(
        numpy_helper.from_dict({"a": np.array(2, "f"), "b": np.array(3, "f")}).SerializeToString()
    )
    command("run", save(model, tmp_path), f"--input=x0={tmp_path}/x.pb", "--outputs", tmp_path)
    assert numpy_helper.to_list(onnx.SequenceProto.FromString((tmp_path / "output_0.pb").read_bytes())) == [
        {2: 2, 4: 3}
    ]


@pytest.mark.parametrize(
    ("operator", "attributes", "cause"),
    [
        ("RegexFullMatch", {"pattern": "(a"}, r'"\(a" is not valid'),
        ("RegexFullMatch", {"pattern": "((a{999}){999}){999}"}, "too large"),
        ("Neg", {}, "string"),
        ("ReduceMax", {}, "string"),
        ("ArgMax", {}, "string"),
    ],
)
def test_refusals(operator, attributes, cause):
    with pytest.raises(vitric.Error, match=cause):
        result(operator, TEXTS, domain="", **attributes)
