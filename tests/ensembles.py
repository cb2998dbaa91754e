"""Random decision trees, as the attributes of each operator that takes them.

Weights are quarters, so that any order of summing gives the same bits.
"""

from dataclasses import dataclass, field

import numpy as np
from onnx import numpy_helper

DOMAIN = "ai.onnx.ml"
# In the order of their numbers.
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
# onnxruntime takes only integers in a set, and with larger ones it drops a feature's fraction.
MEMBERS = [0, 1, 2, 3, 7, 20]
# Either side of the walks that are interleaved.
TREES = [1, 1, 2, 3, 7, 8, 9, 17, 40]


@dataclass(eq=False)
class Leaf:
    weights: dict


@dataclass(eq=False)
class Branch:
    mode: str
    feature: int
    threshold: float
    passes_nan: bool
    # For a row that passes, and for one that does not.
    children: list
    members: list = field(default_factory=list)


def nodes_of(root):
    """Each once, with the root first."""
    found, pending = {}, [root]
    while pending:
        node = pending.pop()
        if node not in found:
            found[node] = None
            pending += getattr(node, "children", [])
    return list(found)


class Ensemble:
    """`numbers` are the thresholds to draw from. With `has_sets` it suits TreeEnsemble, and else the older two."""

    def __init__(self, rng, features, numbers, targets=1, dtype=np.float32, has_sets=False):
        self.rng, self.features, self.numbers, self.targets, self.dtype = rng, features, list(numbers), targets, dtype
        self.has_sets, self.kind = has_sets, rng.choice(["boosted", "dense", "sparse"])
        self.modes = rng.choice([["LEQ"], ["LT"], ["LEQ", "EQ"], MODES[: 6 + has_sets], MODES[: 6 + has_sets]])
        self.roots = [self.tree(number, rng.choice([1, 2, 4, 7])) for number in range(rng.choice(TREES))]

    def tree(self, number, depth):
        if not self.has_sets and self.rng.random() < 0.05:
            return self.leaf(number)
        return self.branch(number, depth)

    def leaf(self, tree):
        every = range(self.targets)
        if self.kind == "boosted":
            targets = [tree % self.targets]
        elif self.kind == "dense" and not self.has_sets:
            targets = every
        else:
            targets = self.rng.sample(every, 1 if self.has_sets else self.rng.randint(1, self.targets))
        return Leaf({target: self.rng.randint(-8, 8) / 4 for target in targets})

    def branch(self, tree, depth):
        rng = self.rng
        child = lambda: self.branch(tree, depth - 1) if depth > 1 and rng.random() < 0.8 else self.leaf(tree)  # noqa: E731
        mode, feature, passes, node = rng.choice(self.modes), rng.randrange(self.features), child(), child()
        # LightGBM's categories are a chain of tests that share the child which passes.
        for _ in range(rng.randint(1, 5) if mode == "EQ" and not self.has_sets else 1):
            members = rng.sample(MEMBERS, rng.randint(1, 5)) if mode == "MEMBER" else []
            node = Branch(mode, feature, rng.choice(self.numbers), rng.random() < 0.3, [passes, node], members)
        return node

    def floats(self, name, numbers):
        if self.dtype == np.float32:
            return {name: [float(it) for it in numbers]}
        return {f"{name}_as_tensor": numpy_helper.from_array(np.array(numbers, self.dtype))}

    def by_ids(self, prefix):
        """For TreeEnsembleRegressor, whose prefix is "target", or TreeEnsembleClassifier, whose is "class"."""
        nodes, weights, direction = [], [], self.rng.choice([1, 1, -1])
        for tree, root in enumerate(self.roots):
            listed = nodes_of(root)
            ids = {node: direction * at % len(listed) for at, node in enumerate(listed)}
            for it, number in ids.items():
                if isinstance(it, Leaf):
                    nodes.append((tree, number, "LEAF", 0, 0, 0, 0, 0.0))
                    weights += [(tree, number, target, weight) for target, weight in it.weights.items()]
                else:
                    test = f"BRANCH_{it.mode}", it.feature, int(it.passes_nan)
                    nodes.append((tree, number, *test, *map(ids.get, it.children), it.threshold))
        names = ["treeids", "nodeids", "modes", "featureids", "missing_value_tracks_true"]
        names += ["truenodeids", "falsenodeids"]
        *columns, thresholds = zip(*nodes, strict=True)
        *owners, values = zip(*weights, strict=True)
        return (
            {f"nodes_{name}": column for name, column in zip(names, columns, strict=True)}
            | {f"{prefix}_{name}": column for name, column in zip(["treeids", "nodeids", "ids"], owners, strict=True)}
            | self.floats("nodes_values", thresholds)
            | self.floats(f"{prefix}_weights", values)
        )

    def by_position(self):
        """For TreeEnsemble."""
        nodes = [node for root in self.roots for node in nodes_of(root)]
        branches, leaves = ([it for it in nodes if isinstance(it, kind)] for kind in (Branch, Leaf))
        place = {node: at for listed in (branches, leaves) for at, node in enumerate(listed)}
        tensor = lambda numbers, dtype=self.dtype: numpy_helper.from_array(np.array(numbers, dtype))  # noqa: E731
        weights = [pair for leaf in leaves for pair in leaf.weights.items()]
        members = [number for it in branches if it.members for number in (*it.members, np.nan)]
        attributes = {
            "n_targets": self.targets,
            "tree_roots": [place[root] for root in self.roots],
            "nodes_modes": tensor([MODES.index(it.mode) for it in branches], np.uint8),
            "nodes_featureids": [it.feature for it in branches],
            "nodes_splits": tensor([it.threshold for it in branches]),
            "nodes_missing_value_tracks_true": [int(it.passes_nan) for it in branches],
            "leaf_targetids": [target for target, _ in weights],
            "leaf_weights": tensor([weight for _, weight in weights]),
            "membership_values": tensor(members) if members else None,
        }
        for side, name in enumerate(["true", "false"]):
            attributes[f"nodes_{name}nodeids"] = [place[it.children[side]] for it in branches]
            attributes[f"nodes_{name}leafs"] = [int(isinstance(it.children[side], Leaf)) for it in branches]
        return attributes

    def regressor(self, aggregate="SUM"):
        # onnxruntime drops the base value of a target that none of a row's leaves has a weight for.
        has_base = self.kind == "dense" or self.targets == 1
        base = [self.rng.randint(-4, 4) for _ in range(self.targets * has_base)]
        stated = {"n_targets": self.targets, "aggregate_function": aggregate}
        return self.by_ids("target") | stated | (self.floats("base_values", base) if base else {})
