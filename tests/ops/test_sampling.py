"""Resize, Upsample, GridSample, AffineGrid and DeformConv."""

import itertools

import numpy as np
import pytest
import torch
from support.cases import Cases, refusal
from support.oracles import add_from_onnxruntime, add_from_reference

RANDOM = np.random.default_rng(0)
TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def f32(*values):
    return np.array(values, np.float32)


def test_resize_matches_the_reference(tmp_path):
    cases = Cases(tmp_path)
    for mode, transform in itertools.product(["nearest", "linear", "cubic"], TRANSFORMS):
        for scales, sizes in [(f32(1, 0.625, 2.25), None), (None, np.array([3, 16, 4]))]:
            if transform == "align_corners" and sizes is None:
                continue  # the reference has this right only from ONNX 1.24 on
            options = {"mode": mode, "coordinate_transformation_mode": transform}
            if mode == "nearest":
                options["nearest_mode"] = RANDOM.choice(
                    ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
                ).item()
            else:
                options |= {"antialias": int(RANDOM.integers(2)), "exclude_outside": int(RANDOM.integers(2))}
            add_from_reference(cases, "Resize", [floats(2, 9, 11), None, scales, sizes], **options)
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
        roi = RANDOM.uniform(-0.3, 1.3, 6).astype(np.float32)
        add_from_reference(
            cases, "Resize", [floats(3, 9, 11), roi, None, np.array([2, 7, 12])], mode=mode, **crop
        )
    for policy in ["not_larger", "not_smaller"]:
        inputs = [floats(2, 7, 12), None, None, np.array([9, 10])]
        add_from_reference(
            cases, "Resize", inputs, mode="linear", axes=[2, 1], keep_aspect_ratio_policy=policy
        )
    cases.check()


def test_resize_takes_a_rounded_scale_for_the_ratio_it_stands_for(tmp_path):
    cases = Cases(tmp_path)
    x = np.arange(10, dtype=np.float32)
    floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    cases.add("Resize", [x, None, f32(0.7)], [f32(0, 1, 2, 4, 5, 7, 8)], **floor)
    cases.add("Resize", [x, None, f32(0.6)], [f32(0, 1, 3, 5, 6, 8)], **floor)
    cases.add("Resize", [x[:9], None, f32(0.6)], [f32(0, 1, 3, 5, 6)], **floor)
    cases.check()


def test_resize_by_scales_gives_what_pytorch_does(tmp_path):
    cases = Cases(tmp_path)
    x = floats(1, 2, 9, 7)
    for mode, corners, scales in itertools.product(
        ["linear", "cubic"], [False, True], [(1.5, 0.5), (1.1, 1.1), (1.1, 2.5)]
    ):
        y = torch.nn.functional.interpolate(torch.tensor(x), None, scales, "bi" + mode, corners).numpy()
        transform = "align_corners" if corners else "half_pixel"
        cases.add(
            "Resize", [x, None, f32(1, 1, *scales)], [y], mode=mode, coordinate_transformation_mode=transform
        )
    for scales in [(1.1, 1.1), (1.1, 2.5)]:
        floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        add_from_onnxruntime(cases, "Resize", [x, None, f32(1, 1, *scales)], **floor)
    cases.check()


def test_resize_in_other_types(tmp_path):
    cases = Cases(tmp_path)
    for x in [
        np.array([2**62 + 1, -3]),
        np.array([True, False]),
        np.array(["a", "bc"], object),
        np.float16([1, 2]),
    ]:
        cases.add("Resize", [x, None, f32(2)], [np.repeat(x, 2)])
    steps = np.array([[0, 0, 255, 255], [7, 90, 3, 200]], np.uint8)
    for x in [steps, steps.astype(np.int32) - 100]:
        add_from_reference(cases, "Resize", [x, None, f32(1, 2.25)], mode="cubic")
    x = np.float64(steps)[None, None]
    y = torch.nn.functional.interpolate(torch.tensor(x), (3, 9), mode="bicubic")
    cases.add("Resize", [x, None, None, np.array(y.shape)], [y.numpy()], mode="cubic")
    cases.add("Resize", [floats(0, 3), None, f32(1, 2)], [floats(0, 6)], mode="linear")
    cases.add("Resize", [floats(2, 3), None, f32(1, 0.25)], [floats(2, 0)], mode="linear")
    cases.check(rtol=1e-9, atol=1e-9)


