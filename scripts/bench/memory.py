"""Measures the whole process's peak resident size: beside ONNX Runtime, on huge inputs, over many sizes."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from scripts.bench import harness

UPSCALER = """<ir_version: 10, opset_import: ["": 21]>
upscale (float[1, 3, 540, 960] x) => (float[1, 3, 2160, 3840] y) {
  deep = Conv <pads = [1, 1, 1, 1]> (x, a)
  twice = DepthToSpace <blocksize = 2, mode = "CRD"> (deep)
  four_times = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (twice, b)
  y = Conv <pads = [1, 1, 1, 1]> (four_times, c)
}"""
# A process starts with its parent's peak, so a small one stands between this one and the program.
MEASURE = """import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], capture_output=True).returncode
print([code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])"""


def bench_random(args: argparse.Namespace, name: str, **dimensions: int) -> Any:
    model, _ = harness.network_files(args.folder, name)
    flags = [f"--dim={key}={size}" for key, size in dimensions.items()]
    return harness.onnxrun("bench", model, "--random", *flags, "--runs", 1, "--threads", args.threads)


def beside_onnxruntime(args: argparse.Namespace) -> None:
    harness.print_header(
        "Work", "onnxrun, MiB", "ONNX Runtime, MiB", "Ratio", "Arena, MiB", "Arena / live peak"
    )
    for name, title in harness.NETWORKS.items():
        model, inputs = harness.network_files(args.folder, name)
        given = (model, "--input", inputs, "--threads", args.threads)
        ours = harness.onnxrun("bench", *given, "--runs", 1)["peak_rss_mib"]
        theirs = harness.json_from(sys.executable, "-m", "scripts.bench.peers", model, inputs, args.threads)[
            "mib"
        ]
        plan = harness.onnxrun("inspect", *given, "--plan")
        waste = f"{max(plan['arena_bytes'], 1) / max(plan['live_peak_bytes'], 1):.3f}"
        harness.print_row(title, float(ours), theirs, ours / theirs, plan["arena_bytes"] / 2**20, waste)


def large_pictures(args: argparse.Namespace) -> None:
    peaks = {}

    def ms_per_megapixel(height: int, width: int) -> float:
        result = bench_random(args, "ssdcnet", height=height, width=width)
        peaks[f"{height}x{width}"] = float(result["peak_rss_mib"])
        return result["median_ms"] / (height * width / 1e6)

    sizes = [(768, 1024), (2048, 3072), (4032, 6016)]
    times = harness.interleave({f"{h}x{w}": partial(ms_per_megapixel, h, w) for h, w in sizes}, args.rounds)
    harness.print_header("SS-DCNet", "MiB", "ms per megapixel", "Against 768x1024")
    for size, ms in times.items():
        harness.print_row(size, peaks[size], ms, ms / times["768x1024"])


def long_clips(args: argparse.Namespace) -> None:
    peaks = {frames: float(bench_random(args, "dstt", frames=frames)["peak_rss_mib"]) for frames in (5, 20)}
    harness.print_header("DSTT", "MiB", "Against 5 frames")
    for frames, peak in peaks.items():
        harness.print_row(f"{frames} frames", peak, peak / peaks[5])


def peak_over(args: argparse.Namespace, sizes: list[tuple[int, int]]) -> float:
    model, _ = harness.network_files(args.folder, "ssdcnet")
    command = [
        str(harness.PROGRAM),
        "batch",
        str(model),
        "--list",
        "-",
        "--json",
        f"--threads={args.threads}",
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
    ):
        assert process.stdin and process.stdout
        for height, width in sizes:
            picture = Path(folder, f"{height}x{width}.npy")
            np.save(picture, np.random.default_rng(0).random((1, 3, height, width), np.float32))
            print(picture, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert answer["ok"], answer
        return harness.memory_mib("VmHWM", process.pid)


def many_sizes(args: argparse.Namespace) -> None:
    sizes = [(height, width) for height in range(448, 769, 64) for width in range(576, 1025, 64)]
    largest = peak_over(args, sizes[-1:])
    all_sizes = peak_over(args, [sizes[index] for index in np.random.default_rng(0).permutation(len(sizes))])
    harness.print_header("SS-DCNet in one process", "MiB", "Against the largest alone")
    harness.print_row("768x1024 alone", largest, 1.0)
    harness.print_row(f"{len(sizes)} sizes up to that", all_sizes, all_sizes / largest)


def under_limits(args: argparse.Namespace) -> None:
    """Refusals count too: in a container, a peak above the limit is a kill with no message."""
    harness.print_header("Work", "Least limit that runs, MiB", "Highest peak over its limit")
    for name in ("ssdcnet", "dstt", "resnet50", "resnet50-fp16"):
        model, inputs = harness.network_files(args.folder, name)
        ran, ratios = [], []
        for limit in (48, 64, 80, 100, 120, 140, 160, 180, 200, 220, 240, 260, 280):
            flags = ["--input", inputs, "--threads", args.threads, "--memory-limit", f"{limit}M"]
            code, kibibytes = harness.json_from(sys.executable, "-c", MEASURE, harness.PROGRAM, model, *flags)
            assert code in (0, 5), (name, limit)
            ratios.append(kibibytes / 1024 / limit)
            ran += [limit] if code == 0 else []
            if len(ran) == 2:
                break
        harness.print_row(name, min(ran, default="none"), max(ratios))


def random_lengths(args: argparse.Namespace) -> None:
    model, _ = harness.network_files(args.folder, "minilm")
    given = ("bench", model, "--random", "--dim=batch_size=1", "--threads", args.threads)
    largest = harness.onnxrun(*given, "--dim=sequence_length=48", "--runs", 1)["peak_rss_mib"]
    varied = harness.onnxrun(*given, "--vary=sequence_length=1:48", "--runs", 10_000)["peak_rss_mib"]
    harness.print_header("MiniLM in one process", "MiB", "Against the longest alone")
    harness.print_row("10,000 calls of 1 to 48 tokens", float(varied), varied / largest)


def upscaler(args: argparse.Namespace) -> None:
    model = onnx.parser.parse_model(UPSCALER)
    shapes = {"a": (128, 3, 3, 3), "b": (32, 32, 4, 4), "c": (3, 32, 3, 3)}
    for name, shape in shapes.items():
        weights = np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        result = harness.onnxrun("bench", file.name, "--random", "--runs", 1, "--threads", args.threads)
    harness.print_header("An upscaler of 32 channels", "MiB")
    harness.print_row("540x960 to 2160x3840", float(result["peak_rss_mib"]))


PARTS = {
    "peer": beside_onnxruntime,
    "pictures": large_pictures,
    "clips": long_clips,
    "upscaler": upscaler,
    "sizes": many_sizes,
    "lengths": random_lengths,
    "limits": under_limits,
}


def main() -> None:
    parser = harness.parser_for(__doc__, PARTS)
    parser.set_defaults(rounds=1)
    args = parser.parse_args()
    print(harness.describe_machine())
    for part in args.only:
        PARTS[part](args)


if __name__ == "__main__":
    main()
