"""The operators that ONNX has dropped, and standard ones under too low an opset."""

import numpy as np
import pytest
from support.cases import Cases, refusal
from support.oracles import add_from_onnxruntime

X = np.random.default_rng(0).standard_normal((2, 3, 5, 6)).astype(np.float32)


def test_they_match_onnxruntime(tmp_path):
    cases = Cases(tmp_path)
    for op, attributes in [
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Crop", {"border": [1, 2, 3, 0]}),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [2, 4]}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("MeanVarianceNormalization", {}),
        ("MeanVarianceNormalization", {"across_channels": 1}),
        ("MeanVarianceNormalization", {"normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ThresholdedRelu", {"alpha": 0.3}),
    ]:
        add_from_onnxruntime(cases, op, [X], opset=7, **attributes)
    add_from_onnxruntime(cases, "LayerNormalization", [X, X[0, 0, 0], X[1, 0, 0]], opset=11)
    add_from_onnxruntime(cases, "DynamicSlice", [X, np.int64([1]), np.int64([-1]), np.int64([3])], opset=9)
    filled = np.full((2, 3, 4), 1.5, np.float32)
    cases.add(
        "ConstantFill", [np.int64([2, 3])], [filled], opset=7, input_as_shape=1, extra_shape=[4], value=1.5
    )
    cases.check()


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Crop", {"border": [4, 0, 4, 0]}, "do not fit the image"),
        ("Crop", {"border": [1]}, "4 and 2 values"),
        ("ImageScaler", {"bias": [1.0]}, "3 channels, but 1 biases"),
        ("ConstantFill", {"extra_shape": [-1]}, "negative"),
    ],
)
def test_refusals(tmp_path, op, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, [X], [X], opset=7, **attributes))
