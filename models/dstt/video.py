"""Reads and writes frames one at a time: a video through ffmpeg, or a folder of pictures."""

import json
import re
import shutil
import struct
import subprocess
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..command import UserError, staged

FOLDER_FRAME_RATE = Fraction(24)
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
COLOUR_TAGS = {  # ffprobe's names, and those of the filter setparams
    "color_space": "colorspace",
    "color_range": "range",
    "color_primaries": "color_primaries",
    "color_transfer": "color_trc",
}
MATRICES = {"bt709": "bt709", "bt470bg": "bt470", "smpte170m": "smpte170m", "bt2020nc": "bt2020"}


def pictures_in(folder: Path) -> list[Path]:
    """In order of name, with 2 before 10."""
    files = [
        path for path in folder.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES and path.name[0] != "."
    ]
    if not files:
        raise UserError(f"{folder} holds no pictures")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))


def read_picture(path: Path, size: tuple[int, int] | None = None) -> Image.Image:
    try:
        with Image.open(path) as file:
            picture = file.convert("RGB")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or 'not a whole picture'}") from error
    if size and picture.size != size:
        raise UserError(f"{path} is {picture.width}x{picture.height}, but the frames are {size[0]}x{size[1]}")
    return picture


def tool(name: str) -> list[str]:
    if not shutil.which(name):
        raise UserError(f"cannot find {name}: install ffmpeg, or use folders of frames")
    return [name, "-v", "error"]


def url(path: Path) -> str:
    return f"file:{path}"  # or ffmpeg takes a colon for a protocol, and a dash for an option


