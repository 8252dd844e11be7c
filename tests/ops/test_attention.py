"""Attention and RotaryEmbedding, beyond ONNX's own cases."""

import numpy as np
import pytest
from support.cases import Cases, refusal
from support.oracles import add_from_onnxruntime, add_from_reference

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def test_attention(tmp_path):
    cases = Cases(tmp_path)
    q, k, v = floats(2, 6, 5, 8), floats(2, 2, 7, 8), floats(2, 2, 7, 3)
    for mask in [floats(6, 5, 7), floats(2, 1, 1, 7), floats(5, 4), floats(2, 6, 5, 7) > -1]:
        add_from_reference(cases, "Attention", [q, k, v, mask], opset=24)
        add_from_reference(
            cases, "Attention", [q, k, v, mask], opset=24, outputs=4, qk_matmul_output_mode=2, softcap=2.0
        )
    add_from_reference(
        cases, "Attention", [q, k, v, floats(2, 1, 5, 7), None, None, np.array([3, 7])], opset=24
    )
    add_from_reference(cases, "Attention", [np.float64(x) for x in (q, k, v)], opset=23, is_causal=1)
    for length in [1, 4]:
        step = [floats(2, length, 48), floats(2, length, 16), floats(2, length, 6), None, k, v]
        add_from_reference(
            cases, "Attention", step, opset=23, outputs=3, q_num_heads=6, kv_num_heads=2, is_causal=1
        )
    allowed = np.tri(5, 7, dtype=bool)
    only_first = np.broadcast_to(v[:, :, :1].repeat(3, 1), (2, 6, 5, 3))
    cases.add("Attention", [q, k, v, ~allowed | (np.arange(7) == 0)], [only_first], opset=23, is_causal=1)
    cases.check()


def test_attention_follows_the_errata_of_onnx_1_23(tmp_path):
    cases = Cases(tmp_path)
    q, k, v = floats(2, 2, 3, 8), floats(2, 2, 7, 8), floats(2, 2, 7, 8)
    for softcap in [0.0, 2.0]:
        cached = [q, k, v, None, None, None, np.array([2, 6])]
        add_from_onnxruntime(cases, "Attention", cached, opset=24, is_causal=1, softcap=softcap)
        add_from_onnxruntime(cases, "Attention", [q, k, v, np.tri(3, 7, -1, bool)], opset=23, softcap=softcap)
    cases.check()


def test_rotary_embedding(tmp_path):
    cases = Cases(tmp_path)
    for interleaved in [0, 1]:
        options = {"opset": 23, "interleaved": interleaved, "rotary_embedding_dim": 6}
        indexed = [floats(9, 3), floats(9, 3), RANDOM.integers(9, size=(1, 5))]
        add_from_reference(cases, "RotaryEmbedding", [floats(2, 3, 5, 8), *indexed], **options)
        add_from_reference(
            cases,
            "RotaryEmbedding",
            [floats(2, 5, 24), floats(2, 5, 3), floats(2, 5, 3)],
            num_heads=3,
            **options,
        )
    cases.check()


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Attention", [floats(1, 2, 4)] * 3, "q_num_heads is 0"),
        ("Attention", [floats(1, 3, 2, 4), floats(1, 2, 2, 4), floats(1, 2, 2, 4)], "do not fit together"),
        ("Attention", [*[floats(1, 1, 2, 4)] * 3, floats(2, 3)], "does not fit scores"),
        ("RotaryEmbedding", [floats(1, 1, 1, 2), floats(3, 1), floats(3, 1), np.array([[3]])], "position 3"),
    ],
)
def test_refusals(tmp_path, op, inputs, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, inputs[:1], opset=23))
