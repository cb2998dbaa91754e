"""Each step goes by the nodes that it works for, with the one that it does most for first."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from browser import data_of, explained
from harness import parse, save, vitric
from test_profile import steps as logged_steps

# Each leaves its own word in a formula.
MAPS = {"Tanh": "tanh", "Sin": "sin", "Abs": "abs", "Erf": "erf", "Add": "add", "Sub": "sub", "Softmax": "decay"}
SIDE = 12


class Draft:
    """A random graph of images `[1, channels, SIDE, SIDE]`, and the operations of each of its products."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.lines, self.weights, self.work, self.channels, self.unread = [], {}, {}, {"x": 16}, {}

    def weight(self, *shape):
        self.weights[name := f"w{len(self.weights)}"] = self.numbers.standard_normal(shape, np.float32) / 8
        return name

    def constant(self, *numbers):
        self.weights[name := f"w{len(self.weights)}"] = np.int64(numbers)
        return name

    def node(self, operator, *inputs, channels=None):
        name = f"n{len(self.lines)}"
        self.lines.append(f"{name} = {operator}({', '.join(inputs)})")
        self.unread = {it: None for it in [*self.unread, name] if it not in inputs}
        self.channels |= {name: channels} if channels else {}
        return name

    def move(self):
        x = self.random.choice(list(self.channels)[-4:])
        own, wanted = self.channels[x], self.random.choice([8, 16, 96, 256])
        alike = [name for name, channels in self.channels.items() if channels == own and name != x]
        match self.random.randrange(8):
            case 0 | 1:
                taps = self.random.choice([1, 3])
                operands = self.weight(wanted, own, taps, taps), self.weight(wanted)
                name = self.node(f"Conv <pads = {[taps // 2] * 4}>", x, *operands, channels=wanted)
                self.work[name] = 2 * SIDE**2 * own * wanted * taps**2
            case 2:
                self.work[self.node("MatMul", x, self.weight(SIDE, SIDE), channels=own)] = 2 * own * SIDE**3
            case 3:
                rows = self.node("Reshape", x, self.constant(SIDE**2, own))
                name = self.node("Gemm", rows, self.weight(own, wanted), self.weight(wanted))
                self.work[name] = 2 * SIDE**2 * own * wanted
                self.node("Reshape", name, self.constant(1, wanted, SIDE, SIDE), channels=wanted)
            case 4:
                self.node("Sub", x, "mask", channels=own)
            case 5 if alike:
                self.node("Add", x, self.random.choice(alike), channels=own)
            case 6 if own < 200:
                other = self.random.choice(list(self.channels))
                self.node("Concat <axis = 1>", x, other, channels=own + self.channels[other])
            case _:
                self.node(self.random.choice(["Tanh", "Sin", "Abs", "Erf", "Softmax"]), x, channels=own)

    def model(self):
        for _ in range(24):
            self.move()
        outputs = ", ".join(f"float[?, ?, ?, ?] {name}" for name in self.unread)
        inputs = f"float[1, 16, {SIDE}, {SIDE}] x, float[{SIDE}] mask"
        return parse(f"({inputs}) => ({outputs}) {{ {' '.join(self.lines)} }}", **self.weights)


@pytest.mark.parametrize("seed", range(12))
def test_work_goes_to_its_own_node_once(tmp_path, seed):
    draft = Draft(seed)
    data = data_of(explained(draft.model(), tmp_path, "--no-winograd", "-O0" if seed % 6 == 5 else "-O2"))
    credited = Counter()
    for step in data["steps"]:
        nodes = [data["nodes"][share["node"]] for share in step["shares"]]
        names, formula = [node["name"] for node in nodes], data["kernels"][step["kernel"]]["formula"]
        assert step["name"] == names[0]
        credited.update({name: share["operations"] for name, share in zip(names, step["shares"], strict=True)})
        if " = product " in formula:
            own = max(step["shares"], key=lambda share: share["operations"])
            assert names[0] in draft.work and own is step["shares"][0]
        words = Counter(re.findall(r"= (\w+)", formula))
        for operator, count in Counter(node["operator"] for node in nodes if node["operator"] in MAPS).items():
            is_served = step["isMove"] and len(nodes) == 1
            assert is_served or operator == "Softmax" or words[MAPS[operator]] >= count, (names, formula)
    # A bias adds one operation to at least sixteen, and a view in the same step has a nominal share.
    assert [name for name, work in draft.work.items() if not 0.999 <= credited[name] / work <= 1.07] == []


def test_layers_that_add_the_same_input_are_logged_apart(tmp_path):
    pairs = " ".join(f"p{at} = MatMul(h{at}, w) h{at + 1} = Add(p{at}, mask)" for at in range(3))
    model = parse(f"(float[8, 32] h0, float[32] mask) => (float[8, 32] h3) {{ {pairs} }}", w=np.eye(32, dtype="f"))
    assert logged_steps(model, tmp_path) == [("vitric.MatMul.Add", f"p{at} + h{at + 1}") for at in range(3)]


def test_the_lead_comes_first_though_it_comes_later_in_the_file(tmp_path):
    graph = "(float[8, 32] x, float[8, 32] z) => (float[8, 32] y) { n = Neg(z) p = MatMul(x, w) y = Add(n, p) }"
    model = parse(graph, w=np.eye(32, dtype="f"))
    assert logged_steps(model, tmp_path) == [("vitric.MatMul.Neg.Add", "p + n + y")]
    assert (
        ", p + n + y, there is only one thread"
        in vitric("run", save(model, tmp_path), "--threads=1", "--opt-report").stderr
    )


def test_a_copy_that_no_node_asks_for_goes_by_its_output(tmp_path):
    model = parse("(float[8] x) => (float[8] y, float[8] again) { y = Neg(x) again = Identity(y) }")
    assert logged_steps(model, tmp_path) == [("vitric.Neg", "y"), ("vitric.Copy", "again")]


def test_work_is_counted_for_every_row_of_a_merged_kernel(tmp_path):
    graph = "(float[100, 200] x) => (float[100, 200] y) { e = Exp(x)  total = ReduceSum(e, last)  y = Div(e, total) }"
    [step] = data_of(explained(parse(graph, last=[1]), tmp_path))["steps"]
    assert (step["operations"], step["bytes"]) == (3 * 100 * 200, 2 * 4 * 100 * 200)
