"""Finds the onnxrun module and program, installed or in the checkout, and loads a model in the module."""

import importlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np

from ..command import UserError

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "build" / "python"
BUILT_PROGRAM = ROOT / "build" / "onnxrun"

LoadedModel = Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]]


def find_onnxrun() -> str:
    if "ONNXRUN" in os.environ:
        program = shutil.which(os.environ["ONNXRUN"])
    else:
        program = shutil.which(BUILT_PROGRAM) or shutil.which("onnxrun")
    if not program:
        raise UserError("cannot find onnxrun: run scripts/build, or set ONNXRUN to the program's path")
    return program


def import_onnxrun() -> ModuleType:
    found = find_spec("onnxrun")
    if not found or not found.origin:  # a folder that merely has the name has no origin
        is_built = (BUILT / "onnxrun" / f"_core{EXTENSION_SUFFIXES[0]}").exists()
        if not is_built and subprocess.run([ROOT / "scripts" / "module", sys.executable]).returncode != 0:
            raise UserError(f"cannot import onnxrun or build it for this Python: run `pip install {ROOT}`")
        sys.path.insert(0, str(BUILT))
        importlib.invalidate_caches()
    return importlib.import_module("onnxrun")


def load(model: Path, threads: int | None) -> LoadedModel:
    onnxrun = import_onnxrun()
    try:
        session = onnxrun.InferenceSession(model, onnxrun.SessionOptions(intra_op_num_threads=threads or 0))
    except onnxrun.Error as error:
        raise UserError(error) from None
    names = [output.name for output in session.get_outputs()]

    def run(inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        try:
            return dict(zip(names, session.run(None, inputs), strict=True))
        except onnxrun.Error as error:
            raise UserError(error) from None

    return run
