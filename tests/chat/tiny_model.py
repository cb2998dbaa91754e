"""A language model of two layers and random weights, as onnxruntime-genai's builder and optimum's exporter write one.

A token is a byte, or one of two special ones. Left to itself, the model writes letters and never ends.
"""

import functools
import json
import re
import string

import numpy as np
import onnx
import onnxruntime
from harness import parse, save

FORMS = ["genai", "optimum"]
LAYERS, HEADS, CACHED_HEADS, HEAD_SIZE, CONTEXT = 2, 4, 2, 16, 512
WIDTH, VOCABULARY = HEADS * HEAD_SIZE, 258
# Of the layers' weights. It makes attention sharp, so that the text depends on all of a prompt.
SPREAD = 0.3
START, END = 256, 257
SPECIAL = {"<|start|>": START, "<|end|>": END}
CACHES = {
    f"past_key_values.{layer}.{part}": f"present.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")
}

# Like a reasoning model's, it starts a new answer otherwise than it shows an old one, so a cache has to go back.
TEMPLATE = """{% for message in messages %}
    {% if message.role not in ['system', 'user', 'assistant'] %}{{ raise_exception('no such role') }}{% endif %}
<|start|>{{ message.role }}
{{ message.content.strip() }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant, think:{% endif %}
"""


def laid_out(*turns):
    """What the template makes of pairs of a role and a text."""
    return "".join(f"<|start|>{role}\n{text}<|end|>\n" for role, text in turns) + "<|start|>assistant, think:"


def encode(text):
    parts = re.split(r"(<\|start\|>|<\|end\|>)", text)
    return [token for part in parts for token in ([SPECIAL[part]] if part in SPECIAL else part.encode())]


def tokenizer():
    """A byte that is not printable is spelt as a character from 256 on, as in GPT-2."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    spellings = {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": token, "content": text, "special": True, **plain} for text, token in SPECIAL.items()],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": spellings | SPECIAL, "merges": []},
    }


# For each form: what comes before the layers, and a layer's attention, in which # stands for its number.
GRAPHS = {
    "genai": (
        """x0 = Gather(embedding, input_ids)
        filled = ReduceSum <keepdims = 0> (attention_mask, ones)  last = Sub(filled, ones)  lasts = Cast <to = 6> (last)
        mask_shape = Shape(attention_mask)  length = Gather(mask_shape, one)  total = Cast <to = 6> (length)""",
        f"""attended#, "present.#.key", "present.#.value" = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = {CACHED_HEADS}, do_rotary = 1>
            (q#, k#, v#, "past_key_values.#.key", "past_key_values.#.value", lasts, total, cosines, sines)""",
    ),
    "optimum": (
        """words = Gather(embedding, input_ids)
        positions = Unsqueeze(position_ids, twos)  times = Cast <to = 1> (positions)  angles = Mul(times, frequencies)
        waves = Sin(angles)  x0 = Add(words, waves)
        mask_shape = Shape(attention_mask)  total = Gather(mask_shape, one)  columns = Range(zero, total, one)
        is_earlier = LessOrEqual(columns, positions)  flags = Cast <to = 9> (attention_mask)
        is_given = Unsqueeze(flags, ones)  is_seen = And(is_earlier, is_given)  mask = Unsqueeze(is_seen, ones)""",
        " ".join(f"{it}s# = Reshape({it}#, split)  {it}t# = Transpose <perm = [0, 2, 1, 3]> ({it}s#)" for it in "qkv")
        + "".join(
            f""" "present.#.{it}" = Concat <axis = -2> ("past_key_values.#.{it}", {it[0]}t#)
            {it}_once# = Unsqueeze("present.#.{it}", twos)  {it}_shared# = Expand({it}_once#, group)
            {it}s# = Reshape({it}_shared#, all_heads)"""
            for it in ("key", "value")
        )
        + """ across# = Transpose <perm = [0, 1, 3, 2]> (keys#)  raw# = MatMul(qt#, across#)  scores# = Mul(raw#, scale)
        masked# = Where(mask, scores#, lowest)  shares# = Softmax(masked#)  mixed# = MatMul(shares#, values#)
        rows# = Transpose <perm = [0, 2, 1, 3]> (mixed#)  attended# = Reshape(rows#, joined)""",
    ),
}


