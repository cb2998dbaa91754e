"""Writes the samples into the current folder, with the installed `vitric` command and package. See README.md."""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx
import vitric

GRAPH = """<ir_version: 10, opset_import: ["" : 21]> sample (float[n, 2] x) => (float[n, 2] y) {
    product = MatMul(x, w)
    sums = CumSum(product, axis)
    y = Relu(sums)
}"""
WEIGHTS = {"w": np.float32([[1, 2], [3, -4]]), "axis": np.array(0)}


def command(line: str) -> str:
    return subprocess.check_output(["vitric", *line.split()], text=True)


def save(name: str, session: vitric.InferenceSession) -> None:
    Path(name).write_bytes(pickle.dumps(session))


model = onnx.parser.parse_model(GRAPH)
model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in WEIGHTS.items())
save("from_bytes.pickle", vitric.InferenceSession(model.SerializeToString()))

onnx.save(model, "model.onnx", save_as_external_data=True, location="model.data", size_threshold=0)
options = vitric.SessionOptions(intra_op_num_threads=3, logid="sample")
options.add_session_config_entry("session.disable_prepacking", "1")
session = vitric.InferenceSession("model.onnx", options, keep="product", symbolic=True, seed=7, max_memory=2**20)
save("from_files.pickle", session)

command("compile model.onnx -o model.so --target=x86-64-v3")
save("from_library.pickle", vitric.InferenceSession("model.so"))

flags = "model.onnx --shape=x=4096x2 --threads=2 --target=x86-64-v3"
command(f"bench {flags} --seconds=0 --profile=profile.log --opt-report=opt_report.log --stats-json=stats.json")
Path("perf.txt").write_text(command("report -r profile.log -uus -l3"))
for statistic in ["simd", "par"]:
    Path(f"{statistic}.txt").write_text(command(f"report -r profile.log -c opt_report.log -uus -l3 -s {statistic}"))

for name in ["model.onnx", "model.data", "model.h", "vitric_host.c"]:
    Path(name).unlink()
