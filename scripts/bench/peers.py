"""The engines that onnxrun is measured against.

As a program, runs a model once on ONNX Runtime and prints the time and memory that it took, as JSON.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from scripts.bench.harness import memory_mib

Run = Callable[[dict[str, np.ndarray]], object]


def load_onnxruntime(model: Path, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def load_openvino(model: Path, threads: int, inputs: dict[str, np.ndarray]) -> Run:
    """Compiled for these shapes, at which it is fastest, and in f32, which is not always its default."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)


def versions() -> str:
    import openvino

    return f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__.split('-')[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()

    python_mib = memory_mib("VmRSS")
    inputs = dict(np.load(args.inputs))
    start = time.perf_counter()
    run = load_onnxruntime(args.model, args.threads)
    run(inputs)
    print(json.dumps({"ms": 1000 * (time.perf_counter() - start), "mib": memory_mib("VmHWM") - python_mib}))


if __name__ == "__main__":
    main()