def decoder(form, chain=()):
    """Each token of `chain` is followed by the next, whatever came before."""
    random, (opening, attention) = np.random.default_rng(0), GRAPHS[form]
    followers = np.full((VOCABULARY, VOCABULARY), -100.0)
    followers[:, list(string.ascii_letters.encode())] = 0
    np.fill_diagonal(followers, -100)
    followers[list(chain[:-1]), list(chain[1:])] = 1000
    angles = np.outer(np.arange(CONTEXT), 0.5 ** np.arange(HEAD_SIZE // 2))
    floats = {"followers": followers, "cosines": np.cos(angles), "sines": np.sin(angles), "scale": HEAD_SIZE**-0.5}
    floats |= {
        "frequencies": random.random(WIDTH),
        "lowest": -1e30,
        "embedding": random.normal(size=(VOCABULARY, WIDTH)),
    }
    floats["head"] = random.normal(0, WIDTH**-0.5, (WIDTH, VOCABULARY))
    integers = {"zero": 0, "one": 1, "ones": [1], "twos": [2], "split": [0, 0, -1, HEAD_SIZE], "joined": [0, 0, WIDTH]}
    integers |= {"group": [1, 1, HEADS // CACHED_HEADS, 1, 1], "all_heads": [0, HEADS, -1, HEAD_SIZE]}

    body = opening
    for layer in range(LAYERS):
        for name, heads in {"q": HEADS, "k": CACHED_HEADS, "v": CACHED_HEADS, "o": HEADS}.items():
            floats[f"w{name}{layer}"] = random.normal(0, SPREAD, (WIDTH, heads * HEAD_SIZE))
        steps = f""" q# = MatMul(x#, wq#)  k# = MatMul(x#, wk#)  v# = MatMul(x#, wv#)  {attention}
            change# = MatMul(attended#, wo#)  sum# = Add(x#, change#)  x{layer + 1} = Tanh(sum#)"""
        body += steps.replace("#", str(layer))
    body += f" free = MatMul(x{LAYERS}, head)  forced = Gather(followers, input_ids)  logits = Add(free, forced)"

    inputs = ["int64[batch_size, sequence_length] input_ids", "int64[batch_size, total_sequence_length] attention_mask"]
    inputs += ["int64[batch_size, sequence_length] position_ids"] * (form == "optimum")
    inputs += [f'float[batch_size, {CACHED_HEADS}, past_sequence_length, {HEAD_SIZE}] "{it}"' for it in CACHES]
    outputs = [f"float[batch_size, sequence_length, {VOCABULARY}] logits"]
    outputs += [
        f'float[batch_size, {CACHED_HEADS}, total_sequence_length, {HEAD_SIZE}] "{it}"' for it in CACHES.values()
    ]
    weights = {name: np.float32(it) for name, it in floats.items()} | {
        name: np.int64(it) for name, it in integers.items()
    }
    used = {name: array for name, array in weights.items() if re.search(rf"\b{name}\b", body)}
    model = parse(f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {body} }}", **used)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def make(folder, form="genai", chain=(), context=CONTEXT, end_tokens=END, **sampling):
    """Fills a folder, and returns it. `sampling` is the model's own advice."""
    sizes = {"num_attention_heads": HEADS, "num_key_value_heads": CACHED_HEADS, "hidden_size": WIDTH}
    files = {"tokenizer.json": tokenizer(), "tokenizer_config.json": {"eos_token": "<|end|>"}}
    folder.mkdir(exist_ok=True)
    if form == "genai":
        inputs = {f"past_{it}_names": f"past_key_values.%d.{it}" for it in ("key", "value")}
        outputs = {f"present_{it}_names": f"present.%d.{it}" for it in ("key", "value")}
        ports = {"filename": "model.onnx", "inputs": inputs, "outputs": outputs, "head_size": HEAD_SIZE, **sizes}
        model = {"context_length": context, "eos_token_id": end_tokens, "decoder": ports}
        files["genai_config.json"] = {"model": model, "search": sampling}
        (folder / "chat_template.jinja").write_text(TEMPLATE)
    else:
        files["config.json"] = {"max_position_embeddings": context, **sizes}
        files["generation_config.json"] = {"eos_token_id": end_tokens, **sampling}
        files["tokenizer_config.json"]["chat_template"] = TEMPLATE
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents, indent=2))
    save(decoder(form, chain), folder)
    return folder


def caches(length=0, batch=1):
    return {name: np.zeros((batch, CACHED_HEADS, length, HEAD_SIZE), np.float32) for name in CACHES}


def feeds(form, tokens, past):
    """All inputs but the caches, for tokens that follow so many others."""
    tokens = np.atleast_2d(np.int64(tokens))
    batch, total = len(tokens), past + tokens.shape[1]
    positions = {"position_ids": np.tile(np.arange(past, total), (batch, 1))} if form == "optimum" else {}
    return {"input_ids": tokens, "attention_mask": np.ones((batch, total), np.int64), **positions}


@functools.cache
def peer(form):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(decoder(form).SerializeToString(), options)


def outputs_of_onnxruntime(form, tokens):
    """The logits and the caches, from one run over all the tokens."""
    return peer(form).run(None, feeds(form, tokens, 0) | caches(batch=len(np.atleast_2d(tokens))))


def greedy(form, prompt, count, penalty=1.0):
    """The likeliest text, by onnxruntime and with no cache."""
    tokens = encode(prompt)
    for _ in range(count):
        logits = outputs_of_onnxruntime(form, tokens)[0][0, -1]
        logits[tokens] = np.minimum(logits[tokens] / penalty, logits[tokens] * penalty)
        tokens.append(int(logits.argmax()))
    return bytes(tokens[len(tokens) - count :]).decode()
