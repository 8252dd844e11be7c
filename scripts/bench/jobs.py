"""Times each job of docs/recipes.md beside the usual Python on ONNX Runtime, and compares their results.

Run it with `scripts/python --peers`, on a folder that holds the zoo's models.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import soundfile
from PIL import Image
from skimage import data

ROOT = Path(__file__).resolve().parents[2]
IMAGENET = "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"


@dataclass
class Job:
    model: str
    source: str
    command: str
    result: Callable[[list[Any]], Any]  # from the rows that were printed, and the files


def picture(rows: list[Any]) -> Any:
    return np.asarray(Image.open("ours.png"))


def first_values(rows: list[Any]) -> Any:
    return [row["outputs"][0]["values"] for row in rows]


def jobs_for(zoo: Path) -> dict[str, Job]:
    def model(name: str) -> str:
        return str(zoo / name / "model.onnx")

    def boxes(rows: list[Any]) -> Any:
        return np.reshape([box["box"] for box in rows[0]["boxes"]], (-1, 4))

    at_source = "--source-size -o ours.png"
    chunks = "-i sr=16000 --chunk 512 --context 64 --carry stateN=state"
    return {
        "classify": Job(
            model("resnet18"), "photos", f"batch -r --resize 256 --crop 224 {IMAGENET} --values", first_values
        ),
        "detect": Job(
            model("yolo"), "rocket.jpg", "run --letterbox 640 --boxes --overlay -o ours.jpg", boxes
        ),
        "mask": Job(
            model("deeplabv3_mobilenet"),
            "rocket.jpg",
            f"run --resize 520x520 {IMAGENET} --picture classes {at_source}",
            picture,
        ),
        "matte": Job(
            as_matter(model("unet")),
            "rocket.jpg",
            f"run --resize 256x256 --picture grey {at_source}",
            picture,
        ),
        "upscale": Job(model("esrgan"), "small.png", "run -o ours.png", picture),
        "count": Job(str(ROOT / "models/ssdcnet/cells.onnx"), "clip.mp4", "batch", first_values),
        "speech": Job(model("silero-vad"), "talk.wav", f"batch {chunks}", first_values),
        "table": Job(
            model("sklearn-forest"),
            "rows.csv",
            "run -o output_probability=ours.csv",
            lambda rows: np.loadtxt("ours.csv", delimiter=","),
        ),
    }


def as_matter(segmenter: str) -> str:
    """Its first score, through a sigmoid."""
    model = onnx.load(segmenter)
    output = model.graph.output[0]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([0]), "first"))
    model.graph.node.append(onnx.helper.make_node("Gather", [output.name, "first"], ["score"], axis=1))
    model.graph.node.append(onnx.helper.make_node("Sigmoid", ["score"], ["matte"]))
    output.CopyFrom(onnx.helper.make_tensor_value_info("matte", onnx.TensorProto.FLOAT, None))
    onnx.save(model, "matter.onnx")
    return "matter.onnx"


def write_inputs(zoo: Path) -> None:
    rocket = Image.fromarray(data.rocket())
    rocket.save("rocket.jpg")
    rocket.resize((96, 96)).save("small.png")
    for number in range(8):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        rocket.rotate(10 * number).save(f"photos/{number % 2}/{number}.jpg")
    sample = sorted((ROOT / "models/ssdcnet/samples").glob("*.[pj][np]g"))[0]
    pan = ["-vf", "scale=400:300,crop=320:240:n*2:n", "-frames:v", "25", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-v", "error", "-loop", "1", "-i", sample, *pan, "clip.mp4"], check=True)
    seconds = np.arange(30 * 16_000) / 16_000
    voice = sum(
        np.sin(2 * np.pi * overtone * (140 * seconds + 3 * np.sin(9 * seconds))) / overtone
        for overtone in range(1, 20)
    )
    soundfile.write("talk.wav", 0.2 * voice * np.sin(2 * seconds).clip(0), 16_000)
    rows = np.load(zoo / "sklearn-forest/inputs.npz")["X"]
    header = ",".join(f"feature {column}" for column in range(rows.shape[1]))
    np.savetxt("rows.csv", np.resize(rows, (10_000, rows.shape[1])), "%g", ",", header=header, comments="")


def timed(*command: Any) -> tuple[float, str]:
    start = time.perf_counter()
    printed = subprocess.check_output(command, text=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    return time.perf_counter() - start, printed


def difference(ours: Any, usual: Any) -> str:
    if np.shape(ours) != usual.shape:
        return f"SHAPE {np.shape(ours)}, not {usual.shape}"
    gaps = np.abs(np.asarray(ours, "f8") - usual)
    if usual.dtype == np.uint8:
        return f"{np.count_nonzero(gaps)} of {gaps.size} samples, by at most {gaps.max():.0f}"
    return f"{gaps.max(initial=0):.0e} in {gaps.size} values up to {np.abs(usual).max(initial=0):.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=lambda path: Path(path).resolve())
    parser.add_argument("--program", type=lambda path: Path(path).resolve(), default=ROOT / "build/onnxrun")
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts")
    args = parser.parse_args()
    script = Path(__file__).resolve().with_name("usual_python.py")
    print("| Job | onnxrun, s | Python, s | Ratio | Difference |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(args.zoo)
        for name, job in jobs_for(args.zoo).items():
            ours = usual = float("inf")
            for _ in range(args.rounds):
                command = [*job.command.split(), job.model, "-i", job.source, "--json", "-q"]
                seconds, printed = timed(args.program, *command)
                ours = min(ours, seconds)
                usual = min(usual, timed(sys.executable, script, name, job.model, job.source, "usual.npy")[0])
            gap = difference(job.result([*map(json.loads, printed.splitlines())]), np.load("usual.npy"))
            print(f"| {name} | {ours:.2f} | {usual:.2f} | {usual / ours:.1f} | {gap} |", flush=True)


if __name__ == "__main__":
    main()
