"""Models of one node, held against onnxruntime."""

import contextlib
import copy
import os

import numpy as np
from harness import Refusal, assert_same, run
from onnx import helper, numpy_helper
from peer import answers_of_onnxruntime

RANDOM = np.random.default_rng(0)
DAMAGES = int(os.environ.get("DAMAGES", "1"))
WAYS = [[], ["-O0"], ["--symbolic"]]


class Fed:
    """An input of the model, all of whose sizes are open. Any other array is a weight."""

    def __init__(self, array):
        self.array = np.asarray(array)


def floats(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def integers(dtype, *shape, most=None):
    limits = np.iinfo(dtype)
    least, most = (limits.min, limits.max) if most is None else (max(limits.min, -most), most)
    return RANDOM.integers(least, most, shape, endpoint=True).astype(dtype)


def scales(*shape):
    return RANDOM.uniform(0.01, 0.03, shape).astype(np.float32)


def single(operator, inputs, outputs=1, domain="com.microsoft", **attributes):
    """Gives the model, and its one call. An input may be None."""
    names = ["" if it is None else f"x{at}" for at, it in enumerate(inputs)]
    results = [f"y{at}" for at in range(outputs)]
    ports, weights = [], []
    for name, it in zip(names, inputs, strict=True):
        if isinstance(it, Fed):
            element = helper.np_dtype_to_tensor_dtype(it.array.dtype)
            ports.append(helper.make_tensor_value_info(name, element, [None] * it.array.ndim))
        elif it is not None:
            weights.append(numpy_helper.from_array(np.asarray(it), name))
    node = helper.make_node(operator, names, results, domain=domain, **attributes)
    graph = helper.make_graph(
        [node], "test", ports, [helper.make_empty_tensor_value_info(it) for it in results], weights
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    return model, [it.array for it in inputs if isinstance(it, Fed)]


def agree(folder, case, tolerance=2e-5, specified=lambda outputs: outputs):
    """`specified` picks the parts of the outputs that have a meaning. A damaged copy must not crash."""
    model, call = case
    [expected] = answers_of_onnxruntime(model, [call])
    for flags in WAYS:
        [actual] = run(model, [call], folder, *flags)
        for one, other in zip(specified(actual), specified(expected), strict=True):
            if other.dtype in (np.uint8, np.int8):
                assert_same_but_for_ties(one, other)
            else:
                assert_same(one, other, tolerance, tolerance)
    for _ in range(DAMAGES):
        broken, values = damaged(model, call)
        with contextlib.suppress(Refusal):
            run(broken, [values], folder)


def assert_same_but_for_ties(actual, expected):
    """A number near the middle of two steps can round either way."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    differences = np.abs(actual.astype(int) - expected)
    assert differences.max() <= 1 and differences.mean() < 0.02
    assert len(np.unique(expected)) > 4, "the result is saturated, and shows little"


def damaged(model, call):
    """A copy in which one tensor has another shape or type, or one integer attribute another value."""
    model, call = copy.deepcopy(model), list(call)
    numbers = [it for it in model.graph.node[0].attribute if it.type == it.INT]
    at = RANDOM.integers(len(call) + len(model.graph.initializer) + len(numbers))
    if at < len(numbers):
        numbers[at].i = RANDOM.choice([0, -1, 1, 3, numbers[at].i + 1, 2**31 - 1, 2**63 - 1, -(2**63)])
    elif (at := at - len(numbers)) < len(call):
        call[at] = misshapen(call[at])
        element = helper.np_dtype_to_tensor_dtype(call[at].dtype)
        model.graph.input[at].type.CopyFrom(helper.make_tensor_type_proto(element, [None] * call[at].ndim))
    else:
        weight = model.graph.initializer[at - len(call)]
        weight.CopyFrom(numpy_helper.from_array(misshapen(numpy_helper.to_array(weight)), weight.name))
    return model, call


def misshapen(array):
    shape = list(array.shape) or [1]
    at = RANDOM.integers(len(shape))
    shape[at : at + 1] = [[], [0], [1], [shape[at] + 1], [shape[at], 2], [shape[at]]][RANDOM.integers(6)]
    if RANDOM.random() < 0.2:
        shape = shape[: RANDOM.integers(2)]
    dtype = RANDOM.choice([bool, np.uint8, np.int64, np.float64]) if tuple(shape) == array.shape else array.dtype
    return np.nan_to_num(np.resize(array, shape)).astype(dtype)
