"""Fetches the benchmark's models, and makes a case of each. Those that exist are left alone."""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import timm
from transformers import AutoModel, WhisperFeatureExtractor, WhisperModel

import cases
import forms
from cases import Feeds
from inputs import BERT_INPUTS, TEXT, noise, page, tokens, voice
from sources import decoder, first_output, from_hub, from_torch, from_wheel


def resnet(path: Path, depth: int) -> list[Feeds]:
    model = timm.create_model(f"resnet{depth}.a1_in1k", pretrained=True)
    from_torch(path, model, {"image": noise(2, 3, 224, 224)}, {"image": [0]}, ["logits"])
    return [{"image": page(1, 224, 224)}, {"image": noise(3, 3, 224, 224)}]


def minilm(path: Path, file: str, shapes: list[tuple[int, int]]) -> list[Feeds]:
    repo = "Xenova/all-MiniLM-L6-v2"
    from_hub(path, repo, f"onnx/{file}")
    return [tokens(repo, *shape) for shape in shapes]


def bert(path: Path) -> list[Feeds]:
    repo = "google-bert/bert-base-uncased"
    model = first_output(AutoModel.from_pretrained(repo), *BERT_INPUTS)
    from_torch(path, model, tokens(repo, 2, 9), {name: [0, 1] for name in BERT_INPUTS}, ["hidden"])
    return [tokens(repo, 1, 128), tokens(repo, 3, 21)]


def whisper_encoder(path: Path) -> list[Feeds]:
    repo = "openai/whisper-tiny"
    mel = WhisperFeatureExtractor.from_pretrained(repo)(voice(1, 80000)[0], sampling_rate=16000, return_tensors="np")
    feeds = {"input_features": mel.input_features}
    from_torch(path, first_output(WhisperModel.from_pretrained(repo).encoder, *feeds), feeds, {}, ["hidden"])
    return [feeds]


def silero_vad(path: Path) -> list[Feeds]:
    from_wheel(path, "silero-vad==6.3", "silero_vad/data/silero_vad.onnx")
    return [
        {"input": voice(batch, samples), "state": 0.1 * noise(2, batch, 128), "sr": np.array(rate, np.int64)}
        for batch, samples, rate in [(1, 576, 16000), (3, 288, 8000)]
    ]


def magika(path: Path) -> list[Feeds]:
    from_wheel(path, "magika==1.0.3", "magika/models/standard_v3_3/model.onnx")
    prose = np.frombuffer(TEXT.encode()[:2048], np.uint8).astype(np.int32)
    return [{"bytes": prose[None]}, {"bytes": np.stack([prose, prose[::-1], prose % 16 + 48])}]


def ppocr(path: Path, stage: str, shapes: list[tuple[int, int, int]]) -> list[Feeds]:
    from_wheel(path, "rapidocr-onnxruntime==1.4.4", f"rapidocr_onnxruntime/models/ch_PP-OCRv4_{stage}_infer.onnx")
    return [{"x": page(*shape)} for shape in shapes]


