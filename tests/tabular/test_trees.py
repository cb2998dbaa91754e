"""The three tree ensemble operators."""

import random

import numpy as np
import pytest
import vitric
from ensembles import AGGREGATES, Ensemble
from nodes import ML, agree, answers, model_of, result, session, single
from onnx import helper, numpy_helper

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
# One alone, some left over, and several blocks.
ROWS = [1, 5, 8, 77, 700]
FEATURES = 5


def edges(dtype):
    """Numbers with their nearest neighbours, so that any rounding of a threshold would show."""
    limits = np.finfo(dtype)
    plain = np.array([-2.5, 0.1, 1, 2, 3, 7, limits.smallest_normal], dtype)
    ends = [0.0, -0.0, -np.inf, np.inf, limits.max, limits.min]
    return np.concatenate([plain, np.nextafter(plain, dtype(9)), np.nextafter(plain, dtype(-9)), np.array(ends, dtype)])


def drawn(seed, least_targets=1, has_sets=False):
    """An ensemble, and calls with ties and missing values."""
    rng, dtype = random.Random(seed), [np.float32, np.float32, np.float64][seed % 3]
    ensemble = Ensemble(rng, FEATURES, edges(dtype), rng.choice([least_targets, 3, 6]), dtype, has_sets)
    values = np.append(edges(dtype), [np.nan, -np.nan]).astype(dtype)
    return ensemble, [[np.random.default_rng(seed).choice(values, (rows, FEATURES))] for rows in ROWS]


@pytest.mark.parametrize("seed", range(40))
def test_random_regressors(seed):
    ensemble, calls = drawn(seed)
    aggregate = AGGREGATES[seed % 4]
    model = single("TreeEnsembleRegressor", *calls[0], **ensemble.regressor(aggregate))
    agree(model, *calls, tolerance=1e-6 if aggregate == "AVERAGE" else 0)


@pytest.mark.parametrize("seed", range(24))
def test_random_classifiers(seed):
    ensemble, calls = drawn(seed, least_targets=4)
    classes = range(ensemble.targets)
    labels = {"classlabels_strings": [f"é{it}" for it in classes]}, {"classlabels_int64s": [7 - it for it in classes]}
    attributes = ensemble.by_ids("class") | labels[seed // 4 % 2] | {"post_transform": TRANSFORMS[seed % 4]}
    if seed % 5 == 0:
        attributes |= ensemble.floats("base_values", [it / 4 for it in classes])
    agree(single("TreeEnsembleClassifier", *calls[0], outputs=2, **attributes), *calls)


@pytest.mark.parametrize("seed", range(32))
def test_random_ensembles_with_sets(seed):
    ensemble, calls = drawn(seed, has_sets=True)
    model = single("TreeEnsemble", *calls[0], ml=5, aggregate_function=seed % 4, **ensemble.by_position())
    agree(model, *calls, tolerance=0 if seed % 4 else 1e-6)


def stump(prefix="target", weights=(1.0, 2.0), **changes):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [1, 0, 0], "values": [0.5, 0.0, 0.0]}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": weights}
    attributes = {f"nodes_{name}": it for name, it in nodes.items()}
    return attributes | {f"{prefix}_{name}": it for name, it in leaves.items()} | changes


def newest_stump(**changes):
    attributes = {"nodes_modes": np.uint8([0]), "nodes_splits": np.float32([0.5]), "leaf_weights": np.float32([1, 2])}
    attributes |= dict.fromkeys(["tree_roots", "nodes_featureids", "nodes_truenodeids"], (0,))
    attributes |= dict.fromkeys(["nodes_falsenodeids", "nodes_trueleafs", "nodes_falseleafs"], (1,))
    attributes |= {"leaf_targetids": [0, 0], "n_targets": 1} | changes
    return {name: numpy_helper.from_array(it) if type(it) is np.ndarray else it for name, it in attributes.items()}


