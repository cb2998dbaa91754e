"""float16 models. Each is drawn in float32 and converted, so the references give what it must: the unrounded answer."""

import numpy as np
import onnx
import views
from drafts import port, require
from onnx import TensorProto, helper, numpy_helper

# Twice this takes every whole number but 0 out of float16's range, and rounds nothing.
FACTOR = 256
SHUFFLES = [views.transpose, views.reshape, views.repeat, views.cut, views.pad, views.concat, views.gather]


def narrow(array):
    array = np.asarray(array)
    return array.astype(np.float16) if array.dtype == np.float32 else array


def narrow_model(model):
    converted = onnx.ModelProto()
    converted.CopyFrom(model)
    narrow_graph(converted.graph)
    return converted


def narrow_graph(graph):
    scales = {node.input[2] for node in graph.node if node.op_type == "Resize"}
    for tensor in graph.initializer:
        if tensor.name not in scales:
            tensor.CopyFrom(numpy_helper.from_array(narrow(numpy_helper.to_array(tensor)), tensor.name))
    for it in (*graph.input, *graph.output):
        if it.type.tensor_type.elem_type == TensorProto.FLOAT:
            it.type.tensor_type.elem_type = TensorProto.FLOAT16
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.FLOAT16
        if attribute.HasField("g"):
            narrow_graph(attribute.g)


def through_branch(d, x):
    """Beside an arm whose values do fit."""
    arms = {}
    for name, given in zip(("then_branch", "else_branch"), d.rng.sample([x, d.operand(x.shape)], 2), strict=True):
        require(given.is_whole)
        with d.subgraph() as nodes:
            result = d.node("Identity", given)
        arms[name] = helper.make_graph(nodes, name, [], [port(result)])
    return d.node("If", d.operand([], np.bool_), **arms)


def through_loop(d, x):
    """As a state that starts with values that do fit."""
    first = d.operand(x.shape, wanted=lambda it: it.is_whole)
    trip, going, state = d.define(np.int64(0)), d.define(np.True_), d.define(first.array)
    with d.subgraph() as nodes:
        given = d.node("Identity", going), d.node("Max", d.node("Neg", state), x)
    body = helper.make_graph(nodes, "body", list(map(port, (trip, going, state))), list(map(port, given)))
    return d.node("Loop", d.integers(d.rng.randint(1, 3)), d.constant(True), first, body=body)


def overflow(d, x):
    """Leaves float16's range, moves the large values about, and comes back."""
    require(d.is_half and x.is_single and x.is_whole and d.depth == 0)
    factor = d.constant(FACTOR, np.float32)
    x = d.node("Mul", d.node("Mul", x, factor), factor)
    if x.rank > 0 and d.one_in(3):
        x = d.node("ReduceSum", x, d.integers([d.axis(x)]))
    for step in d.rng.choices([*SHUFFLES, through_branch, through_loop], k=d.rng.randint(1, 3)):
        x = step(d, x)
    require(x.is_whole)
    return d.node("Floor", d.node("Div", d.node("Div", x, factor), factor))


def spelt_out_norm(d, x):
    """Its squares are out of float16's range."""
    require(d.is_half and x.is_single and x.is_whole and x.array.size > 0)
    large = d.node("Mul", x, d.constant(FACTOR, np.float32))
    squares = d.node("Pow", large, d.constant(2, np.float32)) if d.one_in(2) else d.node("Mul", large, large)
    variance = d.node("Add", d.node("ReduceMean", squares, d.integers([d.axis(x)])), d.constant(1, np.float32))
    return d.node("Div", large, d.node("Sqrt", variance), error=4)


WEIGHTS = {overflow: 20, spelt_out_norm: 5}
