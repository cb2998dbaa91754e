"""Models of one node of any domain, run through the Python package and held against onnxruntime."""

import numpy as np
import vitric
from harness import assert_same
from onnx import TypeProto, helper
from peer import answers_of_onnxruntime
from pytest import approx

ML = "ai.onnx.ml"
WAYS = [
    {"threads": 1},
    {"threads": 3, "symbolic": True},
    {"threads": 1, "opt_level": 0},
    {"threads": 1, "target": "interpreter"},
]


def strings(*rows):
    return np.array(rows, object)


def type_of(value):
    """With open sizes."""
    if isinstance(value, dict):
        key, element = (type_of(np.array(it)).tensor_type.elem_type for it in next(iter(value.items())))
        return helper.make_map_type_proto(key, helper.make_tensor_type_proto(element, []))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), [None] * value.ndim)


def model_of(nodes, inputs, outputs, ml=3, opset=21):
    """`inputs` has an example for each name."""
    ports = [helper.make_value_info(name, type_of(value)) for name, value in inputs.items()]
    graph = helper.make_graph(nodes, "test", ports, [helper.make_value_info(it, TypeProto()) for it in outputs])
    opsets = [helper.make_opsetid(*it) for it in (("", opset), (ML, ml), ("com.microsoft", 1))]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def single(operator, *inputs, outputs=1, domain=ML, ml=3, **attributes):
    names, results = [f"x{at}" for at in range(len(inputs))], [f"y{at}" for at in range(outputs)]
    node = helper.make_node(operator, names, results, name="node", domain=domain, **attributes)
    return model_of([node], dict(zip(names, inputs, strict=True)), results, ml)


def session(model, threads=1, **settings):
    options = vitric.SessionOptions(intra_op_num_threads=threads)
    return vitric.InferenceSession(model.SerializeToString(), options, **settings)


def answers(model, calls, **way):
    opened = session(model, **way)
    return [opened.run(None, dict(zip((it.name for it in model.graph.input), call, strict=True))) for call in calls]


def assert_alike(actual, expected, tolerance):
    """As `assert_same`, but also for maps."""
    if isinstance(expected, list):
        assert type(actual) is list
        for one, other in zip(actual, expected, strict=True):
            assert_alike(one, other, tolerance)
    elif isinstance(expected, dict):
        assert [(key, type(value)) for key, value in actual.items()] == [(k, type(v)) for k, v in expected.items()]
        assert actual == approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)
    else:
        assert_same(actual, expected, tolerance, tolerance)


def agree(model, *calls, tolerance=1e-5, ways=WAYS):
    expected = answers_of_onnxruntime(model, calls)
    for way in ways:
        assert_alike(answers(model, calls, **way), expected, tolerance)


def agree_on(operator, *inputs, tolerance=1e-5, **attributes):
    agree(single(operator, *inputs, **attributes), inputs, tolerance=tolerance)


def result(operator, *inputs, **attributes):
    """As lists."""
    return [it.tolist() for it in answers(single(operator, *inputs, **attributes), [inputs])[0]]
