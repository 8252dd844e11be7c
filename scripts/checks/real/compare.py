"""Runs one model on one input in both engines."""

import json
import math
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from models.command import staged
from models.dstt.engine import find_onnxrun
from scripts.checks.real.case import Arrays

TOLERANCE = 1e-4
SENSITIVITY_FACTOR = 3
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
                np.savez(draft, **oracle_outputs(self.model, dict(np.load(self.inputs))))
        return dict(np.load(path))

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
