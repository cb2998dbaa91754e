"""Tabular models, trained on made-up data from a seed, and exported as their users would."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import compose, datasets, ensemble, impute, linear_model, pipeline, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

TRAINED, TIMED = 30_000, 10_000


class Trained(NamedTuple):
    model: Any
    exported: Any
    # To be timed: a matrix, a data frame or a vector of texts.
    rows: Any


def numbers(features: int, classes: int) -> tuple[Any, Any]:
    settings = {"n_informative": features // 2, "n_classes": classes, "flip_y": 0.05, "random_state": 0}
    x, y = datasets.make_classification(TRAINED + TIMED, features, **settings)
    return x.astype(np.float32), y


def light_gbm() -> Trained:
    x, y = numbers(28, 2)
    x[:, :3] = np.floor(x[:, :3] * 2) % 24
    x[np.random.default_rng(0).random(x.shape) < 0.03] = np.nan
    model = lightgbm.LGBMClassifier(n_estimators=500, num_leaves=63, random_state=0, verbose=-1)
    model.fit(x[:TRAINED], y[:TRAINED], categorical_feature=[0, 1, 2])
    ports = [("x", FloatTensorType([None, x.shape[1]]))]
    return Trained(model, onnxmltools.convert_lightgbm(model, initial_types=ports, zipmap=False), x[TRAINED:])


def xg_boost() -> Trained:
    x, y = numbers(54, 7)
    model = xgboost.XGBClassifier(n_estimators=100, max_depth=6, random_state=0).fit(x[:TRAINED], y[:TRAINED])
    ports = [("x", FloatTensorType([None, x.shape[1]]))]
    return Trained(model, onnxmltools.convert_xgboost(model, initial_types=ports), x[TRAINED:])


def forest() -> Trained:
    x, y = numbers(20, 3)
    model = ensemble.RandomForestClassifier(100, random_state=0, n_jobs=-1).fit(x[:TRAINED], y[:TRAINED])
    return Trained(model, to_onnx(model, x[:1], options={"zipmap": False}), x[TRAINED:])


def columns() -> Trained:
    """Numbers and strings by name, and a dictionary for each row."""
    x, y = numbers(8, 2)
    words = {f"word{at}": [f"kind {it:.0f}" for it in x[:, at] * at % 30] for at in (5, 6, 7)}
    frame = pd.DataFrame({f"number{at}": x[:, at] for at in range(5)} | words)
    scaled = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    parts = (scaled, list(frame)[:5]), (preprocessing.OneHotEncoder(handle_unknown="ignore"), list(words))
    model = pipeline.make_pipeline(compose.make_column_transformer(*parts), linear_model.LogisticRegression())
    model.fit(frame[:TRAINED], np.array(["no", "yes"])[y[:TRAINED]])
    return Trained(model, to_onnx(model, frame[:1]), frame[TRAINED:])


def texts() -> Trained:
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("aeinorstDL"), random.integers(2, 9))) for _ in range(4000)])
    topics = random.integers(0, 4, 2 * TIMED)
    x = np.array([" ".join(words[(random.zipf(1.2, random.integers(10, 90)) + it) % 4000]) for it in topics], object)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), max_features=5000)
    model = pipeline.make_pipeline(vectorizer, linear_model.LogisticRegression()).fit(x[:TIMED], topics[:TIMED])
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}, linear_model.LogisticRegression: {"zipmap": False}}
    return Trained(model, to_onnx(model, x[:1], options=options), x[TIMED:])


MODELS: dict[str, Callable[[], Trained]] = {
    "lightgbm": light_gbm,
    "xgboost": xg_boost,
    "forest": forest,
    "pipeline": columns,
    "tf-idf": texts,
}


def build(folder: Path) -> None:
    """The folder has a model's name. It is trained only once."""
    if not (folder / "model.onnx").exists():
        model, exported, rows = MODELS[folder.name]()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "trained.pickle").write_bytes(pickle.dumps(model))
        (folder / "rows.pickle").write_bytes(pickle.dumps(rows))
        (folder / "model.onnx").write_bytes(exported.SerializeToString())