def test_old_opsets_of_resize(tmp_path):
    cases = Cases(tmp_path)
    x = floats(1, 2, 5, 7)
    for mode in ["nearest", "linear"]:
        add_from_onnxruntime(cases, "Upsample", [x], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        add_from_onnxruntime(cases, "Upsample", [x, f32(1, 1, 2.5, 3)], opset=9, mode=mode)
        add_from_onnxruntime(cases, "Resize", [x, f32(1, 1, 0.75, 1.75)], opset=10, mode=mode)
    tf = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    add_from_onnxruntime(cases, "Resize", [x, f32(), f32(1, 1, 0.75, 1.75)], opset=11, **tf)
    cases.add("Upsample", [x], [x.repeat(2, 2).repeat(3, 3)], opset=1, height_scale=2.0, width_scale=3.0)
    cases.check()


def test_grid_sample_matches_pytorch(tmp_path):
    cases = Cases(tmp_path)
    modes = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
    for mode, padding, corners in itertools.product(modes, ["zeros", "border", "reflection"], [0, 1]):
        problems = [
            (floats(2, 3, 5, 7), floats(2, 19, 17, 2)),
            (floats(1, 2, 3, 1, 4), 2 * floats(1, 2, 3, 4, 3)),
        ]
        for x, grid in problems[: 1 if mode == "cubic" else 2]:
            y = torch.nn.functional.grid_sample(
                torch.tensor(x), torch.tensor(grid), modes[mode], padding, bool(corners)
            )
            cases.add(
                "GridSample", [x, grid], [y.numpy()], mode=mode, padding_mode=padding, align_corners=corners
            )
    grid = f32(-1, 1, 3, np.inf, np.nan).reshape(1, 5, 1)
    large = np.array([[[2**62 + 1, 5]]])
    cases.add(
        "GridSample", [large, grid], [np.array([[[2**62 + 1, 5, 0, 0, 0]]])], mode="nearest", align_corners=1
    )
    cases.add("GridSample", [np.uint8([[[10, 20]]]), 0 * grid[:, :1]], [np.uint8([[[15]]])])
    cases.check()


def test_affine_grid_and_deformable_convolution(tmp_path):
    cases = Cases(tmp_path)
    for corners in [0, 1]:
        for theta, size in [(floats(2, 2, 3), [2, 1, 4, 5]), (floats(2, 3, 4), [2, 1, 2, 3, 4])]:
            grid = torch.nn.functional.affine_grid(torch.tensor(theta), size, bool(corners))
            cases.add("AffineGrid", [theta, np.array(size)], [grid.numpy()], align_corners=corners)
    inputs = [floats(2, 4, 5, 6), floats(6, 2, 2, 3), floats(2, 24, 3, 3), floats(6), floats(2, 12, 3, 3)]
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    add_from_onnxruntime(cases, "DeformConv", inputs, opset=22, group=2, offset_group=2, **window)
    x, weights = floats(1, 2, 7), floats(3, 2, 2)
    shifted = torch.nn.functional.conv1d(
        torch.tensor(np.pad(x[..., 1:], [(0, 0), (0, 0), (0, 1)])), torch.tensor(weights)
    )
    cases.add("DeformConv", [x, weights, np.ones((1, 2, 6), np.float32)], [shifted.numpy()])
    cases.check()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Resize", [floats(2, 2)], {}, "exactly one of"),
        ("Resize", [floats(2, 2), None, f32(2)], {}, "1 scales for 2 axes"),
        ("Resize", [floats(2), None, f32(np.nan)], {}, "cannot be scaled"),
        ("Resize", [floats(2), None, f32(1e30)], {}, "cannot be scaled"),
        ("Resize", [floats(0), None, None, np.array([2])], {}, "empty input"),
        ("Resize", [floats(2), None, f32(2)], {"band": [9, 0, 0, 18]}, "is unknown"),
        ("GridSample", [floats(1, 1, 2, 2), floats(1, 2, 2, 3)], {}, "the grid"),
        ("AffineGrid", [floats(1, 2, 2), np.array([1, 1, 2, 2])], {}, "theta must be"),
        ("DeformConv", [floats(1, 1, 3, 3), floats(1, 1, 2, 2), floats(1, 8, 3, 3)], {}, "offset must be"),
    ],
)
def test_refusals(tmp_path, op, inputs, attributes, message):
    assert message in refusal(Cases(tmp_path).add(op, inputs, inputs[:1], **attributes))


def test_scales_give_the_floor_of_the_float32_product(tmp_path):
    cases = Cases(tmp_path)
    for size, scale, resized in [(10, 0.7, 7), (90, 1.3, 116), (30, 2.1, 62)]:
        cases.add("Resize", [np.ones(size, np.float32), None, f32(scale)], [np.ones(resized, np.float32)])
    cases.check()
