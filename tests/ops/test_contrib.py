"""ONNX Runtime's own operators, against it."""

import re

import numpy as np
import pytest
from support import program
from support.cases import Cases
from support.contrib import add_contrib, floats, integers


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path)


def test_each_operator_of_onnx_runtime_is_run_or_listed():
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    theirs = {
        kernel.op_name
        for kernel in get_all_opkernel_def()
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "com.microsoft"
    }
    supported, left_out = program.run("operators").stdout.split("## Left out")
    run = set(re.findall(r"\| com\.microsoft\.(\w+) ", supported))
    listed = theirs & set(re.findall(r"\w+", left_out))
    assert sorted(theirs - run - listed) == [] and run & listed == set()


def test_activations(cases):
    x = 3 * floats(2, 3, 20)
    for op in ("Gelu", "FastGelu", "QuickGelu", "ScaledSiLU"):
        add_contrib(cases, op, [x])
    for op in ("BiasGelu", "FastGelu"):
        add_contrib(cases, op, [x, floats(20)], constant=[1])
    add_contrib(cases, "QuickGelu", [x], alpha=1.0)
    add_contrib(cases, "ScaledSiLU", [x, np.float32(0.3)], alpha=2.0)
    add_contrib(cases, "GatedAdd", [x, floats(2, 3, 20), floats(2, 3, 1)])
    add_contrib(cases, "LinearAttentionGate", [x, floats(20), floats(20), floats(2, 3, 20)], 2)
    cases.check()


def test_fused_products(cases):
    image, kernel = floats(1, 4, 6, 6), floats(8, 2, 3, 3)
    window = {"group": 2, "pads": [1, 0, 1, 0], "constant": [1, 2]}
    for name, parameters in {"LeakyRelu": [0.1], "Clip": [-1.0, 2.0], "HardSigmoid": [0.3, 0.4]}.items():
        inputs = [image, kernel, floats(8)]
        add_contrib(cases, "FusedConv", inputs, activation=name, activation_params=parameters, **window)
    add_contrib(cases, "FusedConv", [image, kernel, None, floats(1, 8, 6, 4)], activation="Relu", **window)
    gemm = [floats(3, 5), floats(4, 5), floats(4)]
    add_contrib(cases, "FusedGemm", gemm, constant=[1, 2], transB=1, activation="Tanh")
    add_contrib(cases, "FusedGemm", gemm, transB=1, alpha=0.5, activation="Elu", activation_alpha=0.7)
    selu = {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 0.9}
    add_contrib(cases, "FusedGemm", gemm, transB=1, **selu)
    add_contrib(cases, "FusedMatMul", [floats(2, 5, 3), floats(4, 5)], transA=1, transB=1, alpha=0.25)
    add_contrib(cases, "FusedMatMul", [floats(3, 2, 6, 5), floats(2, 6, 5, 4)], transBatchA=1)
    add_contrib(cases, "FusedMatMul", [floats(2, 3, 5), floats(4, 2, 5)], transBatchB=1, transB=1)
    add_contrib(cases, "TransposeMatMul", [floats(5), floats(4, 5)], transA=1, transB=1)
    add_contrib(
        cases, "MatMulInteger16", [integers(9000, *s, dtype=np.int16) - 4000 for s in ((2, 7), (7, 3))]
    )
    for metric in ("sqeuclidean", "euclidean"):
        add_contrib(cases, "CDist", [floats(3, 5), floats(7, 5)], metric=metric)
    cases.check()


def test_layer_norms(cases):
    x, scale, shift, bias = floats(2, 3, 16), floats(16), floats(16), floats(16)
    add_contrib(cases, "SimplifiedLayerNormalization", [x, scale], 2, domain="", epsilon=0.1)
    add_contrib(cases, "SimplifiedLayerNormalization", [x, floats(3, 16)], domain="", axis=1, stash_type=1)
    for skip in (floats(2, 3, 16), floats(3, 16)):
        add_contrib(cases, "SkipLayerNormalization", [x, skip, scale])
        add_contrib(cases, "SkipLayerNormalization", [x, skip, scale, shift, bias], 4, epsilon=0.1)
        add_contrib(cases, "SkipSimplifiedLayerNormalization", [x, skip, scale], [0, 3])
        add_contrib(cases, "SkipSimplifiedLayerNormalization", [x, skip, scale, bias], 4, epsilon=0.1)
    for activation in ("silu", "sigmoid"):
        add_contrib(cases, "GatedRMSNorm", [x, floats(8), floats(2, 3, 16)], activation=activation)
    cases.check()


