"""`vitric.LanguageModel`, and through it what costs too many processes to try on the command line."""

import collections

import numpy as np
import pytest
import vitric
from tiny_model import CONTEXT, END, START, encode, greedy, laid_out, make, outputs_of_onnxruntime

PROSE = "Pack my box with five dozen liquor jugs, and send it on by the morning train. " * 7


@pytest.fixture(scope="module")
def model(folder):
    return vitric.LanguageModel(folder, threads=2)


def continued(model, prompt, max_tokens=8, **keywords):
    return "".join(model.generate(prompt, raw=True, max_tokens=max_tokens, **keywords))


@pytest.mark.parametrize("length", [1, 2, 127, 128, 129, 257, CONTEXT - 7])
def test_a_prompt_may_end_anywhere_in_a_piece(form, model, length):
    prompt = PROSE[length % 20 :][:length]
    assert continued(model, prompt) == greedy(form, prompt, 8)


def test_what_is_cached_never_changes_an_answer(form, model):
    for prompt in PROSE[:200], PROSE[:200], PROSE[:60], PROSE[:61] + "?", PROSE[:1], PROSE[:140], "Other":
        assert continued(model, prompt) == greedy(form, prompt, 8)


def test_a_prompt_is_a_text_or_messages(form, model):
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")]
    messages = [{"role": role, "content": text} for role, text in turns]
    expected = list(greedy(form, laid_out(*turns), 8))
    assert list(model.generate(messages, max_tokens=8)) == expected
    assert list(model.generate(iter(messages[1:]), system="Be brief.", max_tokens=8)) == expected
    assert "".join(model.generate("Hi", max_tokens=8)) == greedy(form, laid_out(("user", "Hi")), 8)
    assert list(model.generate("Hi", max_tokens=0)) == []


def test_a_later_generation_ends_an_earlier_one(form, model):
    earlier = model.generate("Once", raw=True)
    assert next(earlier) == greedy(form, "Once", 1)
    later = model.generate("Twice", raw=True, max_tokens=8)
    with pytest.raises(vitric.InvalidArgument, match="a later call of generate has ended this one"):
        next(earlier)
    assert "".join(later) == greedy(form, "Twice", 8)


@pytest.mark.parametrize("keywords", [{"temperature": 0.3}, {"top_k": 3}, {"top_p": 0.4, "temperature": 0.5}])
def test_tokens_are_drawn_as_often_as_their_logits_say(form, model, keywords):
    logits = np.float64(outputs_of_onnxruntime(form, encode("Once"))[0][0, -1])
    tokens = np.argsort(-logits)[: keywords.get("top_k")]
    weights = np.exp(logits[tokens] / keywords.get("temperature", 1))
    weights = weights[: 1 + np.searchsorted(np.cumsum(weights) / weights.sum(), keywords.get("top_p", 1))]
    shares, draws = dict(zip(tokens, weights / weights.sum(), strict=False)), 500
    counts = collections.Counter(ord(continued(model, "Once", 1, seed=seed, **keywords)) for seed in range(draws))
    assert len(counts) > 1 and counts.keys() <= shares.keys()
    for token, share in shares.items():
        assert abs(counts[token] - draws * share) < 2 + 4 * np.sqrt(draws * share * (1 - share))


def test_without_a_seed_each_generation_draws_anew(model):
    assert continued(model, "Once", 30, temperature=2) != continued(model, "Once", 30, temperature=2)


def test_the_models_own_advice_holds_until_it_is_overruled(tmp_path, form, model):
    advised = vitric.LanguageModel(make(tmp_path, form, do_sample=True, temperature=3.0, top_k=5))
    assert continued(advised, "Once", seed=1) == continued(model, "Once", seed=1, temperature=3, top_k=5)
    assert continued(advised, "Once", seed=1, top_k=0) == continued(model, "Once", seed=1, temperature=3)
    assert continued(advised, "Once", temperature=0) == greedy(form, "Once", 8)


def test_an_advised_penalty_discourages_repetition(tmp_path):
    model = vitric.LanguageModel(make(tmp_path, repetition_penalty=2.0))
    assert continued(model, "Once", 30) == greedy("genai", "Once", 30, penalty=2.0) != greedy("genai", "Once", 30)


def test_any_end_token_of_the_configuration_or_the_tokenizer_ends_the_text(tmp_path, form):
    chain = [*b"1ab.2cd!3e", START, *b"f", END, *b"g"]
    model = vitric.LanguageModel(make(tmp_path, form, chain, end_tokens=list(b".!")))
    assert [continued(model, prompt) for prompt in "123b"] == ["ab", "cd", "ef", ""]


def test_a_piece_is_never_half_a_character(tmp_path):
    model = vitric.LanguageModel(make(tmp_path, chain=[*"1é名🙂.".encode(), END, *b"2\xffa\xe4b", END]))
    for count, pieces in [(1, ""), (2, "é"), (4, "é"), (5, "é名"), (8, "é名"), (20, "é名🙂.")]:
        assert list(model.generate("1", raw=True, max_tokens=count)) == list(pieces)
    assert continued(model, "2") == "\ufffda\ufffdb"


@pytest.mark.parametrize(
    ("prompt", "keywords", "message"),
    [
        ("", {"raw": True}, "the prompt is empty"),
        (PROSE, {}, f"context holds only {CONTEXT}"),
        ("Hi", {"raw": True, "system": "Be brief."}, "a raw prompt is one text"),
        ("Hi", {"temperature": -1}, "the temperature must be 0 or more"),
        ("Hi", {"temperature": float("nan")}, "the temperature must be 0 or more"),
        ("Hi", {"top_p": 1.5}, "top-p must lie between 0 and 1"),
        ("Hi", {"max_tokens": -1}, "max_tokens must lie between 0 and"),
    ],
    ids=["empty", "long", "raw", "negative", "nan", "top_p", "max_tokens"],
)
def test_a_refusal_names_its_cause_and_leaves_the_model_usable(form, model, prompt, keywords, message):
    with pytest.raises(vitric.InvalidArgument, match=message):
        model.generate(prompt, **keywords)
    assert continued(model, "Once") == greedy(form, "Once", 8)


def test_a_templates_own_complaint_is_passed_on(model):
    with pytest.raises(vitric.Error, match="no such role"):
        model.generate([{"role": "parrot", "content": "Hi"}])


def test_a_missing_folder_is_no_such_file(tmp_path):
    with pytest.raises(vitric.NoSuchFile, match="cannot open .*absent"):
        vitric.LanguageModel(tmp_path / "absent")
