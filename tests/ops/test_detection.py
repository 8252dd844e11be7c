"""RoiAlign, MaxRoiPool and NonMaxSuppression."""

import itertools

import numpy as np
import pytest
from support.cases import Cases, refusal
from support.oracles import add_from_onnxruntime

RANDOM = np.random.default_rng(0)
MAPS = RANDOM.standard_normal((2, 35, 9, 11)).astype(np.float32)


def boxes(count):
    corners = RANDOM.uniform(-4, 20, (count, 2))
    return np.float32(np.concatenate([corners, corners + RANDOM.uniform(0.1, 12, (count, 2))], 1))


def test_regions(tmp_path):
    cases = Cases(tmp_path)
    frames = RANDOM.integers(2, size=12)
    for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
        options = {
            "mode": mode,
            "sampling_ratio": ratio,
            "spatial_scale": 0.5,
            "output_height": 2,
            "output_width": 3,
        }
        add_from_onnxruntime(cases, "RoiAlign", [MAPS, boxes(12), frames], opset=10, **options)
        add_from_onnxruntime(cases, "RoiAlign", [MAPS, boxes(12), frames], opset=16, **options)
    add_from_onnxruntime(
        cases, "RoiAlign", [MAPS, boxes(2), frames[:2]], opset=16
    )  # too few to interleave for
    regions = np.float32(np.column_stack([frames, boxes(12)]))
    add_from_onnxruntime(cases, "MaxRoiPool", [MAPS, regions], pooled_shape=[3, 2], spatial_scale=0.5)
    cases.add("RoiAlign", [MAPS, boxes(0), frames[:0]], [np.zeros((0, 35, 1, 1), np.float32)])
    cases.check()


def test_non_max_suppression(tmp_path):
    cases = Cases(tmp_path)
    inputs = [boxes(120).reshape(2, 60, 4), np.float32(RANDOM.integers(-5, 20, (2, 3, 60)) / 20)]
    for centered in [0, 1]:
        for limits in [[], [np.array([9])], [np.array([2**62]), np.float32([0.2]), np.float32([0.25])]]:
            add_from_onnxruntime(cases, "NonMaxSuppression", inputs + limits, center_point_box=centered)
    cases.add(
        "NonMaxSuppression",
        [inputs[0][:, :0], inputs[1][..., :0], np.array([9])],
        [np.zeros((0, 3), np.int64)],
    )
    cases.check()


def test_suppression_among_many_boxes_far_apart(tmp_path):
    cases = Cases(tmp_path)
    spread = boxes(3000) + np.float32(RANDOM.uniform(-100, 300, (3000, 1)))
    spread[::500] = [-50, -50, 250, 260]
    endless = spread.copy()
    endless[7, 2] = np.inf
    scores = np.float32(RANDOM.permutation(3000))[None, None]
    for corners, most in [(spread, 3000), (spread, 300), (spread[:, [2, 3, 0, 1]], 3000), (endless, 3000)]:
        add_from_onnxruntime(
            cases, "NonMaxSuppression", [corners[None], scores, np.array([most]), np.float32([0.3])]
        )
    cases.check()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("RoiAlign", [MAPS, boxes(1), np.array([2])], {}, "batch index 2"),
        ("RoiAlign", [MAPS, np.float32([[0, 0, np.inf, 1]]), np.array([0])], {}, "too many samples"),
        (
            "MaxRoiPool",
            [MAPS, np.float32([[np.nan, 0, 0, 1, 1]])],
            {"pooled_shape": [1, 1]},
            "batch index nan",
        ),
        ("NonMaxSuppression", [boxes(2)[None], np.zeros((1, 1, 3), np.float32)], {}, "the boxes must be"),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, inputs[:1], **attributes))
