"""Measures onnxruntime-genai for chat.py: chat_peer.py FOLDER THREADS SHORT_TOKENS PROMPT_TOKENS NEW_TOKENS"""

import json
import sys
import time
from typing import Any

import onnxruntime_genai as genai

from inputs import TEXT
from peers import memory_mb


def started(model: Any, prompt: Any, new_tokens: int) -> Any:
    """A generator that has chosen its first token, and will not end before so many more."""
    length = len(prompt) + new_tokens + 2
    settings = genai.GeneratorParams(model)
    settings.set_search_options(do_sample=False, min_length=length if new_tokens else 0, max_length=length)
    generator = genai.Generator(model, settings)
    generator.append_tokens(prompt)
    generator.generate_next_token()
    return generator


def measure(folder: str, threads: int, short_tokens: int, prompt_tokens: int, new_tokens: int) -> list[float]:
    before, began = memory_mb("VmRSS"), time.perf_counter()
    config = genai.Config(folder)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)
    ids = genai.Tokenizer(model).encode(TEXT)
    started(model, ids[:short_tokens], 0)
    first_token_ms = 1e3 * (time.perf_counter() - began)

    started(model, ids[:prompt_tokens], 0)
    began = time.perf_counter()
    started(model, ids[:prompt_tokens], 0)
    prompt_rate = prompt_tokens / (time.perf_counter() - began)

    generator, began = started(model, ids[:1], new_tokens), time.perf_counter()
    for _ in range(new_tokens):
        generator.generate_next_token()
    return [prompt_rate, new_tokens / (time.perf_counter() - began), first_token_ms, memory_mb("VmHWM") - before]


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:]))))
