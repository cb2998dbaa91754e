"""onnxruntime's answers. The harness must not load it, since some tests check that nothing does."""

import numpy as np
import onnxruntime
from harness import fed_inputs


def answers_of_onnxruntime(model, calls):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # It would share memory among sizes of one name.
    options.enable_mem_reuse = False
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in fed_inputs(model)]
    feed = lambda value: value if isinstance(value, list | dict) else np.asarray(value)  # noqa: E731
    return [session.run(None, dict(zip(names, map(feed, call), strict=True))) for call in calls]