TWO_ROWS = np.array([[9, 0], [0, 1]], np.float32)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("weights", [(0.25, 0.75), (-1.0, 0.25)])
@pytest.mark.parametrize("base", [None, [0.5]])
def test_two_classes_with_one_score(transform, weights, base):
    attributes = stump("class", weights, post_transform=transform, base_values=base, classlabels_int64s=[0, 1])
    agree(single("TreeEnsembleClassifier", TWO_ROWS, outputs=2, **attributes), [TWO_ROWS])


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32])
def test_features_of_other_types_meet_single_thresholds(dtype):
    rows = np.array([[0, 0.1], [0, np.float32(0.1)], [0, 0.1000001], [0, 1], [0, -(2**31)]]).astype(dtype)
    attributes = stump("class", nodes_values=[0.1, 0, 0], class_ids=[2, 0], classlabels_strings=["a", "b", "c"])
    agree(single("TreeEnsembleClassifier", rows, outputs=2, **attributes), [rows])


def test_a_set_holds_any_numbers_and_only_those():
    attributes = newest_stump(nodes_modes=np.uint8([6]), membership_values=np.float32([-1, 0.25, 1e9, np.nan]))
    rows = np.float32([-1, 0.25, 1e9, -1.5, 0, np.nan])[:, None]
    assert np.ravel(result("TreeEnsemble", rows, ml=5, **attributes)).tolist() == [1, 1, 1, 2, 2, 2]


def test_a_vector_is_one_row_and_no_rows_give_none():
    assert result("TreeEnsembleRegressor", TWO_ROWS[1], n_targets=1, **stump()) == [[[2]]]
    assert result("TreeEnsembleRegressor", TWO_ROWS[:0], n_targets=1, **stump()) == [[]]


def test_one_target_is_transformed_and_all_weights_of_a_leaf_count():
    twice = {"treeids": [0] * 3, "nodeids": [1, 1, 2], "ids": [0] * 3, "weights": [1.0, -1.0, 2.0]}
    attributes = stump(n_targets=1, post_transform="LOGISTIC", **{f"target_{name}": it for name, it in twice.items()})
    assert np.ravel(result("TreeEnsembleRegressor", TWO_ROWS, **attributes)) == pytest.approx([0.5, 0.880797])


def test_probit_is_that_of_onnxruntime():
    attributes = stump(weights=(0.2, 0.9), n_targets=1, post_transform="PROBIT")
    agree(single("TreeEnsembleRegressor", TWO_ROWS, **attributes), [TWO_ROWS])


def ladder(length):
    """Both children of each branch are the next, so there are 2^length paths."""
    onward = [*range(1, length + 1), 0]
    nodes = {"treeids": [0] * len(onward), "nodeids": range(len(onward)), "featureids": [0] * len(onward)}
    nodes |= {"values": [float(it) for it in onward], "modes": ["BRANCH_LT"] * length + ["LEAF"]}
    nodes |= {"truenodeids": onward, "falsenodeids": onward}
    leaf = {"target_treeids": [0], "target_nodeids": [length], "target_ids": [0], "target_weights": [3.0]}
    return {f"nodes_{name}": it for name, it in nodes.items()} | leaf


def test_shared_children_stay_shared_at_any_depth():
    assert result("TreeEnsembleRegressor", TWO_ROWS, n_targets=1, **ladder(100_000)) == [[[3], [3]]]


