"""Trains a pipeline on made-up customers. Writes it as churn.onnx, and some new customers as customers.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

COUNT, NEW = 3000, 1000

random = np.random.default_rng(0)
customers = pd.DataFrame(
    {
        "months": random.integers(1, 72, COUNT).astype(np.float32),
        "complaints": random.poisson(1, COUNT).astype(np.float32),
        "plan": random.choice(["basic", "family", "premium"], COUNT),
    }
)
risk = customers["complaints"] - customers["months"] / 24 + (customers["plan"] == "basic")
outcomes = np.where(risk + random.normal(size=COUNT) > 0.5, "leaves", "stays")
customers.loc[random.random(COUNT) < 0.1, "months"] = np.nan
new, known = customers[:NEW], customers[NEW:]

columns = make_column_transformer(
    (SimpleImputer(strategy="median"), ["months", "complaints"]),
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
)
pipeline = make_pipeline(columns, GradientBoostingClassifier(random_state=0)).fit(known, outcomes[NEW:])

# From a data frame, the model gets an input for each column, under its name.
Path("churn.onnx").write_bytes(to_onnx(pipeline, known[:1]).SerializeToString())
new.to_csv("customers.csv", index=False)
