"""Models as skl2onnx exports them."""

import runpy

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, vitric
from nodes import WAYS, agree
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, preprocessing, svm
from sklearn.feature_extraction import FeatureHasher, text
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.standard_normal((200, 40), np.float32)
WORDS = RANDOM.choice(["The", "cat", "sat", "on", "a", "mat", ",", "naïve", "日本", "don't"], (200, 6)).astype(object)
TEXTS = np.array([" ".join(row[: number % 7]) for number, row in enumerate(WORDS)], object)
CLASSES = np.array(["no", "yes", "maybe"])[(NUMBERS[:, :2] > 0).sum(1)]

MODELS = {
    "forest": (ensemble.RandomForestClassifier(9, random_state=0), NUMBERS, CLASSES),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=12), NUMBERS, CLASSES == "no"),
    "targets": (ensemble.ExtraTreesRegressor(5, random_state=0), NUMBERS, NUMBERS[:, :2]),
    "linear": (make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), NUMBERS, CLASSES),
    "svm": (svm.SVC(probability=True, random_state=0), NUMBERS, CLASSES),
    "perceptron": (neural_network.MLPClassifier(max_iter=5, random_state=0), NUMBERS, CLASSES),
    "neighbours": (neighbors.KNeighborsClassifier(), NUMBERS, CLASSES),
    "categories": (make_pipeline(preprocessing.OneHotEncoder(), linear_model.Ridge()), WORDS, NUMBERS[:, 0]),
    "hashes": (FeatureHasher(8, input_type="string", dtype=np.float32), WORDS[:, :1], None),
    "text": (make_pipeline(text.TfidfVectorizer(ngram_range=(1, 3)), naive_bayes.MultinomialNB()), TEXTS, CLASSES),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_exported_model_gives_the_answers_of_onnxruntime(name):
    model, x, y = MODELS[name]
    options = {text.TfidfVectorizer: {"locale": "C.UTF-8"}} if name == "text" else None
    exported = to_onnx(model.fit(x[:150], y if y is None else y[:150]), x[:1], options=options)
    agree(exported, [x[100:]], [x[3:4]], tolerance=1e-4, ways=WAYS[:3])


def test_the_example_scores_its_table_as_scikit_learn_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(ROOT / "examples/churn/churn.py", run_name="__main__")
    vitric("run", "churn.onnx", "--input", "customers.csv", "--outputs", "scores.csv")
    scores, customers = pd.read_csv("scores.csv"), example["new"]
    assert scores["output_label"].tolist() == example["pipeline"].predict(customers).tolist()
    np.testing.assert_allclose(scores.iloc[:, 1:], example["pipeline"].predict_proba(customers), atol=1e-5)
