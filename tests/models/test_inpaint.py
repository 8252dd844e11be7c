"""The video inpainting command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from models.dstt.export import load_network
from models.dstt.inpaint import Window, plan_windows
from models.dstt.video import open_source, pictures_in, write_frames
from tests.models import procedures
from tests.models.procedures import make_masks, make_video, read_folder, read_video, worst_difference

INPAINT = "models.dstt.inpaint"


@pytest.fixture(scope="module")
def model(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    command("models.dstt.export", folder, "--video")
    return folder


def streams_of(video):
    probe = ["ffprobe", "-v", "error", "-count_frames", "-show_streams", "-of", "json", video]
    return json.loads(subprocess.run(probe, check=True, capture_output=True).stdout)["streams"]


def test_fills_as_the_authors_procedure_does(command, model, tmp_path):
    # Eleven frames are the fewest with a reference frame. The holes reach a corner, and pause.
    video, masks = make_video(tmp_path / "clip.mkv", 11), make_masks(tmp_path / "masks", 11)
    Image.new("L", (432, 240)).save(masks / "0002.png")
    corner = np.zeros((240, 432), np.uint8)
    corner[200:, 400:] = 1
    Image.fromarray(corner).save(masks / "0009.png")

    command(INPAINT, model, video, masks, tmp_path / "filled")

    network = load_network()
    wanted = procedures.inpaint_plainly(
        lambda x: network(torch.from_numpy(x)).numpy(), read_video(video), masks
    )
    found = read_folder(tmp_path / "filled")
    assert worst_difference(found, wanted) <= 1
    assert (found != wanted).mean() < 0.001  # rounding instead of truncating would also be within 1


def test_keeps_the_sources_pixels_outside_the_grown_mask(command, model, tmp_path):
    size = (864, 480)
    frame = np.random.default_rng(0).integers(256, size=(480, 864, 3), dtype=np.uint8)
    (tmp_path / "frames").mkdir()
    Image.fromarray(frame).save(tmp_path / "frames/0.png")
    mask = make_masks(tmp_path / "masks", 1, size) / "0000.png"

    command(INPAINT, model, tmp_path / "frames", mask, tmp_path / "filled")

    changed = (read_folder(tmp_path / "filled")[0] != frame).any(axis=2)
    assert np.array_equal(changed, procedures.grown_hole(mask).repeat(2, axis=0).repeat(2, axis=1))


def test_keeps_size_frame_rate_and_audio(command, model, tmp_path):
    size = (321, 181)
    video = make_video(tmp_path / "clip.mkv", 2, size, rate=12)
    command(INPAINT, model, video, make_masks(tmp_path / "masks", 2, size), tmp_path / "filled.mkv")

    picture, _ = streams_of(tmp_path / "filled.mkv")
    facts = [picture[key] for key in ("width", "height", "r_frame_rate", "nb_read_frames")]
    assert facts == [321, 181, "12/1", "2"]
    sounds = [procedures.ffmpeg("-i", file, "-f", "s16le", "-") for file in (video, tmp_path / "filled.mkv")]
    assert sounds[0] and sounds[0] == sounds[1]


def test_a_rotated_video_comes_out_upright_with_its_colours_and_sound(tmp_path):
    rotated = tmp_path / "rotated.mov"
    flat = ["-f", "lavfi", "-i", "color=0xd04020:size=64x32:duration=0.2", "-f", "lavfi", "-i", "sine=d=0.2"]
    procedures.ffmpeg(*flat, "-c:a", "pcm_s16le", tmp_path / "flat.mov")
    procedures.ffmpeg("-display_rotation", "90", "-i", tmp_path / "flat.mov", "-c", "copy", rotated)
    source = open_source(rotated)

    write_frames(source.frames(), source, tmp_path / "copy.mp4")

    picture, sound = streams_of(tmp_path / "copy.mp4")
    assert (picture["width"], picture["height"], sound["codec_type"]) == (32, 64, "audio")
    assert worst_difference(read_video(tmp_path / "copy.mp4", (32, 64)), read_video(rotated, (32, 64))) <= 4


def test_references_are_bounded_to_the_nearest():
    windows = list(plan_windows([True] * 1000, max_references=3))
    assert max(len(window.frames) for window in windows) == 11 + 3
    assert windows[100].frames == [*range(495, 506), 480, 490, 510]
    assert len(list(plan_windows([True] * 1000, None))[100].frames) == 11 + 99


def test_windows_without_a_hole_are_skipped():
    has_hole = [frame == 2 for frame in range(30)]
    assert list(plan_windows(has_hole, None)) == [
        Window([*range(6), 10, 20], kept=[2]),
        Window([*range(11), 20], kept=[2]),
    ]


def test_frames_are_ordered_by_number(tmp_path):
    for name in ["f10.png", "f2.png", "f1.JPG", "notes.txt", "._f1.png"]:
        (tmp_path / name).touch()
    assert [path.name for path in pictures_in(tmp_path)] == ["f1.JPG", "f2.png", "f10.png"]


def test_needs_no_pytorch():
    code = f"import sys, {INPAINT}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda masks: (masks / "0002.png").unlink(), "holds 2 masks, but"),
        (lambda masks: Image.new("L", (10, 20)).save(masks / "0002.png"), "is 10x20, but the frames are"),
        (lambda masks: (masks / "0002.png").write_text("text"), "0002.png: not a whole picture"),
        (lambda masks: [Image.new("L", (432, 240)).save(mask) for mask in masks.iterdir()], "marks nothing"),
        (lambda masks: (masks.parent / "clip.mkv").write_text("text"), "clip.mkv as a video"),
        (lambda masks: masks.rename(masks.parent / "filled"), "filled already exists"),
    ],
)
def test_wrong_files_are_refused_before_the_model_is_touched(refusal, tmp_path, spoil, cause):
    video, masks = make_video(tmp_path / "clip.mkv", 3), make_masks(tmp_path / "masks", 3)
    spoil(masks)
    before = sorted(tmp_path.rglob("*"))
    assert cause in refusal(INPAINT, tmp_path / "no-model", video, masks, tmp_path / "filled")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_failed_run_leaves_the_old_output(refusal, tmp_path):
    video, masks = make_video(tmp_path / "clip.mkv", 3), make_masks(tmp_path / "masks", 3)
    for name in ("encode.onnx", "fill.onnx", "filled.mp4"):
        (tmp_path / name).write_text("old")
    assert "encode.onnx" in refusal(INPAINT, tmp_path, video, masks, tmp_path / "filled.mp4")
    assert (tmp_path / "filled.mp4").read_text() == "old"
