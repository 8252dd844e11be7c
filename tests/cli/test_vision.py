"""Boxes and masks, against torchvision and Pillow."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import program, tiny
from support.batches import rows, table
from torchvision.ops import batched_nms, box_convert

LETTERBOX = ["-i", "a.png", "--letterbox", 64]  # halves the picture, and puts 8 rows above it


def constant(**outputs):
    """Takes a picture of 64x64, and gives these whatever it shows."""
    Image.new("RGB", (128, 96), (40, 40, 40)).save("a.png")
    nodes = [tiny.node("Identity", [name + "."], [name]) for name in outputs]
    constants = {name + ".": value for name, value in outputs.items()}
    return tiny.save("m.onnx", nodes, {"x": ("f4", [1, 3, 64, 64])}, dict.fromkeys(outputs), constants)


def boxes(model, *flags):
    return json.loads(program.run(model, *LETTERBOX, "--boxes", "--json", *flags).stdout)["boxes"]


@pytest.mark.parametrize("layout", ["yolov8", "yolov5", "yolov8t"])
def test_suppression_is_torchvisions(layout):
    random = np.random.default_rng(0)
    places = np.hstack([random.uniform(0, 64, (300, 2)), random.uniform(8, 30, (300, 2))]).astype("f4")
    chances, scores = random.random((300, 1), "f4"), random.random((300, 3), "f4")
    output = np.hstack([places, chances, scores] if layout == "yolov5" else [places, chances * scores])
    Path("labels.txt").write_text("ant\nbee\ncat\n")
    model = constant(y=(output.T if layout == "yolov8" else output)[None])
    found = boxes(model, "--score", 0.3, "--iou", 0.4, *["--labels", "labels.txt"] * (layout == "yolov8t"))

    best, classes = torch.from_numpy(chances * scores).max(dim=1)
    corners = box_convert(torch.from_numpy(places), "cxcywh", "xyxy")
    kept = [index for index in batched_nms(corners, best, classes, 0.4) if best[index] > 0.3]
    assert [box["class"] for box in found] == [classes[index] for index in kept]
    assert_allclose([box["score"] for box in found], [best[index] for index in kept], rtol=1e-6)
    expected = np.clip((corners.numpy()[kept] - [0, 8, 0, 8]) * 2, 0, [128, 96, 128, 96])
    assert_allclose([box["box"] for box in found], expected, atol=1e-4)


CORNERS = np.array([[10, 18, 30, 38], [11, 18, 30, 38], [0, 0, 9, 9]], "f4")
SCORES, CLASSES = np.array([0.5, 0.75, 0.125], "f4"), np.array([2, 2, 0])
READY = {
    "torchvision": {"boxes": CORNERS, "labels": CLASSES, "scores": SCORES},
    "without names": {"a": CLASSES[None], "b": SCORES[None], "c": CORNERS[None]},
    "classes as floats": {"boxes": CORNERS, "scores": SCORES, "kinds": CLASSES.astype("f4")},
    "TensorFlow": {
        "detection_boxes": CORNERS[None, :, [1, 0, 3, 2]] / 64,
        "detection_classes": CLASSES[None].astype("f4"),
        "detection_scores": SCORES[None],
    },
    "one list": {"y": np.column_stack([CORNERS, SCORES, CLASSES]).astype("f4")[None]},
}


@pytest.mark.parametrize("form", READY)
def test_ready_lists_are_not_suppressed_again(form):
    model = onnx.load(constant(**READY[form]))
    onnx.helper.set_model_props(model, {"names": repr({0: "ant", 1: "bee's", 2: "cat"})})
    onnx.save(model, "m.onnx")
    assert boxes("m.onnx") == [
        {"class": 2, "label": "cat", "score": 0.75, "box": [22, 20, 60, 60]},
        {"class": 2, "label": "cat", "score": 0.5, "box": [20, 20, 60, 60]},
    ]


def test_an_ambiguous_layout_names_its_flag(onnxrun):
    model = constant(y=np.tile(np.float32([20, 20, 30, 30, 0.5, 1]), (1, 100, 1)))
    message = onnxrun(model, *LETTERBOX, "--boxes", expect=2).stderr
    assert "ambiguous" in message and "--box-layout" in message
    assert [len(boxes(model, "--box-layout", layout)) for layout in ("yolov5", "list")] == [1, 100]


def candidates(count, *scores):
    """In rows, of which one has these scores. A frame of 64x64 has 84 cells."""
    output = np.zeros((1, count, 4 + len(scores)), "f4")
    output[..., :4], output[0, 3, 4:] = 20, scores
    return output


def test_rows_of_a_later_yolo_are_not_taken_for_version_5(onnxrun):
    model = constant(y=candidates(84, 0, 0, 0.75))
    assert "--box-layout" in onnxrun(model, *LETTERBOX, "--boxes", expect=2).stderr
    assert [box["class"] for box in boxes(model, "--box-layout", "yolov8t")] == [2]


@pytest.mark.parametrize("output", [candidates(84, 0, 1, 0).mT, candidates(3 * 84, 1, 0, 1, 0)])
def test_a_title_above_the_labels_shifts_none(onnxrun, output):
    Path("labels.txt").write_text("Classes\nant\nbee\ncat\n")
    message = onnxrun(constant(y=output), *LETTERBOX, "--boxes", "--labels", "labels.txt", expect=4).stderr
    assert "4 labels" in message and "3 classes" in message
    Path("labels.txt").write_text("\nant\nbee\n\ncat\n")
    assert [box["label"] for box in boxes("m.onnx", "--labels", "labels.txt")] == ["bee"]


def test_a_blank_label_is_in_doubt_for_a_list(onnxrun):
    job = [constant(**READY["torchvision"]), "--labels", "labels.txt"]
    Path("labels.txt").write_text("ant\n\ncat\ndog\n")
    assert "line 2 is blank" in onnxrun(*job, *LETTERBOX, "--boxes", expect=4).stderr
    Path("labels.txt").write_text("ant\n\nbee\n\ncat\n\n\n")
    assert boxes(*job)[0]["label"] == "cat"
    Path("labels.txt").write_text("ant\nbee\ncafé\n", encoding="cp1252")
    assert "not in UTF-8" in onnxrun(*job, *LETTERBOX, "--boxes").stderr


@pytest.mark.parametrize("shape", [(1, 400, 2), (1, 1000)])
def test_scores_alone_are_no_boxes(onnxrun, shape):
    model = constant(y=np.random.default_rng(0).random(shape, "f4"))
    assert "does not hold boxes" in onnxrun(model, *LETTERBOX, "--boxes", expect=2).stderr


def test_boxes_are_drawn_on_the_source_in_a_batch_too():
    job = [constant(**READY["torchvision"]), *LETTERBOX, "--boxes", "--score", 0.6]
    assert len(rows(*job, "--overlay", "-o", "out", "--format", "png")[0]["boxes"]) == 1
    expected = np.zeros((96, 128), bool)
    expected[20:60, 22:60], expected[22:58, 24:58] = True, False
    assert_array_equal((np.asarray(Image.open("out/a.png")) != 40).any(axis=2), expected)
    assert [row[3] for row in table(*job)] == ["boxes", "1"]


def enlarged(planes):
    """What lies on the picture, at its size."""
    return np.array(
        [Image.fromarray(plane[2:14]).resize((128, 96), Image.Resampling.BILINEAR) for plane in planes]
    )


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_classes_at_the_sources_size(onnxrun, order):
    scores = np.random.default_rng(0).normal(size=(21, 16, 16)).astype("f4")
    job = [constant(y=scores.transpose(order)[None]), *LETTERBOX, "-o", "y=y.png"]
    assert "--picture classes" in onnxrun(*job, expect=2).stderr
    onnxrun(*job, "--picture", "classes")
    assert Image.open("y.png").mode == "P"
    assert_array_equal(Image.open("y.png"), scores.argmax(axis=0))
    onnxrun(*job, "--picture", "classes", "--source-size", "-o", "y=y.npy")
    assert (np.asarray(Image.open("y.png")) != enlarged(scores).argmax(axis=0)).mean() < 1e-3
    assert_allclose(np.load("y.npy")[0], enlarged(scores).transpose(order), atol=1e-5)


def test_labels_are_never_mixed(onnxrun):
    labels = np.random.default_rng(0).choice([0, 9], (1, 16, 16))
    job = [constant(y=labels), *LETTERBOX, "-o", "y.png", "--picture", "classes", "--source-size"]
    expected = labels[0, 2:14].repeat(8, axis=0).repeat(8, axis=1)
    onnxrun(*job)
    assert_array_equal(Image.open("y.png"), expected)
    onnxrun(*job, "--overlay")
    assert_array_equal((np.asarray(Image.open("y.png")) != 40).any(axis=2), expected != 0)


def test_a_matte_keeps_its_scale(onnxrun):
    matte = np.random.default_rng(0).uniform(0.2, 0.6, (1, 16, 16)).astype("f4")
    job = [constant(y=matte[None]), "-o", "y.png", "--picture", "grey", "--mean", 0.5, "--source-size"]
    onnxrun(*job, *LETTERBOX)
    assert_allclose(Image.open("y.png"), enlarged(matte)[0] * 255, atol=0.501)
    onnxrun(*job, "-i", "a.png", "--crop", 64)
    covered = np.zeros((96, 128), bool)
    covered[16:80, 32:96] = True
    assert_array_equal(np.asarray(Image.open("y.png")) > 0, covered)


def test_a_grey_picture_comes_out_as_it_went_in(onnxrun):
    grey = np.random.default_rng(0).integers(50, 200, (9, 7), "u1")
    Image.fromarray(grey).save("a.png")
    onnxrun(
        tiny.identity(shape=[1, 1, 9, 7]), "-i", "a.png", "-o", "b.png", "--picture", "grey", "--mean", 0.5
    )
    assert_array_equal(Image.open("b.png"), grey)


def test_classes_may_be_nearly_as_many_as_the_cells_of_a_side(onnxrun):
    scores = np.random.default_rng(0).normal(size=(1, 21, 20, 20)).astype("f4")
    onnxrun(constant(y=scores), *LETTERBOX, "-o", "y.png", "--picture", "classes")
    assert_array_equal(Image.open("y.png"), scores[0].argmax(axis=0))


def test_a_matrix_is_laid_on_the_source_if_it_is_a_map(onnxrun):
    plane = np.random.default_rng(0).random((16, 16), "f4")
    onnxrun(constant(y=plane, table=plane[:, :4]), *LETTERBOX, "--source-size", "-o", "y.npz")
    assert_allclose(np.load("y.npz")["y"], enlarged([plane])[0], atol=1e-5)
    assert_array_equal(np.load("y.npz")["table"], plane[:, :4])


def test_bytes_are_rounded_and_clipped_at_the_sources_size(onnxrun):
    colours = np.random.default_rng(0).choice(np.uint8([0, 255]), (1, 16, 16, 3))
    targets = ["-o", "y=y.npy", "-o", "y=y.png"]
    onnxrun(constant(y=colours), *LETTERBOX, "--source-size", "--filter", "bicubic", *targets)
    assert_array_equal(np.load("y.npy")[0], Image.open("y.png"))


def test_heat_that_covers_padding_stays_in_its_place(onnxrun):
    heat = np.zeros((1, 1, 12, 12), "f4")
    heat[..., 6, 6] = 1  # in cells of 8, which pad the frame to 96
    onnxrun(constant(y=heat), "-i", "a.png", "--resize", "64x64", "--source-size", "-o", "y.png")
    brightness = np.asarray(Image.open("y.png")).sum(axis=2)
    assert np.unravel_index(brightness.argmax(), brightness.shape) == pytest.approx((78, 104), abs=1)
