"""Runs one model on one input in both engines."""

import json
import math
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from models.command import staged
from models.dstt.engine import find_onnxrun
from scripts.checks.real.case import Arrays

TOLERANCE = 1e-4
SENSITIVITY_FACTOR = 3
SENSITIVITY_DRAWS = 4
MOST_TOLERATED = 0.1  # however sensitive the model is
LARGEST_SETTING = 16  # elements; a smaller constant may decide a shape
TIMED_RUNS = 5


def difference(found: Arrays, wanted: Arrays) -> float:
    """The largest relative error of any output, in the Euclidean norm."""
    errors = [0.0]
    for name, values in wanted.items():
        if name not in found or (found[name].shape, found[name].dtype) != (values.shape, values.dtype):
            return math.inf
        exact = values.astype(np.float64)
        errors.append(float(np.linalg.norm(found[name] - exact) / np.linalg.norm(exact)))
    return math.inf if np.isnan(errors).any() else max(errors)


def oracle(model: Path, exact: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if exact:  # its integer products saturate on AVX2 otherwise
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def oracle_outputs(model: Path, inputs: Arrays) -> Arrays:
    session = oracle(model, exact=True)
    return dict(
        zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True)
    )


def nudge_weights(model: onnx.ModelProto, seed: int) -> None:
    """Moves each float32 weight to one of its two neighbours."""
    random = np.random.RandomState(seed)
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > LARGEST_SETTING:
            nudged = np.nextafter(
                weights, random.choice(np.array([0, 2], np.float32), weights.shape) * weights
            )
            tensor.CopyFrom(onnx.numpy_helper.from_array(nudged, tensor.name))


def agrees(error: float, sensitivity: float) -> bool:
    return error <= min(max(TOLERANCE, SENSITIVITY_FACTOR * sensitivity), MOST_TOLERATED)


def onnxrun(*arguments: str | Path | int) -> str:
    command = [find_onnxrun(), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Trial:
    model: Path
    inputs: Path

    def expected(self) -> Arrays:
        path = self.inputs.with_name(self.inputs.name.replace("inputs", "expected"))
        if not path.exists():
            with staged(path) as draft:
                np.savez(draft, allow_pickle=False, **oracle_outputs(self.model, dict(np.load(self.inputs))))
        return dict(np.load(path))

    def sensitivity(self) -> float:
        """How far ONNX Runtime's own answer moves when the weights change in their last bit."""
        inputs, expected, moves = dict(np.load(self.inputs)), self.expected(), []
        for seed in range(SENSITIVITY_DRAWS):
            model = onnx.load(self.model)
            nudge_weights(model, seed)
            with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
                onnx.save(model, file.name)
                moves.append(difference(oracle_outputs(Path(file.name), inputs), expected))
        return max(moves)

    def error(self, optimize: str) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            outputs = Path(scratch) / "outputs.npz"
            onnxrun("run", self.model, "--input", self.inputs, "--output", outputs, "--optimize", optimize)
            return difference(dict(np.load(outputs)), self.expected())

    def our_milliseconds(self) -> float:
        return json.loads(
            onnxrun("bench", self.model, "--input", self.inputs, "--runs", TIMED_RUNS, "--json")
        )["min_ms"]

    def oracle_milliseconds(self) -> float:
        session, inputs = oracle(self.model, exact=False), dict(np.load(self.inputs))
        seconds = []
        for _ in range(1 + TIMED_RUNS):
            start = time.perf_counter()
            session.run(None, inputs)
            seconds.append(time.perf_counter() - start)
        return 1000 * min(seconds)
