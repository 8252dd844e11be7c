"""The commands onnxrun-ssdcnet and onnxrun-dstt, which the wheel installs."""

import importlib
import os
import signal
import sys
from pathlib import Path

from .command import run_command

SSDCNET = {
    "export": "write an ONNX model from a checkpoint",
    "count": "count in pictures, and print a table: count MODEL PICTURES... [OPTIONS of `onnxrun batch`]",
    "score": "compare that table with true counts",
}
DSTT = {"export": "write an ONNX model from a checkpoint", "inpaint": "fill the masked regions of a video"}


def count() -> None:
    model, *rest = sys.argv[1:] or ["--help"]
    if model.startswith("-") or not rest:
        print("usage: onnxrun-ssdcnet count MODEL PICTURES... [OPTIONS of `onnxrun batch`]")
        sys.exit(0 if model in ("-h", "--help") else 2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    form = [] if {"--csv", "--json"} & set(rest) else ["--csv"]
    pictures = rest if rest[0].startswith("-") else ["--input", *rest]
    os.execv(Path(__file__).parents[1] / "bin" / "onnxrun", ["onnxrun", "batch", model, *form, *pictures])


def dispatch(network: str, jobs: dict[str, str]) -> None:
    program = f"onnxrun-{network}"
    job = sys.argv[1] if len(sys.argv) > 1 else ""
    if job not in jobs:
        wants_help = job in ("-h", "--help")
        lines = [
            f"usage: {program} JOB ... (see `{program} JOB --help`)",
            *(f"  {name:8} {text}" for name, text in jobs.items()),
        ]
        print("\n".join(lines), file=sys.stdout if wants_help else sys.stderr)
        sys.exit(0 if wants_help else 2)
    del sys.argv[1]
    try:
        main = count if job == "count" else importlib.import_module(f".{network}.{job}", __package__).main
    except ModuleNotFoundError as error:
        sys.exit(f"error: {program} {job} needs {error.name}; install onnxrun with the extra [models]")
    run_command(main)


def ssdcnet() -> None:
    dispatch("ssdcnet", SSDCNET)


def dstt() -> None:
    dispatch("dstt", DSTT)