def test_embeddings(cases):
    ids, segments, mask = integers(9, 2, 4), integers(2, 2, 4), np.int32([[1, 1, 1, 0], [1, 0, 0, 0]])
    weights = [floats(9, 8), floats(6, 8), floats(2, 8), floats(8), floats(8)]
    add_contrib(cases, "EmbedLayerNormalization", [ids, segments, *weights, mask], 3, range(2, 7))
    inputs = [ids, None, *weights[:2], None, *weights[3:], None, integers(6, 1, 4)]
    add_contrib(cases, "EmbedLayerNormalization", inputs, 2, epsilon=0.1)
    codes = [integers(256, *weight.shape, dtype=np.uint8) for weight in weights]
    parameters = [*np.float32([0.01, 0.02, 0.03, 0.04, 0.05]), *np.uint8([120, 125, 130, 3, 128])]
    add_contrib(cases, "QEmbedLayerNormalization", [ids, segments, *codes, mask, *parameters], 2)
    cases.check()


LENGTHS = np.int32([4, 2])
MASKS = [None, LENGTHS, np.int32([5, 4, 1, 2]), np.int32([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]])]


def test_attention(cases):
    projection = [floats(2, 5, 12), floats(12, 24) / 3, floats(24)]
    for mask in [*MASKS, integers(2, 2, 5, 5) | np.eye(5, dtype=np.int32)]:
        add_contrib(cases, "Attention", [*projection, mask], constant=[1, 2], num_heads=2)
    add_contrib(cases, "Attention", [*projection, LENGTHS], num_heads=2, scale=0.2, mask_filter_value=-2.0)
    add_contrib(cases, "Attention", [*projection, None, None, floats(1, 2, 5, 5)], num_heads=2)
    add_contrib(cases, "Attention", projection, num_heads=2, qkv_hidden_sizes=[6, 6, 12], unidirectional=1)
    for mask in (None, np.int32([8, 6])):
        inputs = [*projection, mask, floats(2, 2, 2, 3, 4)]
        add_contrib(cases, "Attention", inputs, 2, num_heads=2, unidirectional=1)

    x, weights = integers(256, 2, 5, 12, dtype=np.uint8), integers(64, 12, 24, dtype=np.int8) - 32
    for scale, zero in ((np.float32(0.02), np.int8(1)), (floats(24) / 50, np.zeros(24, np.int8))):
        inputs = [x, weights, floats(24), np.float32(0.01), scale, LENGTHS, np.uint8(120), zero]
        add_contrib(cases, "QAttention", inputs, constant=[1, 2, 4, 7], num_heads=2)
    cases.check()


def test_multi_head_attention(cases):
    q, k, v, bias = floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 12), floats(28)
    for mask in (None, LENGTHS, MASKS[3]):
        add_contrib(cases, "MultiHeadAttention", [q, k, v, bias, mask], constant=[3], num_heads=2)
    add_contrib(
        cases, "MultiHeadAttention", [q, k, v, None, None, floats(2, 1, 3, 5)], num_heads=2, scale=0.3
    )
    add_contrib(
        cases, "MultiHeadAttention", [q, floats(2, 2, 5, 4), floats(2, 2, 5, 4), floats(24)], num_heads=2
    )
    for length in (1, 3):
        fresh = [floats(2, length, 8) for _ in range(3)]
        inputs = [*fresh, None, None, None, floats(2, 2, 4, 4), floats(2, 2, 4, 4)]
        add_contrib(cases, "MultiHeadAttention", inputs, 3, num_heads=2, unidirectional=1)
    add_contrib(cases, "MultiHeadAttention", [q, k, floats(2, 5, 8), None, MASKS[3]], 4, num_heads=2)
    cases.check()


def test_causal_attention_to_more_keys_than_queries(cases):
    past = [floats(2, 2, 3, 4), floats(2, 2, 3, 4)]
    causal = {"num_heads": 2, "unidirectional": 1}
    for length in (1, 3):
        q, k, v = floats(2, length, 8), floats(2, 5, 8), floats(2, 5, 8)
        add_contrib(cases, "MultiHeadAttention", [q, k, v, None, LENGTHS], **causal)
        add_contrib(cases, "MultiHeadAttention", [q, floats(2, 2, 5, 4), floats(2, 2, 5, 4)], **causal)
        inputs = [q, k, v, None, None, floats(1, 2, length, 8), *past]
        add_contrib(cases, "MultiHeadAttention", inputs, 3, **causal)
    cases.check()


