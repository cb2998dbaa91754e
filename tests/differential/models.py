"""Draws a whole model from a seed: a chain of moves, some of which hold chains of their own."""

import random

import halves
import idle
import maps
import numpy as np
import products
import published
import views
from drafts import TAME, Draft, Misfit, port, require
from onnx import helper

import trees

# A value whose error may be a larger share of it than this would let too much through.
LOOSEST = 2e-3
DEEPEST_NESTING = 2
# The last move may add a few.
LARGE_NODES = 30, 145


def same_type(d, x):
    """The last value of a short chain from `x` that is exact, and has its type and shape."""
    d.pool = [it for it in d.pool if it.is_whole] + [x]
    for _ in range(d.rng.randint(1, 4)):
        move(d, lambda it: it.is_whole)
    alike = [it for it in d.pool if (it.dtype, it.shape) == (x.dtype, x.shape)]
    return d.node("Identity", alike[-1])


def branch(d, x):
    require(x.is_whole and maps.is_wide(x) and d.depth < DEEPEST_NESTING)
    match d.rng.randrange(3):
        case 0:
            condition = d.operand([], np.bool_)
        case 1:
            condition = d.node("Greater", d.node("ReduceSum", x, keepdims=0), d.constant(0, x.dtype))
        case _:
            condition = d.node("Less", d.node("Size", x), d.integers(x.array.size + d.rng.randrange(2)))
    arms = {}
    for name in ("then_branch", "else_branch"):
        with d.subgraph() as nodes:
            result = same_type(d, x)
            if x.rank > 0 and d.one_in(4):
                result = d.node("Concat", result, x, axis=0)
        arms[name] = helper.make_graph(nodes, name, [], [port(result)])
    return d.node("If", condition, **arms)


def loop(d, x):
    require(x.is_whole and maps.is_wide(x) and d.depth < DEEPEST_NESTING and x.array.size > 0)
    trip, going, state = d.define(np.int64(0)), d.define(np.True_), d.define(x.array)
    with d.subgraph() as nodes:
        emitted = same_type(d, d.node("Add", state, d.cast(trip, x.dtype)))
        updated = d.node("Mod", d.node("Add", emitted, state), d.constant(7, x.dtype), fmod=1)
        again = d.node("Less", trip, d.integers(2)) if d.one_in(3) else d.node("Identity", going)
        # The evaluator stacks only vectors rightly.
        given = again, updated, d.node("Reshape", emitted, d.integers([-1]))
    body = helper.make_graph(nodes, "body", list(map(port, (trip, going, state))), list(map(port, given)))
    trips = d.integers(d.rng.randint(1, 4))
    if d.one_in(2):
        trips = d.node("Add", trips, d.node("Abs", d.input([], np.int64)))
    return d.rng.choice(d.node("Loop", trips, d.constant(True), x, body=body, results=2))


WEIGHTS = maps.WEIGHTS | views.WEIGHTS | products.WEIGHTS | published.WEIGHTS | halves.WEIGHTS | idle.WEIGHTS
WEIGHTS |= trees.WEIGHTS | {branch: 2, loop: 2}
# Few of the usual models reach the kernels for codes and for bytes.
PUBLISHED = WEIGHTS | {it: 10 * WEIGHTS[it] for it in (*published.WEIGHTS, products.quantised)}
TREES = WEIGHTS | {trees.ensemble: sum(WEIGHTS.values()) // 3}


def move(d, wanted=lambda value: True):
    """Tries moves until one fits, and returns its results."""
    # Many rewrites join two of a kind, which chance alone would seldom put in a row.
    again = [d.last_move] if d.last_move and d.one_in(4) else []
    for chosen in again + d.rng.choices(list(d.moves), list(d.moves.values()), k=20):
        drawn = len(d.nodes)
        try:
            result = chosen(d, d.pick())
            tamed = maps.tame(d, result) if result.magnitude > TAME else result
            require(wanted(tamed) and tamed.slack <= LOOSEST * tamed.magnitude)
        except Misfit:
            del d.nodes[drawn:]
            continue
        d.pool.append(tamed)
        d.last_move = chosen
        return [tamed] if tamed is result else [result, tamed]
    return []


def small_chain(d):
    d.pool.append(d.input(d.shape(), d.rng.choice([np.float32] * 20 + maps.TYPES)))
    return [value for _ in range(d.rng.randint(1, 9)) for value in move(d)]


def image(d):
    """An image or a sequence that is wide enough for register tiles and for Winograd's transform."""
    space = [d.rng.randint(9, 18), d.rng.randint(9, 18)] if d.one_in(2) else [d.rng.randint(60, 130)]
    return d.input([d.rng.choice([1, 1, 2]), d.rng.randint(40, 66), *space], specials=False)


def large_chain(d):
    results, length, start = [], d.rng.randint(*LARGE_NODES), image(d)
    while len(d.nodes) < length:
        # Shapes drift away from those that layers take.
        if not d.pool or d.one_in(6):
            d.pool.append(start)
        results += move(d)
    return results


def draw(seed, is_large=False, moves=WEIGHTS):
    """A draft, and its outputs."""
    d = Draft(random.Random(seed), is_large, moves)
    results = large_chain(d) if is_large else small_chain(d)
    read = {name for node in d.nodes for name in node.input}
    return d, [value for value in results if value.name not in read or d.one_in(8)] or d.pool
