"""Quantised graphs become integer graphs, and their near misses do not. Both against the plain path."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from optimize.test_rewrites import Graph
from support.cases import make_model

IMAGE, TOKENS = (1, 16, 8, 8), (2, 6, 16)


class Quantized(Graph):
    """Arrays become constants as they are. Scales are powers of two, so that both paths round alike."""

    def operand(self, value):
        if not isinstance(value, np.ndarray | np.generic):
            return super().operand(value)
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def q(self, x, scale=2**-6, zero=120, dtype="uint8"):
        zero = np.array(zero, dtype)
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)

    def integers(self, *shape):
        return self.random.randint(-128, 128, shape).astype("int8")

    def scales(self, *shape):
        return np.float32(2.0 ** self.random.randint(-11, -8, shape))

    def w(self, *shape, axis=0):
        return self.DequantizeLinear(self.integers(*shape), self.scales(shape[axis]), axis=axis)

    def conv(self, x, groups=1, axis=0):
        return self.Conv(x, self.w(16, 16 // groups, 3, 3, axis=axis), self.w(16), pads=[1] * 4, group=groups)

    def swish(self, x):
        return self.q(self.Mul(x, self.q(self.Sigmoid(x), 2**-8, 0)))

    def dynamically(self, x):
        names = [f"v{len(self.nodes)}_{part}" for part in ("bytes", "scale", "zero")]
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], names))
        return names

    def scaled(self, parts, scales=(16,), op="MatMulInteger", weights=(16, 16)):
        x, scale, zero = parts
        self.sums = getattr(self, op)(x, self.integers(*weights), zero)
        return self.Mul(
            self.Cast(self.sums, to=onnx.TensorProto.FLOAT), self.Mul(scale, self.scales(*scales))
        )


def image(build):
    return lambda g: build(g, g.q(g.input(IMAGE)))


def tokens(build):
    return lambda g: build(g, g.input(TOKENS))


# The steps that must be left, apart from transposes; Q and DQ stand for QuantizeLinear and DequantizeLinear.
CASES = {
    "conv takes relu and quantisation": (image(lambda g, x: g.q(g.Relu(g.conv(x)))), "Q QuantizedConv DQ"),
    "conv takes swish and a residual": (
        image(lambda g, x: g.q(g.Relu(g.Add(g.swish(g.q(g.conv(x, 16))), x)))),
        "Q QuantizedConv DQ",
    ),
    "conv gives floats": (image(lambda g, x: g.HardSwish(g.conv(x, 2))), "Q QuantizedConv"),
    "floats that are read again": (image(lambda g, x: [y := g.conv(x), g.q(y)]), "Q QuantizedConv Q DQ"),
    "bytes that are read again": (
        image(lambda g, x: [y := g.q(g.conv(x)), g.swish(y)]),
        "Q QuantizedConv DQ QuantizedTable DQ",
    ),
    "a transposed convolution that tiles": (
        image(lambda g, x: g.q(g.ConvTranspose(x, g.w(16, 5, 2, 3, axis=1), g.w(5), strides=[2, 3]))),
        "Q QuantizedMatMul DQ",
    ),
    "a transposed convolution that overlaps": (
        image(lambda g, x: g.ConvTranspose(x, g.w(16, 8, 3, 3, axis=1), strides=[2, 2])),
        "Q DQ FusedConvTranspose",
    ),
    "scales by input channel": (image(lambda g, x: g.conv(x, axis=1)), "Q DQ FusedConv"),
    "narrow groups": (image(lambda g, x: g.conv(x, 4)), "Q DQ FusedConv"),
    "an input of 16 bits": (lambda g: g.conv(g.q(g.input(IMAGE), dtype="int16")), "Q DQ FusedConv"),
    "a negative scale": (lambda g: g.conv(g.q(g.input(IMAGE), -(2**-6))), "Q DQ FusedConv"),
    "pool, resize and concat stay in bytes": (
        image(lambda g, x: g.q(g.Concat(x, g.Resize(g.pool(g.q(g.conv(x))), "", "", list(IMAGE)), axis=1))),
        "Q QuantizedConv QuantizedPool Resize Concat DQ",
    ),
    "a pool that spells out its defaults": (
        image(
            lambda g, x: g.MaxPool(g.q(g.conv(x)), kernel_shape=[3, 3], storage_order=0, auto_pad="NOTSET")
        ),
        "Q QuantizedConv QuantizedPool DQ",
    ),
    "squeeze and excitation": (
        image(lambda g, x: g.q(g.Mul(y := g.q(g.conv(x)), g.q(g.GlobalAveragePool(y))))),
        "Q QuantizedConv QuantizedPool QuantizedArithmetic DQ",
    ),
    "a function that differs by column": (tokens(lambda g, x: g.q(g.Sub(g.q(x), (16,)))), "Q DQ Sub Q DQ"),
    "matmul takes a bias": (
        tokens(lambda g, x: g.q(g.Add(g.MatMul(g.q(x), g.w(16, 5, axis=1)), g.w(5)))),
        "Q QuantizedMatMul DQ",
    ),
    "weights transposed as floats": (
        tokens(lambda g, x: g.MatMul(g.q(x), g.Transpose(g.w(300, 16)))),
        "Q QuantizedMatMul",
    ),
    "gemm after flatten": (
        image(lambda g, x: g.Gemm(g.Flatten(x, axis=2), g.w(5, 64), g.w(5), transB=1)),
        "Q QuantizedMatMul",
    ),
    "two computed operands": (
        tokens(lambda g, x: g.MatMul(g.q(x), g.q(g.input((2, 16, 3)), zero=-5, dtype="int8"))),
        "Q Q QuantizedMatMul",
    ),
    "sums that could pass 32 bits": (
        lambda g: g.MatMul(g.q(g.input((1, 33_100))), g.q(g.input((33_100, 1)))),
        "Q Q DQ DQ MatMul",
    ),
    "an embedding stays in bytes": (
        lambda g: g.Gather(g.DequantizeLinear(g.integers(9, 4), 0.5), g.ArgMax(g.input((3, 9)), axis=1)),
        "ArgMax Gather DQ",
    ),
    "an embedding with a scale for each row": (
        lambda g: g.Gather(g.w(9, 4), g.ArgMax(g.input((3, 9)), axis=1)),
        "ArgMax Gather Gather DQ Mul",
    ),
    "dynamic quantisation with bias, residual and activation": (
        tokens(lambda g, x: g.Relu(g.Add(g.Add(g.scaled(g.dynamically(x)), (16,)), x))),
        "QuantizedMatMul",
    ),
    "dynamic quantisation for two products": (
        tokens(lambda g, x: [g.scaled(parts := g.dynamically(x)), g.scaled(parts, ())]),
        "DynamicQuantizeLinear QuantizedMatMul QuantizedMatMul",
    ),
    "a dynamic convolution": (
        lambda g: g.scaled(g.dynamically(g.input(IMAGE)), (5, 1, 1), "ConvInteger", (5, 16, 3, 3)),
        "QuantizedConv",
    ),
    "a scale for each row": (
        tokens(lambda g, x: g.scaled(g.dynamically(x), (6, 1), weights=(16, 6))),
        "DynamicQuantizeLinear QuantizedMatMul Mul FusedElementwise",
    ),
    "sums that are read again": (
        tokens(lambda g, x: [g.scaled(g.dynamically(x)), g.sums]),
        "DynamicQuantizeLinear QuantizedMatMul Mul FusedElementwise",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_quantized_graph(name, onnxrun, tmp_path):
    build, wanted = CASES[name]
    g = Quantized()
    outputs = np.atleast_1d(build(g)).tolist()
    onnx.save(make_model(g.nodes, g.inputs, outputs, g.constants), tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **g.inputs)
    given = (tmp_path / "model.onnx", "--input", tmp_path / "inputs.npz")

    short = {"QuantizeLinear": "Q", "DequantizeLinear": "DQ"}
    steps = json.loads(onnxrun("inspect", *given, "--plan", "--json").stdout)["steps"]
    ops = [short.get(step["op"], step["op"]) for step in steps if step["op"] != "Transpose"]
    assert sorted(ops) == sorted(wanted.split())

    onnxrun(*given, "--optimize", "off", "--output", tmp_path / "plain.npz")
    onnxrun(*given, "--expect", tmp_path / "plain.npz", "--rtol", 1e-4, "--atol", 1e-4)


def test_verify_forgives_ties(onnxrun, tmp_path):
    """A quarter of the averages of four bytes are ties, which the two paths round differently."""
    g = Quantized()
    pooled = g.AveragePool(g.q(g.conv(g.q(g.input(IMAGE))), 0.0123), kernel_shape=[2, 2])
    y = g.q(g.conv(g.q(pooled, 0.0123)))
    onnx.save(make_model(g.nodes, g.inputs, [y], g.constants), tmp_path / "model.onnx")
    given = (tmp_path / "model.onnx", "--random")
    onnxrun(*given, "--optimize", "off", "--output", tmp_path / "plain.npz")
    onnxrun(*given, "--expect", tmp_path / "plain.npz", expect=1)
    assert json.loads(onnxrun("verify", *given, "--json").stdout)["compared"] >= 4
