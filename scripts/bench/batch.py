"""Times `onnxrun batch` on a folder of JPEGs beside a Python loop, and measures how its memory grows."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from scripts.bench import harness, peers

COUNT = 1000
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def write_photographs(folder: Path) -> None:
    """Seeded views of one real photograph, each about 500x375."""
    folder.mkdir()
    random = np.random.default_rng(0)
    source = Image.open(harness.ROOT / "tests" / "data" / "cat.jpg").convert("RGB")
    for index in range(COUNT):
        left, top, right, bottom = random.uniform(0, 0.1, 4)
        box = (
            left * source.width,
            top * source.height,
            (1 - right) * source.width,
            (1 - bottom) * source.height,
        )
        size = (int(random.integers(480, 521)), int(random.integers(360, 391)))
        source.resize(size, box=box).save(folder / f"{index}.jpg", quality=90)


def prepare(path: Path) -> np.ndarray:
    picture = Image.open(path).convert("RGB")
    width = 256 * picture.width // picture.height
    left = round((width - 224) / 2)
    picture = picture.resize((width, 256), Image.Resampling.BILINEAR).crop((left, 16, left + 224, 240))
    return ((np.asarray(picture, np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


def python_rate(
    model: Path, input_name: str, photographs: Path, threads: int, scores: dict[str, float]
) -> float:
    """Starting Python and loading the model are not timed, though they are for onnxrun."""
    run = peers.load_onnxruntime(model, threads)
    start = time.perf_counter()
    for path in photographs.iterdir():
        scores[str(path)] = float(np.max(np.asarray(run({input_name: prepare(path)}))))
    return COUNT / (time.perf_counter() - start)


def batch_command(model: Path, photographs: Path, threads: int) -> list[str]:
    levels = ["--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, DEVIATION))]
    flags = ["--resize", 256, "--crop", 224, *levels, "--threads", threads, "--top", 1, "--json", "-q"]
    return list(map(str, [harness.PROGRAM, "batch", model, "--input", photographs, *flags]))


def onnxrun_rate(command: list[str], scores: dict[str, float]) -> float:
    start = time.perf_counter()
    rows = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    rate = COUNT / (time.perf_counter() - start)
    scores |= {row["item"]: row["outputs"][0]["max"] for row in map(json.loads, rows.splitlines())}
    return rate


def speed(args: argparse.Namespace, photographs: Path) -> None:
    model, inputs = harness.network_files(args.folder, "mobilenetv2")
    (input_name,) = np.load(inputs)
    ours: dict[str, float] = {}
    theirs: dict[str, float] = {}
    jobs = {
        "ours": partial(onnxrun_rate, batch_command(model, photographs, args.threads), ours),
        "theirs": partial(python_rate, model, input_name, photographs, args.threads, theirs),
    }
    our_rate, their_rate = harness.interleave(jobs, args.rounds).values()
    np.testing.assert_allclose([ours[path] for path in theirs], list(theirs.values()), rtol=1e-3)
    harness.print_header("onnxrun, images/s", "Pillow and ONNX Runtime, images/s", "Ratio")
    harness.print_row(our_rate, their_rate, our_rate / their_rate)


def peak_mib(command: list[str], rows: int) -> float:
    """Read from /proc as the rows come: the peak that `wait` reports would include this process's own."""
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096) as process:
        assert process.stdout
        for index, _ in enumerate(process.stdout):
            if index == rows - 100:  # the rows still to come do not fit the pipe, so it is still running
                peak = harness.memory_mib("VmHWM", process.pid)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def memory(args: argparse.Namespace, photographs: Path) -> None:
    model, _ = harness.network_files(args.folder, "mobilenetv2")
    many = photographs.with_name("many")
    many.mkdir()
    for index in range(10 * COUNT):
        os.link(photographs / f"{index % COUNT}.jpg", many / f"{index}.jpg")
    harness.print_header("Items", "Peak memory, MiB")
    for folder, count in ((photographs, COUNT), (many, 10 * COUNT)):
        command = [*batch_command(model, folder, args.threads), "--output", f"{folder}.results"]
        harness.print_row(f"{count:,}", peak_mib(command, count))


PARTS = {"speed": speed, "memory": memory}


def main() -> None:
    args = harness.parser_for(__doc__, PARTS).parse_args()
    print(harness.describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        photographs = Path(scratch) / "photographs"
        write_photographs(photographs)
        for part in args.only:
            PARTS[part](args, photographs)


if __name__ == "__main__":
    main()