def test_rotary_embedding(cases):
    angles = [floats(9, 4), floats(9, 4)]
    for interleaved in (0, 1):
        for positions in (integers(9, 2, 3, dtype=np.int64), np.int64([4])):
            for x in (floats(2, 3, 16), floats(2, 5, 3, 8)):
                add_contrib(cases, "RotaryEmbedding", [x, positions, *angles], interleaved=interleaved)
            partial = {"num_heads": 2, "rotary_embedding_dim": 8, "interleaved": interleaved}
            add_contrib(cases, "RotaryEmbedding", [floats(2, 3, 24), positions, *angles], **partial)
    inputs = [floats(2, 3, 24), integers(9, 3, 2, 3, dtype=np.int64), floats(9, 6), floats(9, 6)]
    for layout, scale in ((0, 1.0), (1, 0.5)):
        sections = {"mrope_section": [3, 2, 1], "mrope_layout": layout}
        add_contrib(cases, "MRotaryEmbedding", inputs, num_heads=2, scale=scale, **sections)
    cases.check()


def test_variants_of_standard_operators(cases):
    x = floats(2, 3, 4, 5)
    add_contrib(cases, "Trilu", [x, np.int64(1)], upper=0)
    add_contrib(cases, "GridSample", [x, floats(2, 3, 2, 2)], mode="bilinear", padding_mode="border")
    add_contrib(cases, "ExpandDims", [x, np.int32(-2)])
    add_contrib(cases, "GatherND", [x, integers(2, 3, 2)])
    add_contrib(cases, "Range", [np.int32([2]), np.int32(7)])
    add_contrib(cases, "Range", [np.float32(2), np.float32(-1), np.float32(-0.5)])
    add_contrib(cases, "Pad", [x, np.int64([[0, 0, 1, 2, 0, 0, 0, 1]]), np.float32([3])])
    add_contrib(cases, "Unique", [np.float32([2, 1, 1, 3, 4, 3])], 3)
    inputs = [x, floats(3, 2, 3, 3), np.int64([1, 0, 0, 1])]
    add_contrib(cases, "ConvTransposeWithDynamicPads", inputs, strides=[2, 2])
    add_contrib(cases, "NhwcMaxPool", [integers(256, 1, 5, 6, 3, dtype=np.uint8)], kernel_shape=[2, 3])
    add_contrib(cases, "UnfoldTensor", [x], dim=2, size=2, step=2)
    add_contrib(cases, "UnfoldTensor", [x], size=3)
    add_contrib(cases, "Inverse", [floats(3, 4, 4) + np.float32(4) * np.eye(4, dtype=np.float32)[::-1]])
    inputs = [floats(2, 3, 5), floats(3, 1, 4), floats(3), floats(2, 3, 3)]
    add_contrib(cases, "CausalConvWithState", inputs, 2, ndim=1, activation="silu")
    inputs = [floats(1, 3, 8), floats(1, 3, 8), floats(1, 3, 8), floats(1, 2, 4, 4), -abs(floats(1, 3, 2))]
    add_contrib(cases, "LinearAttention", [*inputs, abs(floats(1, 3, 2))], 2, q_num_heads=2, kv_num_heads=2)
    cases.check()


def test_text(cases):
    texts = np.array([["Grüße, a  world!", ""], ["один и два;три", "x"]], object)
    for mark in (0, 1):
        common = {"mark": mark, "pad_value": "#"}
        for least in (1, 2):
            for expression in ("[a-zA-Z0-9_]+", r"\pL*", "a|a  w"):
                add_contrib(cases, "Tokenizer", [texts], tokenexp=expression, mincharnum=least, **common)
            add_contrib(cases, "Tokenizer", [texts], separators=[" ", "[,;]"], mincharnum=least, **common)
        add_contrib(cases, "Tokenizer", [texts[0]], separators=[""], mincharnum=1, **common)
        add_contrib(cases, "Tokenizer", [texts[0]], tokenexp=".", mincharnum=1, **common)
        add_contrib(cases, "Tokenizer", [texts[0]], tokenexp="[0-9]", mincharnum=1, **common)
    for values in (texts, integers(1000, 5) - 500, integers(1000, 5, dtype=np.int64), floats(4)):
        add_contrib(cases, "MurmurHash3", [values])
        add_contrib(cases, "MurmurHash3", [values], seed=42, positive=0)
    cases.check()
