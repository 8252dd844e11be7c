"""Convolutions with few output channels in a group, which take routes of their own."""

import numpy as np
import pytest
from support import program
from support.cases import Cases
from support.oracles import add_from_onnxruntime

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("image", "weights", "attributes", "by_columns"),
    [
        ((2, 34, 40), (34, 1, 32), {"strides": [8]}, True),
        ((2, 16, 300), (16, 1, 12), {"strides": [2], "pads": [5, 2], "group": 16}, True),
        ((1, 8, 20, 21), (8, 3, 3, 2), {"strides": [2, 3], "output_padding": [1, 2], "group": 2}, True),
        ((1, 8, 20, 21), (8, 2, 3, 3), {"strides": [2, 2], "dilations": [2, 1], "pads": [5, 0, 1, 4]}, True),
        ((1, 8, 6, 7, 8), (8, 2, 3, 3, 3), {"strides": [2, 2, 2], "auto_pad": "SAME_LOWER"}, True),
        ((1, 8, 20, 21), (8, 5, 3, 3), {"strides": [2, 2]}, False),
        ((1, 16, 300), (16, 1, 31), {"group": 16}, False),
    ],
)
def test_transposed(tmp_path, image, weights, attributes, by_columns):
    cases = Cases(tmp_path)
    inputs = [floats(*image), floats(*weights), floats(weights[1] * attributes.get("group", 1))]
    add_from_onnxruntime(cases, "ConvTranspose", inputs[:2], **attributes)
    add_from_onnxruntime(cases, "ConvTranspose", inputs, constant=(1, 2), **attributes)
    cases.check(atol=1e-4)
    plan = program.run("inspect", tmp_path / "0001_ConvTranspose" / "model.onnx", "--plan").stdout
    assert ("Col2Im" in plan) == by_columns


def test_depthwise_with_several_filters_or_three_dimensions(tmp_path):
    cases = Cases(tmp_path)
    for image, weights in [((2, 5, 9, 8), (10, 1, 3, 3)), ((2, 5, 4, 9, 8), (5, 1, 3, 3, 3))]:
        inputs = [floats(*image), floats(*weights), floats(weights[0])]
        add_from_onnxruntime(cases, "Conv", inputs, constant=(1, 2), group=5, auto_pad="SAME_UPPER")
    cases.check(atol=1e-4)
