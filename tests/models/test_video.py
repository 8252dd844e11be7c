"""A video that is written again keeps its timing, depth and colour."""

import json
import subprocess

import numpy as np
import pytest

from models.dstt.video import open_source, write_frames
from tests.models.procedures import ffmpeg

PICTURE = ["-f", "lavfi", "-i", "testsrc2=size=64x32:rate=30:duration=1"]
SOUND = ["-f", "lavfi", "-i", "sine=d=2"]


def probe(video):
    query = ["-select_streams", "V:0", "-show_entries", "stream:format:frame=pts_time", "-of", "json"]
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", *query, video]))


def times(video):
    return [float(frame["pts_time"]) for frame in probe(video)["frames"]]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("clock", ["N*N/900", "N/30+0.77", "N*N/900+0.5"], ids=["varying", "late", "both"])
def test_each_frame_keeps_its_time(tmp_path, clock, suffix):
    video, copy = tmp_path / f"clip{suffix}", tmp_path / f"copy{suffix}"
    timed = ["-vf", f"settb=1/9000,setpts=({clock})/TB", "-fps_mode", "passthrough"]
    ffmpeg(*PICTURE, *SOUND, *timed, "-enc_time_base:v", "1:9000", "-c:a", "flac", video)
    source = open_source(video)
    write_frames(source.frames(), source, copy)
    assert times(copy) == pytest.approx(times(video), abs=0.002)


def test_ten_bit_hlg_keeps_its_depth_and_tags(tmp_path):
    video, copy = tmp_path / "clip.mp4", tmp_path / "copy.mp4"
    ramp = "nullsrc=size=64x32:duration=0.1,format=yuv420p10le,geq=lum=400+X:cb=480:cr=560"
    tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67:range=tv"
    ffmpeg("-f", "lavfi", "-i", f"{ramp},{tags}", "-qp", "0", video)
    source = open_source(video)
    write_frames(source.exact_frames(), source, copy)

    keys = ["pix_fmt", "color_space", "color_primaries", "color_transfer", "color_range"]
    stream = probe(copy)["streams"][0]
    assert [stream[key] for key in keys] == ["yuv420p10le", "bt2020nc", "bt2020", "arib-std-b67", "tv"]
    before, after = (
        np.frombuffer(ffmpeg("-i", file, "-f", "rawvideo", "-"), "<i2") for file in (video, copy)
    )
    assert np.abs(after - before).max() <= 4
    assert len(set(after[:64])) > 40  # 8 bits would leave 19 of the ramp's 64 levels
