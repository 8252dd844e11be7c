"""Each rewrite on a graph where it fires and on near misses where it must not, against the plain path."""

import functools
import json

import numpy as np
import onnx
import pytest
from onnx import helper
from support.cases import make_model

IMAGE = (1, 32, 24, 24)
TOKENS = (2, 6, 8)


class Graph:
    """`g.Relu(x)` adds a node. Tuples become seeded weights of that shape; numbers and lists, constants."""

    def __init__(self):
        self.nodes, self.inputs, self.constants = [], {}, {}
        self.random = np.random.RandomState(0)

    def input(self, shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.random.uniform(-1, 1, shape).astype("float32")
        return name

    def operand(self, value):
        if isinstance(value, str):
            return value
        name = f"c{len(self.constants)}"
        if isinstance(value, tuple):
            value = self.random.uniform(0.01, 0.1, value)
        self.constants[name] = np.array(value, "int64" if isinstance(value, list) else "float32")
        return name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = f"v{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, [self.operand(x) for x in inputs], [name], **attributes))
            return name

        return add

    def conv(self, x):
        return self.Conv(x, (32, 32, 3, 3), (32,), pads=[1] * 4)

    def mobile_block(self, side, stride=1, pads=(0, 0, 0, 0)):
        self.wide = self.HardSwish(self.Conv(self.input((2, 8, side, 60)), (48, 8, 1, 1), (48,), pads=pads))
        return self.Relu(self.Conv(self.wide, (48, 1, 3, 3), group=48, strides=[stride] * 2, pads=[1] * 4))

    def batch_norm(self, x):
        return self.BatchNormalization(x, (32,), (32,), (32,), (32,))

    def pool(self, x, size=2):
        return self.MaxPool(x, kernel_shape=[size, size], strides=[2, 2])

    def gelu(self, x, root=2**0.5):
        return self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, root)), 1)), 0.5)

    def normalised(self, x, axis=-1):
        centred = self.Sub(x, self.ReduceMean(x, [axis]))
        return self.Div(centred, self.Sqrt(self.Add(self.ReduceMean(self.Pow(centred, 2), [axis]), 1e-5)))

    def attention(self, x, axis=-1):
        q, k, v = (self.Reshape(self.MatMul(x, (8, 8)), [2, 6, 2, 4]) for _ in range(3))
        scores = self.MatMul(self.Transpose(q, perm=[0, 2, 1, 3]), self.Transpose(k, perm=[0, 2, 3, 1]))
        self.weights = self.Softmax(self.Add(self.Div(scores, 2), self.input((2, 1, 1, 6))), axis=axis)
        return self.Transpose(
            self.MatMul(self.weights, self.Transpose(v, perm=[0, 2, 1, 3])), perm=[0, 2, 1, 3]
        )

    def rms(self, x, axis=-1):
        return self.Sqrt(self.Add(self.ReduceMean(self.Pow(x, 2), [axis]), 1e-5))

    def masked_attention(self, x, fill):
        """Scores reach the hundreds, and the mask hides some rows altogether."""
        scores = self.Mul(self.MatMul(x, self.Transpose(x, perm=[0, 2, 1])), 50)
        hidden = self.Greater(self.Add(self.input((6, 1)), self.Mul(self.input((6, 6)), 0.2)), 0.2)
        return self.MatMul(self.Softmax(self.Where(hidden, fill, scores)), x)

    def grouped_concat(self, *parts):
        return self.Reshape(
            self.Concat(*(self.Reshape(x, [1, 4, 8, 24, 24]) for x in parts), axis=2), [1, 64, 24, 24]
        )

    def pixel_shuffle(self, x):
        blocks = self.Transpose(self.Reshape(x, [1, 8, 2, 2, 24, 24]), perm=[0, 1, 4, 2, 5, 3])
        return self.Reshape(blocks, [1, 8, 48, 48])

    def fold(self, columns):
        return self.Col2Im(columns, [3, 4], [2, 2])


def image(build):
    return lambda g: build(g, g.input(IMAGE))


def tokens(build):
    return lambda g: build(g, g.input(TOKENS))


