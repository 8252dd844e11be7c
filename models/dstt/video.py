"""Reads and writes frames one at a time: a video through ffmpeg, or a folder of pictures."""

import json
import re
import shutil
import subprocess
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from PIL import Image

from models.command import UserError, staged

FOLDER_FRAME_RATE = Fraction(24)
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}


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


def decode(video: Path) -> Generator[Image.Image, None, None]:
    # PPM carries each frame's size, which for a rotated video is not the size that ffprobe reports.
    output = ["-map", "0:V:0", "-fps_mode", "passthrough", "-f", "image2pipe", "-c:v", "ppm"]
    command = [*tool("ffmpeg"), "-nostdin", "-i", url(video), *output, "-pix_fmt", "rgb24", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdout
        try:
            while ffmpeg.stdout.readline():
                width, height = map(int, ffmpeg.stdout.readline().split())
                ffmpeg.stdout.readline()
                yield Image.frombytes("RGB", (width, height), ffmpeg.stdout.read(3 * width * height))
        except GeneratorExit:
            ffmpeg.kill()
            raise
    if ffmpeg.returncode:
        raise UserError(f"ffmpeg cannot decode {video}")


@dataclass
class Source:
    path: Path
    length: int
    size: tuple[int, int]
    frame_rate: Fraction
    pixel_aspect: str = "1/1"

    def frames(self) -> Iterator[Image.Image]:
        if self.path.is_dir():
            return (read_picture(path, self.size) for path in pictures_in(self.path))
        return decode(self.path)


def open_source(path: Path) -> Source:
    if path.is_dir():
        files = pictures_in(path)
        return Source(path, len(files), read_picture(files[0]).size, FOLDER_FRAME_RATE)
    query = ["-select_streams", "V:0", "-count_frames", "-show_streams", "-of", "json"]
    probe = subprocess.run([*tool("ffprobe"), *query, url(path)], capture_output=True, text=True)
    if probe.returncode:
        raise UserError(f"cannot read {path} as a video: {probe.stderr.rpartition(': ')[2].strip()}")
    streams = json.loads(probe.stdout)["streams"]
    if not streams or not int(streams[0].get("nb_read_frames", 0)):
        raise UserError(f"{path} holds no frames")
    stream = streams[0]
    with closing(decode(path)) as frames:
        size = next(frames).size
    rate = stream["r_frame_rate" if stream["avg_frame_rate"] == "0/0" else "avg_frame_rate"]
    aspect = stream.get("sample_aspect_ratio", "1:1").split(":")
    if size != (stream["width"], stream["height"]):
        aspect.reverse()
    return Source(path, int(stream["nb_read_frames"]), size, Fraction(rate), "/".join(aspect))


def encoding_command(source: Source, video: Path) -> list[str]:
    width, height = source.size
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(source.frame_rate)]
    command = [*tool("ffmpeg"), *raw, "-i", "-"]
    if not source.path.is_dir():
        command += ["-i", url(source.path), "-map", "0:v", "-map", "1:a?"]
        if video.suffix.lower() in (source.path.suffix.lower(), ".mkv"):  # these are sure to hold its codec
            command += ["-c:a", "copy"]
    # Players expect half-resolution colour, which needs even sides.
    chroma = "yuv444p" if width % 2 or height % 2 else "yuv420p"
    filters = f"scale=out_color_matrix=bt709,format={chroma},setsar={source.pixel_aspect}"
    return [*command, "-vf", filters, "-colorspace", "bt709", "-crf", "16", url(video)]


def write_frames(frames: Iterator[Image.Image], source: Source, output: Path) -> None:
    """Writes a video like the source, or, if `output` has no suffix, a folder of PNG files."""
    with staged(output) as draft:
        if not output.suffix:
            draft.mkdir()
            for number, frame in enumerate(frames):
                frame.save(draft / f"{number:06}.png", compress_level=1)
            return
        ffmpeg = subprocess.Popen(encoding_command(source, draft), stdin=subprocess.PIPE)
        assert ffmpeg.stdin
        try:
            with suppress(BrokenPipeError):  # ffmpeg's status reports it
                for frame in frames:
                    ffmpeg.stdin.write(frame.tobytes())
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
