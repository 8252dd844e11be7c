"""Sound and video, cut into items, and state that is carried between them."""

import json
import os
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import program, tiny
from support.batches import fill, rows, table, visible


def ffmpeg(*args):
    return subprocess.check_output(["ffmpeg", "-v", "error", "-y", *map(str, args)])


def save_wav(path, samples, rate=8000):
    with wave.open(path, "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return samples / 32768


def noise(channels=1):
    return np.random.default_rng(0).integers(-32768, 32768, (10_000, channels))


def accumulator():
    nodes = [tiny.node("ReduceSum", ["x"], ["sum"], keepdims=0), tiny.node("Add", ["sum", "state"], ["next"])]
    return tiny.save("m.onnx", nodes, {"state": ("f4", ["batch"]), "x": ("f4", None)}, {"next": None})


def totals(*args):
    return [row["outputs"][0]["sum"] for row in rows("m.onnx", "--carry", "next=state", *args)]


@pytest.mark.parametrize(
    ("path", "codec"), [("b.wav", "pcm_s24le"), ("b.wav", "pcm_f32le"), ("b.flac", "flac")]
)
def test_sound_in_the_models_channels(as_read, path, codec):
    sound = save_wav("a.wav", noise(2))
    ffmpeg("-i", "a.wav", "-c:a", codec, path)
    assert_array_equal(as_read(path, shape=[1, 2, "n"])[0], sound.T)
    assert_array_equal(as_read(path, shape=["n", 2]), sound)
    assert_array_equal(as_read(path, shape=["batch", "n"]), sound.mean(axis=1)[None])


def test_resampling_keeps_a_tone_and_drops_what_would_alias(as_read):
    tone = lambda hertz, rate: np.sin(2 * np.pi * hertz * np.arange(rate) / rate)  # noqa: E731
    save_wav("a.wav", 10_000 * (tone(440, 44_100) + tone(12_000, 44_100))[:, None], 44_100)
    found = as_read("a.wav", "--rate", 16_000, shape=["n"])
    assert found.shape == (16_000,)
    assert_allclose(found[500:-500], tone(440, 16_000)[500:-500] * 10_000 / 32768, atol=2e-4)
    assert_array_equal(as_read("a.wav", "--rate", 16_000, "--chunk", 500, shape=["n"]), found)


def test_chunks_have_their_context_and_the_last_is_padded(onnxrun):
    padded = np.pad(save_wav("a.wav", noise())[:, 0], (64, 2000))
    printed = rows(tiny.identity(), "-i", "a.wav", "--chunk", 4000, "--context", 64, "-o", "out")
    assert [(row["index"], row["time"]) for row in printed] == [(0, 0), (1, 0.5), (2, 1)]
    for index in range(3):
        assert_array_equal(np.load(f"out/a/{index:06}.npz")["y"][0], padded[4000 * index :][:4064])
    assert "--chunk 512" in onnxrun(tiny.identity(shape=[1, 512]), "-i", "a.wav", expect=4).stderr


def test_carry_goes_through_files_but_starts_again_with_each_sound():
    accumulator()
    fill("in", "abc")
    assert totals("-i", "in", "--jobs", 4) == [1, 3, 6]
    assert totals("-i", "in", "-i", "state=10") == [11, 13, 16]
    for name in "ab":
        save_wav(f"{name}.wav", np.full((8, 1), 8192))
    assert totals("-i", "*.wav", "--chunk", 4) == [1, 2, 1, 2]


def test_carry_resumes_with_the_right_state():
    accumulator()
    fill("in", "abc")
    job = ["-i", "in", "-o", "out", "--resume"]
    assert totals(*job) == [1, 3, 6]
    os.remove("out/c.npz")
    assert totals(*job) == [6]
    np.save("in/b.npy", np.float32([5]))
    assert totals(*job) == [6, 9]


def frame_times(video):
    query = ["-select_streams", "V:0", "-show_entries", "frame=pts_time", "-of", "json"]
    frames = json.loads(subprocess.check_output(["ffprobe", "-v", "error", *query, video]))["frames"]
    return [float(frame["pts_time"]) for frame in frames]


def pixels(video):
    raw = ffmpeg(
        "-i", f"file:{video}", "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"
    )
    return np.frombuffer(raw, "u1").reshape(-1, 32, 48, 3)


@pytest.fixture
def clip():
    """Twelve frames at uneven times, which start after the sound."""
    picture = "gradients=size=48x32:rate=12:duration=1:speed=0.2:seed=1,settb=1/9000,setpts=(N*N/100+0.3)/TB"
    sources = ["-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", "sine=d=2", "-copyts"]
    ffmpeg(
        *sources,
        "-fps_mode",
        "passthrough",
        "-enc_time_base:v",
        "1:9000",
        "-pix_fmt",
        "yuv420p",
        "-c:a",
        "flac",
        "clip.mkv",
    )
    return tiny.identity("u1", [1, "h", "w", 3])


def test_each_frame_has_a_row_and_a_result(onnxrun, clip):
    printed = rows(clip, "-i", "clip.mkv", "-o", "out", "--format", "npy")
    assert [row["index"] for row in printed] == list(range(12)) and printed[-1]["last"]
    assert [row["time"] for row in printed] == pytest.approx(frame_times("clip.mkv"))
    assert_array_equal([np.load(f"out/clip/{name}")[0] for name in visible("out/clip")], pixels("clip.mkv"))
    header, first, *_ = table(clip, "-i", "clip.mkv")
    assert (header[3:5], first[3:5]) == (["index", "time"], ["0", "0.3"])
    assert len(onnxrun(clip, "-i", "clip.mkv", "-o", "all.npy").stdout.splitlines()) == 12
    assert_array_equal(np.load("all.npy"), pixels("clip.mkv"))


@pytest.mark.parametrize(
    ("command", "video"),
    [("run -o b.mkv", "b.mkv"), ("batch -o b.mp4", "b.mp4"), ("batch -o out --format mkv", "out/clip.mkv")],
)
def test_a_video_has_the_sources_timing_and_sound(onnxrun, clip, command, video):
    onnxrun(*command.split(), clip, "-i", "clip.mkv")
    assert frame_times(video) == pytest.approx(frame_times("clip.mkv"), abs=0.001)
    assert np.abs(pixels(video).astype(int) - pixels("clip.mkv")).mean() < 4
    sounds = [ffmpeg("-i", file, "-f", "s16le", "-") for file in ("clip.mkv", video)]
    assert sounds[0] == sounds[1] if video.endswith("mkv") else len(sounds[1]) >= len(sounds[0])


def test_a_video_is_resumed_as_a_whole_and_never_left_half_made(onnxrun, clip):
    job = [clip, "-i", "clip.mkv", "-o", "out", "--format", "mp4", "--resume"]
    assert len(rows(*job)) == 12 and rows(*job) == []
    before = Path("out/clip.mp4").read_bytes()
    assert not any(row["ok"] for row in rows(*job, "--crop", 99, expect=1))
    assert visible("out") == ["clip.mp4"] and Path("out/clip.mp4").read_bytes() == before
    assert "needs ffmpeg" in onnxrun(clip, "-i", "clip.mkv", env={"PATH": "."}, expect=4).stderr
    assert "overwrite" in onnxrun(clip, "-i", "clip.mkv", "-o", "clip.mkv", expect=2).stderr


def test_memory_does_not_grow_with_a_videos_length():
    def peak(frames):
        ffmpeg("-f", "lavfi", "-i", "color=size=64x64", "-frames:v", frames, "-preset", "ultrafast", "a.mp4")
        command = [program.PROGRAM, "batch", tiny.identity(), "--list", "-", "--threads", "1"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as batch:
            print("a.mp4", file=batch.stdin, flush=True)
            assert all(batch.stdout.readline().startswith("ok") for _ in range(frames))
            return int(Path(f"/proc/{batch.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    assert peak(10_000) <= 1.1 * peak(1_000)


@pytest.mark.parametrize(("turn", "pixel"), [(0, "4:3"), (90, "3:4")])
def test_a_video_keeps_its_colour_tags_and_the_shape_of_its_pixels(onnxrun, turn, pixel):
    tags = "setsar=4/3,setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67"
    ffmpeg("-f", "lavfi", "-i", f"testsrc2=size=64x48:rate=2:d=1,{tags}", "-pix_fmt", "yuv420p10le", "a.mp4")
    ffmpeg("-display_rotation", turn, "-i", "a.mp4", "-c", "copy", "b.mp4")
    onnxrun(tiny.identity(), "-i", "b.mp4", "-o", "c.mp4")
    probed = subprocess.check_output(["ffprobe", "-v", "error", "-show_streams", "-of", "json", "c.mp4"])
    (stream,) = json.loads(probed)["streams"]
    keys = ["color_primaries", "color_transfer", "sample_aspect_ratio"]
    assert [stream[key] for key in keys] == ["bt2020", "arib-std-b67", pixel]


def test_a_video_of_sound_alone_says_so(onnxrun):
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", "a.mp4")
    assert "WAV" in onnxrun(tiny.identity(), "-i", "a.mp4", expect=4).stderr


def test_results_beyond_a_files_last_part_are_pointed_out(onnxrun):
    save_wav("a.wav", noise())
    job = ["batch", tiny.identity(), "-i", "a.wav", "-o", "out", "--resume", "--chunk"]
    assert "left from" not in onnxrun(*job, 2500).stderr
    assert "out/a/000002.npz and any after it are left from" in onnxrun(*job, 5000).stderr


@pytest.mark.parametrize("flag", ["--chunk", "--rate", "--resize", "--crop", "--letterbox", "--columns"])
def test_an_option_that_bears_on_no_input_is_pointed_out(onnxrun, flag):
    assert f"{flag} has no effect" in onnxrun(tiny.identity(), "-i", *fill("in", "a"), flag, 2).stderr


def test_a_video_that_has_no_folder_is_refused_before_any_frame(onnxrun, clip):
    result = onnxrun("batch", clip, "-i", "clip.mkv", "-o", "nowhere/a.mp4", expect=5)
    assert "nowhere/a.mp4" in result.stderr and not result.stdout
