"""What may be fed, and who owns which memory."""

import tracemalloc
from collections import UserDict

import ml_dtypes
import numpy as np
import onnx
import pytest
import vitric
from harness import assert_same
from numpy.testing import assert_array_equal
from sessions import NEGATE, session

X = np.arange(12, dtype=np.float32).reshape(3, 4)
FORMS = {
    "strided": np.arange(48, dtype=np.float32).reshape(6, 8)[::2, ::-2],
    "fortran": np.asfortranarray(X),
    "read-only": np.frombuffer(X.tobytes(), np.float32).reshape(3, 4),
    "byte-swapped": X.astype(">f4"),
    "unaligned": np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(3, 4),
    "broadcast": np.broadcast_to(X[:1], (3, 4)),
    "empty": X[:0],
    "subclass": X.view(np.recarray),
    "list": [[1, 2], [3, 4]],
    "buffer": memoryview(X),
    "value": vitric.OrtValue.ortvalue_from_numpy(X),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_is_read(form):
    assert_same(session(NEGATE).run(None, {"x": FORMS[form]}), [-np.array(FORMS[form], np.float32)], 0, 0)


@pytest.mark.parametrize(("name", "element"), [it for it in vitric._types.ELEMENTS.items() if it[0] != "object"])
def test_every_type_passes_through(name, element):
    array = np.array([1, 1, 2, -1]).astype(getattr(ml_dtypes, name, name))
    assert onnx.helper.np_dtype_to_tensor_dtype(array.dtype) == element.number
    same = session(f"({element.name}[N] x) => ({element.name}[N] y) {{ y = Identity(x) }}")
    assert same.get_outputs()[0].type == f"tensor({element.name})"
    for given in array, array[::2]:
        [result] = same.run(None, {"x": given})
        assert (result.dtype, result.tobytes()) == (given.dtype, given.tobytes())


@pytest.mark.parametrize("value", [3, np.int64(3), np.array(3), np.array(3, ">i8"), np.array([3]), [3], np.longlong(3)])
def test_a_scalar_may_come_in_many_forms(value):
    assert_same(session("(int64 x) => (int64 y) { y = Neg(x) }").run(None, {"x": value}), [np.array(-3)], 0, 0)


def test_any_byte_but_zero_is_true():
    flags = np.array([0, 1, 255], np.uint8).view(bool)
    assert session("(bool[N] x) => (bool[N] y) { y = Not(x) }").run(None, {"x": flags})[0].tolist() == [1, 0, 0]


def test_sequences_and_optionals():
    model = session("""(seq(float[N]) s, optional(float[N]) o) => (seq(float[N]) t, bool has, optional(float[N]) p) {
        t = Identity(s)
        has = OptionalHasElement(o)
        p = Identity(o)
    }""")
    assert [it.type for it in model.get_inputs()] == ["seq(tensor(float))", "optional(tensor(float))"]
    items = [X[0], X[:, 1]]
    assert_same(model.run(None, {"s": items, "o": X[1]}), [items, True, X[1]], 0, 0)
    assert_same(model.run(None, {"s": items, "o": None}), [items, False, None], 0, 0)
    assert_same(model.run(None, UserDict(s=[])), [[], False, None], 0, 0)


def test_a_contiguous_input_is_not_copied():
    model, x = session(NEGATE), np.zeros((1000, 1000), np.float32)
    tracemalloc.start()
    model.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


@pytest.mark.parametrize("length", [4, 100_000])
def test_each_output_owns_its_memory(length):
    weight, x = np.ones(length, np.float32), np.full(length, 2, np.float32)
    graph = "(float[N] x) => (float[N] x, float[N] w, float[N] y, float[N] z) { y = Add(x, w) \n z = Identity(y) }"
    model, kept = session(graph, weights={"w": weight}), []
    for _ in range(3):
        results = model.run(["x", "w", "y", "z", "y"], {"x": x})
        assert [np.unique(it).tolist() for it in results] == [[2], [1], [3], [3], [3]]
        for result in results:
            kept.append(result)
            result[:] = 10 + len(kept)
    del model
    assert [np.unique(it).tolist() for it in kept] == [[11 + number] for number in range(15)]


def test_a_program_keeps_nothing_of_the_inputs_that_it_was_compiled_for():
    model = session("(float[N, M] x, int64[2] shape) => (float[A, B] y) { y = Reshape(x, shape) }")
    shape = np.array([4, 3])
    model.run(None, {"x": X, "shape": shape})
    shape[:] = [2, 6]
    assert_array_equal(model.run(None, {"x": X, "shape": shape})[0], X.reshape(2, 6))
    assert_array_equal(model.run(None, {"x": X, "shape": [4, 3]})[0], X.reshape(4, 3))


def test_a_feed_may_empty_its_own_dict():
    class Vandal:
        def __array__(self, dtype=None, copy=None):
            feeds.clear()
            return np.ones(10**6, np.float32)

    feeds = {"a": np.ones(10**6, np.float32), "b": Vandal()}
    [total] = session("(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }").run(None, feeds)
    assert (total == 2).all()


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, 'input "x" is missing'),
        ({"x": X, "z": X}, 'the model has no input "z"; it takes "x"'),
        ({"x": X.astype(np.float64)}, r"must be f32\[N, M\], but it is f64\[3, 4\]"),
        ({"x": X[0]}, r"but it is f32\[4\]"),
        ({"x": None}, "must be f32"),
        ({"x": X.astype(np.complex64)}, "complex64, which is not supported"),
        ({"x": "text"}, "not supported"),
        ({"x": object()}, "object, which is not supported"),
        ({"x": [[1], [2, 3]]}, "cannot be made an array"),
        ({"x": np.empty((0, 2**60), np.float32)}, "too large"),
    ],
)
def test_a_bad_feed_is_refused_and_does_no_harm(feeds, message):
    model = session(NEGATE)
    with pytest.raises(vitric.InvalidArgument, match=message):
        model.run(None, feeds)
    assert_array_equal(model.run(None, {"x": X})[0], -X)


@pytest.mark.parametrize("arguments", [("y", {"x": X}), ([1], {"x": X}), (None, [X]), (None, {1: X}), (None, None)])
def test_arguments_of_the_wrong_type_are_refused(arguments):
    with pytest.raises(TypeError):
        session(NEGATE).run(*arguments)
