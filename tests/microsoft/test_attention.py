"""The four kinds of attention, and the rotary embedding."""

import numpy as np
import pytest
from harness import Refusal, assert_same, run
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from peer import answers_of_onnxruntime
from single_node import RANDOM, Fed, agree, floats, integers, scales, single


def masks(queries, keys):
    """Each form, for a batch of two."""
    drawn = [RANDOM.integers(0, 2, shape, np.int32) for shape in [(2, keys), (2, queries, keys)]]
    for mask in drawn:
        mask[..., 0] = 1
    return [None, Fed(np.int32([keys, 2])), *map(Fed, drawn)]


@pytest.mark.parametrize("mask", [*masks(5, 5), Fed(np.int32([5, 4, 2, 1]))])
def test_attention_with_each_mask(tmp_path, mask):
    inputs = [Fed(floats(2, 5, 7)), floats(7, 28), floats(28), mask, None, Fed(floats(1, 2, 5, 5))]
    agree(tmp_path, single("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.2))


@pytest.mark.parametrize(("new", "mask"), [(1, None), *((3, it) for it in masks(3, 7))])
def test_causal_attention_with_a_cache(tmp_path, new, mask):
    inputs = [Fed(floats(2, new, 7)), floats(7, 24), floats(24), mask, Fed(floats(2, 2, 2, 4, 4))]
    agree(tmp_path, single("Attention", inputs, 2, num_heads=2, unidirectional=1, mask_filter_value=-3.0))


@pytest.mark.parametrize("parameters", [(), (24,)])
def test_quantised_attention(tmp_path, parameters):
    inputs = [Fed(integers(np.uint8, 2, 3, 7)), integers(np.int8, 7, 24, most=63), floats(24), scales()]
    inputs += [scales(*parameters), Fed(np.int32([7, 2])), np.uint8(130), integers(np.int8, *parameters, most=9)]
    agree(tmp_path, single("QAttention", [*inputs, Fed(floats(2, 2, 2, 4, 4))], 2, num_heads=2, unidirectional=1))


@pytest.mark.parametrize("mask", masks(3, 6))
def test_attention_across_sequences(tmp_path, mask):
    inputs = [Fed(floats(2, 3, 8)), Fed(floats(2, 6, 8)), Fed(floats(2, 6, 12)), floats(28), mask]
    agree(tmp_path, single("MultiHeadAttention", [*inputs, Fed(floats(2, 1, 3, 6))], num_heads=2))


def test_keys_that_come_in_heads_have_had_their_bias(tmp_path):
    inputs = [Fed(floats(2, 3, 8)), Fed(floats(2, 2, 6, 4)), Fed(floats(2, 2, 6, 4)), floats(24)]
    agree(tmp_path, single("MultiHeadAttention", inputs, num_heads=2))


@pytest.mark.parametrize(("past", "new", "is_causal"), [(4, 1, 1), (4, 3, 1), (0, 3, 1), (4, 3, 0)])
def test_multi_head_attention_with_a_cache(tmp_path, past, new, is_causal):
    inputs = [*map(Fed, floats(3, 2, new, 8)), floats(24), None, None, *map(Fed, floats(2, 2, 2, past, 4))]
    model, call = single("MultiHeadAttention", inputs, 4, num_heads=2, unidirectional=is_causal)
    model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
    agree(tmp_path, (model, call))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [np.int64([4]), np.int64([[0, 5, 2], [9, 1, 1]])])
@pytest.mark.parametrize(
    ("shape", "angles", "attributes"),
    [((2, 3, 16), 4, {}), ((2, 5, 3, 8), 4, {}), ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4})],
)
def test_rotary_embedding(tmp_path, interleaved, positions, shape, angles, attributes):
    inputs = [Fed(floats(*shape)), Fed(positions), *floats(2, 10, angles)]
    agree(tmp_path, single("RotaryEmbedding", inputs, interleaved=interleaved, **attributes))


def grouped(ends, new, room, total=None, is_packed=False, more=None, dtype=np.float32, **attributes):
    """Four heads in two groups. `ends` are the rows' lengths after the call, and `more` has inputs from 7 on."""
    batch, more = len(ends), more or {}
    parts = [floats(batch, new, heads * 16, dtype=dtype) for heads in (4, 2, 2)]
    inputs = [Fed(np.concatenate(parts, 2)), None, None] if is_packed else list(map(Fed, parts))
    caches = floats(2, batch, 2, room or 0, 16, dtype=dtype)
    for row, end in enumerate(ends):
        filled = end - (more[16].array[row] if 16 in more else new)
        caches[:, row, :, max(filled, 0) :] = np.nan
    inputs += [None, None] if room is None else map(Fed, caches)
    inputs += [Fed(np.int32(ends) - 1), Fed(np.int32(total or max(ends)))]
    inputs += [more.get(at) for at in range(7, max(more, default=0) + 1)]
    return single("GroupQueryAttention", inputs, 3, num_heads=4, kv_num_heads=2, **attributes)


