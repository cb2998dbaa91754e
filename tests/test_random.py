"""The random operators: their distributions, and what their seeds decide."""

import ctypes

import numpy as np
import pytest
from c_caller import cc
from harness import parse, read, run, vitric
from test_compile import compiled

COUNT = 200_000
# Five standard deviations of the mean of COUNT draws that have a deviation of 1.
SLACK = 5 / np.sqrt(COUNT)


@pytest.mark.parametrize(("name", "code"), [("float16", 10), ("float", 1), ("double", 11)])
def test_uniform_and_normal_draws_have_their_moments(tmp_path, name, code):
    graph = f"""({name}[n] x) => ({name}[n] flat, {name}[n] bell, {name}[n] other_flat, {name}[n] other_bell) {{
        flat = RandomUniformLike<low = -1.0, high = 3.0>(x)
        bell = RandomNormalLike<mean = 5.0, scale = 2.0>(x)
        other_flat = RandomUniform<shape = [{COUNT}], dtype = {code}, low = -1.0, high = 3.0>()
        other_bell = RandomNormal<shape = [{COUNT}], dtype = {code}, mean = 5.0, scale = 2.0>()
    }}"""
    dtype = {10: np.float16, 1: np.float32, 11: np.float64}[code]
    [draws] = run(parse(graph), [[np.zeros(COUNT, dtype)]], tmp_path, "--seed=0")
    assert all(draw.dtype == dtype for draw in draws)
    draws = np.float64(draws)
    for flat, bell in [draws[:2], draws[2:]]:
        assert flat.min() >= -1 and flat.max() <= 3
        np.testing.assert_allclose(np.histogram(flat, 4, (-1, 3))[0] / COUNT, 0.25, atol=SLACK / 2)
        np.testing.assert_allclose([bell.mean(), bell.std()], [5, 2], atol=2 * SLACK)
        np.testing.assert_allclose(np.mean(abs(bell - 5) < 2), 0.6827, atol=SLACK / 2)
    # Neither other nodes nor neighbouring positions are correlated.
    np.testing.assert_allclose(np.corrcoef([*draws, *np.roll(draws, 1, axis=1)]), np.eye(8), atol=SLACK)


def test_a_nodes_own_seed_wins_over_the_sessions(tmp_path):
    graph = """(float[9] x) => (float[9] own, float[9] another, float[9] free) {
        own = RandomUniformLike<seed = 1.0>(x)
        another = RandomUniformLike<seed = 2.0>(x)
        free = RandomUniformLike(x)
    }"""
    settings = [["--seed=1"], ["--seed=1", "-O0", "--target=interpreter"], ["--seed=2"]]
    first, again, reseeded = (
        np.array(run(parse(graph), [[np.zeros(9, np.float32)]], tmp_path, *it)[0]) for it in settings
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(first[:2], reseeded[:2])
    assert (first[0] != first[1]).all() and (first[2] != reseeded[2]).all()


UNIFORM = """(float[n] x) => (float[n] own, float[n] free) {
    own = RandomUniformLike<seed = 1.0>(x)
    free = RandomUniformLike(x)
}"""
CALLS = [[np.zeros(size, np.float32)] for size in (4, 4, 5, 4)]


def first_four(results):
    return np.array([[output[:4] for output in outputs] for outputs in results])


def test_draws_go_on_from_call_to_call_and_a_seed_reproduces_them(tmp_path):
    settings = [["--seed=7"], ["--seed=7", "--symbolic"], [], []]
    seeded, again, unseeded, other = (first_four(run(parse(UNIFORM), CALLS, tmp_path, *it)) for it in settings)
    assert len(np.unique(seeded)) == seeded.size
    np.testing.assert_array_equal(seeded, again)
    np.testing.assert_array_equal(unseeded[:, 0], seeded[:, 0])
    assert (unseeded[:, 1] != other[:, 1]).all()


def test_the_first_draws_of_a_seed_are_those_of_every_release(tmp_path):
    [draws] = run(parse(UNIFORM), CALLS[:1], tmp_path, "--seed=7")
    assert (np.float64(draws) * 2**24).tolist() == [
        [9210363, 13805334, 16373443, 7791822],
        [3352414, 9935715, 14193971, 11209668],
    ]


def test_successive_calls_are_not_correlated(tmp_path):
    calls = [[np.zeros(COUNT, np.float32)]] * 4
    draws = np.reshape(run(parse(UNIFORM), calls, tmp_path, "--seed=0"), (8, COUNT))
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(8), atol=SLACK)


