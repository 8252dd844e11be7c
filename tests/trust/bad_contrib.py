"""Nodes of ONNX Runtime's own operators that must be refused, as in bad_models."""

import numpy as np
from onnx import helper, numpy_helper
from support.models import parse


def node(text, domain="com.microsoft", **constants):
    """One node that reads constants. A tuple stands for ones of that shape."""
    model = parse(f"g (float x) => (y) {{ y = {domain}.{text} }}")
    model.opset_import.append(helper.make_opsetid(domain, 1))
    for name, value in constants.items():
        array = np.ones(value, np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def nbits(attributes="K=32, N=2, block_size=16", more="", **changes):
    constants = {"a": (1, 32), "b": np.zeros((2, 2, 8), np.uint8), "s": (2, 2)} | changes
    return node(f"MatMulNBits<{attributes}>(a, b, s{more})", **constants)


def grouped(attributes="num_heads=4, kv_num_heads=2", more="", **changes):
    constants = {"q": (1, 2, 32), "p": (1, 2, 3, 4), "n": np.int32([4]), "t": np.int32(5)} | changes
    return node(f"GroupQueryAttention<{attributes}>(q, , , p, p, n, t{more})", **constants)


TOKENS, WEIGHTS, BYTES = (2, 3, 4), (4, 12), np.zeros(16, np.uint8)
IDS, TEXT = np.int32([[0, 1]]), np.array(["a"], object)

BAD_CONTRIB = {
    "saved for one CPU": (node("Conv(x, x)", "com.microsoft.nchwc"), "NCHWc", "ORT_ENABLE_EXTENDED"),
    "search in the graph": (node("BeamSearch(x)"), "BeamSearch", "export the encoder"),
    "bias of another length": (node("BiasGelu(a, b)", a=TOKENS, b=(5,)), "BiasGelu", "[5]"),
    "gate left out": (node("GatedAdd(a, a)", a=TOKENS), "GatedAdd", "missing"),
    "unknown activation": (node('FusedGemm<activation="Loop">(a, a)', a=(2, 2)), '"Loop" is unknown'),
    "Clip with one bound": (
        node('FusedConv<activation="Clip", activation_params=[0.0]>(a, a)', a=(1, 1, 2, 2)),
        "1 parameters",
    ),
    "fused product that does not fit": (
        node("FusedMatMul<transB=1>(a, w)", a=TOKENS, w=WEIGHTS),
        "FusedMatMul",
    ),
    "unknown metric": (node('CDist<metric="yule">(a, a)', a=(2, 2)), "yule", "euclidean"),
    "skip of another shape": (
        node("SkipLayerNormalization(a, w, g)", a=TOKENS, w=WEIGHTS, g=(4,)),
        "[4, 12]",
    ),
    "segments without a table": (
        node("EmbedLayerNormalization(i, i, w, w, , g, g)", i=IDS, w=WEIGHTS, g=(12,)),
        "together",
    ),
    "no heads": (node("Attention<num_heads=0>(a, w)", a=TOKENS, w=WEIGHTS), "num_heads is 0"),
    "weights that are not three": (node("Attention<num_heads=2>(a, w)", a=TOKENS, w=(4, 8)), "8 columns"),
    "lengths of another batch": (
        node("Attention<num_heads=2>(a, w, , m)", a=TOKENS, w=WEIGHTS, m=np.int32([1, 1, 1])),
        "3 lengths",
    ),
    "heads that do not divide": (
        node("MultiHeadAttention<num_heads=3>(a, a, a)", a=TOKENS),
        "does not divide",
    ),
    "angles of one dimension": (node("RotaryEmbedding(a, i, c, c)", a=TOKENS, i=[0], c=(2,)), "cos_cache"),
    "groups that do not divide": (grouped("num_heads=5, kv_num_heads=2"), "kv_num_heads"),
    "past of other heads": (grouped(p=(1, 3, 3, 4)), "the past must be [1, 2, any length, 4]"),
    "lengths for another batch": (grouped(n=np.int32([4, 4])), "seqlens_k must be int32[1]"),
    "total below the prompt": (grouped(t=np.int32(1)), "total_sequence_length is 1"),
    "angles too wide": (grouped("num_heads=4, kv_num_heads=2, do_rotary=1", ", c, c", c=(9, 3)), "cos_cache"),
    "three bits": (nbits("K=32, N=2, block_size=16, bits=3"), "bits is 3"),
    "odd block": (nbits("K=32, N=2, block_size=24"), "block_size is 24"),
    "too few codes": (nbits("K=32, N=3, block_size=16"), "48 bytes of weights"),
    "huge K": (nbits(f"K={2**62}, N=64, block_size=16"), "MatMulNBits"),
    "too few scales": (nbits(s=(3,)), "4 scales"),
    "too few zero points": (nbits(more=", z", z=np.uint8([1])), "2 zero points"),
    "short g_idx": (nbits(more=", , g", g=np.int32([0])), "g_idx has 1"),
    "short bias": (nbits(more=", , , c", c=(1,)), "bias"),
    "rows of another depth": (nbits(a=(1, 31)), "[1, 31]"),
    "too few absmax": (
        node("MatMulBnb4<K=16, N=2, block_size=16, quant_type=1>(a, b, s)", a=(1, 16), b=BYTES, s=(1,)),
        "2 scales",
    ),
    "table with too few scales": (
        node("GatherBlockQuantized<block_size=16>(b, i, s)", b=BYTES[None], i=[0], s=(1, 1)),
        "scales of [1, 2]",
    ),
    "sections of another sum": (
        node(
            "MRotaryEmbedding<mrope_section=[1, 1, 1]>(a, i, c, c)",
            a=TOKENS,
            i=np.zeros((3, 2, 3), int),
            c=(5, 2),
        ),
        "mrope_section",
    ),
    "router for other experts": (node("MoE(a, r, w, , w)", a=(2, 4), r=(2, 3), w=(2, 4, 4)), "3 experts"),
    "router for other tokens": (node("MoE(a, r, w, , w)", a=(5, 4), r=(3, 2), w=(2, 4, 4)), "5 tokens"),
    "experts without scales": (
        node("QMoE(a, r, w, , , w)", a=(1, 8), r=(1, 1), w=BYTES.reshape(1, 4, 4)),
        "missing",
    ),
    "experts' blocks without a size": (
        node(
            "QMoE(a, r, w, s, , w, s)", a=(1, 32), r=(1, 1), w=np.zeros((1, 32, 16), np.uint8), s=(1, 32, 2)
        ),
        "the scales are",
    ),
    "window longer than its axis": (node("UnfoldTensor<size=5>(a)", a=TOKENS), "windows of 5"),
    "inverse of an oblong": (node("Inverse(w)", w=WEIGHTS), "square"),
    "broken token pattern": (
        node('Tokenizer<mark=0, mincharnum=1, pad_value="#", tokenexp="(">(t)', t=TEXT),
        "pattern is not valid",
    ),
}
