"""Moves whose subgraphs never run: loops and scans with no trips, and branches that are not taken."""

import numpy as np
from drafts import port, require
from onnx import helper


def hidden(d, array):
    """A constant, or an input with the same value."""
    if d.one_in(2):
        return d.constant(array)
    d.inputs.append(d.define(array))
    return d.inputs[-1]


def unreached(d, x):
    """Nodes that make a value of `x`'s type and rank. Most would fail, so they are not evaluated."""
    result, middle = d.define(x.array), next(d.names)
    numbers = [d.integers(it).name for it in ([x.array.size + 1], [max(x.shape) * 2 + 2], [*x.shape[:-1], -1])]
    too_many, too_far, same_rank = numbers
    misfit = d.constant(d.noise([x.shape[-1] * 2 + 2], x.dtype)).name
    op, operand, attributes = d.rng.choice(
        [("Reshape", too_many, {}), ("Gather", too_far, {"axis": 0}), ("Concat", x.name, {"axis": 0})]
        + [("Add", misfit, {}), ("MatMul", misfit, {}), ("Add", x.name, {})]
    )
    first = helper.make_node(op, [x.name, operand], [middle], **attributes)
    return [first, helper.make_node("Reshape", [middle, same_rank], [result.name])], result


def is_fit(x):
    return x.rank > 0 and x.array.size > 0 and x.dtype.itemsize >= 4


def loop(d, x):
    require(is_fit(x))
    trip, going, state, again = (d.define(it) for it in (np.int64(0), np.True_, x.array, np.True_))
    nodes, updated = unreached(d, state)
    nodes.append(helper.make_node("Identity", [going.name], [again.name]))
    emitted = [updated] * d.one_in(4)
    body = helper.make_graph(
        nodes, "body", list(map(port, (trip, going, state))), list(map(port, (again, updated, *emitted)))
    )
    limit, starts = d.rng.choice([(0, True), (0, True), (-2, True), (3, False)])
    operands = hidden(d, np.int64(limit)), hidden(d, np.bool_(starts)), x
    if not emitted:
        return d.node("Loop", *operands, body=body)
    # Runtimes differ on the other sizes of a stack with no rows.
    last, stack = d.node("Loop", *operands, body=body, results=2, answers=[x.array, np.zeros(0, x.dtype)])
    return d.node("Add", last, d.cast(d.node("Size", stack), x.dtype))


def scan(d, x):
    """Its body is valid, since onnxruntime checks the shapes in it when it loads the model."""
    require(is_fit(x))
    state, row = d.define(x.array), d.define(x.array)
    with d.subgraph() as nodes:
        updated = d.node("Add", state, row)
    body = helper.make_graph(nodes, "body", [port(state), port(row)], [port(updated)])
    return d.node("Scan", x, d.input([0, *x.shape], x.dtype), body=body, num_scan_inputs=1, answers=[x.array])


def branch(d, x):
    require(is_fit(x))
    with d.subgraph() as nodes:
        result = d.node("Neg", x)
    taken, (nodes, result) = helper.make_graph(nodes, "taken", [], [port(result)]), unreached(d, x)
    arms, holds = [helper.make_graph(nodes, "untaken", [], [port(result)]), taken], d.one_in(2)
    chosen = d.node("If", hidden(d, np.bool_(holds)), then_branch=arms[holds], else_branch=arms[not holds])
    chosen.slack, chosen.finite = x.slack, x.finite
    return chosen


WEIGHTS = {loop: 2, scan: 1, branch: 1}