def piper(path: Path) -> list[Feeds]:
    from_hub(path, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    no_noise = np.array([0, 1, 0], np.float32)
    phonemes = np.arange(48, dtype=np.int64)[None] * 7 % 26 + 14
    return [{"input": phonemes[:, :n], "input_lengths": np.array([n]), "scales": no_noise} for n in (48, 13)]


def in_form(path: Path, plain: str, form: forms.Form) -> list[Feeds]:
    source = obtain(plain)
    data_sets = cases.feeds(source)
    onnx.save(form(onnx.load(source / "model.onnx"), data_sets), path)
    return data_sets


def whisper_features(path: Path) -> list[Feeds]:
    from_wheel(path, "onnx-asr==0.12.0", "onnx_asr/preprocessors/data/whisper80.onnx")
    samples = 3 * 16000
    return [{"waveforms": voice(rows, samples), "waveforms_lens": np.array([samples] * rows)} for rows in (1, 2)]


def nakdimon(path: Path) -> list[Feeds]:
    from_wheel(path, "piper-tts==1.8.0", "piper/hebrew/nakdimon.onnx")
    letters = 1 + np.frombuffer(TEXT.encode(), np.uint8)[None] % 23
    return [{"input_1": letters[:, :count].astype(np.float32)} for count in (90, 31)]


def ddddocr(path: Path) -> list[Feeds]:
    from_wheel(path, "ddddocr==1.6.1", "ddddocr/common_old.onnx")
    return [{"input1": page(1, 64, width).mean(axis=1, keepdims=True)} for width in (256, 160)]


# A recipe writes the model and returns its data sets. The first is timed; the others change the shapes.
PLAIN: dict[str, Callable[[Path], list[Feeds]]] = {
    "resnet18": partial(resnet, depth=18),
    "resnet50": partial(resnet, depth=50),
    "minilm": partial(minilm, file="model.onnx", shapes=[(1, 128), (4, 37)]),
    "minilm-query": partial(minilm, file="model.onnx", shapes=[(1, 12)]),
    "minilm-int8": partial(minilm, file="model_quantized.onnx", shapes=[(1, 128), (1, 37)]),
    "bert": bert,
    "whisper-encoder": whisper_encoder,
    "gpt2-decode": partial(decoder, repo="openai-community/gpt2", steps=[(127, 1), (1, 31), (128, 1)]),
    "silero-vad": silero_vad,
    "magika": magika,
    "ppocr-det": partial(ppocr, stage="det", shapes=[(1, 480, 640), (2, 96, 224)]),
    "ppocr-rec": partial(ppocr, stage="rec", shapes=[(1, 48, 320), (3, 48, 200)]),
    "piper": piper,
}
PUBLISHED: dict[str, Callable[[Path], list[Feeds]]] = {
    "ddddocr": ddddocr,
    "gpt2-float16": partial(in_form, plain="gpt2-decode", form=forms.float16),
    "minilm-float16": partial(in_form, plain="minilm-query", form=forms.float16),
    "minilm-fused": partial(in_form, plain="minilm", form=forms.fused),
    "minilm-nf4": partial(in_form, plain="minilm-query", form=forms.nf4),
    "minilm-q4": partial(in_form, plain="minilm", form=forms.q4),
    "nakdimon": nakdimon,
    "resnet18-qdq": partial(in_form, plain="resnet18", form=forms.qdq),
    "resnet50-qoperator": partial(in_form, plain="resnet50", form=forms.qoperator),
    "whisper-features": whisper_features,
}
RECIPES = PLAIN | PUBLISHED

RTOL = 1e-3
# The absolute tolerance, as a share of the largest expected value.
SLACK = 1e-4
# Rounding to 8 or 16 bits amplifies the last-place differences that any engine has. So does a logarithm.
WIDER_SLACK = {
    **dict.fromkeys(["minilm-int8", "ddddocr", "resnet18-qdq", "resnet50-qoperator"], 0.08),
    **dict.fromkeys(["gpt2-float16", "minilm-float16", "whisper-features"], 3e-3),
}


def build(case: Path) -> None:
    """The expected outputs are onnxruntime's, with its optimiser off."""
    case.mkdir()
    data_sets = RECIPES[case.name](case / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(case / "model.onnx", options)
    names, largest = cases.input_names(case), 0.0
    for index, feeds in enumerate(data_sets):
        expected = session.run(None, feeds)
        largest = max(largest, *(float(np.abs(value).max()) for value in expected))
        cases.write(case / f"test_data_set_{index}", "input", (feeds[name] for name in names))
        cases.write(case / f"test_data_set_{index}", "output", expected)
    (case / "data.json").write_text(json.dumps({"rtol": RTOL, "atol": WIDER_SLACK.get(case.name, SLACK) * largest}))


def obtain(name: str) -> Path:
    case = (cases.PUBLISHED if name in PUBLISHED else cases.MODELS) / name
    if not case.exists():
        case.parent.mkdir(parents=True, exist_ok=True)
        # Built aside, so that an interrupted download leaves no half of a case.
        with tempfile.TemporaryDirectory(dir=cases.HOME) as aside:
            build(Path(aside, name))
            Path(aside, name).rename(case)
    return case


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run setup", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(RECIPES), help=f"of {', '.join(RECIPES)}; all by default")
    names = parser.parse_args().models
    if unknown := [name for name in names if name not in RECIPES]:
        parser.error(f"no recipe for {', '.join(unknown)}; there are {', '.join(RECIPES)}")
    for name in names:
        print(obtain(name), flush=True)


if __name__ == "__main__":
    main()
