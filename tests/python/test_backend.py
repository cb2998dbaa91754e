"""`onnx.backend.test` on `vitric.backend`."""

import os
import warnings

import numpy as np
import onnx.backend.test
import vitric.backend
from harness import parse
from test_standard import IRREPRODUCIBLE, REFUSED

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    suite = onnx.backend.test.BackendTest(vitric.backend, __name__)

# The other classes of cases download their models, or use opsets that are too old.
OnnxBackendNodeModelTest = suite.test_cases["OnnxBackendNodeModelTest"]
# The runner takes the length of each tensor in a sequence, and so cannot compare this case's scalar.
LEFT_OUT = REFUSED | IRREPRODUCIBLE | {"test_loop16_seq_none"}
# Every case is run through the command already, so a sample will do here.
STRIDE = 1 if os.environ.get("VITRIC_ALL_CASES") else 7
names = sorted(name for name in vars(OnnxBackendNodeModelTest) if name.startswith("test_"))
runnable = [it for it in names if it.endswith("_cpu") and it.removesuffix("_cpu") not in LEFT_OUT]
for name in set(names) - set(runnable[::STRIDE]):
    delattr(OnnxBackendNodeModelTest, name)


def test_one_node_runs():
    outputs = vitric.backend.run_node(
        onnx.helper.make_node("Clip", ["x", "", "top"], ["y"]), [np.arange(4), np.array(2)]
    )
    assert outputs["y"].tolist() == outputs[0].tolist() == [0, 1, 2, 2]


def test_compatibility_is_told():
    models = [parse(f"(float[1] x) => (float[1] y) {{ y = {operator}(x) }}") for operator in ("Neg", "Unheard")]
    assert [vitric.backend.is_compatible(model) for model in models] == [True, False]
    assert not vitric.backend.supports_device("CUDA:0")
