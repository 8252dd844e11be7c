"""Runs docs/recipes.md on small models of the usual forms, and does each job again in Python."""

import csv
import json
import os
import re
import subprocess
import wave
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import program, tiny

BILINEAR = Image.Resampling.BILINEAR
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def follow(heading):
    section = (program.ROOT / "docs/recipes.md").read_text().split(f"## {heading}")[1]
    recipe = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    path = f"{program.PROGRAM.parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-euo", "pipefail", "-c", recipe], check=True, env=os.environ | {"PATH": path})


def save(path, graph):
    header = '<ir_version: 10, opset_import: ["": 17, "ai.onnx.ml": 1]> g '
    onnx.save(onnx.parser.parse_model(header + graph), path)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture
def street():
    patches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), "u1"))
    patches.resize((320, 240), BILINEAR).save("street.jpg")
    return Image.open("street.jpg").convert("RGB")


def test_classify():
    save("classifier.onnx", "(float[1, 3, 224, 224] x) => (y) { y = ReduceMean<axes=[2, 3], keepdims=0>(x) }")
    Path("labels.txt").write_text("red\nlime\nblue\n")
    for colour in ("blue", "red"):
        os.makedirs(f"photos/{colour}")
        Image.new("RGB", (300, 260), colour).save(f"photos/{colour}/1.jpg")
    follow("Classify")
    assert [row["top1"] for row in read_csv("classes.csv")] == ["blue", "red"]
    expected = (np.array(Image.open("photos/red/1.jpg"))[0, 0] / 255 - MEAN) / DEVIATION
    assert_allclose(np.load("scores/red/1.npz")["y"][0], expected, rtol=1e-3)


def test_detect(street):
    found = np.zeros((1, 84, 8400), "f4")
    found[0, [0, 1, 2, 3, 9], 7] = 320, 320, 100, 200, 0.5
    nodes = [tiny.node("Identity", ["found"], ["y"])]
    tiny.save("yolo.onnx", nodes, {"x": ("f4", [1, 3, 640, 640])}, {"y": None}, {"found": found})
    follow("Detect")
    (box,) = json.loads(Path("found.json").read_text())["boxes"]
    assert (box["class"], box["box"], Image.open("found.jpg").size) == (5, [135, 70, 185, 170], street.size)


def test_class_mask(street):
    save("segmenter.onnx", "(float[1, 3, 512, 512] x) => (y) { y = Identity(x) }")
    follow("A class mask")
    scores = ((np.array(street.resize((512, 512), BILINEAR)) / 255 - MEAN) / DEVIATION).astype("f4")
    planes = [Image.fromarray(scores[..., c]).resize(street.size, BILINEAR) for c in range(3)]
    assert (np.array(Image.open("mask.png")) != np.argmax(planes, axis=0)).mean() < 1e-4


def test_matte(street):
    save("matter.onnx", "(float[1, 3, h, w] x) => (y) { m = ReduceMean<axes=[1]>(x) y = Sigmoid(m) }")
    follow("A matte")
    mean = np.array(street.resize((512, 512), BILINEAR), "f4").mean(axis=2) / 127.5 - 1
    expected = Image.fromarray(255 / (1 + np.exp(-mean))).resize(street.size, BILINEAR)
    assert_allclose(Image.open("matte.png"), expected, atol=0.51)


def test_upscale(street):
    save("upscaler.onnx", "(float[1, 3, h, w] x) => (y) <float[4] s = {1, 1, 2, 2}> { y = Resize(x, , s) }")
    follow("Upscale")
    assert_array_equal(Image.open("large.png"), street.resize((640, 480), Image.Resampling.NEAREST))


def test_count():
    nodes = "density = ReduceMean<axes=[1]>(x) count = ReduceSum<keepdims=0>(density)"
    save("ssdcnet.onnx", f"(float[1, 3, h, w] x) => (float count, density) {{ {nodes} }}")
    ffmpeg = ["ffmpeg", "-v", "error"]
    subprocess.run([*ffmpeg, "-f", "lavfi", "-i", "testsrc2=size=64x48:rate=5:d=1", "clip.mp4"], check=True)
    follow("Count")
    source, heat = (
        subprocess.check_output([*ffmpeg, "-i", video, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
        for video in ("clip.mp4", "heat.mp4")
    )
    counts = np.frombuffer(source, "u1").reshape(5, -1).sum(axis=1) / (3 * 255)
    found = [(float(row["time"]), float(row["count"])) for row in read_csv("counts.csv")]
    assert_allclose(found, np.column_stack([np.arange(5) / 5, counts]), rtol=1e-4)
    assert len(heat) == len(source)


def test_speech():
    ports = "(float[n, samples] input, float[2, n, 128] state, int64 sr) => (output, stateN)"
    save("silero_vad.onnx", ports + "{ output = ReduceMax<axes=[1]>(input) stateN = Add(state, output) }")
    with wave.open("talk.wav", "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.repeat(np.array([0, 30_000, 0, 0], "<i2"), 512).tobytes())
    follow("Find the speech")
    assert Path("speech.txt").read_text().split() == ["0.032", "0.064"]


def test_table():
    nodes = """output_label, p = ai.onnx.ml.LinearClassifier<classlabels_ints=[0, 1], intercepts=[0.0, 0.0],
                   coefficients=[1.0, 0.0, 0.0, 1.0], post_transform="SOFTMAX">(x)
               output_probability = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(p)"""
    save("forest.onnx", f"(float[n, 2] x) => (output_label, output_probability) {{ {nodes} }}")
    Path("patients.csv").write_text("age;mass\n1,5;0\n0;2\n")
    follow("Score")
    powers = np.exp([[1.5, 0], [0, 2]])
    assert_array_equal(np.load("classes.npy"), [0, 1])
    assert_allclose(
        np.loadtxt("chances.csv", delimiter=","), powers / powers.sum(1, keepdims=True), rtol=1e-5
    )