# The steps that must be left, or with "!" in front an operator that must not be among them.
CASES = {
    "conv takes batch norm, residual and activation": (
        image(lambda g, x: g.Relu(g.Add(g.batch_norm(g.conv(x)), x))),
        "Transpose FusedConv Transpose",
    ),
    "an output stops fusion": (
        image(lambda g, x: [y := g.conv(x), g.Relu(y)]),
        "Transpose FusedConv Transpose Relu Transpose",
    ),
    "an activation stops the residual": (
        image(lambda g, x: g.Add(g.Relu(g.conv(x)), x)),
        "Transpose FusedConv Add Transpose",
    ),
    "a scale by row is not folded": (
        image(lambda g, x: g.Mul(g.conv(x), (24, 1))),
        "Transpose FusedConv Mul Transpose",
    ),
    "a 2x2 pool is fused": (image(lambda g, x: g.pool(g.Relu(g.conv(x)))), "Transpose FusedConv Transpose"),
    "a 3x3 pool is not": (
        image(lambda g, x: g.pool(g.conv(x), 3)),
        "Transpose FusedConv ChannelsLastMaxPool Transpose",
    ),
    "a mobile block": (lambda g: g.mobile_block(400, stride=2), "Transpose ExpandedConv Transpose"),
    "one that fits the cache": (lambda g: g.mobile_block(6), "!ExpandedConv"),
    "one whose wide image is an output": (lambda g: [g.mobile_block(600), g.wide], "!ExpandedConv"),
    "one whose first step pads": (lambda g: g.mobile_block(600, pads=(1, 0, 0, 0)), "!ExpandedConv"),
    "a transpose rises above a resize": (
        image(lambda g, x: g.Resize(g.conv(x), "", "", [1, 32, 72, 96], mode="linear")),
        "Transpose FusedConv Transpose Resize",
    ),
    "but not above one that is read again": (
        image(lambda g, x: [y := g.Resize(g.conv(x), "", "", [1, 32, 72, 96]), g.conv(y)]),
        "Transpose FusedConv Resize Transpose FusedConv Transpose",
    ),
    "lone batch norm": (image(lambda g, x: g.Relu(g.batch_norm(x))), "FusedElementwise"),
    "batch norm with computed statistics": (
        image(lambda g, x: g.BatchNormalization(x, g.input((32,)), (32,), (32,), (32,))),
        "BatchNormalization",
    ),
    "zero pad": (image(lambda g, x: g.conv(g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 1]))), "!Pad"),
    "pad with ones": (
        image(lambda g, x: g.conv(g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 1], 1))),
        "Pad Transpose FusedConv Transpose",
    ),
    "layout passes through reshapes and concat": (
        image(lambda g, x: g.Conv(g.grouped_concat(y := g.conv(x), g.conv(y)), (8, 16, 1, 1), group=4)),
        "Transpose FusedConv FusedConv Concat FusedConv Transpose",
    ),
    "layout stops at a reshape that mixes axes": (
        image(lambda g, x: g.Relu(g.Reshape(g.conv(x), [768, 24]))),
        "Transpose FusedConv Transpose Relu",
    ),
    "transposes cancel": (
        tokens(lambda g, x: g.Transpose(g.Relu(g.Transpose(x, perm=[2, 0, 1])), perm=[1, 2, 0])),
        "Relu",
    ),
    "depth to space stays channels-last": (
        image(lambda g, x: g.Conv(g.DepthToSpace(g.conv(x), blocksize=2, mode="CRD"), (4, 8, 1, 1))),
        "Transpose FusedConv DepthToSpace FusedConv Transpose",
    ),
    "transposes merge across a reshape": (
        image(lambda g, x: g.Conv(g.pixel_shuffle(g.conv(x)), (4, 8, 1, 1))),
        "Transpose FusedConv Transpose FusedConv Transpose",
    ),
    "but not across one that mixes their axes": (
        tokens(lambda g, x: g.Transpose(g.Reshape(g.Transpose(x, perm=[0, 2, 1]), [2, 3, 16]))),
        "Transpose Transpose",
    ),
    "a clip without an upper bound keeps infinity": (
        tokens(lambda g, x: g.Clip(g.MatMul(g.Div(g.Abs(x), 0), (8, 5)), 0)),
        "FusedElementwise Linear",
    ),
    "a long chain of shifts is folded only in part": (
        image(lambda g, x: functools.reduce(g.Add, [1] * 30, g.conv(x))),
        "Transpose FusedConv FusedElementwise Transpose",
    ),
    "col2im reads a linear layer directly": (
        tokens(lambda g, x: g.fold(g.Transpose(g.MatMul(x, (8, 12)), perm=[0, 2, 1]))),
        "Linear ChannelsLastCol2Im Transpose",
    ),
    "col2im stays channels-first": (lambda g: g.fold(g.input((2, 12, 6))), "Col2Im"),
    "linear takes bias and gelu": (tokens(lambda g, x: g.gelu(g.Add(g.MatMul(x, (8, 5)), (5,)))), "Linear"),
    "an addend that grows the product": (tokens(lambda g, x: g.Add(g.MatMul(x, (8, 1)), (5,))), "Linear Add"),
    "gemm with alpha": (lambda g: g.Gemm(g.input((3, 8)), (8, 5), alpha=2.0), "!Linear"),
    "gelu": (tokens(lambda g, x: g.gelu(x)), "Gelu"),
    "not quite gelu": (tokens(lambda g, x: g.gelu(x, 1.4)), "!Gelu"),
    "swish": (tokens(lambda g, x: g.Mul(x, g.Sigmoid(x))), "Swish"),
    "a gate on another value": (tokens(lambda g, x: g.Mul(x, g.Sigmoid(g.input(TOKENS)))), "!Swish"),
    "layer norm": (tokens(lambda g, x: g.Add(g.Mul(g.normalised(x), (8,)), (8,))), "LayerNormalization"),
    "layer norm scaled along another axis": (
        tokens(lambda g, x: g.Mul(g.normalised(x), (6, 1))),
        "LayerNormalization Mul",
    ),
    "normalised over a middle axis": (tokens(lambda g, x: g.normalised(x, 1)), "!LayerNormalization"),
    "layer norm over the channels": (
        image(lambda g, x: g.Mul(g.normalised(g.conv(x), 1), (32, 1, 1))),
        "Transpose FusedConv LayerNormalization Transpose",
    ),
    "rms norm": (tokens(lambda g, x: g.Mul((8,), g.Mul(x, g.Div(1, g.rms(x))))), "RMSNormalization"),
    "rms norm takes no bias": (tokens(lambda g, x: g.Add(g.Div(x, g.rms(x)), (8,))), "RMSNormalization Add"),
    "centred along another axis": (
        tokens(lambda g, x: g.Mul(d := g.Sub(x, g.ReduceMean(x, [1])), g.Reciprocal(g.rms(d)))),
        "ReduceMean Sub RMSNormalization",
    ),
    "twice the reciprocal": (tokens(lambda g, x: g.Mul(x, g.Div(2, g.rms(x)))), "!RMSNormalization"),
    "the rms of another value": (tokens(lambda g, x: g.Div(x, g.rms(g.input(TOKENS)))), "!RMSNormalization"),
    "masked fill": (tokens(lambda g, x: g.masked_attention(x, -1e9)), "!Softmax"),
    "a fill that scores can reach": (tokens(lambda g, x: g.masked_attention(x, -100)), "!Softmax"),
    "attention": (tokens(lambda g, x: g.attention(x)), "ParallelLinear FusedAttention"),
    "attention whose weights are an output": (
        tokens(lambda g, x: [g.attention(x), g.weights]),
        "!FusedAttention",
    ),
    "softmax over the queries": (tokens(lambda g, x: g.attention(x, 2)), "!FusedAttention"),
    "linears of different inputs": (
        tokens(lambda g, x: [g.MatMul(x, (8, 8)), g.MatMul(g.input(TOKENS), (8, 8))]),
        "Linear Linear",
    ),
    "duplicates merge": (tokens(lambda g, x: [g.Softmax(x), g.Softmax(x)]), "Softmax"),
    "other attributes are no duplicate": (
        tokens(lambda g, x: [g.Softmax(x, axis=1), g.Softmax(x, axis=2)]),
        "Softmax Softmax",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_rewrite(name, onnxrun, tmp_path):
    build, wanted = CASES[name]
    g = Graph()
    outputs = build(g)
    model = tmp_path / "model.onnx"
    onnx.save(make_model(g.nodes, g.inputs, np.atleast_1d(outputs).tolist(), g.constants), model)
    np.savez(tmp_path / "inputs.npz", **g.inputs)
    given = (model, "--input", tmp_path / "inputs.npz", "--threads", 2)

    ops = [step["op"] for step in json.loads(onnxrun("inspect", *given, "--plan", "--json").stdout)["steps"]]
    if wanted.startswith("!"):
        assert wanted[1:] not in ops
    else:
        assert sorted(ops) == sorted(wanted.split())

    for level in ("off", "full"):
        onnxrun(*given, "--optimize", level, "--output", tmp_path / f"{level}.npz")
    plain, fast = np.load(tmp_path / "off.npz"), np.load(tmp_path / "full.npz")
    for key in plain:
        np.testing.assert_allclose(fast[key], plain[key], rtol=1e-3, atol=1e-4)
