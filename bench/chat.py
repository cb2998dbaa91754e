"""Times one language model in vitric, llama.cpp and onnxruntime-genai, in turn, and prints a Markdown table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import engines
from inputs import TEXT
from options import count
from results import digits
from table import shown_ratio

PROMPT_TOKENS, NEW_TOKENS, SHORT_TOKENS = 256, 128, 32
# About as many tokens as the short prompt has.
SHORT_TEXT = " ".join(TEXT.split()[:27])


class Figures(NamedTuple):
    prompt_rate: float
    generation_rate: float
    first_token_ms: float
    peak_mb: float


TITLES = ["Prompt, tokens/s", "Generation, tokens/s", "First token, ms", "Peak memory, MiB"]


class Process(NamedTuple):
    output: bytes
    first_byte_ms: float
    peak_mb: float


def observe(*command: object) -> Process:
    began = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        output = child.stdout.read(1)
        first_byte_ms = 1e3 * (time.perf_counter() - began)
        output += child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return Process(output, first_byte_ms, usage.ru_maxrss / 1024)


def vitric(args: argparse.Namespace) -> Figures:
    model = [args.folder, "--threads", args.threads]
    counts = ["--prompt-tokens", PROMPT_TOKENS, "--new-tokens", NEW_TOKENS]
    long = observe(engines.BINARY, "bench", *model, *counts, "--json")
    short = observe(engines.BINARY, "generate", *model, "--raw", "--prompt", SHORT_TEXT, "--max-tokens", 1)
    rates = json.loads(long.output)
    return Figures(rates["prompt_tokens_per_s"], rates["generation_tokens_per_s"], short.first_byte_ms, long.peak_mb)


def llama_cpp(args: argparse.Namespace) -> Figures:
    def bench(load_mode: str, *flags: object) -> Process:
        model = ["--model", args.gguf, "--threads", args.threads, "--load-mode", load_mode]
        return observe(args.llama_bench, *model, "--output", "jsonl", *flags)

    # A mapped file counts as its memory, but may start sooner.
    long = bench("none", "--n-prompt", PROMPT_TOKENS, "--n-gen", NEW_TOKENS, "--repetitions", 2)
    once = ["--n-prompt", SHORT_TOKENS, "--n-gen", 0, "--repetitions", 1, "--no-warmup"]
    first_token_ms = min(bench(load_mode, *once).first_byte_ms for load_mode in ("none", "mmap"))
    prompt_rate, generation_rate = (json.loads(line)["avg_ts"] for line in long.output.splitlines())
    return Figures(prompt_rate, generation_rate, first_token_ms, long.peak_mb)


def genai(args: argparse.Namespace) -> Figures:
    script = Path(__file__).with_name("chat_peer.py")
    counts = [args.threads, SHORT_TOKENS, PROMPT_TOKENS, NEW_TOKENS]
    return Figures(*json.loads(observe(sys.executable, script, args.folder, *counts).output))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run chat", description=__doc__)
    parser.add_argument("folder", type=Path, help="the model, from onnxruntime-genai's builder")
    parser.add_argument("gguf", type=Path, help="the same model, for llama.cpp")
    parser.add_argument("--llama-bench", default="llama-bench", help="llama.cpp's program; default: %(default)s")
    parser.add_argument("--threads", type=count, default=engines.CORES, help="default: %(default)s")
    parser.add_argument("--rounds", type=count, default=5, help="default: %(default)s")
    args = parser.parse_args()

    racers = {
        "vitric": vitric,
        "llama.cpp": llama_cpp,
        f"onnxruntime-genai {metadata.version('onnxruntime-genai')}": genai,
    }
    rounds = [{name: racer(args) for name, racer in racers.items()} for _ in range(args.rounds)]
    medians = {
        name: Figures(*map(statistics.median, zip(*(it[name] for it in rounds), strict=True))) for name in racers
    }
    ours, *peers = medians.values()
    ratios = [
        ours.prompt_rate / max(it.prompt_rate for it in peers),
        ours.generation_rate / max(it.generation_rate for it in peers),
        min(it.first_token_ms for it in peers) / ours.first_token_ms,
        min(it.peak_mb for it in peers) / ours.peak_mb,
    ]
    rows = [["Engine", *TITLES], ["---"] + ["---:"] * len(TITLES)]
    rows += [[name, *map(digits, figures)] for name, figures in medians.items()]
    rows += [["Ratio", *map(shown_ratio, ratios)]]
    print(f"{engines.processor()}, {args.threads} threads. Rounds: {args.rounds}.\n")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
