"""Gives the share of its roof that each network's top kernel reaches."""

import math
import re
from collections import Counter
from functools import cache
from pathlib import Path

import onnx

from scripts.bench import harness, roofs

QUANTISED = [
    "resnet18-qdq",
    "yolo-qdq",
    "efficientnet_b0-qdq",
    "smart-turn-int8",
    "minilm-int8",
    "whisper-encoder-int8",
    "smollm-int8-prefill",
    "minilm-q4",
    "smollm-genai-int4-prefill",
]
DECODERS = ["smollm-optimum-decode", "smollm-int8-decode", "smollm-genai-int4-decode"]


def arithmetic_of(kernel: str) -> tuple[str, float]:
    """The type that a kernel multiplies in, and how many of the plain multiplications it does with one."""
    if kernel == "winograd_f43":
        return "float32", 144 / 36
    if kernel == "int8_winograd":
        return "int16", 36 / 16
    return "int8" if kernel.startswith(("int8", "gemm int8")) else "float32", 1


def top_kernel(model: Path, inputs: Path, threads: int) -> tuple[str, float, float]:
    """Its name, its share of the time, and the billions of plain operations that it stands for a second."""
    profile = harness.onnxrun("bench", model, "--input", inputs, "--threads", threads, "--profile")
    times: Counter[str] = Counter()
    work: Counter[str] = Counter()
    for row in profile["kernels"]:
        kernel = re.split("[+:]", row["kernel"])[0]
        times[kernel] += row["ms"]
        work[kernel] += row["ms"] * (row.get("gflops") or 0)
    ((kernel, ms),) = times.most_common(1)
    return kernel, ms / times.total(), work[kernel] / ms


def bytes_for_a_token(model: Path) -> int:
    """The weights, less any table of which only a row is gathered."""
    graph = onnx.load(model, load_external_data=False).graph
    read = {name for node in graph.node if not node.op_type.startswith("Gather") for name in node.input}
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in graph.initializer
        if tensor.name in read
    )


def main() -> None:
    parser = harness.parser_for(__doc__, [name for name in harness.NETWORKS if name != "col2im"])
    parser.add_argument("--zoo", type=Path, help="adds its quantised models and decoders")
    args = parser.parse_args()
    roof_of = cache(lambda kind: roofs.arithmetic(kind, args.threads, args.rounds))
    files = {harness.NETWORKS[name]: harness.network_files(args.folder, name) for name in args.only}
    if args.zoo:
        files |= {
            name: (args.zoo / name / "model.onnx", args.zoo / name / "inputs.npz") for name in QUANTISED
        }

    print(f"{harness.describe_machine()}; {args.threads} threads")
    harness.print_header("Work", "Top kernel", "Share of the time", "GOPS", "Roof, GOPS", "Share of the roof")
    for title, (model, inputs) in files.items():
        turns = [top_kernel(model, inputs, args.threads) for _ in range(args.rounds)]
        kernel, share, rate = max(turns, key=lambda turn: turn[2])
        kind, saving = arithmetic_of(kernel)
        done, roof = rate / saving, roof_of(kind)
        harness.print_row(title, kernel, f"{share:.0%}", done, roof, f"{done / roof:.0%}")
    if not args.zoo:
        return

    roof = roofs.reading(args.threads, args.rounds)
    harness.print_header("One token", "ms", "Weights read, GB/s", "Roof, GB/s", "Share of the roof")
    for name in DECODERS:
        given = (args.zoo / name / "model.onnx", "--input", args.zoo / name / "inputs.npz")
        ms = min(
            harness.onnxrun("bench", *given, "--threads", args.threads)["min_ms"] for _ in range(args.rounds)
        )
        rate = bytes_for_a_token(args.zoo / name / "model.onnx") / ms / 1e6
        harness.print_row(name, ms, rate, roof, f"{rate / roof:.0%}")


if __name__ == "__main__":
    main()
