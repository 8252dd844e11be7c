"""What Python adds: the import, calls, two callers and a loop that decodes tokens, beside ONNX Runtime."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx.parser
import onnxrun
import onnxruntime

CELLS = Path(__file__).resolve().parents[2] / "models/ssdcnet/cells.onnx"

Job = Callable[[], object]


def importing(module: ModuleType, then: str = "") -> Job:
    return lambda: subprocess.run(
        [sys.executable, "-c", f"import {module.__name__} as m; {then}"], check=True
    )


def calling(module: ModuleType, width: int, calls: int) -> Job:
    """A model with `width` inputs, each with a Relu and an output of its own."""
    inputs, outputs = (", ".join(f"float[4] {letter}{i}" for i in range(width)) for letter in "xy")
    nodes = " ".join(f"y{i} = Relu(x{i})" for i in range(width))
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => ({outputs}) {{ {nodes} }}'
    )
    session = module.InferenceSession(model.SerializeToString())
    feed: dict[str, Any] = {f"x{i}": np.ones(4, np.float32) for i in range(width)}
    return lambda: [session.run(None, feed) for _ in range(calls)]


def decoding(module: ModuleType, folder: Path, tokens: int) -> Job:
    session = module.InferenceSession(folder / "model.onnx")
    names = [output.name.replace("present", "past_key_values") for output in session.get_outputs()]
    first = dict(np.load(folder / "inputs.npz"))

    def decode() -> None:
        feed: dict[str, Any] = dict(first)
        for _ in range(tokens):
            logits, *cache = session.run(None, feed)
            feed.update(zip(names[1:], cache, strict=True), input_ids=logits[:, -1:].argmax(-1))
            feed["attention_mask"] = np.ones((1, feed["attention_mask"].shape[1] + 1), np.int64)
            if "position_ids" in feed:
                feed["position_ids"] = feed["position_ids"][:, -1:] + 1

    return decode


def counting(module: ModuleType, callers: int, runs: int) -> Job:
    session = module.InferenceSession(CELLS)
    feed = {"image": np.ones((1, 3, 256, 256), np.float32)}
    pool = ThreadPoolExecutor(callers)
    return lambda: list(pool.map(lambda _: session.run(None, feed), range(runs)))


def report(name: str, make: Callable[[ModuleType], Job], rounds: int, per: int, unit: str) -> None:
    jobs = [make(module) for module in (onnxruntime, onnxrun)]
    best = [np.inf, np.inf]
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], (time.perf_counter() - start) / per * {"ms": 1e3, "us": 1e6}[unit])
    print(
        f"{name}: ONNX Runtime {best[0]:.1f} {unit}, onnxrun {best[1]:.1f} {unit} ({best[0] / best[1]:.2f}x)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "decoders", nargs="*", type=Path, help="folders with model.onnx, and inputs.npz for one token"
    )
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    report("starting Python and importing", importing, arguments.rounds, 1, "ms")
    report("and loading the engine too", partial(importing, then="m.RunOptions()"), arguments.rounds, 1, "ms")
    report("a call, one node", lambda module: calling(module, 1, 2000), arguments.rounds, 2000, "us")
    report(
        "a call, 60 inputs and outputs", lambda module: calling(module, 60, 100), arguments.rounds, 100, "us"
    )
    for callers in 1, 2:
        job = partial(counting, callers=callers, runs=40)
        report(f"a run of the cell counter, with {callers} calling at once", job, arguments.rounds, 40, "ms")
    for folder in arguments.decoders:
        report(
            f"a token of {folder.name}",
            partial(decoding, folder=folder, tokens=16),
            arguments.rounds,
            16,
            "ms",
        )


if __name__ == "__main__":
    main()
