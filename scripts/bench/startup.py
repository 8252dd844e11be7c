"""Times the whole process, from start to exit, with the files in the page cache."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scripts.bench import harness


def process_ms(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def write_chain(path: Path, length: int) -> Path:
    """A mixture that neither folds away nor fuses into a few steps."""
    weights = [numpy_helper.from_array(np.eye(8, dtype=np.float32), "w")]
    steps = [("Relu", []), ("MatMul", ["w"]), ("Softmax", []), ("Add", ["v0"]), ("Transpose", [])]
    nodes = []
    for index in range(length):
        op, operands = steps[index % len(steps)]
        nodes.append(helper.make_node(op, [f"v{index}", *operands], [f"v{index + 1}"]))
    ends = [
        [helper.make_tensor_value_info(f"v{index}", onnx.TensorProto.FLOAT, [8, 8])] for index in (0, length)
    ]
    graph = helper.make_graph(nodes, "chain", ends[0], ends[1], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def onnxruntime_ms(model: Path, inputs: Path, threads: int) -> float:
    return harness.json_from(sys.executable, "-m", "scripts.bench.peers", model, inputs, threads)["ms"]


def networks(args: argparse.Namespace, _: Path) -> None:
    harness.print_header("Work", "onnxrun's process, ms", "ONNX Runtime's session and first run, ms", "Ratio")
    for name in ("resnet50", "vit"):
        model, inputs = harness.network_files(args.folder, name)
        jobs = {
            "ours": partial(process_ms, harness.PROGRAM, model, "--input", inputs, "--threads", args.threads),
            "theirs": partial(onnxruntime_ms, model, inputs, args.threads),
        }
        ours, theirs = harness.interleave(jobs, args.rounds).values()
        harness.print_row(harness.NETWORKS[name], ours, theirs, ours / theirs)


def one_node(args: argparse.Namespace, scratch: Path) -> None:
    jobs = {
        "ours": partial(process_ms, harness.PROGRAM, write_chain(scratch / "one.onnx", 1), "--random"),
        "empty": partial(process_ms, harness.compiled("int main() {}", scratch / "empty", "-ldnnl")),
    }
    ours, empty = harness.interleave(jobs, 10 * args.rounds).values()
    harness.print_header("One node, ms", "An empty program linked to oneDNN, ms", "Ratio")
    harness.print_row(ours, empty, ours / empty)


def long_graphs(args: argparse.Namespace, scratch: Path) -> None:
    models = {str(length): write_chain(scratch / f"{length}.onnx", length) for length in (10_000, 100_000)}
    jobs = {
        name: partial(process_ms, harness.PROGRAM, "inspect", model, "--plan")
        for name, model in models.items()
    }
    short, long = harness.interleave(jobs, args.rounds).values()
    harness.print_header("Loading and planning 10,000 nodes, ms", "100,000 nodes, ms", "Ratio")
    harness.print_row(short, long, long / short)


PARTS = {"networks": networks, "one-node": one_node, "long-graphs": long_graphs}


def main() -> None:
    args = harness.parser_for(__doc__, PARTS).parse_args()
    print(harness.describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.only:
            PARTS[part](args, Path(scratch))


if __name__ == "__main__":
    main()
