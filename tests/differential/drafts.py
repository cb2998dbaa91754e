"""A model as it is being drawn: each node is evaluated at once, so every value's shape and contents are known.

Most values are small whole numbers, for which any order of summing gives the same bits. Only those reach steps, such as
a comparison, where a rounding would change everything. The others carry a bound on their error.
"""

import itertools
import math
from contextlib import contextmanager
from dataclasses import dataclass

import borrowed
import contrib
import numpy as np
from onnx import NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSETS = {"": 23, contrib.DOMAIN: 1, borrowed.DOMAIN: borrowed.OPSET}
# A few roundings of float32, as a share of the largest element.
ROUNDING = 2e-6
# Sums of products of numbers up to this stay exact.
TAME = 64
# Either side of a vector, a panel and a tile.
EDGES = [2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100]
PRODUCTS = {"Mul", "MatMul", "Gemm", "Conv", "FusedMatMul"}


class Misfit(Exception):
    """This move cannot be made here."""


def require(condition):
    if not condition:
        raise Misfit


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    # The most that an element may be off by.
    slack: float = 0.0
    # Whether it is free of NaN and infinities at any sizes, and on any trip of a loop.
    finite: bool = True

    @property
    def shape(self):
        return list(self.array.shape)

    @property
    def rank(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype

    @property
    def magnitude(self):
        numbers = np.abs(self.array.astype(np.float64))
        return max(1.0, float(numbers.max(initial=0, where=np.isfinite(numbers))))

    @property
    def is_whole(self):
        return self.slack == 0 and self.finite

    @property
    def is_single(self):
        return self.dtype == np.float32

    @property
    def survives_narrowing(self):
        """Whether it stays the same when its model is converted to float16."""
        is_held = np.array_equal(self.array.astype(np.float16), self.array, equal_nan=True)
        return not self.is_single or (self.slack == 0 and is_held)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def port(value, shape=None):
    return helper.make_tensor_value_info(value.name, code(value.dtype), shape or [None] * value.rank)


def evaluator(proto):
    """For a node or a model."""
    opsets = OPSETS if isinstance(proto, NodeProto) else None
    return ReferenceEvaluator(proto, opsets=opsets, new_ops=[*contrib.OPERATORS, borrowed.TreeEnsembleRegressor])


class Draft:
    def __init__(self, rng, is_large, moves):
        self.rng, self.numbers = rng, np.random.default_rng(rng.getrandbits(64))
        self.names = (f"v{number}" for number in itertools.count())
        self.values, self.inputs, self.constants = {}, [], []
        # The current graph's nodes, and the values that its next move may take.
        self.nodes, self.pool = [], []
        self.depth, self.moves, self.last_move = 0, moves, None
        self.is_large, self.is_half = is_large, self.one_in(4)
        self.most_elements = 25_000 if is_large else rng.choices([300, 3000, 60_000], [60, 37, 3])[0]
        self.has_specials = self.one_in(5)
        least = 24 if is_large else 2
        self.sizes = [1, *rng.sample([size for size in EDGES if least <= size < self.most_elements / 8], 4)]
        self.open_sizes = set(rng.sample(self.sizes, 2)) - {1} if self.one_in(2) else set()
        if self.one_in(12):
            self.sizes.append(0)

    def one_in(self, count):
        return self.rng.randrange(count) == 0

    def size(self):
        return self.rng.choice(self.sizes)

    def shape(self, rank=None):
        shape = [self.size() for _ in range(self.rng.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]) if rank is None else rank)]
        while math.prod(shape) > self.most_elements:
            shape[self.rng.randrange(len(shape))] = self.rng.choice([1, 2, 3])
        return shape

    def axis(self, value):
        require(value.rank > 0)
        return self.rng.randrange(-value.rank, value.rank)

    def define(self, array, slack=0.0, finite=True, name=None):
        value = Value(name or next(self.names), np.asarray(array), slack, finite)
        self.values[value.name] = value
        return value

    def noise(self, shape, dtype):
        dtype = np.dtype(dtype)
        low, high = {"b": (0, 2), "u": (0, 7)}.get(dtype.kind, (-3, 4))
        return np.asarray(self.numbers.integers(low, high, shape)).astype(dtype)

    def constant(self, array, dtype=None):
        self.constants.append(self.define(np.asarray(array, dtype)))
        return self.constants[-1]

    def integers(self, numbers):
        return self.constant(numbers, np.int64)

    def input(self, shape, dtype=np.float32, specials=True):
        require(math.prod(shape) <= 4 * self.most_elements)
        array = self.noise(shape, dtype)
        spoiled = specials and self.has_specials and array.dtype.kind == "f" and self.one_in(2)
        if spoiled and array.size:
            places = self.numbers.integers(array.size, size=2)
            array.flat[places] = self.numbers.choice([np.nan, np.inf, -np.inf], 2)
        self.inputs.append(self.define(array, finite=not spoiled))
        return self.inputs[-1]

    def operand(self, shape, dtype=np.float32, wanted=lambda value: True):
        """A value that is in use already, a weight, or a new input."""
        shape = list(shape)
        alike = [it for it in self.pool + self.constants if it.shape == shape and it.dtype == dtype and wanted(it)]
        alike = [it for it in alike if it.magnitude <= TAME and (it in self.pool or it.is_single)]
        if alike and self.one_in(2):
            return self.rng.choice(alike)
        if self.open_sizes.isdisjoint(shape) and not self.one_in(3):
            require(math.prod(shape) <= 4 * self.most_elements)
            return self.constant(self.noise(shape, dtype))
        return self.input(shape, dtype, specials=wanted(Value("", np.zeros(shape, dtype), finite=False)))

    def partner(self, x, dtype=None, wanted=lambda value: True):
        """An operand that broadcasts with `x`, and may be the larger of the two."""
        shape = x.shape
        if self.one_in(2):
            shape = [1 if self.one_in(3) else size for size in shape[self.rng.randint(0, x.rank) :]]
        elif self.one_in(6) and x.array.size * 8 <= self.most_elements:
            shape = [self.rng.randint(2, 3) if size == 1 else size for size in shape]
        return self.operand(shape, x.dtype if dtype is None else dtype, wanted)

    def pick(self):
        """Mostly the newest, which makes chains; sometimes an older one, which makes it shared."""
        pool = self.pool
        if self.is_large and not self.one_in(4):
            # A long chain would soon be left with a few rough numbers.
            pool = [it for it in pool if it.is_whole and it.array.size > 1000] or pool
        return pool[-1] if self.rng.random() < 0.7 else self.rng.choice(pool)

    @contextmanager
    def subgraph(self):
        """Yields the nodes that are drawn within."""
        outer = self.nodes, self.pool
        self.nodes, self.depth = [], self.depth + 1
        try:
            yield self.nodes
        finally:
            (self.nodes, self.pool), self.depth = outer, self.depth - 1

    def node(self, op, *operands, results=1, gain=1.0, error=0.0, finite=True, answers=None, **attributes):
        """`gain` bounds how much the node enlarges its operands' errors, and `error` what it adds, in roundings.
        `answers` are for a node that the evaluator cannot run. `domain` goes among the attributes."""
        given = [it for it in operands if it]
        # Times an infinity, a rounding near 0 decides between NaN and either infinity.
        require(op not in PRODUCTS or all(a.finite or b.slack == 0 for a, b in itertools.permutations(given, 2)))
        names = [next(self.names) for _ in range(results)]
        node = helper.make_node(op, [it.name if it else "" for it in operands], names, name=names[0], **attributes)
        # The evaluator lets a value from around a subgraph hide an input of that name, so it must not see those.
        visible = (set(names_read(node)) - set(parameters(node))) & self.values.keys()
        feeds = {name: self.values[name].array for name in visible}
        try:
            arrays = answers or evaluator(node).run(None, feeds)
        except Exception as refusal:
            raise Misfit from refusal
        require(all(np.size(array) <= 4 * self.most_elements and np.ndim(array) <= 6 for array in arrays))
        self.nodes.append(node)
        inherited, finite = gain * sum(it.slack for it in given), finite and all(it.finite for it in given)
        values = [self.define(array, name=name) for name, array in zip(names, arrays, strict=True)]
        for value in values:
            if value.dtype.kind == "f":
                value.finite = finite
                value.slack = inherited + max(error, inherited > 0) * ROUNDING * value.magnitude
        return values if results > 1 else values[0]

    def cast(self, x, dtype):
        result = self.node("Cast", x, to=code(dtype))
        require(not self.is_half or result.survives_narrowing)
        return result

    def declared(self, value):
        return [f"n{size}" if size in self.open_sizes else size for size in value.shape]

    def model(self, outputs, given=()):
        """The part that computes `outputs`, in which the values of `given` are inputs."""
        needed, nodes = {value.name for value in outputs}, []
        cut = {value.name for value in given}
        for node in reversed(self.nodes):
            if needed & set(node.output) - cut:
                nodes.insert(0, node)
                needed.update(names_read(node))
        made = {name for node in nodes for name in node.output}
        inputs = [it for it in (*self.inputs, *given) if it.name in needed - made]
        weights = [numpy_helper.from_array(it.array, it.name) for it in self.constants if it.name in needed]
        ports = [port(it, self.declared(it)) for it in inputs], [port(it) for it in outputs]
        graph = helper.make_graph(nodes, "random", *ports, weights)
        opsets = [helper.make_opsetid(*it) for it in OPSETS.items()]
        return helper.make_model(graph, ir_version=11, opset_imports=opsets), inputs


def names_read(node):
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from names_read(inner)


def parameters(node):
    """The inputs of its subgraphs, at any depth."""
    for attribute in node.attribute:
        yield from (it.name for it in attribute.g.input)
        for inner in attribute.g.node:
            yield from parameters(inner)
