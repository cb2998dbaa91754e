"""Keeps onnxruntime from reporting its use, in the tests and in the processes that they start."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
