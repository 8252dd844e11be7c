"""GroupQueryAttention, against ONNX Runtime."""

import numpy as np
import pytest
from support.cases import Cases, refusal
from support.contrib import add_contrib, floats, integers

HEADS, KEY_HEADS, SIZE = 6, 2, 16
COUNTS = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS}


def inputs_of(length, totals, room=None, packed=False, pairs=0):
    """`totals` counts each entry's tokens after the step, and `room` is the length of the past."""
    batch, total = len(totals), max(totals)
    fresh = [floats(batch, length, heads * SIZE) for heads in (HEADS, KEY_HEADS, KEY_HEADS)]
    if packed:
        fresh = [np.concatenate(fresh, axis=2), None, None]
    past = [floats(batch, KEY_HEADS, total - length if room is None else room, SIZE) for _ in range(2)]
    angles = floats(2 * total, pairs)
    rotation = [np.cos(angles), np.sin(angles)] if pairs else [None, None]
    return [*fresh, *past, np.int32(totals) - 1, np.int32(total), *rotation]


# A prompt, one token for entries of unequal lengths, a later prompt, and many chunks of keys.
STEPS = [(5, [5, 5]), (1, [9, 4]), (3, [10]), (1, [1]), (70, [700]), (1, [1100])]


@pytest.mark.parametrize(
    "attributes",
    [{}, {"local_window_size": 3}, {"local_window_size": 100}, {"softcap": 1.5, "scale": 0.4}]
    + [{"smooth_softmax": 1}, {"causal": 0}],
    ids=str,
)
def test_scores(tmp_path, attributes):
    cases = Cases(tmp_path)
    for length, totals in STEPS:
        add_contrib(cases, "GroupQueryAttention", inputs_of(length, totals), 3, **COUNTS, **attributes)
    cases.check(["full"])


def test_rotation_and_packing(tmp_path):
    cases = Cases(tmp_path)
    for length, totals in STEPS[:3]:
        for packed, interleaved in ((False, 0), (True, 1)):
            inputs = inputs_of(length, totals, packed=packed, pairs=SIZE // 2)
            attributes = COUNTS | {"do_rotary": 1, "rotary_interleaved": interleaved}
            add_contrib(cases, "GroupQueryAttention", inputs, 3, [7, 8], **attributes)
            positions = integers(max(totals), len(totals), length, dtype=np.int64)
            add_contrib(cases, "GroupQueryAttention", [*inputs, positions], 3, **attributes)
    cases.check()


def test_bias_sinks_and_caches(tmp_path):
    cases = Cases(tmp_path)
    for length, totals in STEPS[:3]:
        inputs = inputs_of(length, totals)
        for batch, heads in ((1, HEADS), (len(totals), 1)):
            bias = floats(batch, heads, length, max(totals))
            extras = {"softcap": 2.0, "local_window_size": 4}
            add_contrib(
                cases, "GroupQueryAttention", [*inputs, None, bias, floats(HEADS)], 3, **COUNTS, **extras
            )
        add_contrib(cases, "GroupQueryAttention", inputs_of(length, totals, room=12), 3, **COUNTS)
    first = inputs_of(4, [4])
    add_contrib(cases, "GroupQueryAttention", [*first[:3], None, None, *first[5:]], 3, **COUNTS)
    cases.check()


def test_lengths_beyond_the_cache_are_an_error(tmp_path):
    for last_key in (-5, 6, 2**31 - 1):
        inputs = inputs_of(1, [5])
        inputs[5] = np.int32([last_key])
        case = Cases(tmp_path / str(last_key)).add(
            "GroupQueryAttention", inputs, [floats(1)], domain="com.microsoft", **COUNTS
        )
        assert "seqlens_k gives entry 0" in refusal(case)
