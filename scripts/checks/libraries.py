"""Runs libraries that import onnxruntime, unchanged, on ONNX Runtime and then on onnxrun.

It compares their results, and gives the least time of each whole job, from the start of Python to its end.
The libraries are installed into .deps/clients. piper and optimum download a model from Hugging Face.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = (ROOT / ".deps").resolve() / "clients"
PYTHON = ENVIRONMENT / "bin" / "python"
REQUIREMENTS = {
    "magika": ["magika==1.0.3"],
    "rapidocr": ["rapidocr==3.10.0"],
    "piper": ["piper-tts==1.8.0", "huggingface_hub"],
    "vad": ["faster-whisper==1.2.1"],
    "optimum": ["optimum-onnx==0.1.0", "transformers==4.57.6"],
}
ENGINES = {"onnxruntime": [], "onnxrun": ["-m", "onnxrun"]}
RTOL, ATOL = 1e-3, 1e-3


def install(names: list[str]) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, system_site_packages=True, symlinks=True)
    packages = [package for name in names for package in REQUIREMENTS[name]]
    quietly = ["--quiet", "--root-user-action", "ignore", "--no-warn-conflicts"]
    subprocess.run([PYTHON, "-m", "pip", "install", *quietly, *packages], check=True)


def run(name: str, engine: str, result: Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python"), "ORT_DISABLE_TELEMETRY": "1"}
    command = [str(PYTHON), *ENGINES[engine], str(ROOT / "scripts/checks/clients/jobs.py"), name, str(result)]
    start = time.perf_counter()
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise AssertionError(f"it failed on {engine}:\n{process.stderr}")
    if str(np.load(result)["engine"]).partition(".")[0] != engine:
        raise AssertionError(f"it did not run on {engine}")
    return seconds


def check(name: str, rounds: int, folder: Path) -> str:
    files = {engine: folder / f"{engine}.npz" for engine in ENGINES}
    times = [[run(name, engine, file) for engine, file in files.items()] for _ in range(rounds)]
    theirs, ours = (np.load(file) for file in files.values())
    for key in theirs.keys() - {"engine"}:
        if theirs[key].dtype.kind == "f":
            np.testing.assert_allclose(ours[key], theirs[key], RTOL, ATOL, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(ours[key], theirs[key], err_msg=key, strict=True)
    peer, own = np.min(times, axis=0)
    return f"agrees; ONNX Runtime {peer:.2f} s, onnxrun {own:.2f} s ({peer / own:.2f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(REQUIREMENTS)}")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.names or list(REQUIREMENTS)
    if not set(names) <= REQUIREMENTS.keys() or arguments.rounds < 1:
        parser.error("a name is unknown, or there are no rounds")
    install(names)
    failed = False
    for name in names:
        try:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{name}: {check(name, arguments.rounds, Path(folder))}", flush=True)
        except AssertionError as error:
            failed = True
            print(f"{name}: FAILS: {error}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
