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
from harness import Refusal
from onnx import helper


class Session:
    def __init__(self, model, way):
        self.model, self.way, self.scratch = onnx.load_from_string(model), way, tempfile.TemporaryDirectory()
        self.folder, self.is_open = Path(self.scratch.name), True
        try:
            self.compile()
        except Refusal:
            # It works at only a few of its open sizes.
            self.is_open = False

    def compile(self, *flags):
        stats = self.folder / "stats.json"
        self.loader = node_caller.compiled(
            self.model, self.folder, f"-O{self.way.level}", "--stats-json", stats, *flags
        )
        self.counters = json.loads(stats.read_text())

    def run(self, _, feeds):
        try:
            if not self.is_open:
                self.compile(
                    *(f"--shape={name}={','.join(map(str, it.shape))}" for name, it in feeds.items() if it.ndim)
                )
        except Refusal as refusal:
            raise vitric.Error(str(refusal)) from None
        dtypes = [helper.tensor_dtype_to_np_dtype(it.type.tensor_type.elem_type) for it in self.model.graph.output]
        options = {"threads": self.way.threads, "relaxed": self.way.relaxed}
        [outputs] = node_caller.run(self.loader, [list(feeds.values())], dtypes, **options)
        if isinstance(outputs, Status):
            raise vitric.Error(outputs.args[1])
        return outputs

    def stats(self):
        return self.counters


@dataclass(frozen=True)
class UnderNode(Way):
    target: str = "wasm32"
    relaxed: bool = False

    def open(self, model):
        return Session(model, self)

    def __str__(self):
        return f"-O{self.level} under Node, with threads: {self.threads}, relaxed: {self.relaxed}"


WAYS = [UnderNode(2, 1), UnderNode(2, SEVERAL_THREADS), UnderNode(1, 1, relaxed=True)]
