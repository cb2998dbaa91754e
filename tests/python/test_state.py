"""Outputs that come back as inputs: `State`, and a binding with a past and a present on one buffer."""

import numpy as np
import pytest
import vitric
from chat.tiny_model import CACHES, caches, decoder, feeds, outputs_of_onnxruntime
from harness import assert_same
from sessions import session

IN_PLACE = "update-state.in_place"
TOKENS = np.random.default_rng(0).integers(0, 256, (2, 300))
ROWS = np.arange(2 * 300 * 3, dtype=np.float32).reshape(2, 300, 3)

APPEND = """(float[2, old, 3] past, float[2, new, 3] rows) => (float[2, all, 3] present, float[] sum) {
    present = Concat <axis = 1> (past, rows)  sum = ReduceSum <keepdims = 0> (present) }"""
OVERWRITE = """(float[4] past, int64[1] at, float[1] new) => (float[4] present, float[] other) {
    present = ScatterElements(past, at, new)  other = %s }"""


def carrying(model, initial):
    state = vitric.State(model)
    state.carry("past", "present", initial)
    return state


def in_place(model):
    return model.stats().get(IN_PLACE, 0)


def sharing(model, inputs, outputs, shared):
    """Runs once, with each array of `shared` bound to a pair of names, and returns the other outputs."""
    binding = model.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name in outputs:
        binding.bind_output(name)
    for (past, present), array in shared.items():
        binding.bind_ortvalue_input(past, vitric.OrtValue.ortvalue_from_numpy(array))
        binding.bind_output(present, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    model.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()[: len(outputs)]


@pytest.mark.parametrize(("form", "batch", "level"), [("genai", 2, 2), ("optimum", 2, 2), ("genai", 1, 0)])
def test_a_decoders_cache_grows_and_goes_back(form, batch, level):
    model = vitric.InferenceSession(decoder(form).SerializeToString(), opt_level=level, symbolic=True)
    state = vitric.State(model)
    for past, empty in caches(batch=batch).items():
        state.carry(past, CACHES[past], empty)
    logits, *presents = outputs_of_onnxruntime(form, TOKENS[:batch])
    for start, end in [(0, 5), *((at, at + 1) for at in range(5, 70)), (70, 290), (30, 31), (31, 40), (0, 2)]:
        for name in CACHES.values():
            state.truncate(name, 2, start)
        assert_same(state.run(None, feeds(form, TOKENS[:batch, start:end], start)), [logits[:, start:end]], 1e-4, 1e-4)
        assert_same([state[name] for name in CACHES.values()], [it[:, :, :end] for it in presents], 1e-4, 1e-4)
    assert in_place(model) == (len(CACHES) * model.stats()["session.compilations"] if level else 0)
    assert model.stats()["session.compilations"] <= 4


def test_a_decoders_cache_may_lie_in_the_callers_buffers():
    model, buffers = vitric.InferenceSession(decoder("genai").SerializeToString()), caches(40)
    logits, *presents = outputs_of_onnxruntime("genai", TOKENS[0])
    for buffer in buffers.values():
        buffer.fill(np.nan)
    for start, end in [(0, 5), (5, 6), (6, 7), (7, 40)]:
        shared = {(past, CACHES[past]): buffer for past, buffer in buffers.items()}
        outputs = sharing(model, feeds("genai", TOKENS[0, start:end], start), ["logits"], shared)
        assert_same(outputs, [logits[:, start:end]], 1e-4, 1e-4)
        for buffer, present in zip(buffers.values(), presents, strict=True):
            assert_same(buffer[:, :, :end], present[:, :, :end], 1e-4, 1e-4)
            assert np.isnan(buffer[:, :, end:]).all()
    assert in_place(model) == len(CACHES) * model.stats()["session.compilations"]


def test_a_state_that_keeps_growing_is_compiled_for_only_a_few_times():
    model = session(APPEND)
    state = carrying(model, ROWS[:, :0])
    for length in range(1, 301):
        assert state.run(["sum"], {"rows": ROWS[:, length - 1 : length]}) == [ROWS[:, :length].sum()]
    assert_same(state["present"], ROWS, 0, 0)
    assert in_place(model) == model.stats()["session.compilations"] <= 4


@pytest.mark.parametrize("reader", ["Flatten(present)", "Identity(present)", "Flatten(past)"])
def test_the_room_to_grow_in_never_shows(reader):
    model = session(APPEND.replace("ReduceSum <keepdims = 0> (present)", reader))
    state = carrying(model, ROWS[:, :2])
    for length in range(2, 6):
        rows = {"rows": ROWS[:, length : length + 1]}
        assert_same(state.run(None, rows), model.run(["sum"], {"past": ROWS[:, :length]} | rows), 0, 0)


def test_states_are_apart_from_each_other_from_their_arrays_and_from_plain_runs():
    model, initial = session(APPEND), ROWS[:, :2].copy()
    one, other = carrying(model, initial), carrying(model, initial)
    initial.fill(-1)
    one["present"].fill(-1)
    one.run(None, {"rows": ROWS[:, 2:5]})
    assert_same(model.run(["present"], {"past": ROWS[:, :2], "rows": ROWS[:, 2:5]}), [ROWS[:, :5]], 0, 0)
    assert_same([one["present"], other["present"]], [ROWS[:, :5], ROWS[:, :2]], 0, 0)


def test_any_axis_can_be_truncated():
    state = carrying(session(APPEND.replace("3]", "width]")), ROWS[:, :2])
    state.run(None, {"rows": ROWS[:, 2:5]})
    state.truncate("present", 2, 2)
    state.run(None, {"rows": ROWS[:, 5:6, :2]})
    assert_same(state["present"], ROWS[:, :6, :2], 0, 0)


@pytest.mark.parametrize(
    "body",
    [
        "present = Concat <axis = 0> (rows, past)",
        "all = Concat <axis = 0> (past, rows)  present = Slice(all, two, end)",
        "all = Concat <axis = 0> (past, rows)  present = Neg(all)",
        "present = Concat <axis = 0> (past, rows, past)",
        "present = Transpose(past)",
        "present = MatMul(past, past)",
        "present = Identity(past)",
        "present = Identity(rows)",
    ],
)
def test_any_other_update_gives_what_plain_runs_do(body):
    graph = (
        f"(float[n, 2] past, float[2, 2] rows) => (float[m, 2] present, float[n, 2] old) {{ {body} old = Neg(past) }}"
    )
    model, past = session(graph, weights={"two": [2], "end": [2**62]}), ROWS[0, :2, :2]
    state = carrying(model, past)
    for step in range(4):
        rows = {"rows": ROWS[1, step : step + 2, :2]}
        past, old = model.run(None, {"past": past} | rows)
        assert_same([*state.run(None, rows), state["present"]], [old, past], 0, 0)


@pytest.mark.parametrize(
    "other", ["Neg(present)", "Neg(past)", "Sub(present, past)", "Identity(past)", "Identity(present)"]
)
def test_what_is_overwritten_is_not_read_too_late(other):
    model, past = session(OVERWRITE % other), np.float32([1, 2, 3, 4])
    state, buffer = carrying(model, past), past.copy()
    for at, new in (1, 10), (3, 20), (1, 30):
        inputs = {"at": np.int64([at]), "new": np.float32([new])}
        past, expected = model.run(None, {"past": past} | inputs)
        assert_same([*state.run(None, inputs), state["present"]], [expected, past], 0, 0)
        assert_same([*sharing(model, inputs, ["other"], {("past", "present"): buffer}), buffer], [expected, past], 0, 0)
    assert in_place(model) > 0 or other != "Neg(present)"


def test_two_states_may_trade_places():
    model = session("(float[2] a, float[2] b) => (float[2] x, float[2] y) { x = Identity(b)  y = Identity(a) }")
    state, a, b = vitric.State(model), np.float32([1, 2]), np.float32([3, 4])
    state.carry("a", "x", a)
    state.carry("b", "y", b)
    assert state.run(None, {}) == sharing(model, {}, [], {("a", "x"): a, ("b", "y"): b}) == []
    assert [it.tolist() for it in (state["x"], state["y"], a, b)] == [[3, 4], [1, 2]] * 2


def test_another_input_may_lie_in_a_shared_buffer():
    model, buffer = session(OVERWRITE % "Add(present, new)"), np.float32([1, 2, 3, 4])
    [other] = sharing(model, {"at": np.int64([0]), "new": buffer[3:]}, ["other"], {("past", "present"): buffer})
    assert (buffer.tolist(), other.tolist()) == ([4, 2, 3, 4], [8, 6, 7, 8])


def test_an_input_with_gaps_does_not_keep_a_buffer_from_being_shared():
    model, buffer = session(OVERWRITE.replace("[1]", "[2]") % "Neg(present)"), np.float32([1, 2, 3, 4])
    sharing(model, {"at": np.int64([0, 2]), "new": ROWS[0, :2, 0]}, ["other"], {("past", "present"): buffer})
    assert (buffer.tolist(), in_place(model)) == ([0, 2, 3, 4], 1)


def test_a_callers_buffer_cannot_grow():
    memory, rows = np.full(100, -1, np.float32), ROWS[:, :1].copy()
    with pytest.raises(vitric.InvalidArgument, match="its memory is shared, and holds"):
        sharing(session(APPEND), {"rows": rows}, ["sum"], {("past", "present"): memory[:12].reshape(2, 2, 3)})
    assert (memory == -1).all()


def test_a_run_that_fails_appends_nothing():
    model = session("""(float[n] past, float[1] new, int64 at) => (float[m] present, float chosen) {
        present = Concat <axis = 0> (past, new)  chosen = Gather(present, at) }""")
    state = carrying(model, np.float32([1, 2]))
    with pytest.raises(vitric.RuntimeException, match="an index is out of range"):
        state.run(None, {"new": [9], "at": 3})
    assert state.run(None, {"new": [3], "at": 2}) == [3]
    assert state["present"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda state: state.carry("absent", "sum", ROWS), 'no input "absent"'),
        (lambda state: state.carry("rows", "absent", ROWS), 'no output "absent"'),
        (lambda state: state.carry("rows", "present", ROWS), 'keeps "present" already'),
        (lambda state: state.carry("past", "sum", ROWS), 'gives "past" already'),
        (lambda state: state["sum"], 'keeps no output "sum"'),
        (lambda state: state.truncate("present", 3, 0), "has no axis 3"),
        (lambda state: state.run(None, {}), '"rows"'),
        (lambda state: state.run(None, {"rows": ROWS, "past": ROWS}), '"past"'),
        (lambda state: state.run(None, {"rows": ROWS[:1]}), '"rows"'),
        (lambda state: state.run(["present"], {"rows": ROWS}), '"present"'),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, message):
    state = carrying(session(APPEND), ROWS[:, :2])
    with pytest.raises(vitric.InvalidArgument, match=message):
        mistake(state)
    assert_same(state["present"], ROWS[:, :2], 0, 0)


def test_to_truncate_never_lengthens():
    state = carrying(session(APPEND), ROWS[:, :2])
    state.truncate("present", 1, 5)
    assert_same(state["present"], ROWS[:, :2], 0, 0)


@pytest.mark.parametrize("initial", [ROWS[0], ROWS[:1], np.int32(ROWS)], ids=["rank", "size", "type"])
def test_a_first_value_must_fit_its_input(initial):
    with pytest.raises(vitric.InvalidArgument, match='"past" must be f32'):
        carrying(session(APPEND), initial).run(None, {"rows": ROWS})
