"""Softmax and the normalisations."""

import numpy as np
import pytest
from support.cases import Cases, refusal

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def softmax(x, axis):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def standardized(x, axis, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


def test_softmax(tmp_path):
    cases = Cases(tmp_path)
    for dtype in [np.float16, np.float32, np.float64]:
        x = floats(3, 20, 9).astype(dtype)
        for axis in range(3):
            flattened = tuple(range(axis, 3))
            cases.add("Softmax", [x], [softmax(x.astype(float), axis).astype(dtype)], axis=axis)
            cases.add(
                "LogSoftmax",
                [x],
                [np.log(softmax(x.astype(float), flattened)).astype(dtype)],
                opset=11,
                axis=axis,
            )
    special = np.float32([[np.nan, 0], [-np.inf, 0], [-np.inf, -np.inf], [1e30, 1e30]])
    cases.add("Softmax", [special], [np.float32([[np.nan, np.nan], [0, 1], [np.nan, np.nan], [0.5, 0.5]])])
    cases.add("Softmax", [floats(2, 0)], [floats(2, 0)])
    cases.check()


def test_layer_and_rms_normalization(tmp_path):
    cases = Cases(tmp_path)
    x = floats(3, 4, 4) + np.float32(1e4)
    for scale, bias in [((4, 4), (1, 4, 4)), ((4,), (4, 1)), ((), (4, 4)), ((3, 4, 1), (3, 1, 1))]:
        scale, bias = floats(*scale), floats(*bias)
        y = standardized(x, (1, 2)) * scale + bias
        mean = x.mean((1, 2), keepdims=True)
        inverse = 1 / np.sqrt(x.astype(float).var((1, 2), keepdims=True) + 1e-5)
        cases.add("LayerNormalization", [x, scale, bias], [np.float32(y), mean, np.float32(inverse)], axis=1)
        rms = np.sqrt((x * x).mean((1, 2), keepdims=True) + np.float32(1e-5))
        cases.add("RMSNormalization", [x, scale], [x / rms * scale], opset=23, axis=1)
    for dtype in [np.float16, np.float64]:
        x, scale = floats(2, 9).astype(dtype), floats(9).astype(dtype)
        mean = np.float32(x.astype(float).mean(1, keepdims=True))
        cases.add("LayerNormalization", [x, scale], [(standardized(x, 1) * scale).astype(dtype), mean])
        y = (standardized(x, 1) * scale + scale[0]).astype(dtype)
        cases.add("LayerNormalization", [x, scale, scale[:1]], [y, mean])
    huge = np.float32([[1e30, 1e30, 1e30, 1e30]])
    cases.add("LayerNormalization", [huge, floats(4)], [0 * huge])
    cases.add("LayerNormalization", [floats(0, 3), floats(3)], [floats(0, 3)])
    cases.check()


def test_group_and_instance_normalization(tmp_path):
    cases = Cases(tmp_path)
    for spatial in [(), (5,), (3, 7)]:
        x, scale, bias = floats(2, 6, *spatial), floats(6), floats(6)

        def expected(groups, scale, bias, x=x):
            y = standardized(x.reshape(2, groups, -1), 2).reshape(2, len(scale), -1)
            return [np.float32(y * scale[:, None] + bias[:, None]).reshape(x.shape)]

        cases.add("InstanceNormalization", [x, scale, bias], expected(6, scale, bias))
        cases.add("GroupNormalization", [x, scale, bias], expected(2, scale, bias), num_groups=2)
        cases.add(
            "GroupNormalization",
            [x, scale[:2], bias[:2]],
            expected(2, scale[:2], bias[:2]),
            opset=18,
            num_groups=2,
        )
    cases.check()


def test_batch_normalization(tmp_path):
    def parameters(*shape):
        return [floats(*shape), floats(*shape), floats(*shape), abs(floats(*shape))]

    def normalized(x, scale, bias, mean, variance):
        return ((x - mean.astype(float)) / np.sqrt(variance.astype(float) + 1e-5) * scale + bias).astype(
            x.dtype
        )

    cases = Cases(tmp_path)
    x, each, channels = floats(4, 3, 5), parameters(3, 5), parameters(3)
    columns = [array[:, None] for array in channels]
    cases.add("BatchNormalization", [x, *each], [normalized(x, *each)], opset=7, spatial=0)
    cases.add("BatchNormalization", [x, *channels], [normalized(x, *columns)], opset=6, is_test=1)
    cases.add("BatchNormalization", [x[..., 0], *channels], [normalized(x[..., 0], *channels)])
    one = parameters(1)
    cases.add("BatchNormalization", [x[0, 0], *one], [normalized(x[0, 0], *one)])
    for x_type, parameter_type in [
        (np.float16, np.float32),
        (np.float32, np.float16),
        (np.float32, np.float64),
    ]:
        inputs = [x.astype(x_type), *(array.astype(parameter_type) for array in channels)]
        cases.add(
            "BatchNormalization", inputs, [normalized(inputs[0], *(array[:, None] for array in inputs[1:]))]
        )
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    trained = [
        normalized(x, *columns[:2], mean[:, None], variance[:, None]),
        (channels[2] + mean) / 2,
        (channels[3] + variance) / 2,
    ]
    cases.add("BatchNormalization", [x, *channels], trained, training_mode=1, momentum=0.5)
    cases.add("BatchNormalization", [x, *channels], [*trained, mean, variance], opset=9, momentum=0.5)
    cases.check()


def test_other_normalizations(tmp_path):
    cases = Cases(tmp_path)
    cases.add("LpNormalization", [np.float32([[-1, 3], [0, 0]])], [np.float32([[-0.25, 0.75], [0, 0]])], p=1)
    x = floats(2, 6, 5)
    cases.add(
        "MeanVarianceNormalization", [x + 9], [np.float32(standardized(x + 9, (0, 2), 0))], axes=[0, -1]
    )
    for size, beta in [(4, 0.75), (3, 0.5), (15, 0.75)]:
        sums = np.stack(
            [(x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] ** 2).sum(1) for c in range(6)], 1
        )
        cases.add("LRN", [x], [x / (2 + sums / size) ** beta], size=size, alpha=1.0, beta=beta, bias=2.0)
    cases.check()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Softmax", [np.int32([1, 2])], {}, "int32"),
        ("LayerNormalization", [floats(2, 1), floats(4)], {}, "does not broadcast"),
        ("InstanceNormalization", [floats(1, 3, 2), floats(2), floats(3)], {}, "3 values each"),
        ("GroupNormalization", [floats(1, 3, 2), floats(3), floats(3)], {"num_groups": 0}, "0 groups"),
        (
            "BatchNormalization",
            [floats(1, 3), floats(3), floats(3), floats(3), floats(2)],
            {},
            "needs 3 values",
        ),
        ("LpNormalization", [floats(2)], {"p": 3}, "must be 1 or 2"),
        ("LRN", [floats(1, 2, 2)], {"size": 0}, "must be positive"),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, inputs[:1], **attributes))
