"""The ways to run a model as WebAssembly."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import node_caller
import onnx
import vitric
from c_caller import Status
from compare import SEVERAL_THREADS, Way


class Session:
    def __init__(self, model, way):
        model, self.scratch = onnx.load_from_string(model), tempfile.TemporaryDirectory()
        folder, self.options = Path(self.scratch.name), {"threads": way.threads, "relaxed": way.relaxed}
        self.loader = node_caller.compiled(model, folder, f"-O{way.level}", "--stats-json", folder / "stats.json")
        self.dtypes = [onnx.helper.tensor_dtype_to_np_dtype(it.type.tensor_type.elem_type) for it in model.graph.output]

    def run(self, _, feeds):
        [outputs] = node_caller.run(self.loader, [list(feeds.values())], self.dtypes, **self.options)
        if isinstance(outputs, Status):
            raise vitric.Error(outputs.args[1])
        return outputs

    def stats(self):
        return json.loads(self.loader.with_name("stats.json").read_text())


@dataclass(frozen=True)
class UnderNode(Way):
    target: str = "wasm32"
    relaxed: bool = False

    def open(self, model):
        return Session(model, self)

    def __str__(self):
        return f"-O{self.level} under Node, with threads: {self.threads}, relaxed: {self.relaxed}"


WAYS = [UnderNode(2, 1), UnderNode(2, SEVERAL_THREADS), UnderNode(1, 1, relaxed=True)]