@pytest.mark.parametrize("name", ["model.so", "model.c"])
def test_a_compiled_model_takes_a_seed_and_a_call(tmp_path, name):
    expected = first_four(run(parse(UNIFORM), CALLS, tmp_path, "--seed=7"))
    library = compiled(parse(UNIFORM), tmp_path, "--seed=7", name=name)
    if name.endswith(".c"):
        cc("-std=c99", "-shared", "-fPIC", name, "-lm", "-o", library := tmp_path / "built.so", cwd=tmp_path)
    model, x, workspace = ctypes.CDLL(str(library)), np.zeros(4, np.float32), ctypes.create_string_buffer(4096)
    word = ctypes.c_uint64

    def draw(function, *seed_and_call):
        inputs, outputs = (word * 2)(x.ctypes.data, 4), (word * 4)()
        assert function(inputs, outputs, workspace, word(4096), None, None, *map(word, seed_and_call)) == 0
        return np.array([np.frombuffer(ctypes.string_at(data, 16), np.float32) for data in outputs[::2]])

    np.testing.assert_array_equal([draw(model.model_run), draw(model.model_run)], expected[[0, 0]])
    np.testing.assert_array_equal([draw(model.model_run_seeded, 7, call) for call in range(4)], expected)
    assert (draw(model.model_run_seeded, 2**64 - 1, 0)[1] != expected[0, 1]).all()


def test_a_library_draws_in_a_session_as_its_model_does(tmp_path):
    expected = first_four(run(parse(UNIFORM), CALLS, tmp_path, "--seed=7"))
    places = [tmp_path / f"call_{number}" for number in range(len(CALLS))]

    def draws(library, *flags):
        vitric("run", library, *flags, *(it for at in places for it in ("--inputs", at, "--outputs", at)))
        ports = list(enumerate(parse(UNIFORM).graph.output))
        return first_four([[read(place / f"output_{index}.pb", port) for index, port in ports] for place in places])

    np.testing.assert_array_equal(draws(compiled(parse(UNIFORM), tmp_path, "--seed=7")), expected)
    unseeded = compiled(parse(UNIFORM), tmp_path)
    np.testing.assert_array_equal(draws(unseeded, "--seed=7"), expected)
    assert (draws(unseeded)[:, 1] != draws(unseeded)[:, 1]).all()


def test_each_trip_of_a_loop_draws_anew(tmp_path):
    graph = """(int64 trips) => (float[?, 4] draws) {
        draws = Loop(trips, "") <
            body = draw(int64 trip, bool on) => (bool more, float[4] row) {
                more = Identity(on)
                row = RandomUniform<shape = [4]>()
            }
        >
    }"""
    [[draws]] = run(parse(graph), [[5]], tmp_path, "--seed=0")
    assert len(np.unique(draws)) == 20


def test_bernoulli_and_multinomial_follow_their_odds(tmp_path):
    graph = f"""(float[n, 4] odds, float[2, 4] logits) => (bool[n, 4] coins, int32[2, {COUNT}] picks) {{
        coins = Bernoulli<dtype = 9>(odds)
        picks = Multinomial<sample_size = {COUNT}>(logits)
    }}"""
    odds = np.float32([0, 0.125, 0.875, 1])
    logits = np.float32([[-np.inf, 1000, 1000 + np.log(3), -np.inf], [0, 0, 0, 0]])
    [[coins, picks]] = run(parse(graph), [[np.tile(odds, (COUNT, 1)), logits]], tmp_path, "--seed=0")
    np.testing.assert_allclose(coins.mean(0), odds, atol=SLACK / 2)
    assert not coins[:, 0].any() and coins[:, 3].all() and set(picks[0]) == {1, 2}
    shares = [np.bincount(row, minlength=4) / COUNT for row in picks]
    np.testing.assert_allclose(shares, [[0, 0.25, 0.75, 0], [0.25] * 4], atol=SLACK / 2)


def test_dropout_drops_and_rescales_only_in_training(tmp_path):
    graph = """(float[n] x, float ratio, bool training) => (float[n] y, bool[n] kept) {
        y, kept = Dropout(x, ratio, training)
    }"""
    calls = [[np.full(COUNT, 3, np.float32), np.float32(0.25), training] for training in [True, False, True]]
    trained, inferred, trained_again = run(parse(graph), calls, tmp_path, "--seed=0")
    for y, kept in [trained, trained_again]:
        np.testing.assert_allclose(y, 4.0 * kept, rtol=1e-6)
        np.testing.assert_allclose(kept.mean(), 0.75, atol=SLACK / 2)
    assert (inferred[0] == 3).all() and inferred[1].all()
