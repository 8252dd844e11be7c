"""Times `python -m models.dstt.inpaint` beside the authors' procedure on ONNX Runtime.

Each side loads its model, reads a 30-frame video and its masks, and writes PNG frames. Our time depends
on the mask, since only the region around the holes is decoded, so it is also timed at its worst.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.models import procedures

ROOT = Path(__file__).resolve().parents[2]
FRAMES = 30


def run_module(module: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], check=True, cwd=ROOT)


def inpaint_on_onnxruntime(model: Path, video: Path, masks: Path, output: Path, threads: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    frames = procedures.read_video(video)
    filled = procedures.inpaint_plainly(lambda x: session.run(None, {"frames": x})[0], frames, masks)
    output.mkdir()
    for number, pixels in enumerate(filled):
        Image.fromarray(pixels).save(output / f"{number:06}.png", compress_level=1)


def seconds(job: Callable[..., None], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def time_one_round(folder: Path, threads: int) -> list[float]:
    """Seconds for ONNX Runtime, for us on the same masks, and for us with holes all over the frame."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        video = procedures.make_video(scratch / "clip.mkv", FRAMES)
        masks = procedures.make_masks(scratch / "masks", FRAMES)
        dots = np.zeros((240, 432), np.uint8)
        dots[::24, ::24] = 255
        Image.fromarray(dots).save(scratch / "dots.png")
        ours = ["models.dstt.inpaint", f"--threads={threads}", folder / "dstt-video", video]
        times = [
            seconds(inpaint_on_onnxruntime, folder / "dstt.onnx", video, masks, scratch / "peer", threads),
            seconds(run_module, *ours, masks, scratch / "ours"),
            seconds(run_module, *ours, scratch / "dots.png", scratch / "worst"),
        ]
        results = [procedures.read_folder(scratch / side) for side in ("ours", "peer")]
        if (difference := procedures.worst_difference(*results)) > 1:
            sys.exit(f"the two results differ by {difference} grey levels")
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported models are kept")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=1, help="the fastest of each side is reported")
    args = parser.parse_args()
    folder = args.folder.resolve()
    if not (folder / "dstt.onnx").exists():
        run_module("models.dstt.export", folder / "dstt.onnx")
    if not (folder / "dstt-video" / "fill.onnx").exists():
        run_module("models.dstt.export", folder / "dstt-video", "--video")
    peer, moving, worst = np.min([time_one_round(folder, args.threads) for _ in range(args.rounds)], axis=0)
    print(f"{FRAMES} frames, {args.threads} threads")
    print(f"ONNX Runtime {onnxruntime.__version__}, any mask: {peer:.1f} s")
    print(f"onnxrun, a moving hole over a tenth of the frame: {moving:.1f} s ({peer / moving:.2f}x)")
    print(f"onnxrun, holes all over the frame: {worst:.1f} s ({peer / worst:.2f}x)")


if __name__ == "__main__":
    main()