def filled_parts(ends, counts=None):
    def pick(outputs):
        y, keys, values = outputs
        rows = [y[row, :count] for row, count in enumerate(counts or ends)]
        return [
            np.int64(keys.shape),
            *rows,
            *(it[row, :, :end] for it in (keys, values) for row, end in enumerate(ends)),
        ]

    return pick


ROTARY = dict(zip([7, 8], floats(2, 12, 8), strict=True))


@pytest.mark.parametrize(
    ("ends", "new", "room"),
    [
        ([5], 5, None),
        ([5], 5, 0),
        ([5, 3], 5, 0),
        ([6], 1, 5),
        ([7], 3, 4),
        ([6, 2], 1, 5),
        ([6, 2], 1, 11),
        ([3], 3, 11),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_prompts_and_steps_of_grouped_queries(tmp_path, ends, new, room, is_packed):
    case = grouped(ends, new, room, is_packed=is_packed, more=ROTARY, do_rotary=1)
    agree(tmp_path, case, specified=filled_parts(ends))


@pytest.mark.parametrize(("end", "new"), [(7, 7), (7, 3), (7, 1)])
@pytest.mark.parametrize(
    "make",
    [
        lambda new: {"scale": 0.5, "softcap": 2.0},
        lambda new: {"local_window_size": 3},
        lambda new: {"causal": 0},
        lambda new: {"smooth_softmax": 1},
        lambda new: {"more": {11: floats(4)}},
        lambda new: {"more": {10: Fed(floats(1, 4, new, 7))}, "softcap": 2.0},
        lambda new: {"more": ROTARY, "do_rotary": 1, "rotary_interleaved": 1},
        lambda new: {"more": ROTARY | {9: Fed(RANDOM.integers(0, 5, (1, new)))}, "do_rotary": 1},
    ],
    ids=["cap", "window", "both ways", "smooth", "sinks", "bias", "interleaved", "positions"],
)
def test_options_of_grouped_queries(tmp_path, end, new, make):
    agree(tmp_path, grouped([end], new, end - new, **make(new)))


def test_grouped_queries_in_padded_chunks(tmp_path):
    case = grouped([7, 4], 3, 11, total=11, more=ROTARY | {16: Fed(np.int32([3, 1]))}, do_rotary=1)
    agree(tmp_path, case, specified=filled_parts([7, 4], [3, 1]))


def resident(end, room, window):
    return end if end <= room else window + (end - window) % (room - window + 1)


@pytest.mark.parametrize(
    ("ends", "new", "room", "more"),
    [
        ([3], 3, 6, {}),
        ([5], 1, 4, {}),
        ([7], 1, 6, {}),
        ([8], 1, 6, {}),
        ([11], 11, 4, {}),
        ([11], 3, 6, {}),
        ([12], 7, 5, {10: Fed(floats(1, 4, 7, 12))}),
        ([10, 2, 7], 1, 6, {10: Fed(floats(3, 1, 1, 10))}),
        ([9, 9], 9, 5, {}),
        ([11, 6], 3, 5, {16: Fed(np.int32([3, 1]))}),
    ],
)
def test_a_sliding_cache_drops_its_oldest_tokens(tmp_path, ends, new, room, more):
    case = grouped(ends, new, room, more=ROTARY | more, do_rotary=1, local_window_size=4, sliding_window_cache=1)
    counts = list(more[16].array) if 16 in more else ends
    agree(tmp_path, case, specified=filled_parts([resident(end, room, 4) for end in ends], counts))


def test_a_sliding_cache_may_start_empty(tmp_path):
    """onnxruntime wants room for the window from the start."""
    model, call = grouped([9], 9, 0, local_window_size=4, sliding_window_cache=1)
    roomy = [*call[:3], *np.zeros((2, 1, 2, 4, 16), np.float32), *call[5:]]
    for got, expected in zip(*run(model, [call], tmp_path), *answers_of_onnxruntime(model, [roomy]), strict=True):
        assert_same(got, expected, 2e-5, 2e-5)


def test_grouped_queries_in_float16(tmp_path):
    caches = {at: it.astype(np.float16) for at, it in ROTARY.items()}
    agree(tmp_path, grouped([7], 3, 4, more=caches, dtype=np.float16, do_rotary=1), 1e-2)


@pytest.mark.parametrize(
    ("ends", "new", "room", "make"),
    [
        ([192], 192, None, dict),
        ([240], 197, 43, lambda: {"more": dict(zip([7, 8], floats(2, 240, 8), strict=True)), "do_rotary": 1}),
        ([240], 197, 300, lambda: {"local_window_size": 70, "more": {11: floats(4)}}),
        ([240], 197, 43, lambda: {"more": {10: Fed(floats(1, 4, 197, 240))}, "softcap": 2.0}),
        ([199, 70, 1], 199, 0, dict),
        ([200], 200, 0, lambda: {"causal": 0}),
    ],
    ids=["shortest", "past", "room to spare", "bias", "padded rows", "both ways"],
)
def test_long_prompts_of_grouped_queries(tmp_path, ends, new, room, make):
    agree(tmp_path, grouped(ends, new, room, **make()), specified=filled_parts(ends))


def test_rows_of_a_long_prompt_may_have_pasts_of_their_own(tmp_path):
    """onnxruntime takes such rows only one at a time."""
    ends = [260, 201]
    model, call = grouped(ends, 195, 270)
    [[y, *_]] = run(model, [call], tmp_path)
    for row, end in enumerate(ends):
        [[alone, *_]] = answers_of_onnxruntime(model, [[*(it[row : row + 1] for it in call[:-1]), np.int32(end)]])
        assert_same(y[row : row + 1], alone, 2e-5, 2e-5)


def test_the_bands_of_a_long_prompt_serve_any_other_length(tmp_path):
    lengths = [(230, 200), (333, 301), (9, 2), (7, 1), (5, 5)]
    [model, *_], calls = zip(*(grouped([end], new, end - new) for end, new in lengths), strict=True)
    assert_same(run(model, calls, tmp_path, "--symbolic"), answers_of_onnxruntime(model, calls), 2e-5, 2e-5)


def causal(queries, keys=None, past=None, mask=None, outputs=1, **attributes):
    """The standard's Attention, for a batch of two, with four heads in two groups."""
    inputs = [Fed(floats(2, 4, queries, 8)), *map(Fed, floats(2, 2, 2, keys or queries, 8)), mask]
    if past is not None:
        inputs, outputs = [*inputs, *map(Fed, floats(2, 2, 2, past, 8))], max(outputs, 3)
    model, call = single("Attention", inputs, outputs, domain="", **{"is_causal": 1} | attributes)
    model.opset_import[0].version = 24
    return model, call


def assert_as_the_standard_says(folder, model, calls, *flags):
    names, reference = [it.name for it in model.graph.input], ReferenceEvaluator(model)
    expected = [reference.run(None, dict(zip(names, call, strict=True))) for call in calls]
    assert_same(run(model, calls, folder, *flags), expected, 2e-5, 2e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: causal(192),
        lambda: causal(523),
        lambda: causal(197, past=43, softcap=2.0),
        lambda: causal(197, keys=250),
        lambda: causal(197, keys=100),
        lambda: causal(197, mask=Fed(floats(197, 197) > -0.5)),
        lambda: causal(197, past=9, mask=Fed(floats(2, 1, 197, 206))),
        lambda: causal(197, past=9, mask=Fed(floats(4, 197, 150))),
        lambda: causal(197, past=9, outputs=4, qk_matmul_output_mode=3),
    ],
    ids=["shortest", "most bands", "past", "more keys", "fewer keys", "mask", "bias", "short bias", "weights"],
)
def test_long_causal_attention_of_the_standard(tmp_path, make):
    model, call = make()
    assert_as_the_standard_says(tmp_path, model, [call])


def test_its_bands_serve_any_other_length_too(tmp_path):
    lengths = [(200, 30), (301, 7), (2, 9), (1, 4), (5, 0)]
    [model, *_], calls = zip(*(causal(new, past=past) for new, past in lengths), strict=True)
    assert_as_the_standard_says(tmp_path, model, calls, "--symbolic")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (grouped([7], 1, 6, total=5), "seqlens_k or query_seqlens is out of range"),
        (grouped([0], 1, 6, total=5), "seqlens_k or query_seqlens is out of range"),
        (grouped([13], 1, 12, more=ROTARY, do_rotary=1), "out of range"),
        (grouped([7], 1, 6, do_rotary=1), "needs cos_cache"),
        (grouped([7], 1, 2, sliding_window_cache=1, local_window_size=4), "lacks earlier tokens"),
        (grouped([7], 1, 6, sliding_window_cache=1), "sliding_window_cache needs a local_window_size"),
        (grouped([7], 1, 6, more={14: floats(16), 15: floats(16)}), "norm of the queries and keys is not supported"),
    ],
)
def test_refusals(tmp_path, case, cause):
    with pytest.raises(Refusal, match=cause):
        run(case[0], [case[1]], tmp_path)
