"""The rest of `ai.onnx.ml`: linear models, SVMs, features, encoders and maps."""

import numpy as np
import pytest
import vitric
from nodes import ML, agree, agree_on, answers, model_of, result, session, single, strings
from onnx import helper, numpy_helper

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]
NUMBERS = [np.float32, np.float64, np.int64, np.int32]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def labelled(count, are_strings, integers="classlabels_ints"):
    return {"classlabels_strings": list("zyxwv"[:count])} if are_strings else {integers: [3, -1, 40, 2, 9][:count]}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("scores", "classes"), [(1, 2), (2, 2), (5, 5)])
@pytest.mark.parametrize("are_strings", [False, True])
def test_linear_classifiers(transform, scores, classes, are_strings):
    weights = {"coefficients": normal(scores * 4), "intercepts": normal(scores)} | labelled(classes, are_strings)
    agree_on("LinearClassifier", normal(19, 4), outputs=2, post_transform=transform, **weights)


@pytest.mark.parametrize("targets", [1, 3])
def test_linear_regressors(targets):
    agree_on("LinearRegressor", normal(19, 4), targets=targets, coefficients=normal(4 * targets))
    agree_on(
        "LinearRegressor", normal(4), targets=targets, coefficients=normal(4 * targets), intercepts=normal(targets)
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_support_vector_classifiers(kernel, classes, has_probabilities):
    counts, pairs = [3, 1, 5, 2][:classes], classes * (classes - 1) // 2
    attributes = {"vectors_per_class": counts, "support_vectors": normal(sum(counts) * 4), "rho": normal(pairs)}
    attributes |= {"coefficients": normal((classes - 1) * sum(counts)), **labelled(classes, classes == 4)}
    if has_probabilities:
        attributes |= {"prob_a": -np.abs(normal(pairs)), "prob_b": normal(pairs) / 4}
    kernel = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0]}
    agree_on("SVMClassifier", normal(33, 4), outputs=2, tolerance=1e-4, **attributes, **kernel)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_support_vector_regressors(kernel, one_class):
    attributes = {"n_supports": 6, "support_vectors": normal(24), "coefficients": normal(6), "rho": [0.25]}
    kernel = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 2.0]}
    agree_on("SVMRegressor", normal(33, 4), one_class=one_class, tolerance=1e-4, **attributes, **kernel)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_distances(metric):
    agree_on("CDist", normal(9, 5), normal(20, 5), domain="com.microsoft", metric=metric)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_scaling_and_normalising(dtype):
    x = np.append(5 * normal(6, 3), [[0, 0, 0], [-1, -2, -4]], 0).astype(dtype)
    agree_on("Scaler", x, offset=normal(3), scale=[2.0, 0.5, -1.0])
    agree_on("Scaler", x, offset=[1.0], scale=[3.0])
    for norm in ["MAX", "L1", "L2"]:
        agree_on("Normalizer", x, norm=norm)
    agree_on("FeatureVectorizer", x, x[:, :1], x, ml=1, inputdimensions=[2, 3, 3])
    agree_on("ArrayFeatureExtractor", x, np.array([[2, 0], [0, 1]]))
    agree_on("ArrayFeatureExtractor", x[0], np.array([1]))


def test_filling_in_and_binarising():
    x = np.float32([[np.nan, 1, 0], [2, np.nan, -0.0]])
    agree_on("Imputer", x, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan)
    agree_on("Imputer", x, imputed_value_floats=[7.0])
    agree_on("Imputer", np.array([[1, -1], [-1, 4]]), imputed_value_int64s=[5, 6], replaced_value_int64=-1)
    assert result("Binarizer", x, threshold=1.0) == [[[0, 0, 0], [1, 0, 0]]]


