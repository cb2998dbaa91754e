"""Says how far `accuracy_level` 4 moves a language model's predictions, in vitric and in onnxruntime."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from tokenizers import Tokenizer

import engines
from cases import Array, Feeds

TOKENS = 256


def at_level(model: onnx.ModelProto, level: int, path: Path) -> Path:
    for attribute in (it for node in model.graph.node for it in node.attribute if it.name == "accuracy_level"):
        attribute.i = level
    onnx.save(model, path)
    return path


def of_onnxruntime(path: Path, feeds: Feeds) -> Array:
    return np.asarray(onnxruntime.InferenceSession(path).run(["logits"], feeds)[0])


def of_vitric(path: Path, feeds: Feeds) -> Array:
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **feeds)
    subprocess.run(
        [engines.BINARY, "run", path, "--inputs", path.with_suffix(".npz"), "--outputs", path.parent], check=True
    )
    return np.asarray(np.load(path.with_name("output_0.npy")))


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run divergence", description=__doc__)
    parser.add_argument("folder", type=Path, help="from onnxruntime-genai's builder, with logits for every token")
    parser.add_argument("text", type=Path, help=f"a file of prose, whose first {TOKENS} tokens are predicted")
    args = parser.parse_args()

    decoder = json.loads((args.folder / "genai_config.json").read_text())["model"]["decoder"]
    model = onnx.load(args.folder / decoder["filename"])
    ids = np.array(
        [Tokenizer.from_file(str(args.folder / "tokenizer.json")).encode(args.text.read_text()).ids[:TOKENS]]
    )
    empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), np.float32)
    feeds = {port.name: empty for port in model.graph.input} | {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    with tempfile.TemporaryDirectory() as scratch:
        exact = log_softmax(of_onnxruntime(at_level(model, 0, Path(scratch, "exact.onnx")), feeds))
        rounded = at_level(model, 4, Path(scratch, "rounded.onnx"))
        for name, logits in [("vitric", of_vitric), ("onnxruntime", of_onnxruntime)]:
            divergence = (np.exp(exact) * (exact - log_softmax(logits(rounded, feeds)))).sum(axis=-1)
            print(f"{name}: a mean KL divergence of {divergence.mean():.4f} over {divergence.size} tokens")


if __name__ == "__main__":
    main()
