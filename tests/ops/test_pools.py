"""The pools, MaxUnpool and Col2Im."""

import numpy as np
import pytest
import torch
from onnx import helper
from support.cases import Cases, refusal
from support.oracles import add_from_onnxruntime
from torch.nn import functional

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def test_random_pools_match_pytorch(tmp_path):
    cases = Cases(tmp_path)
    for _ in range(30):
        rank = int(RANDOM.integers(1, 4))
        kernel, strides, dilations = (RANDOM.integers(1, most, rank).tolist() for most in (5, 4, 3))
        pads = [int(RANDOM.integers(size // 2 + 1)) for size in kernel]
        ceil, include = RANDOM.integers(2, size=2).tolist()
        x = floats(2, 3, *RANDOM.integers(7, 12, rank))
        window = {"kernel_shape": kernel, "strides": strides, "pads": pads * 2, "ceil_mode": ceil}

        average = getattr(functional, f"avg_pool{rank}d")(
            torch.tensor(x), kernel, strides, pads, bool(ceil), bool(include)
        )
        cases.add("AveragePool", [x], [average.numpy()], count_include_pad=include, **window)
        pool = getattr(functional, f"max_pool{rank}d")
        maxima, places = pool(
            torch.tensor(x), kernel, strides, pads, dilations, ceil_mode=bool(ceil), return_indices=True
        )
        indices = places.numpy() + np.arange(6).reshape(2, 3, *[1] * rank) * x[0, 0].size
        cases.add("MaxPool", [x], [maxima.numpy()], dilations=dilations, **window)
        cases.add("MaxPool", [x], [maxima.numpy(), indices], dilations=dilations, **window)
    cases.check()


def test_other_ranks_types_and_orders(tmp_path):
    cases = Cases(tmp_path)
    x = floats(1, 2, 2, 4, 2, 6)
    blocks = x.reshape(1, 2, 1, 2, 2, 2, 1, 2, 3, 2)
    window = {"kernel_shape": [2] * 4, "strides": [2] * 4}
    cases.add("MaxPool", [x], [blocks.max((3, 5, 7, 9))], **window)
    cases.add("AveragePool", [np.float64(x)], [np.float64(blocks).mean((3, 5, 7, 9))], **window)
    cases.add("LpPool", [x], [(abs(blocks) ** 3).sum((3, 5, 7, 9)) ** (1 / 3)], p=3, **window)
    cases.add("LpPool", [np.float32([[[-4, 9]]])], [np.float32([[[25]]])], opset=1, p=0.5, kernel_shape=[2])
    cases.add(
        "MaxPool",
        [np.int8([[[-128, -5, -7]]])],
        [np.int8([[[-128, -5, -5, -7]]])],
        kernel_shape=[2],
        pads=[1, 1],
    )
    special = np.float32([[[1, np.nan, 2, -np.inf, -np.inf]]])
    maxima = np.float32([[[np.nan, np.nan, 2, -np.inf]]])
    cases.add("MaxPool", [special], [maxima], kernel_shape=[2])
    cases.add("MaxPool", [special], [maxima, np.array([[[1, 1, 2, 3]]])], kernel_shape=[2])
    cases.add("MaxPool", [floats(0, 2, 4)], [floats(0, 2, 3)], kernel_shape=[2])
    add_from_onnxruntime(
        cases, "MaxPool", [floats(2, 2, 3, 4, 5)], outputs=2, kernel_shape=[2, 2, 3], storage_order=1
    )
    add_from_onnxruntime(
        cases, "LpPool", [floats(1, 2, 6, 5)], kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1
    )
    cases.check()


def test_col2im_types(tmp_path):
    cases = Cases(tmp_path)
    for columns, image in [
        (np.int64([[2**62, 1], [2, 3]]), [2**62, 3, 3]),
        (np.uint8([[1, 200], [100, 3]]), [1, 44, 3]),
        (np.int16([[1, -2], [-3, 4]]), [1, -5, 4]),
        (np.array([[False, True], [True, False]]), [False, True, False]),
    ]:
        cases.add(
            "Col2Im", [columns[None], np.array([3]), np.array([2])], [np.array([[image]], columns.dtype)]
        )
    cases.add("Col2Im", [floats(0, 4, 2), np.array([3]), np.array([2])], [floats(0, 2, 3)])
    cases.check()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        (
            "Col2Im",
            [floats(1, 4, 5), np.array([3, 3]), np.array([2, 2])],
            {},
            "has 5 blocks, but a [3, 3] image holds 4",
        ),
        ("Col2Im", [floats(1, 5, 4), np.array([3, 3]), np.array([2, 2])], {}, "no multiple"),
        ("AveragePool", [np.int8([[[1, 2]]])], {"kernel_shape": [1]}, "int8"),
        ("LpPool", [floats(1, 1, 2)], {"kernel_shape": [1], "p": 0}, "must be positive"),
        ("MaxUnpool", [floats(1, 1, 1), np.array([[[2]]])], {"kernel_shape": [2]}, "index 2 lies outside"),
        (
            "MaxUnpool",
            [floats(1, 1, 1), np.array([[[0]]]), np.array([1, 1])],
            {"kernel_shape": [2]},
            "must have 3 values",
        ),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, inputs[:1], **attributes))


def test_unpooling_restores_the_places_of_an_odd_image(tmp_path):
    cases = Cases(tmp_path)
    x = floats(2, 2, 5, 7)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    for ceil_mode in (False, True):
        pooled = functional.max_pool2d(torch.from_numpy(x), 2, ceil_mode=ceil_mode, return_indices=True)
        y = functional.max_unpool2d(*pooled, 2, output_size=x.shape).numpy()
        nodes = [
            helper.make_node("MaxPool", ["x"], ["p", "i"], ceil_mode=ceil_mode, **window),
            helper.make_node("MaxUnpool", ["p", "i", "shape"], ["y"], **window),
        ]
        cases.add_graph(nodes, {"x": x}, {"y": y}, {"shape": np.array(x.shape)})
    cases.check()
