"""Fills the masked regions of a video with DSTT.

examples:
  python -m models.dstt.inpaint dstt-video street.mp4 logo.png clean.mp4
  python -m models.dstt.inpaint dstt-video frames/ masks/ filled/ --max-references 8
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..command import UserError, new_parser, run_command, spelt
from .clip import Clip
from .engine import LoadedModel, load
from .geometry import Region
from .video import FOLDER_FRAME_RATE, Source, Timing, check_output, open_source, write_frames

WINDOW_STEP = 5
REFERENCE_STEP = 10


@dataclass
class Window:
    frames: list[int]  # the neighbours, then the references
    kept: list[int]  # the neighbours that have a hole


def plan_windows(has_hole: list[bool], max_references: int | None) -> Iterator[Window]:
    length = len(has_hole)
    for centre in range(0, length, WINDOW_STEP):
        neighbours = range(max(centre - WINDOW_STEP, 0), min(centre + WINDOW_STEP + 1, length))
        references = [frame for frame in range(0, length, REFERENCE_STEP) if frame not in neighbours]
        nearest = sorted(references, key=lambda frame: abs(frame - centre))[:max_references]
        if kept := [frame for frame in neighbours if has_hole[frame]]:
            yield Window([*neighbours, *sorted(nearest)], kept)


class Filler:
    """Runs the network's two stages. A frame is encoded when first needed, and on disk until its last use."""

    def __init__(self, clip: Clip, encode: LoadedModel, fill: LoadedModel) -> None:
        self.clip = clip
        self.encode = encode
        self.fill = fill

    def filled_frames(self, windows: list[Window]) -> Iterator[np.ndarray]:
        """Every frame of the clip in order, each as soon as no later window can change it."""
        last_user = {frame: window for window in windows for frame in window.frames}
        unfinished: dict[int, np.ndarray] = {}
        done = 0
        for window in [*windows, None]:
            while done < (window.kept[0] if window else self.clip.length):
                yield unfinished.pop(done).astype(np.uint8) if done in unfinished else self.clip.pixels(done)
                done += 1
            if window:
                for frame, pixels in zip(window.kept, self._fill(window), strict=True):
                    unfinished[frame] = (unfinished.get(frame, pixels) + pixels) / 2
                self._forget([frame for frame in window.frames if last_user[frame] is window])

    def _fill(self, window: Window) -> Iterator[np.ndarray]:
        holes = [self.clip.hole(frame) for frame in window.kept]
        region = Region(np.any(holes, axis=0))
        features = [region.features_of(self._encoded(frame, "features")) for frame in window.kept]
        inputs = {
            "tokens": np.concatenate([self._encoded(frame, "tokens") for frame in window.frames]),
            "features": np.concatenate(features),
            "kept": np.array([window.frames.index(frame) for frame in window.kept]),
            "rows": np.array(region.rows),
            "columns": np.array(region.columns),
        }
        for frame, hole, filled in zip(window.kept, holes, self.fill(inputs)["filled"], strict=True):
            pixels = self.clip.pixels(frame).astype(np.float32)
            pixels[hole] = np.trunc((filled[:, region.pixels_of(hole)].T + 1) / 2 * 255)
            yield pixels

    def _encoded(self, frame: int, name: str) -> np.ndarray:
        files = self._encoding_files(frame)
        if not files[name].exists():
            scaled = self.clip.pixels(frame).transpose(2, 0, 1).astype(np.float32) / 255 * 2 - 1
            encoded = self.encode({"frame": (scaled * ~self.clip.hole(frame))[None]})
            for output, file in files.items():
                np.save(file, encoded[output])
        return np.load(files[name])

    def _forget(self, frames: list[int]) -> None:
        for frame in frames:
            for file in self._encoding_files(frame).values():
                file.unlink()

    def _encoding_files(self, frame: int) -> dict[str, Path]:
        return {name: self.clip.scratch / f"{name}-{frame}.npy" for name in ("features", "tokens")}


def pasted_into_source(source: Source, clip: Clip, filled: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    for number, (frame, pixels) in enumerate(zip(source.exact_frames(), filled, strict=True)):
        hole = np.asarray(Image.fromarray(clip.hole(number)).resize(source.size, Image.Resampling.NEAREST))
        patch = np.asarray(Image.fromarray(pixels).resize(source.size, Image.Resampling.BICUBIC))
        pasted = frame.copy()
        pasted[hole] = patch[hole].astype(frame.dtype) * (np.iinfo(frame.dtype).max // 255)
        yield pasted


def inpaint(
    model: Path, source: Source, masks: Path, output: Path, max_references: int | None, threads: int | None
) -> None:
    check_output(source, output)
    with tempfile.TemporaryDirectory(prefix="inpaint-") as scratch:
        clip = Clip(source, masks, Path(scratch))
        if not ((model / "encode.onnx").is_file() and (model / "fill.onnx").is_file()):
            raise UserError(
                spelt(f"{model} is not a folder written by `python -m models.dstt.export --video`")
            )
        windows = list(plan_windows(clip.has_hole, max_references))
        filler = Filler(clip, load(model / "encode.onnx", threads), load(model / "fill.onnx", threads))
        frames = pasted_into_source(source, clip, filler.filled_frames(windows))
        write_frames(tqdm(frames, total=clip.length, unit="frame", disable=None), source, output)


def main() -> None:
    parser = new_parser("models.dstt.inpaint", __doc__)
    parser.add_argument("model", type=Path, help="the folder that `models.dstt.export --video` wrote")
    parser.add_argument("video", type=Path, help="a video, or a folder of frames")
    parser.add_argument("masks", type=Path, help="one picture, or a folder with one for each frame")
    parser.add_argument("output", type=Path, help="a video, or without a suffix a new folder of PNG frames")
    parser.add_argument(
        "--max-references",
        type=int,
        metavar="N",
        help="use only the N nearest reference frames, which bounds memory (default: every tenth frame)",
    )
    parser.add_argument(
        "--fps", type=Fraction, help=f"default: the video's own times, or {FOLDER_FRAME_RATE} for a folder"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    args = parser.parse_args()
    if args.max_references is not None and args.max_references < 0:
        parser.error("--max-references cannot be negative")
    if any(value is not None and value <= 0 for value in (args.fps, args.threads)):
        parser.error("--fps and --threads must be positive")
    source = open_source(args.video)
    if args.fps:
        source.timing = Timing.steady(args.fps, source.length, source.timing.delay)
    inpaint(args.model, source, args.masks, args.output, args.max_references, args.threads)


if __name__ == "__main__":
    run_command(main)
