"""Rows for the table of bad models: the 8-bit operators."""

import numpy as np
from onnx import helper
from support.cases import make_model

ONE, ZERO = np.float32(1), np.uint8(0)


def ones(*shape, dtype=np.uint8):
    return np.ones(shape, dtype)


def floats(*shape):
    return ones(*shape, dtype=np.float32)


def microsoft(op, *inputs, **attributes):
    """One node that reads constants. None leaves an input out."""
    names = ["" if array is None else f"c{index}" for index, array in enumerate(inputs)]
    constants = {name: array for name, array in zip(names, inputs, strict=True) if name}
    node = helper.make_node(op, names, ["y"], domain="com.microsoft", **attributes)
    return make_model([node], {"x": ONE}, ["y"], constants)


def lstm(r, r_scale):
    parameters = [floats(1), ones(1), r_scale, ones(1)]
    return microsoft("DynamicQuantizeLSTM", floats(2, 1, 3), ones(1, 3, 8), r, *[None] * 5, *parameters)


def conv(image, bias):
    inputs = [image, ONE, ZERO, ones(2, 3, 1, 1), ONE, ZERO, ONE, ZERO, bias]
    return microsoft("QLinearConv", *inputs, channels_last=1)


QUANTIZED = {
    "quantizing without a scale": (microsoft("QuantizeLinear", floats(2)), "needs a value and a scale"),
    "quantized with too few scales": (
        microsoft("DequantizeLinear", ones(2, 3), floats(2)),
        "must have the shape [3]",
    ),
    "quantized where with many scales": (
        microsoft("QLinearWhere", True, ones(2), floats(2), ZERO, ones(2), ONE, ZERO, ONE, ZERO),
        "one scale",
    ),
    "quantized sum without an output scale": (microsoft("QLinearAdd", *[ones(2), ONE, ZERO] * 2), "input 6"),
    "quantized convolution with its channels first": (conv(ones(1, 3, 2, 2), None), "do not fit"),
    "quantized convolution with a float bias": (
        conv(ones(1, 2, 2, 3), floats(2)),
        "the bias must be int32[2]",
    ),
    "quantized with too few column scales": (
        microsoft("DynamicQuantizeMatMul", floats(1, 2), ones(2, 3), floats(2)),
        "each of their 3 columns",
    ),
    "quantized with too short a bias": (
        microsoft("MatMulIntegerToFloat", ones(1, 2), ones(2, 3), ONE, ONE, None, None, floats(2)),
        "the bias must have the shape [3]",
    ),
    "quantized LSTM with R untransposed": (lstm(ones(1, 8, 2), floats(1)), "must be bytes of the shape"),
    "quantized LSTM with too few scales": (lstm(ones(1, 2, 8), floats(1, 7)), "the scale of R"),
}
