"""Runs the program under test."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("ONNXRUN", ROOT / "build" / "onnxrun")).resolve()


def run(*args, expect=0, stdin=None, timeout=300, **options):
    """Returns the finished process, having checked its exit code unless `expect` is None."""
    options.setdefault("text", not isinstance(stdin, bytes))
    result = subprocess.run(
        [PROGRAM, *map(str, args)], input=stdin, capture_output=True, timeout=timeout, **options
    )
    assert expect is None or result.returncode == expect, (result.returncode, result.stdout, result.stderr)
    return result