KEYS = {
    "int64s": lambda count: np.arange(count) * 2 - 5,
    "sparse int64s": lambda count: np.random.default_rng(0).integers(-(2**63), 2**63 - 1, count),
    "floats": lambda count: np.float32(np.arange(count) / 3),
    "strings": lambda count: strings(*(f"ключ {it}" for it in range(count))),
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("values", ["int64s", "floats", "strings"])
@pytest.mark.parametrize("count", [1, 4, 5, 3000])
def test_labels_are_found_among_few_keys_or_many(keys, values, count):
    known = KEYS[keys](count + 9)
    listed = {f"keys_{keys.split()[-1]}": known[3:-6].tolist(), f"values_{values}": KEYS[values](count)[::-1].tolist()}
    agree_on("LabelEncoder", known, ml=4, **listed)


def test_all_nans_are_one_key_and_so_are_both_zeros():
    x, keys = np.float32([np.nan, -np.nan, -0.0, 0, 5]), [np.nan, 0.0, 1.0, 2.0, 3.0]
    assert result("LabelEncoder", x, keys_floats=keys, values_int64s=range(5)) == [[0, 0, 1, 1, -1]]


def test_of_equal_keys_the_last_counts_from_opset_4():
    listed = {"keys_int64s": [1, 1], "values_strings": ["first", "last"]}
    assert [result("LabelEncoder", np.array([1]), ml=ml, **listed) for ml in (2, 4)] == [[["first"]], [["last"]]]


def test_keys_and_a_default_in_tensors():
    tensors = {"keys_tensor": [0.1, 1e300], "values_tensor": [4.5, 6.5], "default_tensor": [9.0]}
    tensors = {name: numpy_helper.from_array(np.array(it)) for name, it in tensors.items()}
    agree_on("LabelEncoder", np.array([1e300, np.float32(0.1), 0.1]), ml=4, **tensors)


@pytest.mark.parametrize("x", [strings(["b", ""], ["nil", "a"]), np.array([[1, 7], [0, -1]])])
def test_categories_map_both_ways(x):
    agree_on("CategoryMapper", x, cats_strings=["a", "b"], cats_int64s=[7, 1], default_int64=-3, default_string="?")
    agree_on("LabelEncoder", x, ml=1, classes_strings=["a", "b"])


def test_one_hot():
    agree_on("OneHotEncoder", strings(["b", ""], ["nil", "a"]), cats_strings=["a", "", "b"])
    agree_on("OneHotEncoder", np.float32([1.9, -0.5, 4, np.nan]), cats_int64s=[0, 1, 3])
    with pytest.raises(vitric.Error, match="none of its categories"):
        result("OneHotEncoder", np.array([2]), cats_int64s=[0, 1], zeros=0)


def test_a_constant_string_keeps_its_meaning_through_folding():
    nodes = [
        helper.make_node("Constant", [], ["zero"], value_ints=[0]),
        helper.make_node("LabelEncoder", ["zero"], ["filler"], domain=ML, keys_int64s=[0], values_strings=["none"]),
        helper.make_node("Concat", ["filler", "x"], ["y"], axis=0),
    ]
    agree(model_of(nodes, {"x": strings("a")}, ["y"]), [strings("a", "none")])


@pytest.mark.parametrize("are_strings", [False, True])
def test_scores_become_dictionaries(are_strings):
    model = single("ZipMap", normal(2, 3), **labelled(3, are_strings, "classlabels_int64s"))
    agree(model, [normal(2, 3)], [normal(1, 3)], [normal(0, 3)], [normal(40, 3)], tolerance=0)
    [value] = session(model).run_with_ort_values(None, {"x0": vitric.OrtValue.ortvalue_from_numpy(normal(2, 3))})
    assert value.data_type() == f"seq(map({'string' if are_strings else 'int64'},tensor(float)))"


def test_dictionaries_become_rows():
    calls = [{"b": 1.5, "unknown": 2.0}], [{"a": 3.0}], [{"é": 1.0, "a": 2.0, "b": 3.0}]
    agree(single("DictVectorizer", {"a": np.float32(0)}, string_vocabulary=["b", "a", "é", "b"]), *calls)
    model = single("DictVectorizer", {1: np.float32(0)}, int64_vocabulary=[5, 1])
    agree(model, [{1: 2.0, 9: 1.0}])
    assert answers(model, [[{}]])[0][0].tolist() == [[0, 0]]


@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_INT64", "TO_STRING"])
@pytest.mark.parametrize("form", [{}, {"map_form": "SPARSE", "max_map": 5}])
def test_maps_are_cast(to, form):
    agree(single("CastMap", {1: np.float32(0)}, cast_to=to, **form), [{3: 2.75, 0: -1.5, 8: 4.0}])
    assert (
        result("CastMap", {3: "2.5", 1: "7"}, cast_to=to)[0]
        == {
            "TO_FLOAT": [[7, 2.5]],
            "TO_INT64": [[7, 2]],
            "TO_STRING": [["7", "2.5"]],
        }[to]
    )


@pytest.mark.parametrize(
    ("operator", "x", "attributes", "cause"),
    [
        ("LinearRegressor", normal(2, 3), {"coefficients": normal(4)}, "as many features as the model"),
        ("LinearRegressor", normal(2, 3), {"coefficients": normal(3), "targets": 2}, "do not make 2 rows"),
        ("LinearRegressor", normal(2, 3, 1), {"coefficients": normal(3)}, "one row of features or several"),
        ("Scaler", normal(2, 3), {"scale": normal(2)}, "as many features as the model"),
        ("ZipMap", normal(2, 3), {"classlabels_int64s": [0, 1]}, "each column must have a label"),
        ("LabelEncoder", normal(2), {"keys_strings": ["a"], "values_int64s": [1]}, "its keys are"),
        ("LabelEncoder", normal(2), {"keys_floats": [1.0], "values_int64s": [1, 2]}, "1 keys, but 2 values"),
        ("DictVectorizer", normal(2), {"int64_vocabulary": [1]}, "must be a map"),
        ("Normalizer", normal(2), {"norm": "L3"}, "L3"),
    ],
)
def test_refusals(operator, x, attributes, cause):
    with pytest.raises(vitric.Error, match=cause):
        answers(single(operator, x, **attributes), [[x]])
