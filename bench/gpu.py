"""Races the Vulkan target against eager PyTorch on a CUDA device, in float32 with TF32 off.

It makes ResNet-50 and BERT on the spot, with random weights. So `python3` must have PyTorch for CUDA, timm,
transformers and onnxscript, but needs no network. Both engines start with the inputs in the host's memory, and end with
the outputs there.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
from onnx import numpy_helper
from transformers import BertConfig, BertModel

from cases import Feeds
from sources import first_output, from_torch

TOKENS = 128
# Of the difference between the two engines' outputs, as a share of the largest.
TOLERANCES = {"float32": 1e-3, "float16": 2e-2}
RANDOM = np.random.default_rng(0)


def resnet50() -> tuple[Any, Callable[[int], Feeds]]:
    # By default, each block's last norm starts at 0, which would hide the block's errors.
    model = timm.create_model("resnet50", zero_init_last=False)
    return model, lambda batch: {"image": RANDOM.standard_normal((batch, 3, 224, 224), np.float32)}


def bert() -> tuple[Any, Callable[[int], Feeds]]:
    def feeds(batch: int) -> Feeds:
        ids = RANDOM.integers(0, BertConfig().vocab_size, (batch, TOKENS))
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    return first_output(BertModel(BertConfig(), add_pooling_layer=False), *feeds(1)), feeds


MODELS = {"resnet50": resnet50, "bert": bert}


def median_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times[3:]) < seconds:
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def in_pytorch(model: Any, feeds: Feeds, seconds: float) -> tuple[Any, float, float]:
    """The output, the time of a whole call, and that of one whose tensors stay on the device."""
    on_host = [torch.from_numpy(it) for it in feeds.values()]
    resident = [it.cuda() for it in on_host]

    def whole() -> Any:
        return model(*(it.cuda() for it in on_host)).cpu().numpy()

    with torch.inference_mode():
        return whole(), median_ms(whole, seconds), median_ms(lambda: model(*resident), seconds)


def in_vitric(vitric: Path, model: Path, feeds: Feeds, folder: Path, seconds: float) -> tuple[Any, dict[str, float]]:
    folder.mkdir(exist_ok=True)
    for number, array in enumerate(feeds.values()):
        np.save(folder / f"input_{number}.npy", array)
    common: list[str | Path] = [model, "--inputs", folder, "--target=vulkan"]
    subprocess.run([vitric, "run", *common, "--outputs", folder], check=True, stdout=subprocess.DEVNULL)
    figures = json.loads(subprocess.check_output([vitric, "bench", *common, f"--seconds={seconds}", "--json"]))
    return numpy_helper.to_array(onnx.load_tensor(folder / "output_0.pb")), figures


def race(name: str, dtype: str, arguments: argparse.Namespace, folder: Path) -> None:
    torch.manual_seed(0)
    (model, drawn), path = MODELS[name](), folder / "model.onnx"
    model = model.to(getattr(torch, dtype)).eval()

    def feeds_of(batch: int) -> Feeds:
        return {key: it.astype(dtype) if it.dtype.kind == "f" else it for key, it in drawn(batch).items()}

    if not path.exists():
        from_torch(path, model, feeds_of(2), {key: [0] for key in feeds_of(2)}, ["output"])
    for batch in arguments.batches:
        feeds = feeds_of(batch)
        expected, whole, resident = in_pytorch(model.cuda(), feeds, arguments.seconds)
        actual, figures = in_vitric(arguments.vitric, path, feeds, folder / f"batch_{batch}", arguments.seconds)
        error = abs(np.float64(actual) - expected).max() / abs(expected).max()
        if not error <= TOLERANCES[dtype]:
            raise SystemExit(f"{name} at batch {batch} is off by {error:.2g} of its largest output")
        ours = figures["median_ms"]
        cells = [f"{it:.2f}" for it in (ours, whole, whole / ours, resident)] + [f"{figures['first_result_ms']:.0f}"]
        print(f"| {name} | {dtype} | {batch} | {' | '.join(cells)} | {error:.0e} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run gpu", description=__doc__)
    parser.add_argument("vitric", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--types", nargs="+", choices=TOLERANCES, default=["float32"])
    parser.add_argument("--batches", nargs="*", type=int, default=[1, 32])
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the models and their inputs, which a later race reuses")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.\n")
    times = ["vitric, ms", "PyTorch, ms", "Ratio", "PyTorch without transfers, ms", "First result, ms"]
    print(f"| Model | Type | Batch | {' | '.join(times)} | Error |")
    print("| --- | --- |" + " ---: |" * 7)
    with tempfile.TemporaryDirectory() as scratch:
        for dtype in arguments.types:
            for name in arguments.models:
                folder = Path(arguments.keep or scratch, f"{name}-{dtype}")
                folder.mkdir(parents=True, exist_ok=True)
                race(name, dtype, arguments, folder)


if __name__ == "__main__":
    main()
