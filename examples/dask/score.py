"""Scores a Parquet data set of handwritten digits on a Dask cluster."""

import argparse
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import vitric
from distributed import Client, LocalCluster

MODEL = Path(__file__).parent.parent / "digits/model.onnx"
PIXELS = [f"pixel_{number}" for number in range(64)]
SCORES = {"digit": "int64", "confidence": "float32"}


def score(part: pd.DataFrame, session: vitric.InferenceSession) -> pd.DataFrame:
    """Keeps the columns that are not pixels, and adds the model's outputs."""
    digits, confidence = session.run(None, {"images": part[PIXELS].to_numpy(np.uint8).reshape(-1, 8, 8)})
    return part.drop(columns=PIXELS).assign(digit=digits, confidence=confidence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="Parquet files with the columns pixel_0 to pixel_63")
    parser.add_argument("destination", help="a folder for the scores")
    parser.add_argument("--scheduler", help="a cluster's address (default: two workers on this machine)")
    arguments = parser.parse_args()

    # Dask already keeps each core busy, and partitions differ in length.
    options = vitric.SessionOptions(intra_op_num_threads=1)
    session = vitric.InferenceSession(MODEL, options, symbolic=True)

    cluster = arguments.scheduler or LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with Client(cluster):
        images = dd.read_parquet(arguments.source)
        columns = images.dtypes.drop(PIXELS).to_dict() | SCORES
        # As a task of its own, the session reaches each worker once, and compiles there for that processor.
        images.map_partitions(score, dask.delayed(session), meta=columns).to_parquet(arguments.destination)


if __name__ == "__main__":
    main()