def decode(video: Path, deep: bool = False) -> Generator[np.ndarray, None, None]:
    # PPM carries each frame's size, which for a rotated video is not the size that ffprobe reports.
    output = ["-map", "0:V:0", "-fps_mode", "passthrough", "-f", "image2pipe", "-c:v", "ppm"]
    pixels, sample = ("rgb48be", np.dtype(">u2")) if deep else ("rgb24", np.dtype("u1"))
    command = [*tool("ffmpeg"), "-nostdin", "-i", url(video), *output, "-pix_fmt", pixels, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdout
        try:
            while ffmpeg.stdout.readline():
                width, height = map(int, ffmpeg.stdout.readline().split())
                ffmpeg.stdout.readline()
                data = ffmpeg.stdout.read(3 * width * height * sample.itemsize)
                yield np.frombuffer(data, sample).reshape(height, width, 3)
        except GeneratorExit:
            ffmpeg.kill()
            raise
    if ffmpeg.returncode:
        raise UserError(f"ffmpeg cannot decode {video}")


@dataclass
class Timing:
    """Frame N comes `ticks[N] * tick` seconds after the first, which is `delay` into the file."""

    tick: Fraction
    ticks: list[int]
    delay: Fraction = Fraction(0)

    @staticmethod
    def steady(rate: Fraction, length: int, delay: Fraction = Fraction(0)) -> "Timing":
        return Timing(1 / rate, list(range(length)), delay)


@dataclass
class Source:
    path: Path
    size: tuple[int, int]
    timing: Timing
    pixel_aspect: str = "1/1"
    depth: int = 8  # bits in a sample
    colour: dict[str, str] = field(default_factory=dict)

    @property
    def length(self) -> int:
        return len(self.timing.ticks)

    def frames(self) -> Iterator[Image.Image]:
        if self.path.is_dir():
            return (read_picture(path, self.size) for path in pictures_in(self.path))
        return map(Image.fromarray, decode(self.path))

    def exact_frames(self) -> Iterator[np.ndarray]:
        """With samples of 16 bits, if 8 cannot hold the source's."""
        return decode(self.path, deep=True) if self.depth > 8 else map(np.asarray, self.frames())


def timing_of(probed: dict[str, Any]) -> Timing:
    stream = probed["streams"][0]
    stamps = [frame.get("best_effort_timestamp") for frame in probed["frames"]]
    if None in stamps:  # a bare stream, which has only a rate
        rate = stream["r_frame_rate" if stream["avg_frame_rate"] == "0/0" else "avg_frame_rate"]
        return Timing.steady(Fraction(rate), len(stamps))
    tick, rate = Fraction(stream["time_base"]), Fraction(stream["r_frame_rate"])
    delay = max(stamps[0] * tick - Fraction(probed["format"].get("start_time", 0)), Fraction(0))
    ticks = [stamp - stamps[0] for stamp in stamps]
    if all(abs(at * tick - number / rate) < tick for number, at in enumerate(ticks)):
        return Timing.steady(rate, len(ticks), delay)
    return Timing(tick, ticks, delay)


def open_source(path: Path) -> Source:
    if path.is_dir():
        files = pictures_in(path)
        return Source(path, read_picture(files[0]).size, Timing.steady(FOLDER_FRAME_RATE, len(files)))
    entries = "stream:format=start_time:frame=best_effort_timestamp"
    query = ["-select_streams", "V:0", "-show_entries", entries, "-show_pixel_formats", "-of", "json"]
    probe = subprocess.run([*tool("ffprobe"), *query, url(path)], capture_output=True, text=True)
    if probe.returncode:
        raise UserError(f"cannot read {path} as a video: {probe.stderr.rpartition(': ')[2].strip()}")
    probed = json.loads(probe.stdout)
    if not probed.get("frames"):
        raise UserError(f"{path} holds no frames")
    stream = probed["streams"][0]
    with closing(decode(path)) as frames:
        height, width, _ = next(frames).shape
    aspect = stream.get("sample_aspect_ratio", "1:1").split(":")
    if (width, height) != (stream["width"], stream["height"]):
        aspect.reverse()
    pixels = next(known for known in probed["pixel_formats"] if known["name"] == stream["pix_fmt"])
    depth = max(component["bit_depth"] for component in pixels["components"])
    colour = {
        name: stream[tag]
        for tag, name in COLOUR_TAGS.items()
        if stream.get(tag, "unknown") not in ("unknown", "reserved")
    }
    return Source(path, (width, height), timing_of(probed), "/".join(aspect), depth, colour)


def colour_filters(source: Source) -> str:
    tags = {"range": "tv"} | source.colour
    if tags.get("colorspace") not in MATRICES:
        tags |= {"colorspace": "bt709", "range": "tv"}
    # Players expect half-resolution colour, which needs even sides.
    chroma = "yuv444p" if any(side % 2 for side in source.size) else "yuv420p"
    depth = "" if source.depth <= 8 else "10le" if source.depth <= 10 else "12le"
    return (
        f"scale=out_color_matrix={MATRICES[tags['colorspace']]}:out_range={tags['range']},"
        f"format={chroma}{depth},setparams={':'.join(f'{name}={value}' for name, value in tags.items())}"
    )


def encoding_command(source: Source, video: Path) -> list[str]:
    command = [*tool("ffmpeg"), "-f", "ivf", "-c:v", "ppm", "-i", "-"]
    if not source.path.is_dir():
        command += ["-i", url(source.path), "-map", "0:v", "-map", "1:a?"]
        if video.suffix.lower() in (source.path.suffix.lower(), ".mkv"):  # these are sure to hold its codec
            command += ["-c:a", "copy"]
    timing = source.timing
    if timing.delay:
        tick = timing.tick / -(-timing.tick // Fraction(1, 1000))  # fine enough to hold the delay
        clock = f"settb={tick},setpts=PTS+{round(timing.delay / tick)},"
    else:
        tick, clock = timing.tick, ""
    filters = f"{clock}{colour_filters(source)},setsar={source.pixel_aspect}"
    command += ["-fps_mode", "passthrough", "-enc_time_base:v", f"{tick.numerator}:{tick.denominator}"]
    return [*command, "-vf", filters, "-crf", "16", url(video)]


def timed_stream(frames: Iterable[np.ndarray], source: Source) -> Iterator[bytes]:
    """PPM pictures in IVF, the plainest container that gives each frame a time."""
    tick = source.timing.tick
    header = (b"DKIF", 0, 32, b"PPM ", *source.size, tick.denominator, tick.numerator, source.length)
    yield struct.pack("<4sHH4sHHIII4x", *header)
    for frame, at in zip(frames, source.timing.ticks, strict=True):
        heading = b"P6\n%d %d\n%d\n" % (*source.size, np.iinfo(frame.dtype).max)
        yield struct.pack("<IQ", len(heading) + frame.nbytes, at) + heading
        yield frame.astype(frame.dtype.newbyteorder(">"), copy=False).tobytes()


def write_frames(frames: Iterable[np.ndarray | Image.Image], source: Source, output: Path) -> None:
    """Writes a video like the source, or, if `output` has no suffix, a folder of 8-bit PNG files."""
    arrays = map(np.asarray, frames)
    with staged(output) as draft:
        if not output.suffix:
            draft.mkdir()
            for number, frame in enumerate(arrays):
                narrow = frame if frame.itemsize == 1 else np.rint(frame / 257).astype(np.uint8)
                Image.fromarray(narrow).save(draft / f"{number:06}.png", compress_level=1)
            return
        ffmpeg = subprocess.Popen(encoding_command(source, draft), stdin=subprocess.PIPE)
        assert ffmpeg.stdin
        try:
            with suppress(BrokenPipeError):  # ffmpeg's status reports it
                ffmpeg.stdin.writelines(timed_stream(arrays, source))
        finally:
            ffmpeg.communicate()
        if ffmpeg.returncode:
            raise UserError(f"ffmpeg cannot write {output}")


def check_output(source: Source, output: Path) -> None:
    if output.exists() and output.samefile(source.path):
        raise UserError(f"{output} is the source; name another output")
    if output.suffix and output.is_dir():
        raise UserError(f"{output} is a folder; name a video file, or a new folder without a suffix")
    if not output.suffix and output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} already exists; name a new folder")