def test_many_features_need_wide_columns():
    for features in (300, 70_000):
        rows = np.random.default_rng(0).random((9, features), np.float32)
        stumps = [stump(nodes_featureids=[tree, 0, 0]) for tree in range(features)]
        attributes = {name: [it for one in stumps for it in one[name]] for name in stumps[0]}
        attributes |= {"nodes_treeids": np.arange(3 * features) // 3, "target_treeids": np.arange(2 * features) // 2}
        [[scores]] = answers(single("TreeEnsembleRegressor", rows, n_targets=1, **attributes), [[rows]])
        assert scores.ravel().tolist() == (features + (rows > 0.5).sum(1)).tolist()


def test_a_row_scores_the_same_alone_in_a_batch_and_on_any_threads():
    ensemble, calls = drawn(4)
    ensemble.roots *= 5
    attributes = ensemble.regressor()
    attributes["target_weights"] = np.random.default_rng(0).normal(size=len(attributes["target_weights"])).tolist()
    model, [rows] = single("TreeEnsembleRegressor", *calls[0], **attributes), calls[-1]
    alone = np.concatenate([it for [it] in answers(model, [[row[None]] for row in rows])])
    for threads in (1, 2, 5):
        assert answers(model, [[rows]], threads=threads)[0][0].tobytes() == alone.tobytes()


def test_a_scaled_feature_is_rounded_at_each_step():
    """The least value of a MinMaxScaler becomes 0, and LightGBM puts a threshold just above that."""
    least, scale = np.float32(0.3), np.float32(0.7)
    tests = [stump(nodes_values=[it, 0, 0], n_targets=1) for it in (1e-35, -1e-35)]
    nodes = [
        helper.make_node("Constant", [], ["scale"], value_float=scale),
        helper.make_node("Constant", [], ["shift"], value_float=-least * scale),
        helper.make_node("Mul", ["x", "scale"], ["scaled"]),
        helper.make_node("Add", ["scaled", "shift"], ["z"]),
        *(helper.make_node("TreeEnsembleRegressor", ["z"], [f"y{at}"], domain=ML, **tests[at]) for at in (0, 1)),
    ]
    rows = np.full((9, 2), least)
    agree(model_of(nodes, {"x": rows}, ["y0", "y1"]), [rows], tolerance=0)


def test_trees_in_a_branch_and_in_a_function():
    trees = helper.make_node("TreeEnsembleRegressor", ["x"], ["y"], domain=ML, **stump(n_targets=1))
    arm = helper.make_graph([trees], "arm", [], [helper.make_empty_tensor_value_info("y")])
    choice = helper.make_node("If", ["c"], ["z"], then_branch=arm, else_branch=arm)
    call = helper.make_node("Score", ["x"], ["w"], domain="own", weights=[5.0, 6.0])
    model = model_of([choice, call], {"c": np.array(True), "x": TWO_ROWS}, ["z", "w"])
    [weights] = [it for it in trees.attribute if it.name == "target_weights"]
    weights.ClearField("floats")
    weights.ref_attr_name = "weights"
    model.functions.append(helper.make_function("own", "Score", ["x"], ["y"], [trees], model.opset_import, ["weights"]))
    model.opset_import.append(helper.make_opsetid("own", 1))
    assert [it.ravel().tolist() for it in answers(model, [[np.array(True), TWO_ROWS]])[0]] == [[1, 2], [5, 6]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "node 0 of tree 0 lies on a cycle"),
        ({"nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"]}, "lies on a cycle"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "node 3 of tree 0, which is missing"),
        ({"nodes_falsenodeids": [-1, 0, 0]}, "node -1 of tree 0, which is missing"),
        ({"target_treeids": [0, 1]}, "node 2 of tree 1, which is missing"),
        ({"nodes_nodeids": [0, 1, 1]}, "node 1 of tree 0 is listed twice"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature -1, which is out of range"),
        ({"nodes_featureids": [2**40, 0, 0]}, "which is out of range"),
        ({"nodes_featureids": [2, 0, 0]}, "its trees read feature 2, but a row has 2"),
        ({"nodes_featureids": [0, 0]}, "nodes_featureids has 2 entries, but must have 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, 'unknown mode "BRANCH"'),
        ({"target_ids": [0, 1]}, "a weight for target 1, but there are 1"),
        ({"n_targets": 2**40}, "classes or targets"),
        ({"base_values": [1.0, 2.0]}, "2 base_values for 1 targets"),
    ],
)
def test_broken_trees_are_refused_when_loading(changes, cause):
    model = single("TreeEnsembleRegressor", TWO_ROWS, **stump(n_targets=1) | changes)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 2
    with pytest.raises(vitric.Error, match=f'"node".*{cause}'):
        session(model)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"nodes_trueleafs": [0]}, "node 0 lies on a cycle"),
        ({"nodes_falsenodeids": [2]}, "leaf 2, but there are 2"),
        ({"tree_roots": [1]}, "node 1, but there are 1"),
        ({"nodes_modes": np.uint8([6])}, "has no membership_values"),
        ({"nodes_modes": np.uint8([7])}, "no known mode"),
    ],
)
def test_broken_trees_of_the_newest_form_are_too(changes, cause):
    with pytest.raises(vitric.Error, match=cause):
        session(single("TreeEnsemble", TWO_ROWS, ml=5, **newest_stump(**changes)))


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_row_that_is_too_short_is_refused(symbolic):
    opened = session(single("TreeEnsembleRegressor", TWO_ROWS, **stump(n_targets=1)), symbolic=symbolic)
    opened.run(None, {"x0": TWO_ROWS})
    with pytest.raises(vitric.Error, match="each feature that the trees read"):
        opened.run(None, {"x0": TWO_ROWS[:, :1]})
