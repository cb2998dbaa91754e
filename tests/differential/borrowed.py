"""Operators that ONNX's evaluator leaves to onnxruntime."""

import onnxruntime
from onnx import TensorProto, TypeProto, helper
from onnx.reference.op_run import OpRun

DOMAIN, OPSET = "ai.onnx.ml", 3


class TreeEnsembleRegressor(OpRun):
    """The evaluator's own sends a missing value the other way in some tests."""

    op_domain = DOMAIN

    def _run(self, x, **_):
        [name], [result] = self.onnx_node.input, self.onnx_node.output
        ports = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)],
            [helper.make_value_info(result, TypeProto())],
        )
        graph = helper.make_graph([self.onnx_node], "trees", *ports)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid(DOMAIN, OPSET)])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return tuple(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {name: x}))
