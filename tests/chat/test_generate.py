"""`vitric generate` and `vitric bench` on a language model's folder."""

import json
import os
import pty
import signal
import subprocess

import pytest
from harness import BINARY, Refusal, parse, save, vitric
from tiny_model import CONTEXT, END, greedy, laid_out, make

PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
PROSE = "The quick brown fox jumps over the lazy dog, and then it rests for a while. " * 7


def generate(folder, prompt, *flags, tokens=12):
    return vitric("generate", folder, "--prompt", prompt, "--max-tokens", tokens, *flags).stdout


def test_an_answer_is_the_likeliest_text_after_the_template(form, folder):
    assert generate(folder, "-Why? é名", tokens=40) == greedy(form, laid_out(("user", "-Why? é名")), 40) + "\n"


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_a_raw_prompt_of_several_pieces_is_continued_with_nothing_added(form, folder, flags):
    assert generate(folder, PROSE[:300], "--raw", *flags) == greedy(form, PROSE[:300], 12)


def test_a_conversation_gets_the_answers_that_its_history_would_get_afresh(form, folder):
    turns, expected = [("system", "Be brief.")], ""
    for line in "Hello", PROSE[:150], "And 名?":
        turns.append(("user", line))
        turns.append(("assistant", greedy(form, laid_out(*turns), 8)))
        expected += turns[-1][1] + "\n"
    typed = f"\ufeffHello\r\n\r\n{PROSE[:150]}\n  \nAnd 名?"
    command = [BINARY, "generate", folder, "--system", "Be brief.", "--max-tokens=8"]
    done = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, expected, "")


def test_a_seed_repeats_the_draws_and_either_limit_can_leave_one_token_to_draw(tmp_path):
    folder, likeliest = make(tmp_path), greedy("genai", "Once", 12)
    first, again, other = (generate(folder, "Once", "--raw", "--temperature=2", f"--seed={it}") for it in (1, 1, 2))
    assert first == again and len({first, other, likeliest}) == 3
    for limit in "--top-k=1", "--top-p=0.001":
        assert generate(folder, "Once", "--raw", "--temperature=2", limit) == likeliest


def test_an_answer_ends_with_a_note_where_the_context_is_full(tmp_path, form):
    done = vitric("generate", make(tmp_path, form, context=20), "--raw", "--prompt", PROSE[:15])
    # The last token is never read, so it needs no room.
    assert done.stdout == greedy(form, PROSE[:15], 6)
    assert "the model's context is full" in done.stderr


def test_a_prompt_past_the_context_is_refused(folder):
    with pytest.raises(Refusal, match=f"the prompt has {CONTEXT + 1} tokens, but .* context holds only {CONTEXT}"):
        generate(folder, PROSE[: CONTEXT + 1], "--raw")


def test_files_may_have_a_byte_order_mark_and_windows_line_ends(tmp_path, form):
    for path in make(tmp_path, form).glob("*.j*"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert generate(tmp_path, "Hi") == greedy(form, laid_out(("user", "Hi")), 12) + "\n"


@pytest.mark.parametrize(
    ("form", "name", "contents", "message"),
    [
        ("genai", "tokenizer.json", None, "has no tokenizer.json"),
        ("genai", "genai_config.json", None, "has no genai_config.json and no config.json"),
        ("genai", "model.onnx", None, "has no model.onnx"),
        ("optimum", "model.onnx", None, "has no .onnx file"),
        ("genai", "chat_template.jinja", None, "has no chat template, .* --raw"),
        ("genai", "chat_template.jinja", "{% for %}", "the chat template of .* fails"),
        ("genai", "tokenizer.json", "{}", 'tokenizer.json" is no tokenizer'),
        ("optimum", "config.json", '{"n_head": ', 'config.json" is no JSON'),
    ],
)
def test_a_file_that_is_missing_or_damaged_is_named(tmp_path, form, name, contents, message):
    (make(tmp_path, form) / name).unlink()
    if contents:
        (tmp_path / name).write_text(contents)
    with pytest.raises(Refusal, match=message):
        generate(tmp_path, "Hi")


def test_a_model_of_another_kind_is_refused(tmp_path):
    save(parse("(float[2] image) => (float[2] logits) { logits = Neg(image) }"), make(tmp_path))
    with pytest.raises(Refusal, match="is no language model that vitric knows: it takes image"):
        generate(tmp_path, "Hi")


def test_one_of_several_models_in_a_subfolder_can_be_named(tmp_path):
    (make(tmp_path, "optimum") / "onnx").mkdir()
    (tmp_path / "model.onnx").rename(tmp_path / "onnx/model_q4.onnx")
    (tmp_path / "onnx/model_fp16.onnx").touch()
    with pytest.raises(Refusal, match="several models; name one of .*model_fp16.onnx.*model_q4.onnx"):
        generate(tmp_path, "Hi")
    assert generate(tmp_path / "onnx/model_q4.onnx", "Hi", "--raw") == greedy("optimum", "Hi", 12)


def test_a_folder_may_be_the_current_one(tmp_path):
    done = vitric("generate", "model.onnx", "--raw", "--prompt=Hi", "--max-tokens=3", cwd=make(tmp_path))
    assert done.stdout == greedy("genai", "Hi", 3)


def endless(folder, *flags, **streams):
    """It says 名 for ever."""
    make(folder, "optimum", chain=[*":名".encode(), "名".encode()[0]], context=10**9)
    return subprocess.Popen([BINARY, "generate", folder, *flags], bufsize=0, **PIPES | streams)


def test_ctrl_c_ends_an_answer_between_characters_and_with_no_message(tmp_path):
    with endless(tmp_path, "--prompt=Hi") as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        rest, complaint = process.communicate(timeout=60)
    assert (process.returncode, complaint) == (130, b"")
    assert (first + rest).decode().lstrip("名") == "\n"


def test_at_a_terminal_ctrl_c_ends_only_the_answer(tmp_path):
    keyboard, terminal = pty.openpty()
    with endless(tmp_path, stdin=terminal) as process:
        os.write(keyboard, b"Hi\n\x04")
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        _, prompts = process.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 0 and prompts.endswith(b"> > ")


def test_a_reader_that_leaves_ends_the_answer_with_no_message(tmp_path):
    with endless(tmp_path, "--prompt=Hi") as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_benchmark_gives_both_rates_and_passes_over_end_tokens(tmp_path, form):
    folder = make(tmp_path, form, end_tokens=list(range(END + 1)))
    done = vitric("bench", folder, "--prompt-tokens=130", "--new-tokens=5", "--threads=1", "--json")
    figures = json.loads(done.stdout)
    assert figures.pop("prompt_tokens_per_s") > 0 and figures.pop("generation_tokens_per_s") > 0
    assert figures == {"prompt_tokens": 130, "new_tokens": 5, "threads": 1}


def test_a_benchmark_must_fit_the_context(tmp_path):
    with pytest.raises(Refusal, match="context holds only 100"):
        vitric("bench", make(tmp_path, context=100))
